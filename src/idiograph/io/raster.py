"""A decoded page: its greys and, where it has any, its colours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image


@dataclass(frozen=True, eq=False)
class Raster:
    grey: np.ndarray  # 8-bit
    colours: Image.Image | None = None  # RGB, of the same size

    @classmethod
    def of(cls, pixels: np.ndarray) -> Self:
        """Take an array that is grey or RGB."""
        if pixels.ndim == 2:
            return cls(pixels)
        colours = Image.fromarray(pixels)
        return cls(np.asarray(colours.convert("L")), colours)

    def cut(self, x: int, y: int, width: int, height: int) -> "Raster":
        grey = np.ascontiguousarray(self.grey[y : y + height, x : x + width])
        return Raster(grey, self.colours and self.colours.crop((x, y, x + width, y + height)))
