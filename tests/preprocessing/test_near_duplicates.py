import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from idiograph.io.scans import read_scan
from idiograph.preprocessing.ink import extract_ink
from idiograph.preprocessing.near_duplicates import MIN_SHARED_INK, NearDuplicateMatcher, shared_ink
from idiograph.synthetic import write_page
from idiograph.synthetic.hand import SKILLS, disguised, imitating, make_hand

PAGE = write_page(1, "medium", lines=5).image


def matcher(grey):
    return NearDuplicateMatcher(extract_ink(np.ascontiguousarray(grey)).mask)


@settings(max_examples=12)
@given(st.integers(0, 500), st.integers(0, 250), st.floats(0.6, 1.3), st.integers(40, 95), st.integers(0, 3))
def test_a_copy_is_known_when_cropped_rescaled_turned_and_compressed(left, top, zoom, quality, turns):
    copy = cv2.resize(PAGE[top:, left:], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    Image.fromarray(np.rot90(copy, turns)).save(file := io.BytesIO(), "JPEG", quality=quality)
    original, copied = matcher(PAGE), matcher(read_scan(file.getvalue()))
    assert original.repeats(copied) and copied.repeats(original)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_another_page_by_the_same_hand_is_no_copy(number):
    assert not matcher(PAGE).repeats(matcher(write_page(1, "medium", number, lines=5).image))


def test_two_halves_of_a_sheet_are_no_copies():
    assert not matcher(PAGE[:, :800]).repeats(matcher(PAGE[:, 900:]))


def test_a_page_with_more_writing_holds_a_copy_but_is_not_the_same_whole_page():
    whole, part, smaller = (
        extract_ink(np.ascontiguousarray(grey)).mask
        for grey in (PAGE, PAGE[: len(PAGE) * 3 // 4], cv2.resize(PAGE, None, fx=0.7, fy=0.7))
    )
    assert NearDuplicateMatcher(part).repeats(NearDuplicateMatcher(whole))
    assert shared_ink(part, whole) == shared_ink(whole, part) == 0
    assert shared_ink(smaller, whole) > MIN_SHARED_INK


def test_one_form_filled_in_twice_is_no_copy():
    form = np.full((900, 1700), 242, np.uint8)
    for row, line in enumerate(
        ["Name and address of the applicant", "Please write in your usual hand, below"] * 3
    ):
        cv2.putText(form, line, (60 + 37 * row, 90 + 95 * row), cv2.FONT_HERSHEY_COMPLEX, 2, 0, 4)
    first, second = form.copy(), form.copy()
    for writer, sheet in enumerate((first, second)):
        sheet[620:] = write_page(writer, "medium", lines=1).image
    assert not matcher(first).repeats(matcher(second))


def test_an_imitator_takes_on_more_of_the_victim_with_each_skill():
    own, victim = make_hand(1), make_hand(2)
    hands = [imitating(own, victim, skill, np.random.default_rng(0)) for skill in SKILLS]
    assert all((hand.slant, hand.roundness) == (victim.slant, own.roundness) for hand in hands)
    assert [hand.flourishes.keys() == victim.flourishes.keys() for hand in hands] == [False, True, True]
    assert [hand.letters is own.letters for hand in hands] == [True, True, False]
    hidden = write_page(1, "slow", lines=2, hand=disguised(own))
    assert not hidden.true_scores(hidden.windows).any()
