from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idiograph import synthetic
from idiograph.augmentation.excerpts import excerpt
from idiograph.augmentation.pen_width import varied
from idiograph.methods.default import local_features
from idiograph.methods.default.encoder_training import PackedMasks
from idiograph.preprocessing import scale
from idiograph.preprocessing.ink import extract_ink
from idiograph.preprocessing.preparation import STROKE_SPACING

INK = extract_ink(synthetic.write_page(1, "medium").image)


def test_another_pen_changes_the_width_but_not_the_scale():
    thin, thick = (varied(INK, wider, np.random.default_rng(0)).mask for wider in (False, True))
    assert thin.mean() < INK.mask.mean() < thick.mean()
    spacings = [scale.stroke_spacing(mask) for mask in (thin, thick)]
    assert spacings == pytest.approx([STROKE_SPACING] * 2, rel=0.1)


def test_strokes_that_a_broad_pen_joins_do_not_change_the_spacing():
    columns = np.arange(900)
    broad = np.tile(columns % 30 < 5, (200, 1))
    fine = broad & (columns % 120 != 2)  # every fourth stroke is retraced
    assert [scale.stroke_spacing(mask) for mask in (fine, broad)] == pytest.approx([30, 30], rel=0.03)


@pytest.mark.parametrize("share", [0.25, 0.5, 2])
def test_an_excerpt_has_about_the_amount_asked_for(share):
    part = excerpt(INK, share * INK.amount, np.random.default_rng(0))
    assert part.amount == pytest.approx(min(share, 1) * INK.amount, rel=0.3)


def test_the_fragments_of_a_circle_turn_steadily():
    disc = cv2.circle(np.zeros((200, 200), np.uint8), (100, 100), 60, 1, cv2.FILLED).view(bool)
    middles, shapes = local_features.fragments(replace(INK, mask=disc), 50)
    assert 40 < len(middles) <= 50 and np.linalg.norm(middles - 100, axis=1) == pytest.approx(60, abs=1.5)
    chords = shapes.reshape(len(shapes), -1, 2) @ [1, 1j]
    assert np.abs(np.angle(chords[:, -1] / chords[:, 0]).mean()) == pytest.approx(28 * 1.11 / 60, rel=0.15)


@given(st.integers(0, 299), st.integers(0, 499), st.integers(0, 3))
def test_a_crop_from_disk_is_centred_on_ink_even_at_an_edge(row, column, mirror):
    mask = np.zeros((300, 500), bool)
    mask[max(row - 8, 0) : row + 8, max(column - 8, 0) : column + 8] = True
    crop = PackedMasks([~mask, mask]).crop(1, mirror, np.random.default_rng(row))
    assert np.argwhere(crop > 127).mean(0) == pytest.approx([24, 64], abs=11)
