import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idiograph import synthetic
from idiograph.augmentation.degradations import DEGRADATIONS
from idiograph.preprocessing import deskew, rules
from idiograph.preprocessing.components import Components
from idiograph.preprocessing.ink import extract_ink
from idiograph.preprocessing.preparation import PREPARATION
from support import drawn

PAGE = synthetic.write_page(3, "medium", lines=4).image
INK = extract_ink(PAGE)


def turned(degrees):
    page = cv2.copyMakeBorder(PAGE, 700, 700, 200, 200, cv2.BORDER_CONSTANT, value=(float(np.median(PAGE)),))
    turn = cv2.getRotationMatrix2D((page.shape[1] / 2, page.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(page, turn, page.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    "name", ["ruled", "squared", "phone_photo", "tilted", "sideways", "specks", "show_through"]
)
def test_background_and_camera_leave_the_writing_as_it_was(name):
    mask = extract_ink(DEGRADATIONS[name](PAGE, np.random.default_rng(1))).mask
    assert mask.shape == pytest.approx(INK.mask.shape, rel=0.12)
    assert mask.mean() == pytest.approx(INK.mask.mean(), rel=0.3)


@settings(max_examples=8)
@given(st.floats(-10, 10), st.sampled_from([0, 90]), st.booleans())
def test_the_frame_leads_from_the_ink_back_to_the_scan(tilt, quarter, flipped):
    scan = turned(tilt + quarter)
    ink = extract_ink(scan).upside_down() if flipped else extract_ink(scan)
    assert ink.frame.was_sideways == bool(quarter) and abs(deskew.tilt(ink.mask, PREPARATION)) < 1
    rows, columns = np.nonzero(cv2.erode(ink.mask.view(np.uint8), np.ones((3, 3), np.uint8)))
    x, y, _, _ = ink.frame.to_scan(np.column_stack([columns, rows, 0 * rows, 0 * rows])).T
    assert (scan[y, x] < np.median(scan) - 30).mean() > 0.9


def test_a_stroke_that_crosses_a_rule_stays_whole():
    page = np.full((200, 1200), 255, np.uint8)
    page[100:102], page[60:140, 600:605] = 0, 0
    page[20:24, 100:1000:9] = 0
    ink = rules.without_rules(page, 150, PREPARATION) == 0
    assert ink[60:140, 600:605].all() and not ink[100:102, :590].any()


def test_components_are_measured():
    components = Components(drawn("##... .#..# ....#"))
    assert components.boxes().tolist() == [[0, 0, 2, 2], [4, 1, 1, 2]] and components.areas.tolist() == [3, 2]
    assert np.array_equal(components.only(np.array([False, True])), drawn("..... ....# ....#"))
    assert components.touching(drawn("..##. ..... ...##")).tolist() == [False, True]
    assert components.means(components.rows).tolist() == [1 / 3, 1.5]


@given(st.integers(0, 2**32 - 1), st.floats(0.05, 0.7), st.integers(1, 40), st.integers(1, 40))
def test_components_are_those_of_opencv(seed, share, height, width):
    mask = np.random.default_rng(seed).random((height, width)) < share
    components, (count, labels) = Components(mask), cv2.connectedComponents(mask.view(np.uint8))
    pairs = set(zip(components.at(np.argwhere(mask)[:, ::-1]), labels[mask], strict=True))
    assert len(pairs) == components.count == count - 1
