"""The size of the writing, and how much of it there is."""

import cv2
import numpy as np

from idiograph.preprocessing.background import BLANK
from idiograph.preprocessing.components import runs
from idiograph.preprocessing.preparation import PREPARATION, Preparation
from idiograph.utils.errors import PageError


def stroke_spacing(mask: np.ndarray, preparation: Preparation = PREPARATION) -> float:
    """Return the typical distance between the middles of neighbouring strokes along a row.

    It needs only one line of writing. A broad pen joins strokes that nearly touch, so the middles are the
    ridges of blurred ink, where such strokes are one under any pen.
    """
    rough = rough_spacing(mask, preparation)
    zoom = min(1, preparation.ridge_spacing / rough)
    size = np.ceil(np.array(mask.shape[::-1]) * zoom).astype(int).tolist()
    small = shrunk(mask.view(np.uint8) * 255, size).astype(np.float32)
    spacing, solid = rough * zoom, small[::2] >= small.max() / 2
    for _ in range(2):  # the blur follows the spacing
        blurred = cv2.GaussianBlur(small, (0, 0), preparation.ridge_blur * spacing)[::2]
        left, middle, right = blurred[:, :-2], blurred[:, 1:-1], blurred[:, 2:]
        ridges = (middle > left) & (middle >= right) & (middle > np.median(blurred[solid]) / 2)
        at = row, column = np.divmod(np.flatnonzero(ridges), ridges.shape[1])
        rise, fall = middle[at] - left[at], middle[at] - right[at]
        spacing = _typical_gap(row, column + rise / (rise + fall), preparation)
    return spacing * mask.shape[1] / size[0]


def rough_spacing(mask: np.ndarray, preparation: Preparation) -> float:
    row, start, end = runs(mask[::4])
    return _typical_gap(row, (start + end) / 2, preparation)


def shrunk(image: np.ndarray, size: list[int]) -> np.ndarray:
    """Average an image down to a width and height. Halving it first is several times quicker."""
    while image.shape[1] >= 2 * size[0] and len(image) >= 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size)


def _typical_gap(rows: np.ndarray, places: np.ndarray, preparation: Preparation) -> float:
    gaps = np.diff(places)[np.diff(rows) == 0]
    if len(gaps) < preparation.fewest_gaps:
        raise PageError(BLANK)
    quantiles = np.linspace(preparation.narrowest_gaps, preparation.widest_gaps, 16)
    return float(np.exp(np.log(np.quantile(gaps, quantiles)).mean()))


def amount(mask: np.ndarray, preparation: Preparation = PREPARATION) -> float:
    """Return how much there is to compare in ink at the working scale, whatever the pen's width.

    Tall letters count for more than short ones. A usual letter gives a little under 2.
    """
    return len(runs(mask[::4])[0]) * 4 / preparation.runs_in_a_letter


def letters(mask: np.ndarray, preparation: Preparation = PREPARATION) -> float:
    """Return about how many letters it holds, from the strokes that cross the middles of its lines."""
    small = shrunk(mask.view(np.uint8) * 255, [-(-side // 4) for side in mask.shape[::-1]])
    across, down = preparation.line_blur_across / 4, preparation.line_blur_down / 4
    density = cv2.GaussianBlur(small.astype(np.float32), (0, 0), across, sigmaY=down)
    row, start, end = runs(mask[2::4])
    if not len(row):
        return 0
    column = ((start + end) // 8).clip(max=small.shape[1] - 1)
    # Three rows are counted, so that no single one decides.
    around = density[(row + np.arange(-2, 3)[:, None]).clip(0, len(small) - 1), column]
    is_middle = (abs(around.argmax(0) - 2) <= 1) & (
        around[2] > preparation.faintest_line * np.median(around[2])
    )
    return np.count_nonzero(is_middle) / 3 / preparation.strokes_in_a_letter
