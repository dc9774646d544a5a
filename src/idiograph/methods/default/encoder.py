"""The encoder: a small convolutional network that turns ink into maps of local features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from idiograph.nn.layers import convolution, folded
from idiograph.nn.saved_module import SavedModule

FINE, COARSE, TOP, STYLE = 64, 128, 256, 128  # channels, which only fix the tensors' shapes
# As written, mirrored left to right, mirrored top to bottom, and both, which is upside down.
MIRRORS = np.array([[1, 1], [-1, 1], [1, -1], [-1, -1]])


@dataclass(frozen=True)
class Encoding:
    """How a page's maps are read. A cell is one place on a map."""

    inked: float = 0.08  # the share of ink above which a cell counts
    clutter_rows: int = 3  # of cells, over which the probability of clutter is averaged
    clutter_columns: int = 7
    clearly_upside_down: float = 2.5  # log odds
    known_script: float = 0.5  # the log odds for the way that writing reads, from which its script is known
    overhang_cells: int = 3  # that a patch may reach beyond the ink
    well_inked: float = 0.9  # a quantile of the patches' ink
    least_ink: float = 0.5  # of a well-inked patch's
    ink_weight: float = 0.3  # of a patch's amount of ink, in its typicality


ENCODING = Encoding()


def halved(mask: np.ndarray) -> np.ndarray:
    """Return ink as the encoder sees it: at half the working scale, 0 for background and 255 for ink."""
    return cv2.resize(mask.view(np.uint8) * 255, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def inked_cells(images: torch.Tensor, stride: int, encoding: Encoding) -> torch.Tensor:
    return functional.avg_pool2d(images, stride + 1, stride, stride // 2) > encoding.inked


class Encoder(SavedModule):
    name = "encoder"

    def __init__(self, pages: Sequence[str] = ()) -> None:
        """`pages` are the ids of those that it learned from."""
        super().__init__(pages=list(pages))
        self.encoding = ENCODING
        self.fine = nn.Sequential(convolution(1, FINE, 9, 4), convolution(FINE, FINE, 3, 1))
        self.coarse = nn.Sequential(convolution(FINE, COARSE, 3, 2), convolution(COARSE, COARSE, 3, 1))
        self.top = convolution(COARSE, TOP, 1, 1)
        self.style_head = nn.Sequential(nn.Linear(TOP, STYLE, bias=False), nn.BatchNorm1d(STYLE))
        self.mirror_head = nn.Linear(TOP, len(MIRRORS))
        self.clutter_head = nn.Linear(TOP, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the fine map (stride 4) and the coarse and top maps (stride 8) of halved ink in [0, 1]."""
        fine = self.fine(images.contiguous(memory_format=torch.channels_last))
        coarse = self.coarse(fine)
        return fine, coarse, self.top(coarse)

    @cached_property
    def frozen(self) -> tuple[nn.Module, ...]:
        """The fine, coarse and top stages of a trained encoder, each normalisation folded into its layer."""
        return tuple(map(folded, (self.fine, self.coarse, self.top)))

    def style(self, pooled: torch.Tensor) -> torch.Tensor:
        """Return unit vectors, close within a writer, for top features averaged over some ink."""
        return functional.normalize(self.style_head(pooled))
