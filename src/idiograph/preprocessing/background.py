"""Telling ink from the background, and from whatever lies around it."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from idiograph.preprocessing.preparation import Preparation
from idiograph.utils.errors import PageError

BLANK = "the page is blank, or has too little writing"
NOT_WRITING = "the image does not look like writing on paper, or is too coarse to read"


@dataclass(frozen=True)
class Levels:
    """The mean grey of a flattened page's ink and of its background."""

    ink: float
    background: float
    ink_darkness: float

    def at(self, darkness: float) -> int:
        """Return a whole grey level, with which a page is compared several times faster."""
        return int(self.background + darkness * (self.ink - self.background))

    @property
    def threshold(self) -> int:
        return self.at(self.ink_darkness)


def flattened(scan: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Return dark writing on even white: without tint, shadow or the desk around the page."""
    step = min(max(4, max(scan.shape) // preparation.background_side), min(scan.shape))
    small = block_means(scan, step)[: round(len(scan) / step), : round(scan.shape[1] / step)]
    closing = np.ones((preparation.background_closing,) * 2, np.uint8)
    light = cv2.morphologyEx(cv2.dilate(small, np.ones((3, 3), np.uint8)), cv2.MORPH_CLOSE, closing)
    # Whatever is divided by 1 comes out white.
    light = np.where(_page_area(light, preparation), np.maximum(cv2.blur(light, (3, 3)), 1), 1).astype(
        np.uint8
    )
    return cv2.divide(cv2.max(scan, 1), cv2.resize(light, scan.shape[::-1]), scale=255)


def block_means(image: np.ndarray, side: int) -> np.ndarray:
    """Average an 8-bit image in squares, of which the last may be cut short. Pillow is quickest at it."""
    return np.asarray(Image.fromarray(image).reduce(side))


def levels(flat: np.ndarray, preparation: Preparation) -> Levels:
    step = max(2, int(np.sqrt(flat.size / preparation.sampled_pixels)))
    sample = np.ascontiguousarray(flat[::step, ::step])
    otsu, _ = cv2.threshold(sample, 0, 255, cv2.THRESH_OTSU)
    counts, greys, cut = (
        cv2.calcHist([sample], [0], None, [256], [0, 256]).ravel(),
        np.arange(256),
        int(otsu) + 1,
    )
    if not counts[:cut].any() or not counts[cut:].any():
        raise PageError(BLANK)
    ink, background = (
        float(np.average(greys[part], weights=counts[part])) for part in (slice(cut), slice(cut, None))
    )
    if background - ink < preparation.min_contrast:
        raise PageError(BLANK)
    if counts[:cut].sum() > preparation.max_ink_share * sample.size:
        raise PageError(NOT_WRITING)
    return Levels(ink, background, preparation.ink_darkness)


def dark_on_light(scan: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Return the scan itself or, if its writing is light, its negative."""
    if min(scan.shape) < 16:
        raise PageError("the image is too small to hold writing")
    step = max(2, max(scan.shape) // preparation.polarity_side)
    sample = np.ascontiguousarray(scan[::step, ::step])
    if np.median(sample) > preparation.light_paper:  # whatever a picture or a banner on it suggests
        return scan
    # Strokes are the thin things that differ from their surroundings, whichever way.
    detail = sample.astype(np.float32) - cv2.medianBlur(sample, 5)
    return 255 - scan if (detail * detail * detail).sum() > 0 else scan


def _page_area(brightness: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Return where the page lies: in the hull of the bright regions, which also spans most shadows on it."""
    bright = brightness > preparation.desk_brightness * np.percentile(
        brightness, preparation.bright_percentile
    )
    if bright.all() or not bright.any():
        return np.ones_like(bright)
    # A shadow fades in, but a desk begins at an edge: the page is what is reached without crossing one.
    steps = cv2.morphologyEx(
        np.log(brightness + np.float32(8)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    count, regions = cv2.connectedComponents((steps < preparation.desk_edge).view(np.uint8), connectivity=4)
    lit = np.bincount(regions[bright], minlength=count)
    lit[0] = 0
    if not lit.any():
        return np.ones_like(bright)
    is_page = lit >= preparation.least_lit_region * lit.max()
    outline = cv2.convexHull(cv2.findNonZero(is_page[regions].view(np.uint8)))
    area = cv2.fillConvexPoly(np.zeros_like(brightness), outline, 1)
    return cv2.erode(area, np.ones((preparation.page_erosion,) * 2, np.uint8)).view(bool)
