"""The segmenter: a small U-shaped network that reads a page at about 100 dpi."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from idiograph.nn.devices import cpu_has_bfloat16
from idiograph.nn.layers import convolution, folded
from idiograph.nn.saved_module import SavedModule, identity_of
from idiograph.segmentation.hands import FEATURES, PARTING, SIGNATURE
from idiograph.segmentation.inks import UNMIXING
from idiograph.segmentation.repetition import REPEATING


class Kind(IntEnum):
    BACKGROUND = 0  # grain, dust and show-through
    HANDWRITING = 1
    PRINT = 2
    RULE = 3  # also a box, and a line drawn round the text
    PICTURE = 4  # also a stamp or a drawing
    EDGE = 5  # also a hole, a thread or a spine's shadow


# The geometry of the network and its input. Like its tensors' shapes it is part of the format.
CELL, BLOCK, STRIDE = 4, 16, 32  # pixels for which it gives a kind; gives a pose; and its coarsest map has
POSES = 8  # quarter turns anticlockwise, and the same of the mirror image
WIDEST_STROKE, FAINTEST_INK = 5, 28  # cells; of 255


def posed(image: np.ndarray, pose: int) -> np.ndarray:
    """Return upright writing in one of the poses. Its last two axes are rows and columns."""
    return np.rot90(image[..., ::-1] if pose >= 4 else image, pose % 4, (-2, -1))


def planes(grey: np.ndarray) -> np.ndarray:
    """Return the network's input: each pixel's darkness beside the darkest ink near it, and its plain grey.

    In the first, pencil is as dark as print. The second shows what is too large to be a stroke.
    """
    size, cell, around = grey.shape[::-1], np.ones((CELL, CELL), np.uint8), np.ones((WIDEST_STROKE,) * 2)
    middles = np.s_[CELL // 2 :: CELL, CELL // 2 :: CELL]
    light = cv2.morphologyEx(cv2.dilate(grey, cell)[middles], cv2.MORPH_CLOSE, around)
    darkness = 255 - cv2.divide(grey, cv2.resize(cv2.blur(light, (3, 3)).clip(1), size), scale=255)
    darkest = cv2.blur(cv2.dilate(cv2.dilate(darkness, cell)[middles], around), (3, 3)).clip(FAINTEST_INK)
    return np.stack([cv2.divide(darkness, cv2.resize(darkest, size), scale=255), 255 - grey])


def cells_of(images: torch.Tensor) -> torch.Tensor:
    """Give each pixel of a cell a channel. Unlike `pixel_unshuffle`, it puts the channels last in memory."""
    # The four bytes of a cell's row are moved as one number, which is several times quicker.
    rows = images.contiguous().view(torch.int32).unflatten(2, (-1, CELL))
    return rows.permute(0, 2, 4, 1, 3).flatten(3).contiguous().view(torch.uint8).permute(0, 3, 1, 2)


class Logits(NamedTuple):
    handwriting: torch.Tensor  # a channel for each pixel of a cell
    kinds: torch.Tensor  # of each cell
    poses: torch.Tensor  # of each block
    capitals: torch.Tensor  # of each block


@dataclass(frozen=True)
class Segmenting:
    """Lengths are in pixels of the reduced page that the network reads."""

    longest_side: int = 1000  # at the first try
    usual_spacing: float = 9  # of its strokes, for which it is reduced again if they lie outside these two
    least_spacing: float = 5
    most_spacing: float = 17
    most_pixels: int = 4_000_000
    inked: int = 115  # of 255, in the first plane
    least_in_a_block: int = 12  # inked pixels; a margin with no such block is not read
    least_marks: int = 600  # inked pixels of print or pictures, for which a page is refused and not blank
    sure: float = 3  # log odds
    least_sure: float = 0.08  # of the handwriting; a picture or a typeface only looks a little like it
    context: int = 33  # cells along a line, and a third as many across it
    lone_print: float = 3  # log odds of being handwriting, that it gains where most is handwriting
    lone_picture: float = 8
    in_a_word: float = 0.4  # of a connected component, from which all of it is handwriting
    tallest_word: int = 64
    # Log odds that the writing is mirrored.
    maybe_mirrored: float = -3  # from which the model is asked too
    mirrored: float = 1.5  # with the model's added
    surely_mirrored: float = 5  # with no model to ask
    clear_pose: float = 1.5
    capitals: float = 0  # log odds
    other_case: float = 3  # from which two hands on either side of that can't be compared
    notable: float = 0.03  # of the handwriting; fewer other marks are neither erased nor named
    hairline: int = 50  # of 255, in the first plane
    foreign: float = -1  # log odds, below which a pixel is erased even beside a stroke
    most_hairlines: float = 0.15  # of the handwriting, that one ink level for the whole page may lose
    most_faint_words: float = 0.04
    word: int = 21
    faintest: float = 0.35  # of the darkest ink in its word; no fainter stroke is brought up to the rest
    # A letter on a page with too little writing to measure. These are in pixels and greys of the scan.
    smallest_letter: int = 14
    longest_word: int = 600
    faintest_letter: int = 40


SEGMENTING = Segmenting()


class Segmenter(SavedModule):
    name = "segmenter"
    stays_on_cpu = True  # like all else that prepares a page, so `add` and `prepare` need no GPU
    projection: torch.Tensor  # from a part's outline to its signature

    def __init__(self) -> None:
        super().__init__()
        self.segmenting, self.unmixing = SEGMENTING, UNMIXING
        self.parting, self.repeating = PARTING, REPEATING
        self.register_buffer("projection", torch.zeros(FEATURES, SIGNATURE, dtype=torch.float16))
        self.down = nn.ModuleList(
            [
                nn.Sequential(convolution(2 * CELL**2, 32, 3, 1)),
                nn.Sequential(convolution(32, 64, 3, 2), convolution(64, 64, 3, 1)),
                nn.Sequential(convolution(64, 96, 3, 2), convolution(96, 96, 3, 1)),
                nn.Sequential(
                    convolution(96, 96, 3, 2), convolution(96, 96, 3, 1), convolution(96, 96, 3, 1)
                ),
            ]
        )
        self.up = nn.ModuleList(
            [convolution(96, 96, 1, 1), convolution(96, 64, 1, 1), convolution(64, 32, 1, 1)]
        )
        self.cells = nn.Sequential(convolution(32, 32, 3, 1), nn.Conv2d(32, CELL**2 + len(Kind), 1))
        self.blocks = nn.Sequential(convolution(96, 128, 1, 1), nn.Conv2d(128, POSES + 1, 1))
        self.to(memory_format=torch.channels_last)

    def forward(self, planes: torch.Tensor) -> Logits:
        """Take a batch of 8-bit `planes`, whose sides are multiples of `STRIDE`."""
        maps = [cells_of(planes).to(next(self.parameters()).dtype) / 255]
        for stage in self.down:
            maps.append(stage(maps[-1]))
        merged = [maps.pop()]
        for stage in self.up:
            merged.append(functional.interpolate(stage(merged[-1]), scale_factor=2).add_(maps.pop()))
        return Logits(*self.cells(merged[3]).split(CELL**2, 1), *self.blocks(merged[1]).split(POSES, 1))

    @cached_property
    def frozen(self) -> "Segmenter":
        """A copy that only answers, in bfloat16 where the hardware has it."""
        return folded(self).to(torch.bfloat16 if cpu_has_bfloat16() else torch.float32)

    @cached_property
    def identity(self) -> str:
        return identity_of(self)

    @cached_property
    def signing(self) -> np.ndarray:
        return self.projection.float().numpy()


@cache
def packaged() -> Segmenter:
    """Return the one that comes with the package. A model keeps a copy of the one that it had."""
    return Segmenter.load(Path(__file__).parent)
