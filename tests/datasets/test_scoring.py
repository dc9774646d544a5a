import base64
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

import idiograph
from idiograph.evaluation import splits
from idiograph.io import dataset
from idiograph.io.scans import read_scan
from idiograph.utils.boxes import BOX
from support import cli, lines, new_page

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def unscored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    (scans := folder / "scans").mkdir()
    for writer in range(4):
        new_page(scans, writer, lines=2)
    idiograph.add(scans, pattern="{writer}_*", workspace=idiograph.init(folder / "workspace"))
    return folder / "workspace"


@pytest.fixture
def root(unscored, tmp_path):
    return shutil.copytree(unscored, tmp_path / "workspace")


def exported(root, **options):
    return json.loads(Path(idiograph.tasks(workspace=root, **options)["tasks"]).read_text())


def places(tasks):
    return [tuple(task["data"][name] for name in ("page", *BOX)) for task in tasks]


def answer(root, tasks, *scores):
    """Add the export that Label Studio makes of these tasks, with a dict of experts' scores for each."""
    for task, given in zip(tasks, scores, strict=False):
        task["annotations"] = [
            {
                "completed_by": {"id": 1, "email": expert},
                "result": [{"id": "r", "from_name": "score", "type": "number", "value": {"number": score}}],
            }
            for expert, score in given.items()
        ]
    (root / "export.json").write_text(json.dumps(tasks))
    idiograph.add(scores=root / "export.json", workspace=root)


def test_tasks_fit_their_config_and_start_with_a_window_of_each_training_writer(root):
    (made,) = lines(cli("tasks", "--limit", 30, "--json", cwd=root))
    tasks, config = json.loads(Path(made["tasks"]).read_text()), ElementTree.parse(made["config"])
    assert len(set(places(tasks))) == made["count"] == 30 and {place[3:] for place in places(tasks)} == {
        (224, 224)
    }
    assert config.find("Number").get("toName") == config.find("Image").get("name")
    picture = tasks[0]["data"][config.find("Image").get("value").removeprefix("$")]
    assert read_scan(base64.b64decode(picture.partition(",")[2])).min() < 100
    pages = splits.with_roles(dataset.read_pages(root / "data"))
    training = set(pages["page"][pages["role"] == splits.TRAIN])
    assert {place[0] for place in places(tasks)[: len(training)]} == training


def test_scored_tasks_come_back_and_the_unsettled_ones_are_asked_for_first(root):
    tasks = exported(root, limit=20)
    settled, disputed, short = places(tasks)[:3]
    answer(root, tasks, {"anna": 8, "ben": 8.5}, {"anna": 1, "ben": 9}, {"anna": 6})
    stored = dataset.read_scores(root / "data")
    assert set(map(tuple, stored[["page", *BOX]].values)) == {settled, disputed, short}

    following = places(exported(root, limit=1000))
    assert following[:2] == [short, disputed] and settled not in following
    assert len(set(following)) == len(following)
    assert not {settled, disputed, short} & set(places(exported(root, limit=1000, expert="anna")))


def test_tasks_made_for_an_expert_come_back_in_that_name(root):
    answer(root, exported(root, limit=2, expert="Anna"), {"account": 4})
    assert dataset.read_scores(root / "data")["expert"].tolist() == ["Anna"]
    with pytest.raises(idiograph.IdiographError, match="task 1: it was made for Anna alone"):
        answer(root, exported(root, limit=2, expert="anna"), {"one": 4, "another": 5})


def test_a_correction_replaces_a_score_though_the_box_was_nudged_and_the_name_retyped(root):
    for row in ("100,50,200,100,Anna Lee,3", "106,48,200,104,anna  lee,8"):
        (root / "s.csv").write_text(f"page,x,y,width,height,expert,score\nw001_medium_1,{row}")
        added = idiograph.add(scores=root / "s.csv", workspace=root)
    assert added["corrected_ratings"] == 1
    assert dataset.read_scores(root / "data")[["x", "expert", "score"]].values.tolist() == [
        [106, "Anna Lee", 8]
    ]


def test_a_page_of_a_file_is_added_scored_and_identified_like_the_page_alone(root, model, tmp_path):
    alone = [new_page(tmp_path, writer, lines=2) for writer in (8, 9)]
    first, second = map(Image.open, alone)
    first.save(letter := tmp_path / "letter.tif", save_all=True, append_images=[second])
    (tmp_path / "m.csv").write_text("path,writer\nletter.tif,w")
    (tmp_path / "s.csv").write_text("page,x,y,width,height,anna\nletter.tif#2,0,0,224,224,7")
    for pages, scores in ((tmp_path / "m.csv", None), (None, tmp_path / "s.csv")):
        idiograph.add(pages, scores=scores, workspace=root)
    scored = dataset.read_scores(root / "data").merge(dataset.read_pages(root / "data"), on="page")
    assert scored["name"].tolist() == ["letter.tif#2"]
    assert (
        idiograph.embed([letter, f"{letter}#2"], model=model) == idiograph.embed(alone, model=model)
    ).all()


def test_the_report_needs_no_run_and_names_bias_disputes_and_what_is_left_out(root):
    tasks = exported(root, limit=14)
    scores = [{"anna": n / 2 + 2, "ben": n / 2 + 1, MARKUP: n / 2} for n in range(12)]
    answer(root, tasks, *scores, {"anna": 10, "ben": 0, MARKUP: 5}, {"anna": 5})
    (figures,) = lines(cli("agreement", "--json", cwd=root))
    assert (figures["patches"], figures["left_out"], figures["sources"]) == (14, 1, ["expert-scored"])
    assert max(figures["experts"], key=lambda one: one["bias"])["expert"] == "anna"
    assert figures["disputed"][0]["given"] == {"ben": 0, MARKUP: 0.5, "anna": 1}
    page = Path(figures["report"]).read_text()
    assert page.count("data:image/jpeg") == 12 and "<script" not in page and "http" not in page
    assert idiograph.agreement(min_raters=30, workspace=root)["left_out"] == 14


def test_without_scores_there_is_no_report(root):
    assert "no scores yet" in cli("agreement", cwd=root, status=1).stderr


def test_a_run_writes_the_report_and_calls_simulated_raters_simulated(trained):
    assert (
        "All of these scores are <b>simulated</b>" in (trained / "build/opinions/agreement.html").read_text()
    )
    assert set(pd.read_csv(trained / "build/opinions/scores.csv")["source"]) == {"simulated"}


def test_a_model_reorders_the_same_windows(root, model):
    by_ink, by_model = (places(exported(root, limit=1000, model=chosen)) for chosen in (None, model))
    assert by_ink != by_model and set(by_ink) == set(by_model)
