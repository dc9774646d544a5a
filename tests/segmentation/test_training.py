import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

from idiograph import synthetic
from idiograph.segmentation.segmenter import Kind, Segmenter
from idiograph.segmentation.training import __main__ as training
from idiograph.segmentation.training.handwriting import archive_page

ALTO = """<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">
<Tags><OtherTag ID="s" LABEL="StampZone"/></Tags>
<TextBlock TAGREFS="s"><Shape><Polygon POINTS="100 520 300 520 300 600 100 600"/></Shape></TextBlock>
<TextLine BASELINE="60 160 1650 160">
<Shape><Polygon POINTS="60 60 1650 60 1650 360 60 360"/></Shape></TextLine></alto>"""


@pytest.fixture
def sources(tmp_path):
    for name in (*training.CLEAN_SETS, "poilus"):
        (folder := tmp_path / name).mkdir()
        for number, writer in enumerate(writers := ["csafe-w0004", "csafe-w0444"]):
            Image.fromarray(synthetic.write_page(number, "slow", lines=5).image).save(
                folder / f"{writer}.png"
            )
            (tmp_path / f"{writer}.xml").write_text(ALTO)
        (folder / "pages.csv").write_text(
            "path,writer\n" + "".join(f"{each}.png,{each}\n" for each in writers)
        )
    for kind in ("print", "script", "symbols"):
        (tmp_path / kind).mkdir()
        shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSerif.ttf"), tmp_path / kind)
    return tmp_path


def test_an_archive_page_is_labelled_from_its_outlines(sources):
    grey, labels = archive_page(sources / "poilus/csafe-w0004.png", sources / "csafe-w0004.xml")
    assert grey[labels == Kind.HANDWRITING].mean() < grey[labels == Kind.BACKGROUND].mean() - 30
    assert (labels == Kind.PICTURE).mean() == pytest.approx(200 * 80 / 1700 / 880, rel=0.3)


@pytest.mark.slow
def test_its_command_makes_a_segmenter_that_is_learning(sources):
    folders = [part for name in ("data", "alto", "fonts", "out") for part in (f"--{name}", str(sources))]
    command = [sys.executable, "-m", training.__package__, *folders, "--squares", "200", "--steps", "60"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    losses = [float(line.split()[2]) for line in printed.splitlines()]
    assert np.mean(losses[-10:]) < 0.8 * np.mean(losses[:3])
    assert Segmenter.load(sources).signing.any()
