"""Telling a typeface that imitates handwriting by its letters, which a hand never makes twice alike."""

from dataclasses import dataclass

import numpy as np

from idiograph.preprocessing.contours import Outline
from idiograph.preprocessing.ink import Ink


@dataclass(frozen=True)
class Repeating:
    """Lengths are in pixels at the working scale. A fragment is about one letter's outline."""

    corners: int = 11  # of a fragment
    chord: int = 14
    searched: int = 12_000  # points of the outline, which is about 70 letters
    fewest: int = 2000
    asked: int = 48  # fragments
    repeated: float = 0.15  # the share of them that must have a twin
    twin: float = 0.7  # the root mean square gap; real hands stay above 2


REPEATING = Repeating()


def twin_gap(ink: Ink, repeating: Repeating) -> float:
    """Return how closely some fragments of the outline are repeated elsewhere on the page."""
    length = repeating.corners * repeating.chord
    contours = [contour for contour in ink.contours if len(contour) > 0.8 * length]
    enough = np.searchsorted(np.cumsum(list(map(len, contours))), repeating.searched) + 1
    outline = Outline(contours[:enough])
    if (count := min(len(outline.points), repeating.searched)) < repeating.fewest:
        return np.inf
    rows, ahead = [np.arange(count)], outline.ahead(np.arange(len(outline.points)), repeating.chord)
    for _ in range(repeating.corners - 1):
        rows.append(ahead[rows[-1]])
    corners = outline.points.astype(np.float32).view(np.complex64)[:, 0][np.stack(rows)]
    fragments = np.ascontiguousarray((corners - corners.mean(0)).T).view(np.float32)
    asked, energy = (
        np.linspace(0, count - 1, repeating.asked).astype(int),
        np.einsum("ij,ij->i", fragments, fragments),
    )
    gaps = energy - 2 * fragments[asked] @ fragments.T
    for row, at in zip(gaps, asked, strict=True):  # no fragment is its own twin
        row[np.minimum(outline.ahead(at, np.arange(-length, length)), count - 1)] = np.inf
    return float(
        np.sqrt(np.quantile((gaps.min(1) + energy[asked]).clip(0) / repeating.corners, repeating.repeated))
    )
