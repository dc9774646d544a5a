"""A page encoded once. Every glimpse and every patch is pooled from these maps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from idiograph.methods.default.encoder import ENCODING, TOP, Encoder, Encoding, halved, inked_cells
from idiograph.nn.devices import device, mixed_precision
from idiograph.preprocessing.ink import Frame, Ink

# The geometry of the networks. Like their tensors' shapes it is part of the format, and is not stored.
CELL = 16  # working pixels in one cell of the coarse and top maps
PATCH = 224
PATCH_CELLS = PATCH // CELL
PATCH_STRIDE_CELLS = 2
GLIMPSE = TOP + 2

STRIP_CELLS = 1024  # a multiple of them goes through the top layer


@dataclass(frozen=True)
class Patches:
    """Every place on a page where a patch holds enough ink, in reading order."""

    corners: torch.Tensor  # x and y, in working pixels
    features: torch.Tensor  # top features, averaged over the patch's ink
    ink: torch.Tensor  # the share of the patch that is ink
    frame: Frame
    encoding: Encoding = ENCODING

    @property
    def boxes(self) -> np.ndarray:
        return np.pad(self.corners.cpu().numpy(), ((0, 0), (0, 2)), constant_values=PATCH)

    @property
    def boxes_in_scan(self) -> np.ndarray:
        return self.frame.to_scan(self.boxes)

    @property
    def typicality(self) -> torch.Tensor:
        """How well each patch stands for the whole page, in deviations above the page's other patches."""
        whole = self.ink @ self.features / self.ink.sum()
        distances = (self.features.sqrt() - whole.sqrt()).square().sum(1)
        return standardised(-(distances + 1e-9).log()) + self.encoding.ink_weight * standardised(
            self.ink.log()
        )

    @property
    def glimpses(self) -> torch.Tensor:
        return torch.cat([self.features.sqrt(), self.ink[:, None], self.typicality[:, None]], 1)


def standardised(values: torch.Tensor) -> torch.Tensor:
    return (values - values.mean()) / (values.std(correction=0) + 1e-6)


class PageMap:
    @torch.no_grad()
    def __init__(self, encoder: Encoder, ink: Ink) -> None:
        self.ink, self.encoding = ink, encoder.encoding
        # Few distinct shapes, because the backend plans and caches each one anew.
        padded = np.pad(ink.mask, [(0, -size % (4 * CELL)) for size in ink.mask.shape])
        image = torch.from_numpy(halved(padded)).to(device())[None, None] / 255
        self.fine_inked, self.inked = (inked_cells(image, stride, self.encoding)[0, 0] for stride in (4, 8))
        to_fine, to_coarse, to_top = encoder.frozen
        with mixed_precision():
            fine = to_fine(image)
            coarse = to_coarse(fine)[0].permute(1, 2, 0)[self.inked]
            strip = functional.pad(coarse, (0, 0, 0, -len(coarse) % STRIP_CELLS))
            top = to_top(strip[None, None].permute(0, 3, 1, 2))[0, :, 0].T[: len(coarse)]
        # A row for each inked cell, in reading order.
        self.fine = fine[0].permute(1, 2, 0)[self.fine_inked].float()
        self.coarse, self.top = coarse.float(), top.float()
        self._ink_share = functional.avg_pool2d(image, 8)[0, 0]

    @cached_property
    def patches(self) -> Patches:
        rows, columns = (_starts(size, self.encoding.overhang_cells) for size in self.ink.mask.shape)

        def summed(cells: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
            """Patches start a stride apart, so cells are first added up in blocks of that size."""
            first = torch.stack([rows[0], columns[0]])
            row, column = ((cells.nonzero() - first) // PATCH_STRIDE_CELLS).T
            height, width = ((torch.tensor(cells.shape) - first.cpu()) // PATCH_STRIDE_CELLS + 1).tolist()
            blocks = values.new_zeros(height * width, values.shape[1])
            blocks.index_add_(0, row * width + column, values)
            down, across = _windows(len(rows), height), _windows(len(columns), width)
            return (across @ torch.tensordot(down, blocks.view(height, width, -1), 1)).flatten(0, 1)

        touched = (self._ink_share > 0) | self.inked
        ink, cells = summed(touched, torch.stack([self._ink_share, self.inked.float()], 2)[touched]).T
        ink, sums = ink / PATCH_CELLS**2, summed(self.inked, self.top)
        enough = ink >= self.encoding.least_ink * ink[ink > 0].quantile(self.encoding.well_inked)
        corners = CELL * torch.cartesian_prod(rows, columns).flip(1).float()
        features = sums[enough] / cells[enough, None].clamp(min=1)
        return Patches(corners[enough], features, ink[enough], self.ink.frame, self.encoding)

    def spread(self, rows: torch.Tensor) -> torch.Tensor:
        """Return values of the inked cells as a map, which is 0 on the background."""
        return rows.new_zeros(*self.inked.shape, *rows.shape[1:]).index_put_((self.inked,), rows)

    def covered(self, picks: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """Return, for each cell, the highest score of the picked patches that cover it, or 0."""
        best = torch.zeros_like(self._ink_share)
        for (x, y), score in zip((self.patches.corners[picks] // CELL).int().tolist(), scores, strict=True):
            best[max(y, 0) : y + PATCH_CELLS, max(x, 0) : x + PATCH_CELLS].clamp_(min=score)
        return best


def read_page(encoder: Encoder, ink: Ink) -> PageMap:
    """Encode a page the right way up and without clutter. Only one with either fault is encoded twice."""
    page, encoding = PageMap(encoder, ink), encoder.encoding
    rows, columns = encoding.clutter_rows, encoding.clutter_columns
    with torch.no_grad():
        clutter = encoder.clutter_head(page.top)[:, 0].sigmoid()
        upright, *_, upside_down = encoder.mirror_head((1 - clutter) @ page.top / (1 - clutter).sum())
        maps = torch.stack([page.spread(clutter), page.inked.float()])
        nearby = functional.avg_pool2d(maps, (rows, columns), 1, (rows // 2, columns // 2))
    settled = ink.without((nearby[0] / nearby[1].clamp(min=1e-3)).cpu().numpy(), CELL)
    # An unfamiliar script can look a little upside down, so a page is taken as it came unless that is clear.
    least = 0 if ink.frame.was_sideways else encoding.clearly_upside_down
    if not ink.frame.is_upright and upside_down - upright > least:
        settled = settled.upside_down()
    return page if settled is ink else PageMap(encoder, settled)


def _starts(size: int, overhang: int) -> torch.Tensor:
    """Return the cells on one axis where a patch can start. On a single short line, it is centred."""
    first, last = -overhang, size // CELL + overhang - PATCH_CELLS
    if last < first:
        first = last = (size - PATCH) // (2 * CELL)
    return torch.arange(first, last + 1, PATCH_STRIDE_CELLS, device=device())


def _windows(patches: int, blocks: int) -> torch.Tensor:
    offset = torch.arange(blocks, device=device()) - torch.arange(patches, device=device())[:, None]
    return ((offset >= 0) & (offset < PATCH_CELLS // PATCH_STRIDE_CELLS)).float()
