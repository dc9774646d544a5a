"""Telling inks apart by their colours, even where their strokes cross."""

from dataclasses import dataclass

import cv2
import numpy as np

from idiograph.preprocessing.components import Components


@dataclass(frozen=True)
class Unmixing:
    """A hue is how an ink's optical density is shared among red, green and blue. Black has thirds."""

    glare: float = 25  # of 255; it keeps the noise of the darkest pixels out of their density
    # Hues that are far apart, as red and blue are, are told stroke by stroke.
    far: float = 0.33
    stroke: int = 3  # pixels
    pure: float = 0.8  # of a connected component
    alone: float = 0.3  # of an ink, that must be in such components
    marking_alone: float = 0.05  # since marking crosses the writing
    # Nearer ones are told word by word, since a scanner's colour fringes differ as much.
    near: float = 0.15
    word: int = 21
    mode: float = 0.08  # the hues within this of the commonest are one ink's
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
    own = cv2.copyTo(density, written.view(np.uint8))
    centres = _centres(_hues(cv2.blur(own, (unmixing.stroke,) * 2)[written]), unmixing.far, unmixing)
    found, has_grey = (
        _colours(density, centres, unmixing),
        any(np.linalg.norm(hue - 1 / 3) < unmixing.mode for hue in centres),
    )
    if found and (not has_grey or _have_own_strokes(found, written, unmixing)):
        return found
    density = cv2.blur(own, (unmixing.word,) * 2)
    return _colours(density, _centres(_hues(density[written]), unmixing.near, unmixing), unmixing)


def _colours(density: np.ndarray, centres: list[np.ndarray], unmixing: Unmixing) -> list[Colour]:
    if len(centres) == 1:
        return []
    hues, found = _hues(density), []
    for centre in centres:
        ways = [
            (other - centre) / np.square(other - centre).sum() for other in centres if other is not centre
        ]
        away = np.max([hues @ way - centre @ way for way in ways], 0)
        share = 1 - ((away - unmixing.mixed) / (1 - 2 * unmixing.mixed)).clip(0, 1)
        found.append(Colour((255 * share).astype(np.uint8), bool(centre[0] < unmixing.red)))
    return found


def _have_own_strokes(found: list[Colour], written: np.ndarray, unmixing: Unmixing) -> bool:
    """A coloured stroke is grey where it is darkest or lies on a rule, but never for a whole letter."""
    components = Components(written)
    strokes = components.at(np.argwhere(written)[:, ::-1])
    for colour in found:
        own = np.bincount(strokes, colour.share[written] > 127)
        least = unmixing.marking_alone if colour.is_red else unmixing.alone
        if own[own > unmixing.pure * components.areas].sum() < least * own.sum():
            return False
    return True


def _hues(density: np.ndarray) -> np.ndarray:
    density = density.clip(1e-3)
    return density / (density @ np.ones(3, np.float32))[..., None]


def _centres(hues: np.ndarray, distinct: float, unmixing: Unmixing) -> list[np.ndarray]:
    """Take the commonest hue, then the commonest among the pixels far from it, and so on."""
    centres: list[np.ndarray] = []
    while len(hues) >= unmixing.fewest_pixels and len(centres) < unmixing.most_inks:
        counts, reds, blues = np.histogram2d(hues[:, 0], hues[:, 2], 40, [[0, 1], [0, 1]])
        red, blue = np.unravel_index(cv2.blur(counts, (3, 3)).argmax(), counts.shape)
        near = (
            np.hypot(hues[:, 0] - reds[red : red + 2].mean(), hues[:, 2] - blues[blue : blue + 2].mean())
            < unmixing.mode
        )
        if near.sum() < unmixing.fewest_pixels and centres:
            break
        centres.append(centre := hues[near].mean(0))
        distances = np.linalg.norm(hues - centre, axis=1)
        hues = hues[distances > max(distinct, unmixing.spreads * float(np.median(distances[near])))]
    return centres
