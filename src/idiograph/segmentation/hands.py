"""Parting ink between the hands that wrote it, with no trained model of writers.

The page is cut between its lines, or down a clear gap, where the outlines of the two sides differ most. The
cut stands if their signatures differ by more than two parts of one person's page do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from idiograph.preprocessing.components import Components
from idiograph.preprocessing.contours import Outline
from idiograph.preprocessing.ink import Ink

# The features, which fix the projection's shape. Each is the joint direction of some consecutive chords of
# the outline: the length of a chord in points, the number of directions, and the number of chords.
EVERY = 3  # pixels of the outline between its points
CHORDS = ((2, 12, 3), (1, 16, 2), (5, 16, 2), (4, 8, 3))
SIZES = [directions**count for _, directions, count in CHORDS]
FEATURES, SIGNATURE = sum(SIZES), 128
STRIPE = 128  # pixels; even and odd upright stripes give two independent measurements of a part


@dataclass(frozen=True)
class Parting:
    """Lengths are in pixels at the working scale."""

    fewest_points: int = 3400  # in a hand; about 55 letters
    short_line: int = 600  # points; three lines of so many will also do
    line_blur: float = 14
    clear_gap: float = 0.03  # of the median ink in a column
    most_cuts: int = 60
    rare: float = 0.3  # of an even share, by which rare features are damped
    two_cuts: float = 0.85  # the weight of a band with other writing on both sides of it
    # Contrasts. Between the first and the last, a model that knows the script has a say.
    maybe_two: float = 0.68
    likely_two: float = 0.95
    surely_two: float = 2.5
    steepness: float = 6  # by how much the contrast moves the log10 ratio that the model must reach
    most_hands: int = 8


PARTING = Parting()


@dataclass(frozen=True)
class Signature:
    halves: np.ndarray  # a row for the even stripes, and one for the odd
    points: int

    def contrast(self, other: "Signature") -> float:
        """Return about 0 for one hand. The accidents of the text cancel, as the stripes don't share them."""
        even, odd = self.halves - other.halves
        return float(even @ odd * np.sqrt(self.points * other.points / (self.points + other.points)))


class Shapes:
    """The features at each point of some ink's outline. A part of the ink is an array of their rows."""

    def __init__(self, contours: Sequence[np.ndarray]) -> None:
        outline = Outline(contours, every=EVERY)
        self.points, self.middles = outline.points, outline.middles()
        self.rows = np.arange(len(self.points))
        self.stripes, columns = self.points[:, 0] // STRIPE % 2, []
        for (length, directions, count), first in zip(CHORDS, np.cumsum([0, *SIZES]), strict=False):
            ahead = outline.ahead(self.rows, length)
            x, y = (self.points[ahead] - self.points).T.astype(np.float32)
            joint = heading = np.rint(np.arctan2(y, x) * (directions / (2 * np.pi))).astype(int) % directions
            for _ in range(count - 1):
                joint = heading + directions * joint[ahead]
            columns.append(first + joint)
        self.features = np.stack(columns)

    def counts(self, part: np.ndarray) -> np.ndarray:
        """Return a histogram for the part's even stripes, and one for its odd ones."""
        places = self.features[:, part] + FEATURES * self.stripes[part]
        return np.bincount(places.ravel(), minlength=2 * FEATURES).reshape(2, -1)

    def signature(self, part: np.ndarray, projection: np.ndarray) -> Signature:
        return Signature(roots(self.counts(part)) @ projection, len(part))

    def bands(self, part: np.ndarray, axis: int, parting: Parting) -> np.ndarray:
        """Number the lines (axis 1) or the columns (axis 0). A whole contour lies in one of them."""
        counts = np.bincount(self.points[part, axis]).astype(np.float32)[None]
        profile = cv2.GaussianBlur(counts, (0, 1), parting.line_blur)[0]
        cuts = 1 + np.flatnonzero((profile[1:-1] < profile[:-2]) & (profile[1:-1] <= profile[2:]))
        if axis == 0:
            cuts = cuts[profile[cuts] < parting.clear_gap * np.median(profile[self.points[part, 0]])]
        clearest = np.sort(cuts[profile[cuts].argsort(kind="stable")[: parting.most_cuts]])
        return np.searchsorted(clearest, self.middles[part, axis])


def roots(counts: np.ndarray) -> np.ndarray:
    return np.sqrt(counts / counts.sum(-1, keepdims=True).clip(1), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Part:
    """What one hand wrote in one ink."""

    ink: Ink
    signature: Signature
    blocks: list[np.ndarray]  # the outline's points in each stretch of its writing, in the scan
    whole: "Part | None" = None  # the ink that it was cut from, if that may be one hand's after all


def parted(ink: Ink, projection: np.ndarray, parting: Parting) -> list[Part]:
    """Return the hands from the top down. If there is one, its ink is the very one that was given."""
    shapes = Shapes(ink.contours)
    blocks = np.zeros(len(shapes.rows), int)  # each cut gives new numbers to what is before, inside and after
    settled: list[np.ndarray] = []
    waiting = [shapes.rows]
    while waiting:
        part = waiting.pop()
        has_room = len(settled) + len(waiting) < 2 * parting.most_hands
        for sides in _cuts(shapes, part, parting) if has_room else ():
            inside, outside = part[sides == 1], part[sides != 1]
            if _contrast(shapes, inside, outside, projection) > parting.maybe_two:
                blocks[part] = blocks.max() + 1 + sides
                waiting += [inside, outside]
                break
        else:
            settled.append(part)
    hands = sorted(
        _rejoined(shapes, settled, projection, parting),
        key=lambda part: shapes.middles[part, 1].min(initial=np.inf),
    )
    in_scan = ink.frame.points_in_scan(shapes.points)
    whole = Part(ink, shapes.signature(shapes.rows, projection), [in_scan])
    if len(hands) == 1:
        return [whole]
    signatures = [shapes.signature(part, projection) for part in hands]
    is_sure = max(a.contrast(b) for a, b in combinations(signatures, 2)) > parting.surely_two
    return [
        Part(
            own,
            signature,
            [in_scan[part[blocks[part] == block]] for block in np.unique(blocks[part])],
            None if is_sure else whole,
        )
        for own, signature, part in zip(_inks(ink, shapes, hands), signatures, hands, strict=True)
    ]


def _cuts(shapes: Shapes, part: np.ndarray, parting: Parting) -> Iterator[np.ndarray]:
    """Yield the best band of lines, and of columns, as 0 before it, 1 inside and 2 after, for each point."""
    for axis in (1, 0) if len(part) >= 6 * parting.short_line else ():
        band = shapes.bands(part, axis, parting)
        sizes, count = np.bincount(band), band.max() + 1
        start, end = 1 + np.array(np.triu_indices(count, 1))
        inside = (start[:, None] <= np.arange(count)) & (np.arange(count) < end[:, None])
        within = inside @ sizes
        is_line = (sizes >= parting.short_line) * axis
        lines = inside @ is_line
        able = ((within >= parting.fewest_points) | (lines >= 3)) & (
            (len(part) - within >= parting.fewest_points) | (is_line.sum() - lines >= 3)
        )
        if not able.any():
            continue
        counts = np.bincount(band * SIZES[0] + shapes.features[0, part], minlength=count * SIZES[0]).reshape(
            count, -1
        )
        usual = counts.sum(0) / len(part)
        excess = ((counts - sizes[:, None] * usual) / np.sqrt(usual + parting.rare * usual.mean())).astype(
            np.float32
        )
        # The chi-squared statistic between each band and the rest.
        chi = (inside[able] @ (excess @ excess.T) * inside[able]).sum(1) / (within * (len(part) - within))[
            able
        ]
        best = np.flatnonzero(able)[(chi * np.where(end[able] == count, 1, parting.two_cuts)).argmax()]
        yield np.digitize(band, [start[best], end[best]])


def _contrast(shapes: Shapes, inside: np.ndarray, outside: np.ndarray, projection: np.ndarray) -> float:
    """Hold the smaller side against the other, and against just as much of it next door, since the other side
    may hold more of the same hand.
    """
    smaller, larger = sorted((inside, outside), key=len)
    distances = np.abs(shapes.middles[larger, 1] - np.median(shapes.middles[smaller, 1]))
    nearest, own = (
        larger[distances.argpartition(len(smaller) - 1)[: len(smaller)]],
        shapes.signature(smaller, projection),
    )
    return max(own.contrast(shapes.signature(other, projection)) for other in (larger, nearest))


def _rejoined(
    shapes: Shapes, parts: list[np.ndarray], projection: np.ndarray, parting: Parting
) -> list[np.ndarray]:
    """Join the parts that different cuts left of one hand, as when two people take turns."""
    while len(parts) > 1:
        signatures = [shapes.signature(part, projection) for part in parts]
        contrast, a, b = min(
            (signatures[a].contrast(signatures[b]), a, b) for a, b in combinations(range(len(parts)), 2)
        )
        if contrast > parting.maybe_two and len(parts) <= parting.most_hands:
            break
        parts = [
            *(part for at, part in enumerate(parts) if at not in (a, b)),
            np.concatenate([parts[a], parts[b]]),
        ]
    return parts


def _inks(ink: Ink, shapes: Shapes, hands: list[np.ndarray]) -> list[Ink]:
    """A connected component goes to the hand that has most of its outline. Each hand gets its own scale."""
    components = Components(ink.mask)
    votes = [np.bincount(components.at(shapes.points[part]), minlength=components.count) for part in hands]
    owner = np.where(np.any(votes, 0), np.argmax(votes, 0), -1)
    return [ink.rescaled(components.only(owner == hand)) for hand in range(len(hands))]
