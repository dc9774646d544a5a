"""What the segmenter sees on one page: where the handwriting is, what else there is, and how it lies."""

from contextlib import suppress

import cv2
import numpy as np
import torch
from torch.nn import functional

from idiograph.preprocessing.background import block_means
from idiograph.preprocessing.components import Components
from idiograph.preprocessing.preparation import Preparation
from idiograph.preprocessing.scale import rough_spacing
from idiograph.segmentation.segmenter import BLOCK, CELL, POSES, STRIDE, Kind, Segmenter, Segmenting, planes
from idiograph.utils.errors import PageError

SIZES_APART = 3 * STRIDE  # few distinct shapes, because the backend plans and caches each one anew


class Layout:
    """Its maps are of the page reduced `step` times and padded to whole blocks."""

    @torch.no_grad()
    def __init__(self, segmenter: Segmenter, scan: np.ndarray, preparation: Preparation) -> None:
        self.segmenting = segmenting = segmenter.segmenting
        self.step, both = _reduced(scan, segmenting, preparation)
        self.darkness = both[0]  # beside the darkest ink nearby
        self.inked = self.darkness > segmenting.inked
        self._inked_in_cells, (height, width) = sums(self.inked, CELL), self.inked.shape
        self.odds = np.full((height, width), -np.inf, np.float32)  # that a pixel is handwriting
        self.kinds = np.zeros((height // CELL, width // CELL), np.uint8)
        self._blocks = np.zeros((height // BLOCK, width // BLOCK, POSES + 1), np.float32)
        top, bottom, left, right = _marked(self.inked, segmenting)
        if bottom > top:
            logits = segmenter.frozen(torch.from_numpy(both[None, :, top:bottom, left:right]))
            self.odds[top:bottom, left:right] = functional.pixel_shuffle(logits.handwriting.float(), CELL)[
                0, 0
            ].numpy()
            self.kinds[top // CELL : bottom // CELL, left // CELL : right // CELL] = (
                logits.kinds[0].permute(1, 2, 0).float().numpy().argmax(2)
            )
            blocks = torch.cat([logits.poses, logits.capitals], 1)[0].permute(1, 2, 0).float().numpy()
            self._blocks[top // BLOCK : bottom // BLOCK, left // BLOCK : right // BLOCK] = blocks
            self._heed_context(
                np.s_[top:bottom, left:right],
                np.s_[top // CELL : bottom // CELL, left // CELL : right // CELL],
            )
        self.written = self.inked & (self.odds > 0)
        self._keep_words_whole()

    def _heed_context(self, pixels: tuple[slice, ...], cells: tuple[slice, ...]) -> None:
        """A neat word can look printed, but print does not come a word at a time among handwriting."""
        kinds, inked, side = self.kinds[cells], self._inked_in_cells[cells], self.segmenting.context
        is_other = (kinds == Kind.PRINT) | (kinds == Kind.PICTURE)
        votes = (inked * ((kinds == Kind.HANDWRITING).astype(np.float32) - is_other)).astype(np.float32)
        around = cv2.blur(votes, (side, side // 3))
        doubted = is_other & (around > 0)
        gains = (
            np.where(kinds == Kind.PRINT, self.segmenting.lone_print, self.segmenting.lone_picture) * doubted
        )
        self.odds[pixels] += cv2.resize(
            gains.astype(np.float32), None, fx=CELL, fy=CELL, interpolation=cv2.INTER_NEAREST
        )
        kinds[doubted & (sums(self.inked[pixels] & (self.odds[pixels] > 0), CELL) > inked / 2)] = (
            Kind.HANDWRITING
        )

    def _keep_words_whole(self) -> None:
        """A flourish can look drawn, but it hangs on a word. A rule that does is still a rule."""
        is_other = (self.kinds == Kind.PRINT) | (self.kinds == Kind.PICTURE)
        if self._inked_in_cells[is_other].sum() < self.segmenting.notable / 3 * np.count_nonzero(
            self.written
        ):
            return
        components, (rows, columns) = (
            Components(self.inked),
            np.divmod(np.flatnonzero(self.inked), self.inked.shape[1]),
        )
        word = components.at(np.column_stack([columns, rows]))
        is_word = (
            np.bincount(word, self.written[rows, columns]) > self.segmenting.in_a_word * components.areas
        )
        is_word &= components.boxes()[:, 2:].min(1) < self.segmenting.tallest_word
        hanging = is_word[word] & is_other[rows // CELL, columns // CELL]
        rows, columns = rows[hanging], columns[hanging]
        self.written[rows, columns], self.kinds[rows // CELL, columns // CELL] = True, Kind.HANDWRITING
        self.odds[rows, columns] = self.odds[rows, columns].clip(1)

    def amounts(self) -> np.ndarray:
        """Return the inked pixels of each kind."""
        return np.bincount(self.kinds.ravel(), self._inked_in_cells.ravel(), len(Kind))

    def sureness(self) -> float:
        """Return the share of the handwriting that is so beyond doubt."""
        return np.count_nonzero(self.inked & (self.odds > self.segmenting.sure)) / max(
            1, int(np.count_nonzero(self.written))
        )

    def poses(self) -> np.ndarray:
        """Return the log odds of each pose, for the handwriting as a whole."""
        weights = sums(self.written, BLOCK).ravel()
        return weights @ self._blocks.reshape(len(weights), -1)[:, :POSES] / max(1, weights.sum())

    def capitals(self, points: np.ndarray) -> float:
        """Return the log odds that the writing at these points of the scan is in capitals."""
        columns, rows = (
            (points // (BLOCK * self.step)).astype(int).clip(0, np.subtract(self._blocks.shape[1::-1], 1)).T
        )
        return float(self._blocks[rows, columns, POSES].mean())

    def around_the_writing(self) -> tuple[slice, slice]:
        """Return the rows and columns of the scan that matter. A speck in a corner would double the work."""
        is_written = sums(self.written, STRIDE) >= 2 * self.segmenting.least_in_a_block
        x, y, width, height = np.multiply(
            cv2.boundingRect(cv2.dilate(is_written.view(np.uint8), np.ones((3, 3)))), STRIDE * self.step
        )
        return np.s_[y : y + height, x : x + width] if width else np.s_[0:, 0:]

    def padded(self, reduced: np.ndarray, blank: int) -> np.ndarray:
        """Bring another image of the page, at the same scale, to the size of the maps."""
        reduced = reduced[: len(self.inked), : self.inked.shape[1]]
        below, beside = np.subtract(self.inked.shape, reduced.shape[:2]).tolist()
        return cv2.copyMakeBorder(reduced, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(blank,) * 3)

    def enlarged(self, image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Bring one of the maps to the size of the scan."""
        return cv2.resize(image, None, fx=self.step, fy=self.step)[: shape[0], : shape[1]]


def sums(mask: np.ndarray, side: int) -> np.ndarray:
    """Count the pixels in squares."""
    table = cv2.integral(mask.view(np.uint8))[::side, ::side]
    return np.diff(np.diff(table, axis=0), axis=1)


def _reduced(scan: np.ndarray, segmenting: Segmenting, preparation: Preparation) -> tuple[int, np.ndarray]:
    """Dpi tags can't be trusted, so the size of the page gives a first step, and its strokes a better one."""

    def at(step: int) -> np.ndarray:
        small = block_means(scan, step)
        below, beside = (-side % SIZES_APART for side in small.shape)
        paper = (float(np.median(small[::8, ::8])),)
        return planes(cv2.copyMakeBorder(small, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=paper))

    least, most = int(np.ceil(np.sqrt(scan.size / segmenting.most_pixels))), min(scan.shape) // CELL
    both = at(step := min(max(round(max(scan.shape) / segmenting.longest_side), least), most))
    with suppress(PageError):  # there may be too few strokes to measure
        spacing = rough_spacing(both[0] > segmenting.inked, preparation)
        better = min(max(round(step * spacing / segmenting.usual_spacing), least), most)
        if better != step and not segmenting.least_spacing < spacing < segmenting.most_spacing:
            return better, at(better)
    return step, both


def _marked(inked: np.ndarray, segmenting: Segmenting) -> list[int]:
    """Return the top, bottom, left and right of all that is more than dust."""
    marked = (sums(inked, STRIDE) >= segmenting.least_in_a_block).view(np.uint8)
    x, y, width, height = cv2.boundingRect(marked)
    size = -(-STRIDE * np.array([height, width]) // SIZES_APART) * SIZES_APART
    spare = (size // STRIDE - [height, width]) // 2
    start = np.clip(STRIDE * ([y, x] - spare), 0, inked.shape - size)
    return np.column_stack([start, start + size]).ravel().tolist()
