import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from idiograph import PageError, synthetic
from idiograph.evaluation import documents
from idiograph.evaluation.stress import stressed
from idiograph.io.raster import Raster
from idiograph.io.scans import read_raster
from idiograph.preprocessing.ink import extract_ink
from idiograph.segmentation.pages import MIRRORED, OTHER_INK, segment
from idiograph.synthetic.hand import in_capitals, make_hand
from support import REAL_DATA

PAGE = synthetic.write_page(4, "medium", lines=6).image
INK = extract_ink(PAGE)
needs_real_pages = pytest.mark.skipif(not REAL_DATA.exists(), reason="needs the shared real pages")


def judged(pixels):
    return segment(Raster.of(np.ascontiguousarray(pixels)), mirror_odds=lambda ink: 0)


def assert_is_the_writing(ink, clean=INK):
    assert ink.mask.shape == pytest.approx(clean.mask.shape, rel=0.1)
    assert ink.letters == pytest.approx(clean.letters, rel=0.1)


def test_a_clean_page_is_left_exactly_as_it_is():
    found = judged(PAGE)
    assert len(found.hands) == 1 and not found.set_aside and np.array_equal(found.own.ink.mask, INK.mask)


@pytest.mark.parametrize(
    ("name", "set_aside"),
    [
        ("printed_header", "print"),
        ("form", "rules or boxes"),
        ("heading_over_pencil", "print"),
        ("spine_shadow", "edges or shadows"),
        ("fax", "print"),
        ("red_marking", None),
        ("ruled", "rules or boxes"),
        ("squared", "rules or boxes"),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_only_the_writing_is_kept(name, set_aside, seed):
    found = segment(stressed(PAGE, name, seed))
    assert_is_the_writing(found.own.ink)
    assert not set_aside or set_aside in found.set_aside


@pytest.mark.parametrize("name", ["ruled", "squared"])
def test_the_rules_of_a_tilted_page_leave_no_stubs(name):
    ink = segment(stressed(stressed(PAGE, name, 1).grey, "tilted", 0)).own.ink
    assert_is_the_writing(ink)
    assert ink.mask.sum() == pytest.approx(INK.mask.sum(), rel=0.15)


def test_a_stamp_adds_no_letters():
    stamped = stressed(PAGE, "stamp", 0)
    assert segment(stamped).own.ink.letters == pytest.approx(INK.letters, rel=0.1)


def test_red_marking_is_a_hand_of_its_own_and_never_the_writers():
    comments = synthetic.write_page(8, "fast", lines=6).image
    pupil = np.vstack([PAGE[:480], np.full_like(PAGE[480:], np.median(PAGE))])
    found = judged(documents.marked(pupil, np.random.default_rng(0), comments))
    assert [hand.is_marking for hand in found.hands] == [False, True] and found.own is found.hands[0]
    assert found.hands[1].ink.letters > found.own.ink.letters


def test_a_few_red_words_are_set_aside():
    found = judged(documents.marked(PAGE, np.random.default_rng(0), PAGE[:200, :600]))
    assert len(found.hands) == 1 and OTHER_INK in found.set_aside


def test_two_pens_in_one_hand_are_read_together():
    coloured = cv2.cvtColor(PAGE, cv2.COLOR_GRAY2RGB)
    coloured[len(PAGE) // 2 :, :, 2] = 170 + PAGE[len(PAGE) // 2 :] // 3.4
    found = judged(coloured)
    assert found.has_several_inks and len(found.hands) == 1
    assert_is_the_writing(found.own.ink)


def test_a_faint_paragraph_is_not_lost_beside_a_dark_one():
    paper, faded = float(np.median(PAGE)), PAGE.copy()
    faded[len(PAGE) // 2 :] = paper - 0.28 * (paper - PAGE[len(PAGE) // 2 :])
    assert extract_ink(faded).letters < 0.7 * INK.letters
    assert sum(hand.ink.letters for hand in judged(faded).hands) == pytest.approx(INK.letters, rel=0.1)


@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
def test_a_turned_page_is_set_upright(quarters):
    frame = judged(np.rot90(PAGE, quarters)).own.ink.frame
    assert frame.is_upright and frame.step / abs(frame.step) == pytest.approx((-1j) ** quarters, abs=0.05)


@pytest.mark.parametrize("flipped", [PAGE[:, ::-1], PAGE[::-1], PAGE.T])
def test_a_mirrored_page_is_refused(flipped):
    assert judged(flipped).refusal == MIRRORED


@pytest.mark.parametrize("name", ["astronaut", "brick", "camera", "chelsea", "coins", "grass", "gravel"])
def test_a_photograph_has_no_hand(name):
    with pytest.raises(PageError, match=r"photograph|blank"):
        assert judged(getattr(data, name)()).own


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(28, 90))
def test_a_typed_page_has_no_hand(seed, size):
    rng = np.random.default_rng(seed)
    assert "print" in judged(documents.typed(documents.any_face(rng), rng, 1800, 8, size)).refusal


def test_dust_holes_and_rules_are_blank_but_a_word_is_not():
    sheet = np.full((900, 700), 240, np.uint8)
    sheet[100::80, 60:] = sheet[101::80, 60:] = sheet[300:304, 200:205] = 60
    cv2.circle(sheet, (30, 450), 18, 20, cv2.FILLED)
    with pytest.raises(PageError, match="blank"):
        judged(sheet)
    word = judged(PAGE[60:220, 60:200])
    assert not word.refusal and sum(hand.ink.letters for hand in word.hands) < 8


@settings(max_examples=25)
@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.booleans())
def test_noise_of_any_size_is_never_handwriting(height, width, share, in_colour):
    noise = np.random.default_rng(height).random((height, width, 3)[: 2 + in_colour]) > share
    with pytest.raises(PageError):
        assert judged(noise.view(np.uint8) * 255).own


@pytest.mark.parametrize("writer", range(4))
def test_capitals_are_told_from_lower_case(writer):
    capitals = in_capitals(make_hand(writer), np.random.default_rng(0))
    lower, upper = (
        judged(synthetic.write_page(writer, "medium", lines=3, hand=hand).image).own
        for hand in (None, capitals)
    )
    assert lower.capitals < -1 and upper.capitals > 1


@needs_real_pages
@pytest.mark.parametrize(("prompt", "letters"), [("pLND", 355), ("pWOZ", 286)])
def test_the_letters_of_real_pages_are_counted_truly(prompt, letters):
    files = sorted((REAL_DATA / "csafe/pages").glob(f"w0[5-7]*{prompt}*"))[:8]
    counts = [segment(read_raster(file)).own.ink.letters for file in files]
    assert counts == pytest.approx([letters] * 8, rel=0.35)
    assert np.median(counts) == pytest.approx(letters, rel=0.12)
