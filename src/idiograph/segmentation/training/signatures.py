"""Fitting the projection in which two parts of one page are close, and two writers are far apart."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import scipy.linalg

from idiograph.preprocessing.contours import contours_of
from idiograph.preprocessing.preparation import STROKE_SPACING
from idiograph.segmentation.hands import PARTING, SIGNATURE, Shapes, roots
from idiograph.segmentation.training.handwriting import SPACING, Writing
from idiograph.utils.threads import thread_map

VIEWS, DRAWS = 4, 20  # of a page, and of two parts of each view
DIRECTIONS, SHRINKAGE = 800, 0.2
# The contrast that parts of one page passed once in a hundred, on writers that the fit did not see, is 1.
UNIT = 6000


def fit_projection(collections: Mapping[str, Sequence[Writing]]) -> np.ndarray:
    """It is a linear discriminant analysis. Writers are only held against others of their collection."""
    within, between = [], []
    for name, pages in collections.items():
        wholes, gaps = zip(*thread_map(_measured, list(enumerate(pages)), f"Outlines of {name}"), strict=True)
        between.append(np.vstack(wholes) - np.vstack(wholes).mean(0))
        within += gaps
    noise, signal = (rows.T @ rows / len(rows) for rows in map(np.vstack, (within, between)))
    basis = np.linalg.eigh(noise + signal)[1][:, -DIRECTIONS:]
    noise, signal = basis.T @ noise @ basis, basis.T @ signal @ basis
    ratios, axes = scipy.linalg.eigh(signal, noise + SHRINKAGE * noise.diagonal().mean() * np.eye(DIRECTIONS))
    ratios, axes = ratios[-SIGNATURE:], axes[:, -SIGNATURE:]
    return basis @ axes * np.sqrt(ratios / (1 + ratios) / UNIT)


def _measured(numbered: tuple[int, Writing]) -> tuple[np.ndarray, np.ndarray]:
    """Return the features of a page under several sizes, slants and pens, and the gaps between its parts."""
    rng, ink = np.random.default_rng(numbered[0]), numbered[1].ink
    wholes, gaps = [], []
    for _ in range(VIEWS):
        zoom, stretch = np.exp(rng.normal(0, [0.15, 0.07])) * [STROKE_SPACING / SPACING, 1]
        warp = zoom * np.array([[stretch, rng.normal(0, 0.12), 0], [0, 1, 0]])
        view = cv2.warpAffine(ink, warp, [int(zoom * side) for side in ink.shape[::-1]])
        shapes = Shapes(contours_of(cv2.GaussianBlur(view, (5, 5), 0.7) > rng.uniform(60, 125)))
        line = shapes.bands(shapes.rows, 1, PARTING)
        counts = np.stack([shapes.counts(shapes.rows[line == each]).sum(0) for each in range(line.max() + 1)])
        sizes, numbers = np.bincount(line), np.arange(len(counts))
        wholes.append(roots(counts.sum(0)))
        for start, end in np.sort(rng.integers(len(counts) + 1, size=(DRAWS, 2))):
            inside = (start <= numbers) & (numbers < end)
            others = ~inside & (rng.random(len(counts)) < rng.choice([0.4, 1]))
            if min(a := sizes[inside].sum(), b := sizes[others].sum()) > PARTING.fewest_points:
                gaps.append(
                    (roots(counts[inside].sum(0)) - roots(counts[others].sum(0)))
                    * np.float32(np.sqrt(a * b / (a + b)))
                )
    return np.array(wholes), np.reshape(gaps, (-1, len(wholes[0]))).astype(np.float32) / 60
