"""The tilt of a page's lines, and whether it lies on its side."""

import cv2
import numpy as np

from idiograph.preprocessing.preparation import Preparation
from idiograph.preprocessing.scale import shrunk


def tilt(mask: np.ndarray, preparation: Preparation, is_sideways: bool | None = None) -> float:
    """Return the angle in degrees at which the ink falls most sharply into rows or, if it may, columns."""
    pixels = np.flatnonzero(mask)
    drawn = np.random.default_rng(0).choice(pixels, preparation.tilt_points) if len(pixels) else pixels
    y, x = np.stack(np.divmod(drawn, mask.shape[1])).astype(np.float32) * (1000 / max(mask.shape))
    ways = [False, True] if is_sideways is None else [is_sideways]

    def sharpest(angles: np.ndarray) -> float:
        sine, cosine = (ratio(np.radians(angles, dtype=np.float32))[:, None] for ratio in (np.sin, np.cos))
        places = np.vstack([x * cosine + y * sine if way else y * cosine - x * sine for way in ways]) + 500
        profiles = np.stack([cv2.calcHist([row], [0], None, [2000], [0, 2000]).ravel() for row in places])
        # Lines, not the outline of the block that they form.
        ripples = cv2.blur(profiles, (3, 1)) - cv2.blur(profiles, (preparation.tilt_surround, 1))
        return float(angles[(ripples**2).sum(1).reshape(len(ways), -1).max(0).argmax()])

    coarse = sharpest(np.arange(-preparation.max_tilt, preparation.max_tilt + 0.1, 0.5))
    return sharpest(coarse + np.array([0, -0.1, 0.1, -0.2, 0.2, -0.3, 0.3]))


def is_sideways(mask: np.ndarray, spacing: float, preparation: Preparation) -> bool:
    """Whether the lines of writing run up and down."""
    zoom, side = min(1, 3 / spacing), preparation.sideways_surround
    size = np.ceil(np.array(mask.shape[::-1]) * zoom).astype(int).tolist()
    density = np.pad(shrunk(mask.view(np.uint8) * 255, size), side // 2 + 1).astype(np.float32)
    surround = cv2.blur(density, (side, side))
    level, upright = (((cv2.blur(density, shape) - surround) ** 2).sum() for shape in ((side, 3), (3, side)))
    return bool(upright > preparation.sideways_ratio * level)
