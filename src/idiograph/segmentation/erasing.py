"""Leaving only the handwriting on a flattened page, one ink at a time, and all of it at one ink level."""

import cv2
import numpy as np

from idiograph.preprocessing import background
from idiograph.preprocessing.preparation import Preparation
from idiograph.segmentation.layout import Layout

FULL = 32  # the factor that leaves a pixel as it is, so that 8 bits can also make one darker


def handwriting_only(
    flat: np.ndarray, layout: Layout, preparation: Preparation, share: np.ndarray | None = None
) -> np.ndarray:
    """Return the page itself if it holds nothing else. `share` picks out one ink, as `Colour` has it."""
    segmenting, step = layout.segmenting, layout.step
    strokes = (layout.darkness > segmenting.hairline) & (layout.odds > 0)
    near = _grown(strokes.view(np.uint8), 3).view(bool)
    kept = near & ~(layout.inked & (layout.odds < segmenting.foreign))
    factor = kept * np.uint8(FULL)
    if share is not None:
        factor, strokes = cv2.multiply(factor, share, scale=1 / 255), strokes & (share > 127)

    def at_middles(image: np.ndarray) -> np.ndarray:
        shifted = image[step // 2 :, step // 2 :]
        return layout.padded(
            cv2.resize(shifted, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST), 255
        )

    sample, paper = at_middles(flat), int(np.median(flat[::32, ::32]))
    levels = background.levels(_scaled(sample, factor, paper), preparation)
    dark = sample <= levels.threshold
    is_clean = share is None and np.count_nonzero(dark & ~near) < segmenting.notable * np.count_nonzero(dark)

    darkest = at_middles(cv2.erode(flat, np.ones((step, step), np.uint8)))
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


def _grown(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(image, np.ones((side, side), np.uint8))


def _scaled(page: np.ndarray, factor: np.ndarray, paper: int) -> np.ndarray:
    """Multiply each pixel's darkness, which is how far it lies below the paper."""
    blank = np.full_like(page, paper)
    return cv2.subtract(blank, cv2.multiply(cv2.subtract(blank, page), factor, scale=1 / FULL))
