import hashlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import idiograph
from idiograph.datasets.withdrawals import writer_id
from idiograph.inference.cases.weighing import conclusion
from idiograph.registry import tracking
from idiograph.registry.locating import locate
from idiograph.workspace.folder import Workspace
from support import blank_page, cli, lines, new_page


@pytest.fixture
def case(trained, tmp_path):
    idiograph.open_case(tmp_path / "case", workspace=trained)
    return tmp_path / "case"


def bound(file, *pages):
    first, *rest = map(Image.open, pages)
    first.save(file, save_all=True, append_images=rest)
    return file


def row(suspect, log10_lr, verdict=None):
    verdict = verdict or ("same writer" if log10_lr > 0 else "different writers")
    return {
        "suspect": suspect,
        "log10_lr": log10_lr,
        "verdict": verdict,
        "calibrated": True,
        "reason": suspect,
    }


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ([row("a", 0.4), row("b", -1)], "named"),
        ([row("a", 1.3), row("b", 0.3)], "named"),
        ([row("a", 1.5), row("b", 0, "inconclusive")], "named"),
        ([row("a", 1.5), row("b", 1.2)], "inconclusive"),
        ([row("a", -0.5), row("b", -1)], "none of these"),
        ([row("a", 0, "inconclusive"), row("b", -1)], "inconclusive"),
        ([row("a", 0, "copies"), row("b", -1)], "inconclusive"),
        ([row("a", 0, "same writer") | {"calibrated": False}], "inconclusive"),
    ],
)
def test_what_follows_from_the_ratios(rows, verdict):
    found = conclusion(rows)
    assert (found["verdict"], found["writer"]) == (verdict, "a" if verdict == "named" else None)
    assert ("reason" in found) == (verdict == "inconclusive")


@given(st.lists(st.integers(-300, 300), min_size=1, max_size=6))
def test_none_of_these_means_that_the_evidence_is_against_everyone(ratios):
    ratios = sorted(ratios, reverse=True)
    found = conclusion(
        [row(str(n), ratio / 100, None if ratio else "inconclusive") for n, ratio in enumerate(ratios)]
    )
    assert (found["verdict"] == "none of these") == (ratios[0] < 0)
    assert found["writer"] is None or (found["writer"] == "0" and ratios[0] > 0)


def test_a_case_from_start_to_report(trained, model, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    case, report = tmp_path / "case", tmp_path / "report.html"
    known = {
        name: [new_page(scans, n, speed) for speed in ("slow", "fast")]
        for name, n in {"01": 90, "1": 91}.items()
    }
    diary = bound(scans / "diary.tif", known["01"][0], blank_page(scans), known["01"][1])
    (scans / "more.csv").write_text("\n".join(["path,writer", *(f"{page.name},1" for page in known["1"])]))
    letter = new_page(scans, 90, lines=5)
    expected = {name: idiograph.verify(letter, pages, model=model) for name, pages in known.items()}

    cli("case", "open", case, cwd=trained)
    assert "blank pages (2)" in cli("case", "add", case, "diary.tif", "--suspect", "01", cwd=scans).stderr
    idiograph.add_to_case(case, scans / "more.csv")
    contents = idiograph.add_to_case(case, letter, questioned=True)
    assert contents["suspects"]["01"] == ["diary.tif#1", "diary.tif#3"] and contents["model"]["version"] == 1
    digest = hashlib.sha256(diary.read_bytes()).hexdigest()
    shutil.rmtree(scans)

    (answer,) = lines(cli("case", "weigh", case, "--report", report, "--json", cwd=tmp_path))
    assert [found["suspect"] for found in answer["suspects"]] == ["01", "1"]
    for found in answer["suspects"]:
        assert all(found[key] == expected[found["suspect"]][key] for key in ("score", "log10_lr", "verdict"))
        assert not found["in_training_data"]
    for fact in (digest, "(page 3 of 3)", "A ratio for each suspect", "not forgery or disguise", "version 1"):
        assert fact in report.read_text()
    assert "  01: " in cli("case", "weigh", case, cwd=tmp_path).stdout


def test_regions_of_one_page_can_have_different_writers(case, tmp_path):
    sheet = Image.new("L", (1700, 1800), 242)
    for place, writer in enumerate((90, 91)):
        sheet.paste(Image.open(new_page(tmp_path, writer, lines=4)), (0, 900 * place))
        idiograph.add_to_case(case, new_page(tmp_path, writer, "slow", lines=4), suspect=str(writer))
    sheet.save(tmp_path / "sheet.png")
    letter = bound(tmp_path / "letter.tif", new_page(tmp_path, 92), tmp_path / "sheet.png")
    with pytest.raises(idiograph.IdiographError, match="a region is on one page"):
        idiograph.add_to_case(case, letter, questioned=True, region=(0, 0, 1700, 900))
    for region in ((0, 0, 1700, 900), (0, 900, 1700, 900), (0, 900, 400, 210)):
        idiograph.add_to_case(case, f"{letter}#2", questioned=True, region=region)
    upper, lower, scrap = idiograph.weigh_case(case, report=tmp_path / "report.html")
    assert [answer["suspects"][0]["suspect"] for answer in (upper, lower)] == ["90", "91"]
    assert scrap["verdict"] == "inconclusive" and "too little writing" in scrap["reason"]
    assert "x 0, y 900, 1700 by 900 pixels" in (tmp_path / "report.html").read_text()


def test_the_pinned_model_outlives_a_promotion_and_withdrawals_reach_it(workspace, tmp_path):
    case, asked = tmp_path / "case", new_page(tmp_path, 90)
    idiograph.open_case(case, workspace=workspace)
    idiograph.add_to_case(case, asked, questioned=True)
    for name, writer in {"ann": 90, "w003": 3}.items():
        idiograph.add_to_case(case, new_page(tmp_path, writer, "slow"), suspect=name)
    before = idiograph.weigh_case(case)

    with locate(None, workspace) as champion, Workspace.find(workspace).activated():
        other = shutil.copytree(champion.parts, tmp_path / "other")
        verifier = idiograph.load_model(other).verifier
        verifier.settings |= {"alike": 0.31, "across": 0.31}
        verifier.save(other)
        version = tracking.client().create_model_version("idiograph", other.as_uri()).version
        tracking.client().set_registered_model_alias("idiograph", "champion", version)
    promoted = idiograph.verify(
        asked, new_page(tmp_path, 90, "slow"), model=idiograph.load_model(workspace=workspace)
    )
    assert promoted["score"] not in [found["score"] for found in before[0]["suspects"]]
    assert idiograph.weigh_case(case) == before

    idiograph.remove(writers="w003", workspace=workspace)
    (answer,) = idiograph.weigh_case(case)
    assert [found["suspect"] for found in answer["suspects"]] == ["ann"] and answer["withdrawn_pages"] == 1
    verifier.save(case / "model")
    with pytest.raises(idiograph.IdiographError, match="not the model that this case was opened with"):
        idiograph.weigh_case(case)


def test_a_suspect_from_the_training_data_is_pointed_out(case, model, simulated, tmp_path):
    a, b, c, *_ = (n for n in range(24) if writer_id(f"w{n:03}") in model.card["fitted_on"]["writers"])
    Image.open(simulated / f"pages/w{c:03}_slow_0.png").save(tmp_path / "again.jpg", quality=80)
    suspects = {
        f"w{a:03}": new_page(tmp_path, a),
        "by the page": simulated / f"pages/w{b:03}_slow_0.png",
        "by a copy": tmp_path / "again.jpg",
        "stranger": new_page(tmp_path, 91),
    }
    for name, page in suspects.items():
        idiograph.add_to_case(case, page, suspect=name)
    idiograph.add_to_case(case, new_page(tmp_path, 90).read_bytes(), questioned=True)
    (answer,) = idiograph.weigh_case(case, report=tmp_path / "report.html")
    assert [found["suspect"] for found in answer["suspects"] if not found["in_training_data"]] == ["stranger"]
    assert (tmp_path / "report.html").read_text().count("<small>In the training data") == 3


def test_a_fault_changes_nothing_and_is_named(case, trained, tmp_path):
    page, other = new_page(tmp_path, 90), new_page(tmp_path, 91)
    contents = idiograph.add_to_case(case, page, suspect="ann")
    assert idiograph.add_to_case(case, page, suspect=" ann ") == contents
    faults = {
        "blank.png: the page is blank": lambda: idiograph.add_to_case(
            case, [other, blank_page(tmp_path)], suspect="bo"
        ),
        r"the same scan as .* \(by ann\)": lambda: idiograph.add_to_case(case, page, questioned=True),
        "say whose it is": lambda: idiograph.add_to_case(case, other),
        "no page 2": lambda: idiograph.add_to_case(case, f"{other}#2", suspect="bo"),
        "no suspect called bo": lambda: idiograph.remove_from_case(case, suspects="bo"),
        "nothing to compare": lambda: idiograph.weigh_case(case),
        "already there": lambda: idiograph.open_case(case, workspace=trained),
        "is not a case": lambda: idiograph.weigh_case(tmp_path),
    }
    for message, attempt in faults.items():
        with pytest.raises(idiograph.IdiographError, match=message):
            attempt()
    (stored,) = (case / "documents").iterdir()
    assert idiograph.show_case(case) == contents

    shutil.copyfile(other, stored)
    with pytest.raises(idiograph.IdiographError, match="altered after it was added"):
        idiograph.weigh_case(case)
    assert idiograph.remove_from_case(case, page)["suspects"] == {} and not stored.exists()
    (case / "case.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(idiograph.IdiographError, match="newer release"):
        idiograph.show_case(case)


def suspects_of(case):
    return {row["suspect"] for row in idiograph.weigh_case(case)[0]["suspects"]}


def test_a_withdrawn_suspect_stays_out_when_the_workspace_moves(release):
    idiograph.open_case("new", workspace="workspace")
    idiograph.add_to_case("new", "pages/w000_b.png", questioned=True)
    for name in ("w000", "w001"):
        idiograph.add_to_case("new", f"pages/{name}_a.png", suspect=name)
    idiograph.remove(writers="w000", workspace="workspace")
    shutil.move("workspace", "moved")
    (answer,) = idiograph.weigh_case("new")
    assert suspects_of("new") == {"w001"} and answer["left_out"] == ["w000"] and answer["workspace_missing"]


def test_a_case_that_lost_its_workspace_learns_from_it_when_used_inside_it(release, monkeypatch):
    idiograph.add_to_case("case", "pages/w000_a.png", suspect="w000")
    idiograph.remove(writers="w000", workspace="workspace")
    assert "workspace was not found" in cli("case", "weigh", "case", cwd=release).stdout
    assert "not found" not in cli("case", "weigh", "../case", cwd="workspace").stdout
    assert "w000" not in suspects_of("case")


def test_repeating_mends_a_killed_open_or_add(release):
    (release / "new/model").mkdir(parents=True)
    shutil.copy("models/default/model.json", "new/model")
    (release / f"new/model/.{'0' * 32}.partial").write_bytes(b"half")
    idiograph.open_case("new", model="models/default")
    content = (release / "pages/w000_a.png").read_bytes()
    (release / "new/documents").mkdir()
    (release / f"new/documents/{hashlib.sha256(content).hexdigest()}.png").write_bytes(content)
    with pytest.raises(idiograph.IdiographError, match="no suspect called"):
        idiograph.remove_from_case("new", suspects="Ann")
    assert list(release.glob("new/documents/*")) == list(release.glob("new/model/.*")) == []


def test_a_name_that_two_suspects_files_share_erases_neither(release, monkeypatch):
    for suspect, page in {"Ann": "w000_a", "Bob": "w001_a"}.items():
        shutil.copy(f"pages/{page}.png", "scan1.png")
        idiograph.add_to_case("case", "scan1.png", suspect=suspect)
    with pytest.raises(idiograph.IdiographError, match="several files are called") as refusal:
        idiograph.remove_from_case("case", "scan1.png")
    assert idiograph.remove_from_case("case", str(refusal.value)[-16:])["erased"] == ["scan1.png (by Bob)"]
