"""Parts of a page that are cut between its lines: its halves, and a few lines of it."""

import numpy as np

from idiograph.preprocessing.components import Components
from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.preparation import STROKE_SPACING

LEAST_SHARE = 0.3  # of the ink, in either half
ONE_LINE = 8 * STROKE_SPACING  # the most that it is high


def excerpt(ink: Ink, amount: float, rng: np.random.Generator) -> Ink:
    """Return a few lines with about that amount of ink, scaled as if they were all that there was."""
    share = amount / ink.amount
    if share >= 1:
        return ink
    components = Components(ink.mask)
    order = np.argsort(components.means(components.rows))
    end = components.areas[order].cumsum() / components.areas.sum()
    first = rng.uniform(0, 1 - share)
    kept = np.zeros(components.count, bool)
    kept[order[np.searchsorted(end, first) : np.searchsorted(end, first + share) + 1]] = True
    return ink.rescaled(components.only(kept))


def halves(ink: Ink) -> tuple[Ink, Ink]:
    """Return the top and bottom, or a single line's left and right. Each keeps its place in the scan."""
    axis = int(len(ink.mask) <= ONE_LINE)
    profile = ink.mask.sum(1 - axis)
    first, last = np.searchsorted(profile.cumsum(), profile.sum() * np.array([LEAST_SHARE, 1 - LEAST_SHARE]))
    crossed = np.convolve(profile, np.ones(STROKE_SPACING // 2), "same")[first : last + 1]
    clearest = first + np.flatnonzero(crossed == crossed.min())
    cut = int(clearest[np.abs(2 * clearest - first - last).argmin()])
    before, after = map(np.ascontiguousarray, np.split(ink.mask, [cut], axis))
    moved = ink.frame.moved(cut if axis else 1j * cut)
    return Ink(before, ink.frame, ink.preparation), Ink(after, moved, ink.preparation)
