import io
import json
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import idiograph
from batches import HEADER, batch, ratings, scan, scores, snapshot, writers, written
from idiograph import IdiographError
from idiograph.datasets.intake import checks
from idiograph.io import dataset
from idiograph.io.scans import read_raster
from idiograph.methods.default.parameters import Recipe
from idiograph.pipeline.graph import STEPS
from idiograph.pipeline.runner import Execution
from idiograph.utils.storage import Storage
from support import COMMAND, blank_page, cli, lines, new_page

# Runs `add` again and again in forked processes, each failing at a later change to the file system.
INTERRUPTED = """
import errno, itertools, os, shutil, signal, sys
import idiograph
from idiograph.datasets.intake import adding
from idiograph.datasets.intake import checks
import dvc.repo

root, batch, how = sys.argv[1:]
for step in itertools.count(0, 2):
    shutil.copytree(root, copy := f"{root}-{step}")
    if not os.fork():
        steps = itertools.count()
        def interrupt(event, arguments):
            writes = event == "open" and "w" in str(arguments[1])
            if (writes or (how == "kill" and event == "os.rename")) and str(arguments[0]).startswith(copy):
                if next(steps) >= step:
                    if how == "kill":
                        os.kill(os.getpid(), signal.SIGKILL)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sys.addaudithook(interrupt)
        try:
            idiograph.add(f"{batch}/pages.csv", scores=f"{batch}/scores.csv", workspace=copy)
        except (idiograph.IdiographError, OSError) as error:
            print(error, flush=True)
            os._exit(1)
        os._exit(0)
    if not os.wait()[1]:
        break
"""


def saved(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def opened(content):
    return Image.open(io.BytesIO(content))


def test_pages_are_copied_in_and_a_repeat_changes_nothing(stocked, tmp_path):
    before = snapshot(stocked)
    assert writers(stocked) == {"a": "1", "b": "01"} and scan(0) in before.values()
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    again = idiograph.add(moved / "pages.csv", scores=moved / "scores.csv", workspace=stocked)
    assert (again["new_pages"], again["new_ratings"], again["corrected_ratings"]) == (0, 0, 0)
    assert snapshot(stocked) == before


def test_a_dry_run_tells_new_writers_from_known_ones_and_stores_nothing(stocked, tmp_path):
    before, cached = snapshot(stocked), set((stocked / ".dvc/cache").rglob("*"))
    manifest = batch(tmp_path / "next", c=("1", scan(0, 1)), d=("10", scan(2)))
    told = cli("add", manifest, "--dry-run", cwd=stocked).stdout
    assert "Would add 2 pages" in told and "New writers (1): 10\nKnown writers (1): 1\n" in told
    assert snapshot(stocked) == before and set((stocked / ".dvc/cache").rglob("*")) == cached


def test_every_faulty_row_is_named_and_nothing_is_added(stocked, tmp_path):
    manifest = batch(
        tmp_path / "next",
        good=("7", scan(7)),
        blank=("7", blank_page(tmp_path).read_bytes()),
        cut=("7", scan(3)[:2000]),
        a=("7", scan(0)),
        again=("7", scan(7)),
        absent=("7", b""),
    )
    (manifest.parent / "absent.png").unlink()
    before = snapshot(stocked)
    errors = cli("add", manifest, cwd=stocked, status=1).stderr
    assert "pages.csv, row 3: blank.png: the page is blank" in errors and "row 2:" not in errors
    assert "row 4: cut.png: the image can't be read" in errors
    assert "row 5: a.png: the same scan as a.png (added earlier, by 1)" in errors
    assert "row 6: again.png: the same scan as good.png (row 2, by 7)" in errors
    assert "row 7: absent.png: no such file" in errors
    assert snapshot(stocked) == before

    docs = (stocked / ".idiograph/checks/scans.html").read_text()
    assert (
        "missing, broken, blank or not handwriting: row 3, 4, 7" in docs
        and "another name or writer: row 5, 6" in docs
    )
    assert not re.search(r"<script|<link|<img|https?:|@import", docs)


def test_a_re_encoded_copy_is_refused_unless_the_user_insists(stocked, tmp_path):
    page = opened(scan(0))
    smaller = saved(page.resize((page.width * 2 // 3, page.height * 2 // 3)), "JPEG", quality=50)
    manifest = batch(
        tmp_path / "next", c=("5", smaller), d=("6", scan(6)), e=("6", saved(opened(scan(6)), "WEBP"))
    )
    with pytest.raises(IdiographError, match=r"row 2: c.png: the same sheet as a.png.*\n.*row 4: .* d.png"):
        idiograph.add(manifest, workspace=stocked)
    assert idiograph.add(manifest, keep_similar=True, workspace=stocked)["new_pages"] == 3


def test_forms_that_share_most_of_their_ink_are_not_copies(empty_workspace, tmp_path):
    def form(hand):
        parts = [np.asarray(opened(scan(*which)))[:, :1500] for which in ((0,), (1,), (2,), (hand,))]
        return saved(Image.fromarray(np.vstack(parts)), "PNG")

    manifest = batch(tmp_path / "forms", a=("3", form(3)), b=("4", form(4)))
    assert idiograph.add(manifest, workspace=empty_workspace)["new_pages"] == 2


def test_a_reused_file_name_replaces_no_page_and_inherits_no_box(stocked, tmp_path):
    idiograph.add(batch(tmp_path / "next", a=("2", scan(2))), workspace=stocked)
    pages, rated = dataset.read_pages(stocked / "data"), dataset.read_scores(stocked / "data")
    assert sorted(pages["writer"][pages["name"] == "a.png"]) == ["1", "2"]
    assert sorted(pages["writer"][pages["page"].isin(rated["page"])]) == ["01", "1"]
    with pytest.raises(IdiographError, match=r"2 added pages are named a\.png"):
        idiograph.relabel("a.png", to="3", workspace=stocked)


def test_a_page_unlike_its_writers_others_is_flagged_but_added(empty_workspace, tmp_path):
    pages = {f"{hand}-{number}": (hand, scan(hand, number)) for hand in range(6) for number in range(2)}
    assert (
        idiograph.add(batch(tmp_path / "a", **pages), workspace=empty_workspace)["unlike_their_writer"] == []
    )
    manifest = batch(tmp_path / "b", right=(1, scan(1, 2)), wrong=(0, scan(3, 2)))
    (added,) = lines(cli("add", manifest, "--json", cwd=empty_workspace))
    assert [(page["name"], page["nearest_writer"]) for page in added["unlike_their_writer"]] == [
        ("wrong.png", "3")
    ]
    assert added["new_pages"] == 2


def test_a_pattern_reads_writer_and_condition_from_file_names(empty_workspace, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    new_page(folder, 3, "fast", lines=2)
    idiograph.add(folder, pattern="{writer}_{condition}_*.png", workspace=empty_workspace)
    assert dataset.read_pages(empty_workspace / "data")[["writer", "condition"]].values.tolist() == [
        ["w003", "fast"]
    ]


def test_a_corrected_score_replaces_the_old_one_and_keeps_its_scale(stocked, tmp_path):
    added = idiograph.add(scores=ratings(tmp_path, a=1 / 3 + 70), scale="1-100", workspace=stocked)
    assert (added["new_ratings"], added["corrected_ratings"]) == (0, 1)
    assert scores(stocked) == {"a": 70.333333, "b": 9}
    assert sorted(dataset.read_scores(stocked / "data")["high"]) == [10, 100]
    assert idiograph.add(scores=tmp_path / "scores.csv", scale=(1, 100), workspace=stocked) == added | {
        "corrected_ratings": 0
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.png,0,0,99,99,e,-1", "`score` is -1, not between 0 and 10"),
        ("a.png,1690,0,99,99,e,5", "off the page"),
        ("a.png,0,0,0,99,e,5", "under a pixel"),
        ("a.png,0,0,99,99,e,", "`score` is empty"),
        ("other.png,0,0,99,99,e,5", "other.png"),
    ],
)
def test_a_faulty_score_is_named_by_its_row_and_keeps_its_pages_out_too(stocked, tmp_path, row, cause):
    file = written(tmp_path / "s.csv", f"{HEADER}b.png,0,0,99,99,e,5\n{row}")
    before = snapshot(stocked)
    with pytest.raises(IdiographError, match=f"s.csv, row 3: .*{cause}"):
        idiograph.add(batch(tmp_path / "next", c=("2", scan(2))), scores=file, workspace=stocked)
    assert snapshot(stocked) == before


def faults_of(root, pages=None, scores=None):
    with pytest.raises(IdiographError) as refusal:
        idiograph.add(pages, scores=scores, workspace=root)
    found = re.findall(r", (?:row|task) (\d+): (.*)", str(refusal.value))
    return {int(row): sorted(causes.split("; ")) for row, causes in found}


def test_all_faults_of_a_table_of_scores_are_named_together(stocked, tmp_path):
    rows = [
        "a,left,0,99,tall,e,11",
        "a,0,,99,99,,#REF!",
        "c,0,0,99,99,e,12",
        "b,9000,0,99,99,e,high",
        "b,0,0,9,9,e,5",
    ]
    assert faults_of(stocked, scores=written(tmp_path / "s.csv", HEADER + "\n".join(rows))) == {
        2: [
            "`height` is 'tall', not a number",
            "`score` is 11, not between 0 and 10",
            "`x` is 'left', not a number",
        ],
        3: ["`expert` is empty", "`score` is the formula error #REF!", "`y` is empty"],
        4: ["`score` is 12, not between 0 and 10", "no added pages are named c"],
        5: ["`score` is 'high', not a number", "the box lies off the page"],
    }
    wide = "page,x,y,width,height,anna,ben\na,0,0,9,9,11,12\nb,0,0,9,9,low,high\na,9,0,9,9,5,6\n"
    assert faults_of(stocked, scores=written(tmp_path / "s.csv", wide)) == {
        2: [f"`score` is {score}, not between 0 and 10" for score in (11, 12)],
        3: ["`anna` is 'low', not a number", "`ben` is 'high', not a number"],
    }


def test_all_faults_of_an_export_are_named_together(stocked, tmp_path):
    def task(page, x, score):
        data = {"page": page, "x": x, "y": 0, "width": 9, "height": 9, "expert": "e"}
        result = [{"type": "number", "value": {"number": score}}]
        return {"data": data, "annotations": [{"completed_by": 1, "result": result}]}

    tasks = [task("a", None, 5), task("c", 0, "high"), task("b", 9000, 11)]
    faults = faults_of(stocked, scores=written(tmp_path / "s.json", json.dumps(tasks)))
    assert {task: len(causes) for task, causes in faults.items()} == {1: 1, 2: 2, 3: 2}


def test_all_faults_of_a_manifest_are_named_together(stocked, tmp_path):
    blank = blank_page(tmp_path).name
    manifest = written(tmp_path / "m.csv", f"path,writer\ngone.png,\n,7\n{blank},7\n")
    faults = faults_of(stocked, manifest)
    assert faults[2] == ["`writer` is empty", "gone.png: no such file"] and faults[3] == ["`path` is empty"]
    assert "the page is blank" in faults[4][0]


def test_no_ordinary_mistake_ends_in_a_traceback(stocked, tmp_path):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    shapes = [
        "",
        "null",
        "[]",
        "[[]]",
        '{"data": {}, "annotations": 3}',
        "<a/>",
        "<annotations><image/></annotations>",
    ]
    mistakes = [tmp_path / name for name in ("folder.json", "loop.csv", "gone.zip")] + [
        written(tmp_path / f"{number}.{suffix}", content)
        for number, content in enumerate(shapes)
        for suffix in ("csv", "json", "xml", "zip", "xlsx")
    ]
    latin = ratings(tmp_path, a=5).rename(tmp_path / os.fsdecode("Müller.csv".encode("latin-1")))
    (below := latin.with_suffix("")).mkdir()
    (below / "c.png").write_bytes(scan(2))
    for file in [*mistakes, latin, ratings(below, c=5)]:
        for argument in ("pages", "scores"):
            with pytest.raises(IdiographError, match=file.suffix):
                idiograph.add(**{argument: file}, workspace=stocked)


def test_a_zip_file_is_added_and_the_experts_are_printed(stocked, tmp_path):
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
        archive.writestr("Cy/c", scan(2))
    sheet = written(tmp_path / "s.csv", "page,x,y,width,height,Anna,Max\nc,0,0,99,99,7,8\n")
    told = cli("add", tmp_path / "scans.zip", "--scores", sheet, "--experts", "Anna,Max", cwd=stocked).stdout
    assert "New writers (1): Cy\nExperts (2): Anna, Max\n" in told and scan(2) in snapshot(stocked).values()


def test_the_suite_misses_no_missing_score_and_copes_with_rows_that_hold_several():
    pages = pd.DataFrame({"page": ["p"], "width": [100], "height": [100]})
    good = {
        "page": "p",
        "x": 0,
        "y": 0,
        "width": 9,
        "height": 9,
        "expert": "e",
        "score": 1,
        "low": 1,
        "high": 5,
    }
    changes = [{}, {"score": np.nan}, {"page": "q"}, {"score": 0}, {"expert": " "}, {"score": 5}]
    table = pd.DataFrame([good | change for change in changes], index=[2, 2, 3, 4, 4, 5])
    assert checks.score_faults(table, pages) == {
        2: "`score` is not a number",
        3: "no such page was added",
        4: "`expert` is empty; `score` is 0, not between 1 and 5",
    }


@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_an_add_that_is_stopped_at_any_write_leaves_the_old_version_or_the_new(stocked, tmp_path, how):
    batch(folder := tmp_path / "next", c=("2", scan(2)))
    ratings(folder, a=5, c=8)
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, stocked, folder, how], capture_output=True, text=True, check=True
    )
    assert not done.stderr and all("No space left" in line for line in done.stdout.splitlines())
    *stopped, finished = sorted(tmp_path.glob("workspace-*"), key=lambda root: int(root.name[10:]))

    def state(root):
        files = {file.relative_to(root): content for file, content in snapshot(root).items()}
        return {name: content for name, content in files.items() if name.suffix != ".jsonl"}

    outcomes = []
    for root in stopped:
        outcomes.append(len(idiograph.list_versions(workspace=root)))
        if how == "kill":
            idiograph.restore("latest", workspace=root)  # as any command does, it first settles the journal
        else:
            assert len(list((root / ".dvc/cache").glob("files/md5/*/*"))) == 5  # the room was given back
        assert state(root) == state(stocked if outcomes[-1] == 1 else finished)
    assert len(outcomes) > 5 and set(outcomes) == ({1, 2} if how == "kill" else {1})
    idiograph.add(folder / "pages.csv", scores=folder / "scores.csv", workspace=stopped[4])
    assert state(stopped[4]) == state(finished)


def test_two_adds_at_once_both_land(stocked, tmp_path):
    manifests = [batch(tmp_path / name, **{name: (name, scan(hand))}) for name, hand in (("c", 2), ("d", 3))]
    running = [subprocess.Popen([*COMMAND, "add", manifest], cwd=stocked) for manifest in manifests]
    assert [process.wait() for process in running] == [0, 0]
    assert set(writers(stocked)) == set("abcd") and len(idiograph.list_versions(workspace=stocked)) == 3


def test_the_next_run_prepares_only_the_new_pages(stocked, tmp_path, monkeypatch):
    def prepared_by_a_run():
        read = []
        monkeypatch.setattr(
            "idiograph.pipeline.steps.read_raster",
            lambda file: read.append(file.read_bytes()) or read_raster(file),
        )
        folders = {"data": stocked / "data"}
        for step in ("validate", "prepare"):
            Execution(
                STEPS[step], Recipe(), folders, tmp_path / step, Storage.at(str(tmp_path / "store"))
            ).run()
            folders["validate"] = tmp_path / "validate"
        return set(read)

    assert prepared_by_a_run() == {scan(0), scan(1)}
    idiograph.add(batch(tmp_path / "next", c=("2", scan(2))), workspace=stocked)
    idiograph.merge("01", into="1", workspace=stocked)
    assert prepared_by_a_run() == {scan(2)} and len(list((tmp_path / "prepare").iterdir())) == 3
