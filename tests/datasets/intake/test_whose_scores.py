import json

import numpy as np
import pandas as pd
import pytest

import idiograph
from batches import scan, written
from idiograph import IdiographError
from idiograph.datasets.intake.ratings import read_ratings
from idiograph.io import dataset
from idiograph.io.scans import read_scan

NAMES = ["note.jpg", "note_1.jpg", "note_7.jpg", "letter.pdf#1", "letter.pdf#2"]
PAGES = pd.DataFrame({"page": list("abcde"), "name": NAMES, "writer": "Ann", "width": 2000, "height": 1000})
UPLOADS = ["/data/upload/1/0a1b2c3d-note.jpg", "/data/upload/1/1b2c3d4e-note_1.jpg"]


@pytest.fixture
def read(tmp_path):
    def read_file(name, content, expert=None, experts=None):
        options = {}
        if expert or experts:
            from idiograph.datasets.intake.experts import Attribution

            options["attribution"] = Attribution.of(expert, experts)
        return read_ratings(written(tmp_path / name, content), PAGES, PAGES, None, True, **options)

    return read_file


@pytest.fixture
def add(empty_workspace, tmp_path):
    (tmp_path / "note.jpg").write_bytes(scan(0))
    idiograph.add(written(tmp_path / "pages.csv", "path,writer\nnote.jpg,w\n"), workspace=empty_workspace)

    def add_scores(name, content, **options):
        idiograph.add(scores=written(tmp_path / name, content), workspace=empty_workspace, **options)
        return sorted(dataset.read_scores(empty_workspace / "data")[["expert", "score"]].values.tolist())

    return add_scores


def wide(**columns):
    rows = len(next(iter(columns.values())))
    boxes = {"page": "note", "x": np.arange(rows), "y": 0, "width": 9, "height": 9}
    return pd.DataFrame(boxes | columns).to_csv(index=False)


def panel(names, rows=30, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.uniform(1, 9, rows)
    return pd.DataFrame({name: rng.normal(truth, 1).clip(0, 10).round() for name in names.split()})


def test_experts_named_like_statistics_are_read_when_their_scores_show_it(read):
    names = "Anna Max Min Line Ben"
    assert read("s.csv", wide(**panel(names)))["expert"].unique().tolist() == names.split()


def test_a_statistic_is_no_expert_whatever_its_heading(read):
    given = panel("anna ben chen")
    mean, most = given.mean(axis=1).round(2), given.max(axis=1)
    extras = {"Höchstwert": most, "Mittel": mean, "Streuung": given.std(axis=1).round(1), "Max": most}
    table = wide(**given, **extras, n=3, No=np.arange(1, 31), confidence=most[::-1].to_numpy())
    assert read("s.csv", table)["expert"].unique().tolist() == ["anna", "ben", "chen"]


@pytest.mark.parametrize(
    ("rows", "heading", "values", "reason"),
    [
        (1, "Max", lambda given: given.max(axis=1) + 1, "could be a name"),
        (2, "final", lambda given: given["anna"], "names no one"),
        (10, "Lfd", lambda given: np.arange(1, 11), "counts up"),
        (6, "Mittel", lambda given: given.mean(axis=1), "the others' mean"),
        (6, "Sekunden", lambda given: given["anna"] * 9 + 20, "outside the scale"),
        (4, "Sicherheit", lambda given: [0.5, 0.9, 0.7, 1], "between 0.5 and 1"),
        (12, "Sicherheit", lambda given: [1, 3, 2] * 4, "between 1 and 3"),
        (40, "Lesbarkeit", lambda given: panel("x", 40, seed=3)["x"], "does not follow them"),
    ],
)
def test_a_column_in_doubt_is_a_stop_that_an_option_settles(read, rows, heading, values, reason):
    given = panel("anna ben", rows)
    table = wide(**given, **{heading: values(given)})
    with pytest.raises(
        IdiographError, match=f"`{heading}` may or may not be an expert: .*{reason}.*--experts"
    ):
        read("s.csv", table)
    assert set(read("s.csv", table, experts="Anna=anna, ben")["expert"]) == {"anna", "ben"}
    assert set(read("s.csv", table, experts=["ben", f"{heading}=Cy"])["expert"]) == {"ben", "Cy"}


@pytest.mark.parametrize("rows", [1, 3, 10, 30, 200])
def test_an_ordinary_panel_is_not_doubted(read, rows):
    for seed, names in enumerate(["anna", "anna ben", "anna ben chen", "anna ben chen di ed"]):
        assert read("s.csv", wide(**panel(names, rows, seed)))["expert"].unique().tolist() == names.split()


@pytest.mark.parametrize("heading", ["score", "idiosyncrasy"])
def test_a_table_that_names_no_expert_needs_the_option(read, heading):
    with pytest.raises(IdiographError, match="--expert NAME"):
        read("s.csv", wide(**{heading: [7]}))
    assert read("s.csv", wide(**{heading: [7]}), expert="Zoë")["expert"].tolist() == ["Zoë"]


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"expert": ["ben"], "score": [7]}, {"expert": "anna"}, "by ben; leave out --expert"),
        ({"expert": ["ben"], "score": [7]}, {"experts": "anna"}, "also holds scores by ben"),
        ({"anna": [7], "ben": [7]}, {"expert": "anna"}, "one column of scores"),
        ({"anna": [7]}, {"experts": "anna,bne"}, "no column named bne"),
        ({"anna": [7]}, {"experts": "anna,"}, "is not a name"),
    ],
)
def test_an_option_that_the_file_contradicts_is_a_stop(read, columns, options, cause):
    with pytest.raises(IdiographError, match=cause):
        read("s.csv", wide(**columns), **options)


def cvat_task(number=1, assignee="anna", jobs=1):
    people = f"<owner><username>lead</username></owner><assignee><username>{assignee}</username></assignee>"
    return f"<task><id>{number}</id><segments>{'<segment/>' * jobs}</segments>{people}</task>"


def cvat(meta, *frames, size=(2000, 1000)):
    images = [
        f'<image id="{frame}" name="{name}" task_id="{task}" width="{size[0]}" height="{size[1]}">'
        f'<box xtl="0" ytl="0" xbr="99" ybr="99"><attribute name="score">{score}</attribute></box></image>'
        for frame, (name, task, score) in enumerate(frames)
    ]
    return f"<annotations><meta>{meta}</meta>{''.join(images)}</annotations>"


def project(*tasks):
    return f"<project><tasks>{''.join(tasks)}</tasks></project>"


def test_a_frame_that_cvat_may_have_renamed_lands_on_no_page(read):
    meta, first = project(cvat_task(1), cvat_task(2, "ben")), ("note.jpg", 1, 8)
    for name in ("note_1.jpg", "note_1_1.jpg"):
        with pytest.raises(IdiographError, match=f"frame 1: {name} may be CVAT's name for a second note.jpg"):
            read("s.xml", cvat(meta, first, (name, 2, 7)))
    ratings = read("s.xml", cvat(meta, first, ("note_1.jpg", 1, 7), ("note_7.jpg", 2, 6)))
    assert ratings[["page", "expert"]].values.tolist() == [["a", "anna"], ["b", "anna"], ["c", "ben"]]


def test_the_frames_that_cvat_draws_from_a_pdf_are_its_pages(read):
    frames = ("letter000000000.jpeg-01.jpg", 1, 8), ("letter000000000.jpeg-02.jpg", 1, 6)
    ratings = read("s.xml", cvat(cvat_task(), *frames, size=(1000, 500)))
    assert ratings[["page", "width"]].values.tolist() == [["d", 198], ["e", 198]]


@pytest.mark.parametrize(
    ("task", "cause"), [({"assignee": ""}, "no assignee"), ({"jobs": 2}, "several jobs")]
)
def test_a_cvat_task_that_does_not_say_who_scored_it_needs_the_option(read, task, cause):
    export = cvat(cvat_task(**task), ("note.jpg", 1, 8))
    with pytest.raises(IdiographError, match=f"{cause}.*--expert NAME"):
        read("s.xml", export)
    assert read("s.xml", export, expert="ben")["expert"].tolist() == ["ben"]


def test_each_unassigned_task_of_a_project_gets_its_own_expert(read):
    export = cvat(project(cvat_task(1, ""), cvat_task(2, "")), ("note.jpg", 1, 8), ("note_7.jpg", 2, 6))
    for options in ({}, {"expert": "anna"}):
        with pytest.raises(IdiographError, match="--experts 'task-1=NAME,task-2=NAME'"):
            read("s.xml", export, **options)
    assert read("s.xml", export, experts="task-1=anna,task-2=ben")["expert"].tolist() == ["anna", "ben"]


def region(score, x=5, rotation=0, **more):
    value = {"x": x, "y": 10, "width": 10, "height": 10, "rotation": rotation, "number": score}
    return [{"id": f"{x}", "type": kind, "value": value, **more} for kind in ("rectangle", "number")]


def label_studio(results, data=None, **account):
    annotation = {"result": results, "completed_by": 1} | account
    return json.dumps([{"id": 4, "data": data or {"image": UPLOADS[0]}, "annotations": [annotation]}])


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_box_without_its_images_size_lies_on_the_scan(read, rotation):
    sized = region(7, rotation=rotation, original_width=2000, original_height=1000)
    bare = read("s.json", label_studio(region(7, rotation=rotation)))
    assert bare.values.tolist() == read("s.json", label_studio(sized)).values.tolist()


@pytest.mark.parametrize(
    ("data", "first", "second"),
    [
        ({"pages": UPLOADS}, {"item_index": 0}, {"item_index": 1}),
        ({"pages": UPLOADS}, {"item_index": 0.0}, {"item_index": "1"}),
        ({"image": UPLOADS[0], "image2": UPLOADS[1]}, {"to_name": "image"}, {"to_name": "image2"}),
    ],
)
def test_each_box_of_a_task_with_several_images_lands_on_its_own(read, data, first, second):
    size = {"original_width": 2000, "original_height": 1000}
    export = label_studio(region(8, **first, **size) + region(3, 50, **second, **size), data)
    assert read("s.json", export)[["page", "score"]].values.tolist() == [["a", 8], ["b", 3]]
    with pytest.raises(IdiographError, match=r"task 4: .*(no one scan|name each `Image` tag)"):
        read("s.json", label_studio(region(8, **size), data))


def test_an_annotation_without_an_account_needs_the_option(read):
    export = label_studio(region(7), completed_by=None)
    with pytest.raises(IdiographError, match=r"completed_by.*--expert NAME"):
        read("s.json", export)
    assert read("s.json", export, expert="anna")["expert"].tolist() == ["anna"]


def test_an_accounts_number_replaces_no_one_elses_scores(add):
    height, width = read_scan(scan(0)).shape
    size = {"original_width": width, "original_height": height}
    first, other = region(8, **size), label_studio(region(2, **size))
    assert add("s.json", label_studio(first)) == [["annotator-1", 8]]
    with pytest.raises(IdiographError, match=r"annotator-1 has other scores on file.*--expert NAME"):
        add("s.json", other)
    grown = label_studio(first + region(5, 50, **size))
    assert add("s.json", grown) == [["annotator-1", 5], ["annotator-1", 8]]
    assert add("s.json", other, experts="1=ben") == [["annotator-1", 5], ["annotator-1", 8], ["ben", 2]]
    assert add("s.json", other, expert="annotator-1") == [["annotator-1", 2], ["annotator-1", 5], ["ben", 2]]

    kept = [cvat(cvat_task(assignee="lead"), ("note.jpg", 1, n), size=(width, height)) for n in (1, 9)]
    add("s.xml", kept[0])
    with pytest.raises(IdiographError, match="lead has other scores on file"):
        add("s.xml", kept[1])
