"""A page's local features in one long descriptor: fragments of its outline, and the encoder's maps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch.nn import functional

from idiograph.methods.default.encoder import COARSE, FINE, TOP
from idiograph.methods.default.page_map import CELL, PageMap
from idiograph.nn.saved_module import SavedModule
from idiograph.preprocessing.contours import SHORTEST_CONTOUR, Outline
from idiograph.preprocessing.ink import Ink

CHORDS, WORDS = 8, 256  # they only fix the tensors' shapes
FRAGMENT_SIZE = 2 * CHORDS


@dataclass(frozen=True)
class Pooling:
    shortest_contour: int = SHORTEST_CONTOUR  # points
    chord_points: int = 4
    densest: int = 3  # neighbouring fragments are nearly alike, so at most every third point has one
    most_fragments: int = 24_000
    sharpness: float = 25  # of a fragment's soft assignment to the words
    rare: float = 0.1  # of an even share; rarer words have too few fragments for a reliable mean
    stripe_cells: int = 8  # about three letters


POOLING = Pooling()


def fragments(ink: Ink, most: int, pooling: Pooling = POOLING) -> tuple[np.ndarray, np.ndarray]:
    """Return the middles (x, y) of up to `most` evenly spread fragments, and a unit vector for each."""
    outline = Outline(ink.contours, pooling.shortest_contour)
    middles = np.arange(0, len(outline.points), max(pooling.densest, -(-len(outline.points) // most)))
    ends = outline.ahead(middles[:, None], pooling.chord_points * (np.arange(CHORDS + 1) - CHORDS // 2))
    chords = np.diff(outline.points[ends], axis=1).reshape(-1, FRAGMENT_SIZE).astype(np.float32)
    return outline.points[middles], chords / np.linalg.norm(chords, axis=1, keepdims=True).clip(1e-6)


ROUNDS = 15  # of k-means
AT_ONCE = 1024  # fragments, which keeps their assignments in the cache


class Codebook(SavedModule):
    name = "codebook"
    words: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.pooling = POOLING
        self.register_buffer("words", torch.zeros(WORDS, FRAGMENT_SIZE))

    def fit(self, shapes: torch.Tensor, seed: int) -> None:
        """Place the words by k-means. Its sums are in a fixed order, so a seed always gives the same."""
        self.words.copy_(
            shapes[torch.randint(len(shapes), (WORDS,), generator=torch.Generator().manual_seed(seed))]
        )
        for _ in range(ROUNDS):
            nearest = self._nearness(shapes).argmax(1)
            counts = nearest.bincount(minlength=WORDS)[:, None]
            sums = torch.zeros_like(self.words).index_add_(0, nearest, shapes)
            self.words.copy_(torch.where(counts > 0, sums / counts, self.words))

    def tally(self, shapes: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """Return, for each word (column), the weighted sum of its fragments and below it their weight."""
        weighted = functional.pad(shapes, (0, 1), value=1) * weights[:, None]
        parts = zip(weighted.split(AT_ONCE), shapes.split(AT_ONCE), strict=True)
        return torch.stack([rows.T @ self._nearness(part).softmax(1) for rows, part in parts]).sum(0)

    def departures(self, tallies: torch.Tensor) -> torch.Tensor:
        sums, weights = tallies.mT.split(FRAGMENT_SIZE, 2)
        rare = self.pooling.rare * weights.mean(1, keepdim=True) + 1e-9
        return ((sums - weights * self.words) / (weights + rare).sqrt()).flatten(1)

    def _nearness(self, shapes: torch.Tensor) -> torch.Tensor:
        sharpness = self.pooling.sharpness
        return torch.addmm(
            self.words.square().sum(1), shapes, self.words.T, beta=-sharpness / 2, alpha=sharpness
        )


# The size of each block of a descriptor, and its say in the whole, which the fitted normalisation keeps.
BLOCKS = (
    (WORDS * FRAGMENT_SIZE, 1.0),
    (FINE * (FINE + 1) // 2, 0.85),
    (COARSE * (COARSE + 1) // 2, 1.0),
    (TOP, 0.3),
)
SIZE = sum(size for size, _ in BLOCKS)


Aggregation = Literal["mean", "max"]


class LocalFeatures:
    """A page's local features, ready to be pooled under any weights for its cells."""

    def __init__(self, page: PageMap, codebook: Codebook, picks: torch.Tensor) -> None:
        self.page, self.codebook, self.picks = page, codebook, picks
        middles, shapes = (
            torch.from_numpy(found).to(page.inked.device)
            for found in fragments(page.ink, codebook.pooling.most_fragments, codebook.pooling)
        )
        columns, rows = middles.long().T // CELL
        self._shapes = shapes
        self._cells = torch.stack([rows, columns]), page.fine_inked.nonzero().T // 2, page.inked.nonzero().T

    def describe(self, weights: torch.Tensor, aggregation: Aggregation) -> torch.Tensor:
        """Return three descriptors: of the page, and of its even and its odd upright stripes.

        Each holds the outline's fragments, second moments of the fine and coarse maps, and the top map.
        """
        page, stripe = self.page, self.codebook.pooling.stripe_cells
        (of_shapes, shape_halves), (of_fine, fine_halves), (of_coarse, coarse_halves) = (
            (weights[rows, columns], [columns // stripe % 2 == half for half in (0, 1)])
            for rows, columns in self._cells
        )
        outline = [self.codebook.tally(self._shapes[half], of_shapes[half]) for half in shape_halves]
        top = _with_whole([(of_coarse * half) @ page.top for half in coarse_halves])
        if aggregation == "max":
            top = page.patches.features[self.picks].amax(0).expand_as(top)
        blocks = [
            self.codebook.departures(_with_whole(outline)),
            _roots(_with_whole([_moments(page.fine, of_fine, half) for half in fine_halves])),
            _roots(_with_whole([_moments(page.coarse, of_coarse, half) for half in coarse_halves])),
            top.sqrt(),
        ]
        return torch.cat([functional.normalize(block) for block in blocks], 1).cpu()


def _with_whole(halves: list[torch.Tensor]) -> torch.Tensor:
    return torch.stack([halves[0] + halves[1], *halves])


def _moments(features: torch.Tensor, weights: torch.Tensor, half: torch.Tensor) -> torch.Tensor:
    """Return the weighted second moments of some rows, each taken at unit length."""
    rows = features.index_select(0, half.nonzero()[:, 0])
    rows.mul_(
        weights[half].sqrt()[:, None] / torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp(min=1e-12)
    )
    return rows.T @ rows


def _roots(moments: torch.Tensor) -> torch.Tensor:
    """Return the matrices' square roots, in which common strokes don't drown rare ones."""
    values, vectors = torch.linalg.eigh(moments.double())
    roots = (vectors * values.clamp(min=0).sqrt()[:, None]) @ vectors.mT
    rows, columns = torch.triu_indices(*roots.shape[1:])
    return roots[:, rows, columns].float()
