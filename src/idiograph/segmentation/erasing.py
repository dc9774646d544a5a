"""Leaving only the handwriting on a flattened page, one ink at a time, and all of it at one ink level."""

import cv2
import numpy as np

from idiograph.preprocessing import background
from idiograph.preprocessing.preparation import Preparation
from idiograph.segmentation.layout import Layout

FULL = 32  # the factor that leaves a pixel as it is, so that 8 bits can also make one darker


def ink_only(flat: np.ndarray, layout: Layout, share: np.ndarray) -> np.ndarray:
    """Return the page with one ink alone, given its share of each pixel as `Colour` has it."""
    return _scaled(
        flat, layout.enlarged(cv2.convertScaleAbs(share, alpha=FULL / 255), flat.shape), _paper(flat)
    )


def handwriting_only(flat: np.ndarray, layout: Layout, preparation: Preparation) -> np.ndarray:
    """Return the page itself if it holds nothing else, and one ink level suits all of it."""
    segmenting, step = layout.segmenting, layout.step
    strokes = (layout.darkness > segmenting.hairline) & (layout.odds > 0)
    near = _grown(strokes.view(np.uint8), 3).view(bool)
    kept = near & ~(layout.inked & (layout.odds < segmenting.foreign))
    factor = kept * np.uint8(FULL)
    sample, paper = _at_middles(flat, layout), _paper(flat)
    levels = background.levels(_scaled(sample, factor, paper), preparation)
    dark = sample <= levels.threshold
    foreign = dark & ~near & (layout.odds < -segmenting.sure)
    is_clean = np.count_nonzero(foreign) < segmenting.notable * np.count_nonzero(dark)

    darkest = _at_middles(cv2.erode(flat, np.ones((step, step), np.uint8)), layout)
    peaks = _grown(paper - _scaled(darkest, factor, paper), 3)
    words = _grown(peaks, segmenting.word)
    hairlines, faint_words = (
        np.count_nonzero(strokes & (found < paper - level)) / max(1, int(np.count_nonzero(strokes)))
        for found, level in ((peaks, levels.threshold), (words, levels.at(preparation.core_darkness)))
    )
    if hairlines > segmenting.most_hairlines or faint_words > segmenting.most_faint_words:
        least = np.maximum(segmenting.faintest * words, preparation.min_contrast, dtype=np.float32)
        local = cv2.blur(np.maximum(_grown(peaks, 3), least), (3, 3))
        factor = (factor * (np.median(words[strokes]) / local).clip(1)).clip(0, 255).astype(np.uint8)
    elif is_clean:
        return flat
    return _scaled(flat, layout.enlarged(factor, flat.shape), paper)


def ink_levels(flat: np.ndarray, layout: Layout, preparation: Preparation) -> background.Levels:
    """Return those of the handwriting alone, however dark the rest of the page is."""
    factor = _grown(layout.written * np.uint8(FULL), 3)
    return background.levels(_scaled(_at_middles(flat, layout), factor, _paper(flat)), preparation)


def _at_middles(image: np.ndarray, layout: Layout) -> np.ndarray:
    """Return one pixel for each of the layout's. An average would make thin strokes faint."""
    shifted, zoom = image[layout.step // 2 :, layout.step // 2 :], 1 / layout.step
    return layout.padded(cv2.resize(shifted, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST), 255)


def _paper(flat: np.ndarray) -> int:
    return int(np.median(flat[::31, ::31]))


def _grown(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(image, np.ones((side, side), np.uint8))


def _scaled(page: np.ndarray, factor: np.ndarray, paper: int) -> np.ndarray:
    """Multiply each pixel's darkness, which is how far it lies below the paper."""
    blank = np.full_like(page, paper)
    return cv2.subtract(blank, cv2.multiply(cv2.subtract(blank, page), factor, scale=1 / FULL))
