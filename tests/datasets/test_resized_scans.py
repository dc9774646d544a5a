"""Scores on a fax that was added when it was read at half its height."""

import base64
import io
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import idiograph
from idiograph import synthetic
from idiograph.datasets import agreement
from idiograph.inference import annotation_queue
from idiograph.io import dataset
from idiograph.io.pictures import patch_picture
from idiograph.io.scans import read_scan
from idiograph.methods.parameters import OpinionsParams
from idiograph.pipeline.steps import run_opinions
from idiograph.utils.boxes import BOX

FAX = synthetic.write_page(1, "medium", lines=3).image[::2]
STORED, AS_READ = [300, 100, 200, 60], [300, 200, 200, 120]


@pytest.fixture
def data(tmp_path):
    (tmp_path / dataset.SCANS).mkdir()
    for name, down in (("a", 100), ("b", 200)):
        Image.fromarray(FAX).save(tmp_path / dataset.SCANS / f"{name}.tif", dpi=(200, down))
    pages = [[name, f"{name}.tif", name, name, "", "", *FAX.shape[::-1]] for name in "ab"]
    scores = [[page, *STORED, *given, 0, 10] for page in "ab" for given in (("ann", 1), ("ben", 9))]
    dataset.write_table(tmp_path / dataset.PAGES, pd.DataFrame(pages, columns=dataset.PAGE_COLUMNS))
    dataset.write_table(tmp_path / dataset.SCORES, pd.DataFrame(scores, columns=dataset.SCORE_COLUMNS))
    return tmp_path


def picture(data, box):
    return base64.b64encode(patch_picture(read_scan(data / dataset.SCANS / "a.tif"), box)).decode()


def test_training_gets_the_boxes_on_the_scans_as_they_are_read(data):
    run_opinions(SimpleNamespace(params=OpinionsParams()), data / "out", data=data, validate=data)
    assert dataset.read_scores(data / "out")[BOX].to_numpy().tolist() == [AS_READ, STORED]


def test_the_agreement_report_shows_the_ink_that_was_scored(data):
    ratings, pages = dataset.read_scores(data), dataset.read_pages(data)
    _, figures = agreement.assess(
        ratings, pages, data / dataset.SCANS, OpinionsParams(), data / "report.html"
    )
    assert picture(data, AS_READ) in (data / "report.html").read_text()
    assert [figures["disputed"][0][name] for name in BOX] == STORED


def test_tasks_show_the_scan_as_it_is_read_and_keep_their_boxes_in_the_stored_pixels(data):
    made = annotation_queue.export_tasks(data, data / "tasks", 60, 2)
    tasks = [task["data"] for task in json.loads(Path(made["tasks"]).read_text())]
    tasks = [task for task in tasks if task["page"] == "a"]
    assert len(tasks) > 5 and [tasks[0][name] for name in BOX] == STORED
    for task in tasks:
        box = np.array([task[name] for name in BOX])
        assert box[1] + box[3] <= len(FAX) + 1
        assert task["image"].endswith(picture(data, (box * [1, 2, 1, 2]).tolist()))


def test_a_fax_that_is_added_now_is_stored_at_its_full_height(empty_workspace, tmp_path):
    Image.fromarray(FAX).save(content := io.BytesIO(), "TIFF", dpi=(200, 100))
    (tmp_path / "fax.tif").write_bytes(content.getvalue())
    (tmp_path / "pages.csv").write_text("path,writer\nfax.tif,ann")
    idiograph.add(tmp_path / "pages.csv", workspace=empty_workspace)
    assert dataset.read_pages(empty_workspace / "data")["height"].tolist() == [2 * len(FAX)]


def test_boxes_that_a_tool_showed_on_a_faxs_raw_pixels_are_stretched_with_it(release, empty_workspace):
    width, height = Image.open("pages/fax.tif").size
    Path("pages/fax.csv").write_text("path,writer\nfax.tif,Ann\n")
    Path("pages/cvat.xml").write_text(
        f'<annotations><image id="0" name="fax.tif" width="{width}" height="{height}">'
        '<box xtl="100" ytl="49" xbr="300" ybr="147"><attribute name="score">7</attribute></box>'
        "</image></annotations>"
    )
    for pages in ("pages/fax.csv", None):
        idiograph.add(pages, scores="pages/cvat.xml", expert="Ben", workspace=empty_workspace)
        (box,) = dataset.read_scores(empty_workspace / "data")[["x", "y", "width", "height"]].to_numpy()
        assert box == pytest.approx([100, 102, 200, 204], abs=1)
