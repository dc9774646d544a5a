"""Every verb on pages that hold more, or less, than one person's clean writing."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage import data

import idiograph
from idiograph import IdiographError, PageError, synthetic
from idiograph.evaluation import documents
from idiograph.evaluation.stress import STRESSES
from idiograph.operations.pyfunc import Pyfunc
from idiograph.synthetic.hand import in_capitals, make_hand
from support import cli, lines

ANN, BOB, CY = 91, 92, 95
RNG = np.random.default_rng(0)
TYPED = documents.typed(documents.any_face(RNG), RNG, 1700, 10)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(writer, number=0, count=5, hand=None):
    return synthetic.write_page(writer, "medium", number, lines=count, hand=hand).image


def saved(name, *pages):
    first, *rest = map(Image.fromarray, pages)
    first.save(name, **({"save_all": True, "append_images": rest} if rest else {}))
    return name


def by(writer, number=0):
    return saved(f"{writer}-{number}.png", written(writer, number))


def shared():
    top = written(ANN, 5, 6)
    return saved("shared.png", documents.stacked(top, top, written(BOB, 5, 4)))


def listed(**pages):
    Path("pages.csv").write_text(
        "path,writer\n" + "".join(f"{path},{writer}\n" for writer, path in pages.items())
    )
    return "pages.csv"


@pytest.mark.parametrize(
    "name", ["printed_header", "form", "heading_over_pencil", "red_marking", "spine_shadow"]
)
def test_what_two_pages_share_besides_their_writing_makes_no_match(model, name):
    ann, again, bob = (
        saved(f"{writer}-{number}.png", STRESSES[name](written(writer, number), np.random.default_rng(0)))
        for writer, number in ((ANN, 0), (ANN, 1), (BOB, 0))
    )
    answers = idiograph.verify_pairs([(ann, again), (ann, bob)], model=model)
    assert [answer["verdict"] for answer in answers] == ["same writer", "different writers"]


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [(TYPED, "print"), (data.astronaut(), "photograph"), (written(ANN)[:, ::-1], "mirrored")],
    ids=["typed", "photograph", "mirrored"],
)
def test_no_verb_takes_what_is_not_handwriting(trained, model, empty_workspace, pixels, reason):
    odd, page = saved("odd.png", pixels), by(ANN, 1)
    for answer in (idiograph.verify(odd, page, model=model), idiograph.verify(page, odd, model=model)):
        assert (answer["verdict"], answer["log10_lr"], answer["same"]) == ("inconclusive", 0, False)
        assert answer["reason"].startswith("odd.png: ") and reason in answer["reason"]
    served = Pyfunc(model).predict(
        pd.DataFrame({"page": [Path(odd).read_bytes()]}), {"task": "identify", "top": 3}
    )
    for answer in (*idiograph.identify(odd, model=model), json.loads(served["answer"][0])):
        assert (answer["verdict"], answer["candidates"]) == ("inconclusive", []) and reason in answer[
            "reason"
        ]
    (found,) = idiograph.hands(odd, model=model)
    assert (found["hands"], found["regions"]) == (0, []) and reason in found["reason"]
    assert reason in idiograph.score(odd, model=model)[0]["error"]

    idiograph.open_case("case", workspace=trained)
    for refused in (
        lambda: idiograph.embed(odd, model=model),
        lambda: idiograph.enroll(listed(Ann=page, Bob=odd), gallery="gallery", model=model),
        lambda: idiograph.add(listed(Ann=page, Bob=odd), workspace=empty_workspace),
        lambda: idiograph.add_to_case("case", odd, suspect="Bob"),
    ):
        with pytest.raises(IdiographError, match=rf"odd\.png: .*{reason}"):
            refused()
    assert not list(Path().glob("gallery/scans/*"))


def test_a_known_page_that_is_not_handwriting_is_named_and_the_rest_count(model):
    answer = idiograph.verify(by(ANN), [saved("typed.png", TYPED), by(ANN, 1)], model=model)
    assert answer["score"] == idiograph.verify(by(ANN), by(ANN, 1), model=model)["score"]
    assert [row["page"] for row in answer["not_weighed"]] == ["typed.png"]


def test_hands_says_where_each_wrote(trained):
    saved("=letter.tif", TYPED, written(ANN), written(BOB), written(ANN, 1))
    files = shared(), "=letter.tif", "absent.png"
    options = (
        "--json",
        "--model",
        next(trained.rglob("model.json")).parent,
        "--csv",
        "h.csv",
        "--report",
        "h.html",
    )
    page, document, absent = lines(cli("hands", *files, *options, cwd=Path.cwd(), status=1))
    top, bottom = page["regions"]
    assert (page["page"], page["hands"], top["hand"], bottom["hand"]) == ("shared.png", 2, 1, 2)
    assert top.keys() == {"hand", "page_number", "x", "y", "width", "height"}
    assert top["y"] + top["height"] < len(written(ANN, 5, 6)) < bottom["y"]
    assert [(region["hand"], region["page_number"]) for region in document["regions"]] == [
        (1, 2),
        (1, 4),
        (2, 3),
    ]
    assert absent == {"page": "absent.png", "error": "absent.png: no such file"}
    table = pd.read_csv("h.csv")
    assert table["page"].tolist() == ["shared.png"] * 2 + ["'=letter.tif"] * 3 + ["absent.png"]
    assert Path("h.html").read_text().count(">Hand 2</text>") == 2


def test_hands_takes_a_folder_and_overwrites_no_other_table(model):
    Path("scans/more").mkdir(parents=True)
    Path("scans/notes.txt").write_text("not a scan")
    pages = saved("scans/a.png", written(ANN)), saved("scans/more/b.png", written(BOB))
    assert [(line["page"], line["hands"]) for line in idiograph.hands("scans", model=model)] == [
        (page, 1) for page in pages
    ]
    with pytest.raises(IdiographError, match="not overwritten"):
        idiograph.hands("scans", csv=listed(Ann=pages[0]), model=model)


def test_each_hand_of_a_questioned_page_is_weighed(trained, model):
    for writer, hand in ((ANN, 1), (BOB, 2)):
        answer = idiograph.verify(shared(), by(writer), report="report.html", model=model)
        assert (answer["verdict"], answer["hand"], answer["hands"]) == ("same writer", hand, 2)
        assert [row["same"] for row in answer["by_hand"]] == [hand == 1, hand == 2]
        assert f"this is about hand {hand}" in Path("report.html").read_text()
    assert idiograph.verify(shared(), by(CY), model=model)["verdict"] == "different writers"
    assert (
        "hand 2 of 2: "
        in cli("verify", Path(shared()).resolve(), Path(by(BOB)).resolve(), cwd=trained).stdout
    )

    idiograph.enroll(listed(Bob=by(BOB), Cy=by(CY)), gallery="gallery", model=model)
    (found,) = idiograph.identify(shared(), gallery="gallery", report="report.html", model=model)
    assert (found["writer"], found["hand"], [row["writer"] for row in found["by_hand"]]) == (
        "Bob",
        2,
        [None, "Bob"],
    )


def test_suspects_for_different_hands_are_no_rivals(trained):
    idiograph.open_case("case", workspace=trained)
    idiograph.add_to_case("case", shared(), questioned=True)
    idiograph.add_to_case("case", listed(Ann=by(ANN), Bob=by(BOB), Cy=by(CY)))
    (answer,) = idiograph.weigh_case("case", report="case.html")
    hands = {row["suspect"]: row["hand"] for row in answer["suspects"] if row["same"]}
    assert hands == {"Ann": 1, "Bob": 2} and answer["hand"] == hands[answer["writer"]]
    assert "About hand 2 of 2" in Path("case.html").read_text()


def test_known_pages_that_disagree_are_named_and_not_pooled(model):
    torn = idiograph.verify(by(ANN), [by(ANN, 1), by(BOB)], model=model)
    assert (torn["verdict"], torn["disagreeing"]) == ("inconclusive", [by(ANN, 1), by(BOB)])
    assert idiograph.verify(by(CY), [by(ANN), by(BOB)], model=model)["verdict"] == "different writers"

    most = idiograph.verify(by(ANN), [by(ANN, 1), by(BOB), by(ANN, 2)], report="report.html", model=model)
    assert most["score"] == idiograph.verify(by(ANN), [by(ANN, 1), by(ANN, 2)], model=model)["score"]
    assert most["disagreeing"] == [by(BOB)] and "was not pooled" in Path("report.html").read_text()
    # The odd page may be the misfiled one, or the only true one.
    assert (
        idiograph.verify(by(BOB, 1), [by(ANN, 1), by(BOB), by(ANN, 2)], model=model)["verdict"]
        == "inconclusive"
    )


def test_a_page_that_two_wrote_equally_is_not_enrolled(model):
    halves = saved("halves.png", documents.stacked(TYPED, written(ANN), written(CY)))
    with pytest.raises(IdiographError, match=r"halves\.png: it holds 2 hands"):
        idiograph.enroll(listed(Ann=halves), gallery="gallery", model=model)


def test_every_handwritten_page_of_a_known_file_counts(model, caplog):
    blank, ending = np.full((600, 900), 250, np.uint8), written(ANN, 3, 1)[:, :900]
    letter = saved("letter.tif", TYPED, written(ANN, 1), blank, written(ANN, 2), ending)
    apart = idiograph.verify(by(ANN), [by(ANN, 1), by(ANN, 2), saved("ending.png", ending)], model=model)
    for answer in (
        idiograph.verify(by(ANN), letter, model=model),
        *idiograph.verify_pairs([(by(ANN), letter)], model=model),
    ):
        assert (answer["score"], answer["not_weighed"][0]["page"]) == (apart["score"], "letter.tif#1")
    assert idiograph.enroll(listed(Ann=letter), gallery="gallery", model=model)["pages"] == 2
    assert len(list(Path().glob("gallery/scans/*"))) == 2

    np.testing.assert_array_equal(*idiograph.embed([letter, by(ANN, 1)], model=model))
    assert "letter.tif has 5 pages, and only page 2 was read" in caplog.text
    with pytest.raises(PageError, match="blank"):
        idiograph.embed(saved("blank.tif", blank, blank), model=model)


def test_marking_on_a_page_of_several_stays_apart_once_enrolled(model):
    pages = [documents.marked(written(ANN, number), np.random.default_rng(0)) for number in (0, 1)]
    idiograph.enroll(listed(Ann=saved("essay.tif", *pages)), gallery="gallery", model=model)
    assert [Image.open(scan).mode for scan in Path().glob("gallery/scans/*")] == ["RGB"] * 2


def test_capitals_against_lower_case_exclude_nobody(model):
    hand = in_capitals(make_hand(ANN), np.random.default_rng(0))
    capitals, more = (saved(f"capitals-{number}.png", written(ANN, number, hand=hand)) for number in (0, 1))
    for pair in ((capitals, by(ANN)), (by(ANN), capitals)):
        answer = idiograph.verify(*pair, model=model)
        assert (
            answer["verdict"] == "inconclusive"
            and "lower case" in answer["reason"]
            and capitals in answer["reason"]
        )
    both = idiograph.verify(capitals, [by(ANN), more], model=model)
    assert both["verdict"] == "same writer" and "disagreeing" not in both
    idiograph.enroll(listed(Ann=by(ANN), Bob=by(BOB)), gallery="gallery", model=model)
    assert idiograph.identify(capitals, gallery="gallery", model=model)[0]["verdict"] != "none of these"


@pytest.mark.parametrize("writer", [ANN, BOB, CY])
def test_the_floor_on_the_amount_of_writing_holds(model, writer):
    words = saved("words.png", written(writer, 1, 1)[:, :1000])  # about twenty letters
    assert "too little writing (words.png)" in idiograph.verify(words, by(writer), model=model)["reason"]
    with pytest.raises(IdiographError, match="too little writing"):
        idiograph.enroll(listed(Ann=words), gallery="gallery", model=model)


def test_a_report_says_what_was_set_aside(model):
    form = saved("form.png", documents.in_a_form(written(ANN), np.random.default_rng(0)))
    idiograph.verify(form, by(ANN, 1), report="report.html", model=model)
    html = Path("report.html").read_text()
    assert "Set aside: print, rules or boxes" in html and 'class="telling"' in html
