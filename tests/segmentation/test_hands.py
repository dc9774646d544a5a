from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idiograph import synthetic
from idiograph.evaluation.documents import stacked
from idiograph.io.raster import Raster
from idiograph.io.scans import read_scan
from idiograph.segmentation.pages import segment
from support import REAL_DATA


def lines(writer, count=3, number=0):
    return synthetic.write_page(writer, "medium", number, lines=count).image


def owners(parts, axis=0):
    """Return the hand whose region holds the middle of each part."""
    page = stacked(parts[0], *parts) if axis == 0 else stacked(parts[0], *(part.T for part in parts)).T
    sizes = np.array([part.shape[axis] for part in parts])
    hands = segment(Raster(np.ascontiguousarray(page))).hands
    return [
        [
            at
            for at, hand in enumerate(hands)
            for box in hand.regions
            if 0 < middle - box[1 - axis] < box[3 - axis]
        ]
        for middle in sizes.cumsum() - sizes / 2
    ]


def test_two_hands_are_found_from_the_top_down():
    assert owners([lines(1, 6), lines(2)]) == [[0], [1]]


def test_people_who_take_turns_keep_their_numbers():
    assert owners([lines(1), lines(2), lines(1, number=1), lines(2, number=1)]) == [[0], [1], [0], [1]]


def test_three_short_lines_are_a_hand():
    assert owners([lines(1, 6), lines(2)[:, :700]]) == [[0], [1]]


def test_three_hands_are_found():
    assert owners([lines(1), lines(2), lines(5)]) == [[0], [1], [2]]


def test_hands_side_by_side_are_found():
    assert sorted(owners([lines(1, 4), lines(2, 4)], axis=1)) == [[0], [1]]


@settings(max_examples=12)
@given(st.integers(0, 500), st.sampled_from(synthetic.SPEEDS), st.integers(2, 9))
def test_one_hand_is_one(writer, speed, count):
    assert len(segment(Raster(synthetic.write_page(writer, speed, lines=count).image)).hands) == 1


@pytest.mark.skipif(not REAL_DATA.exists(), reason="needs the shared real pages")
def test_real_writers_are_parted_from_others_and_not_from_themselves():
    table = pd.read_csv(REAL_DATA / "icdar2013/pages.csv").query("condition == 'english'").tail(24)
    pages = [read_scan(REAL_DATA / "icdar2013" / path) for path in table["path"]]
    counts = [len(segment(Raster(stacked(a, a, b))).hands) for a, b in pairwise(pages)]
    assert counts[::2].count(1) >= 11 and counts[1::2].count(2) >= 10
