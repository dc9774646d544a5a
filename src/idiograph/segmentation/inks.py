"""Telling inks apart by their colours, even where their strokes cross."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Unmixing:
    """A hue is how an ink's optical density is shared among red, green and blue. Black has thirds."""

    glare: float = 25  # of 255; it keeps the noise of the darkest pixels out of their density
    hue_blur: int = 3  # pixels; a scanner's three colours don't lie exactly on one another
    distinct: float = 0.17  # between two hues
    spreads: float = 4  # of the main ink's own, that another must also lie from it
    fewest_pixels: int = 150
    most_inks: int = 3
    mixed: float = 0.3  # of the way from one hue to another, before any of a pixel counts as the other's
    red: float = 0.19  # red ink takes less than this share of red light


UNMIXING = Unmixing()


@dataclass(frozen=True, eq=False)
class Colour:
    share: np.ndarray  # of each pixel's darkness, from 0 to 255
    is_red: bool


def unmixed(colours: np.ndarray, written: np.ndarray, unmixing: Unmixing) -> list[Colour]:
    """Return each ink of the `written` pixels of an RGB page, or none if there is only one."""
    sample = colours[::4, ::4][cv2.dilate(written.view(np.uint8), np.ones((15, 15), np.uint8))[::4, ::4] > 0]
    if np.count_nonzero(written) < 2 * unmixing.fewest_pixels or (sample[:, :1] == sample).all():
        return []
    paper = np.percentile(sample, 70, axis=0) + unmixing.glare
    # Only the ink's own pixels are averaged, as the paper's would add the noise of their colour.
    densities = np.log(paper / (np.arange(256)[:, None] + unmixing.glare)).astype(np.float32)
    density = cv2.LUT(colours, densities[None])
    around = (unmixing.hue_blur,) * 2
    hues = _hues(cv2.blur(cv2.copyTo(density, written.view(np.uint8)), around)[written])
    centres = _centres(hues, unmixing)
    if len(centres) == 1:
        return []
    everywhere, found = _hues(density), []
    for centre in centres:
        away = np.zeros(written.shape, np.float32)
        for other in centres:
            if other is not centre:
                towards = (other - centre) / np.square(other - centre).sum()
                away = np.maximum(away, everywhere @ towards - centre @ towards)
        share = 1 - ((away - unmixing.mixed) / (1 - 2 * unmixing.mixed)).clip(0, 1)
        found.append(Colour((255 * share).astype(np.uint8), bool(centre[0] < unmixing.red)))
    return found


def _hues(density: np.ndarray) -> np.ndarray:
    density = density.clip(1e-3)
    return density / (density @ np.ones(3, np.float32))[..., None]


def _centres(hues: np.ndarray, unmixing: Unmixing) -> list[np.ndarray]:
    """Take the commonest hue, then the commonest among the pixels far from it, and so on."""
    centres: list[np.ndarray] = []
    while len(hues) >= unmixing.fewest_pixels and len(centres) < unmixing.most_inks:
        counts, reds, blues = np.histogram2d(hues[:, 0], hues[:, 2], 40, [[0, 1], [0, 1]])
        red, blue = np.unravel_index(cv2.blur(counts, (3, 3)).argmax(), counts.shape)
        near = (
            np.hypot(hues[:, 0] - reds[red : red + 2].mean(), hues[:, 2] - blues[blue : blue + 2].mean())
            < unmixing.distinct / 2
        )
        if near.sum() < unmixing.fewest_pixels and centres:
            break
        centres.append(centre := hues[near].mean(0))
        distances = np.linalg.norm(hues - centre, axis=1)
        hues = hues[distances > max(unmixing.distinct, unmixing.spreads * float(np.median(distances[near])))]
    return centres
