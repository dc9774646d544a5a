"""The contour hinge of Bulacu and Schomaker: the directions of two legs that meet on the ink's outline."""

from collections.abc import Sequence

import cv2
import numpy as np

DIRECTIONS = 24
BINS = DIRECTIONS**2
SHORTEST_CONTOUR = 12


def contours_of(mask: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]


class Outline:
    """The points (x, y) of all closed contours, one contour after another."""

    def __init__(self, found: Sequence[np.ndarray], shortest: int = SHORTEST_CONTOUR, every: int = 1) -> None:
        contours = [contour[::every, 0] for contour in found if len(contour) >= shortest]
        self.points = np.concatenate([np.empty((0, 2), np.int32), *contours])
        sizes = np.array([len(contour) for contour in contours], int)
        self._first, self._size = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)

    def middles(self) -> np.ndarray:
        """Return, for each point, the mean of its contour's points."""
        sums = np.pad(self.points.cumsum(0), ((1, 0), (0, 0)))
        return (sums[self._first + self._size] - sums[self._first]) / self._size[:, None]

    def ahead(self, rows: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        """Return the rows of the points so many steps further round the same contour."""
        first = self._first[rows]
        return first + (rows - first + steps) % self._size[rows]


def histograms(mask: np.ndarray, legs: Sequence[int]) -> np.ndarray:
    """Return a distribution over hinges (columns) for each length of leg (rows)."""
    outline, rows = Outline(contours_of(mask)), []
    for leg in legs:
        tips = outline.ahead(np.arange(len(outline.points)), leg)
        x, y = (outline.points[tips] - outline.points).T.astype(np.float32)
        forward = np.rint(np.arctan2(y, x) * (DIRECTIONS / (2 * np.pi))).astype(int)
        bins = forward % DIRECTIONS * DIRECTIONS
        # A point's backward leg is the forward leg that ends on it, turned round.
        bins[tips] += (forward + DIRECTIONS // 2) % DIRECTIONS
        rows.append(np.bincount(bins, minlength=BINS) / max(1, len(bins)))
    return np.stack(rows)
