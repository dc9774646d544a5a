"""The rows for DropStroke: a page's 22 samples, from its file, beside thinning that page once."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.morphology import skeletonize

from benchmarks import timing
from benchmarks.speed.plan import Plan
from benchmarks.speed.table import Row, counted
from idiograph.augmentation.dropstroke import StrokeGraph
from idiograph.io.scans import read_scan
from idiograph.methods.default.parameters import AugmentParams
from idiograph.preprocessing.ink import extract_ink

COPIES = 10


def rows(plan: Plan) -> Iterator[Row]:
    if plan.wants("dropstroke", "python"):
        yield from timing.apart(_rows, plan, cores=1)


def _rows(plan: Plan) -> list[Row]:
    def cost(work: Callable[[Path], object], size: int) -> timing.Cost:
        def each() -> None:
            for page in plan.pages[:size]:
                work(page)

        return timing.quickest(each, plan.repeats if size == 1 else 1)

    samples(plan.pages[0])
    found = []
    for size in plan.sizes:
        about = "dropstroke", "python", counted(size, "page"), cost(samples, size)
        row = Row(*about, "read, binarise and thin", cost(thinned, size).seconds)
        row.aim("3 times", row.ratio <= 3)
        found += [row, Row(*about, "the same with a bare Otsu", cost(barely_thinned, size).seconds)]
    return found


def thinned(page: Path) -> np.ndarray:
    return skeletonize(extract_ink(read_scan(page)).mask)


def barely_thinned(page: Path) -> np.ndarray:
    """With one threshold, and none of the flattening, levelling and scaling that the samples also get."""
    grey = np.asarray(Image.open(page).convert("L"))
    return skeletonize(cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1].view(bool))


def samples(page: Path) -> list[np.ndarray]:
    rng, rate, made = np.random.default_rng(0), AugmentParams().drop_rate, []
    for half in np.array_split(extract_ink(read_scan(page)).mask, 2):
        graph = StrokeGraph(half)
        made += [half, *(graph.drop_strokes(rate, rng) for _ in range(COPIES))]
    return made
