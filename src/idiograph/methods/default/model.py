"""The default method, from ink to score. `fitting.py` holds what only trains these parts.

1. `PageExtractor.describe` encodes the ink once (`page_map.py`), lets the agent pick the most idiosyncratic
   patches (`agent.py`), and pools all the ink, the picks with more weight, into one long descriptor
   (`local_features.py`). It does the same for the page's even and its odd upright stripes.
2. `WCCN`, a within-class covariance normalisation, shrinks the directions in which one writer's pages vary.
   How far the two sets of stripes then agree is the page's split-half reliability.
3. `Embeddings` packs the result into the unit vector that a gallery keeps.
4. `PairScorer` scores two vectors by how far they agree, beyond about half of what one writer would reach.

`recognition.model` turns that score into a likelihood ratio, and a gallery's responses into a name.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from idiograph.methods.default.agent import Agent
from idiograph.methods.default.encoder import Encoder
from idiograph.methods.default.local_features import SIZE, Aggregation, Codebook, LocalFeatures
from idiograph.methods.default.page_map import PageMap, read_page
from idiograph.nn.saved_module import SavedModule, identity_of
from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.preparation import PREPARATION, Preparation
from idiograph.recognition.features import Embedding, PatchScores
from idiograph.recognition.model import Model


def load(folder: Path) -> Model:
    return Model.load(folder, PageExtractor.load(folder), PairScorer.load(folder))


@dataclass(frozen=True)
class PageExtractor:
    encoder: Encoder
    agent: Agent
    codebook: Codebook
    wccn: "WCCN"

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Encoder.load(folder), Agent.load(folder), Codebook.load(folder), WCCN.load(folder))

    @cached_property
    def identity(self) -> str:
        return identity_of(self.encoder, self.agent, self.codebook, self.wccn)

    @property
    def preparation(self) -> Preparation:
        return self.wccn.preparation

    @property
    def taught_by(self) -> list[str]:
        return self.agent.taught_by

    def describe(self, ink: Ink) -> tuple[torch.Tensor, PageMap]:
        """Return the page's descriptors, and the maps that they were pooled from."""
        page = read_page(self.encoder, ink)
        picks, scores = self.agent.pick(page.patches)
        weights = 1 + self.wccn.boost * page.covered(picks, scores)  # the other ink still counts
        return LocalFeatures(page, self.codebook, picks).describe(weights, self.wccn.aggregation), page

    def embed(self, ink: Ink) -> Embedding:
        descriptors, page = self.describe(ink)
        amount = max(1, page.ink.amount)
        (vector,) = self.wccn(descriptors[None], torch.tensor([amount])).vectors
        # In a script that it doesn't know, the encoder can't tell writing from its mirror images.
        upright, *others = self.encoder.mirror_head(page.top.mean(0)).tolist()
        return Embedding(vector, page.ink.letters, amount, upright - max(others) > page.encoding.known_script)

    def mirror_odds(self, ink: Ink) -> float:
        upright, *mirrored, upside_down = self.encoder.mirror_head(
            PageMap(self.encoder, ink).top.mean(0)
        ).tolist()
        return max(mirrored) - max(upright, upside_down)

    def score_patches(self, ink: Ink) -> PatchScores:
        patches = (page := read_page(self.encoder, ink)).patches
        (picks, picked_scores), scores = self.agent.pick(patches), self.agent.scan(patches)
        scores[picks] = picked_scores
        columns = scores, self.encoder.style(patches.features), picks
        scored, styles, picked = (column.cpu().numpy() for column in columns)
        return PatchScores(patches.boxes_in_scan, scored, styles, picked, page.ink)


DIRECTIONS_AT_ONCE = 8


class WCCN(SavedModule):
    """It shrinks only within the principal directions, and keeps all the others as they are."""

    name = "projection"
    centre: torch.Tensor
    balance: torch.Tensor
    basis: torch.Tensor
    shrink: torch.Tensor

    def __init__(self, dimensions: int, boost: float, aggregation: Aggregation) -> None:
        super().__init__(dimensions=dimensions, boost=boost, aggregation=aggregation)
        self.boost, self.aggregation = boost, aggregation
        # Kept here because every run fits this part on its own pages, while it may reuse an older encoder.
        self.preparation = PREPARATION
        self.register_buffer("centre", torch.zeros(SIZE))
        self.register_buffer("balance", torch.zeros(SIZE))
        self.register_buffer("basis", torch.empty(dimensions, SIZE))
        self.register_buffer("shrink", torch.zeros(dimensions, dimensions))

    def forward(
        self, descriptors: torch.Tensor, amounts: torch.Tensor, axes: "WCCN | None" = None
    ) -> "Embeddings":
        """Take the three descriptors of each page. With `axes`, answer in that normalisation's directions."""
        leading, rest = self._parted((descriptors.to(self.centre) - self.centre) * self.balance)
        leading = leading @ self.shrink
        if axes:
            leading, rest = axes._parted(leading @ self.basis + rest)
        whole, even, odd = torch.cat([leading, rest], 2).cpu().unbind(1)
        return Embeddings(whole, (even * odd).sum(1) / whole.square().sum(1), amounts)

    def _parted(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        leading, rest = [], rows.flatten(0, -2).clone()
        # For one page, reading the basis is all the work. A few directions stay in the cache for both uses.
        for directions in self.basis.split(DIRECTIONS_AT_ONCE if len(rows) == 1 else max(1, len(self.basis))):
            leading.append(rows.flatten(0, -2) @ directions.T)
            rest.addmm_(leading[-1], directions, alpha=-1)
        return torch.cat(leading, 1).unflatten(0, rows.shape[:-1]), rest.view_as(rows)


# The scale of each note in a vector, and the range of the second. They are the layout of every gallery's
# vectors, so they are part of the format and are not stored.
FAINT = torch.tensor([1e-3, 1e-3, 1e-6])
NOTES = len(FAINT)
RELIABILITY = 0.05, 0.95


@dataclass(frozen=True)
class Embeddings:
    """A row for each page.

    In a vector the principal directions come first, so its head is a coarse key. Its last three values are
    notes for the scorer: the length of `values`, `reliability` and `amounts`. They are too faint to move a
    cosine, and whatever stores vectors stores them too.
    """

    values: torch.Tensor  # how its writing departs from the average page's
    reliability: torch.Tensor  # the share of their energy that more writing on the same page would repeat
    amounts: torch.Tensor  # of ink

    @classmethod
    def of(cls, vectors: torch.Tensor) -> Self:
        vectors = vectors.float()
        length, reliability, amounts = (vectors[:, -NOTES:] / FAINT).T
        return cls(
            vectors[:, :-NOTES] * length[:, None], reliability.clamp(*RELIABILITY), amounts.clamp(min=1)
        )

    @property
    def vectors(self) -> torch.Tensor:
        notes = torch.stack([self.values.norm(dim=1), self.reliability.clamp(*RELIABILITY), self.amounts], 1)
        return functional.normalize(torch.cat([functional.normalize(self.values), notes * FAINT], 1))

    @property
    def signal_energy(self) -> torch.Tensor:
        """The values' energy without the accidents of the text, which is the same at any length."""
        return self.reliability * self.values.square().sum(1)

    def joined(self) -> "Embeddings":
        """Return the pages as one. Their features add up, while their accidents partly cancel."""
        shares = self.amounts / self.amounts.sum()
        values = shares[None] @ self.values
        accidents = shares.square() @ (self.values.square().sum(1) * (1 - self.reliability))
        return Embeddings(values, 1 - accidents / values.square().sum(1), self.amounts.sum()[None])


@dataclass(frozen=True)
class Scoring:
    # Split-half reliability, as it is expected from the amount of writing and as it was measured.
    most_reliable: float = 0.88  # that any amount could give
    ample_letters: float = 250  # this amount of ink gives half of that
    measured_share: float = 0.7  # the rest follows from the amount, which is less noisy
    least_reliable: float = 0.65  # of what the amount promises
    # The distance between two pages in the probe of conditions.
    noise_gap: float = 0.3
    clear_gap: float = 0.65
    # Multiples of the usual signal energy.
    unfamiliar: float = 0.8  # from here a page is partly explained by an unfamiliar source
    out_of_distribution: float = 3.5  # from here it is unlike any writing that the model has met
    # The share of a pair's features that such a source is taken to explain.
    most_shared: float = 0.8
    shared_fading: float = 2  # the power by which it fades across conditions
    full_ampleness: float = 0.5  # with less writing, it fades too
    # The score.
    cut: float = 0.47  # of a writer's expected agreement, where one writer and two are equally likely
    scale: float = 12  # makes it about a log10 likelihood ratio


SCORING = Scoring()
RANK = 16  # of the correction; it only fixes the tensors' shapes


class PairScorer(SavedModule):
    """Agreement is the cosine over the pages' split-half reliability: near 1 for one writer and 0 for two.

    It is lower across conditions, which a probe detects. Pages from an unfamiliar script or scanner all
    agree a little, which shows as unusually high signal energy, and is discounted.

    Training measures three settings: the usual signal energy, whose stored key is `prominence`, and one
    writer's agreement in conditions that are `alike` and `across` them.
    """

    name = "agreement"
    probe: torch.Tensor

    def __init__(self, dimensions: int, conditions: int, **learned: Any) -> None:
        learned = {"prominence": 1.0, "alike": 0.95, "across": 0.55} | learned
        super().__init__(dimensions=dimensions, conditions=conditions, **learned)
        self.scoring = SCORING
        self.register_buffer("probe", torch.zeros(dimensions, conditions))
        self.down = nn.Linear(dimensions, RANK, bias=False)
        self.up = nn.Linear(RANK, dimensions, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, leading: torch.Tensor) -> torch.Tensor:
        """A low-rank correction that starts at zero, since few writers can't support a whole new metric."""
        return leading + self.up(self.down(leading))

    @torch.no_grad()
    def compare(self, a: torch.Tensor, b: torch.Tensor) -> np.ndarray:
        """Return a score with a row for each of `a` and a column for each of `b`."""
        first, second = Embeddings.of(a), Embeddings.of(b)
        apart = self.apart(first, second)
        expected, shared = self._expected(apart), self.shared(first, second, apart)
        surplus = self.agreement(first, second, shared) - self.scoring.cut * expected
        ample = _paired(self._ampleness(first), self._ampleness(second)).sqrt()
        return (self.scoring.scale * ample * (1 - shared) * expected * surplus).numpy()

    def joined(self, vectors: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return Embeddings.of(vectors).joined().vectors[0]

    def is_out_of_distribution(self, vector: torch.Tensor) -> bool:
        most = self.scoring.out_of_distribution * self.settings["prominence"]
        return bool(Embeddings.of(vector[None]).signal_energy > most)

    def attainable(self, page: torch.Tensor, known: torch.Tensor) -> float:
        first, second = Embeddings.of(page[None]), Embeddings.of(known)
        apart = self.apart(first, second)
        own = 1 - self.shared(first, second, apart)
        # Impostors reach less across conditions too, but not as much less.
        return float((self._reliability(first, second) * own * self._expected(apart).sqrt()).mean())

    def apart(self, a: Embeddings, b: Embeddings) -> torch.Tensor:
        """Return 0 for pages that look written under one condition, and 1 for those under two."""
        first, second = (pages.values[:, : len(self.probe)] @ self.probe.cpu() for pages in (a, b))
        noise, clear = self.scoring.noise_gap, self.scoring.clear_gap
        return ((torch.cdist(first, second) - noise) / (clear - noise)).clamp(0, 1)

    def shared(self, a: Embeddings, b: Embeddings, apart: torch.Tensor) -> torch.Tensor:
        """Return the share of the pages' features that an unfamiliar source could explain."""
        scoring, energy = self.scoring, torch.minimum(a.signal_energy[:, None], b.signal_energy)
        shared = (1 - scoring.unfamiliar * self.settings["prominence"] / energy).clamp(0, scoring.most_shared)
        ample = _paired(self._ampleness(a), self._ampleness(b)) / scoring.full_ampleness
        return shared * (1 - apart) ** scoring.shared_fading * ample.clamp(max=1)

    def agreement(self, a: Embeddings, b: Embeddings, shared: torch.Tensor) -> torch.Tensor:
        return (self._corrected(a) @ self._corrected(b).T / self._reliability(a, b) - shared) / (1 - shared)

    def _expected(self, apart: torch.Tensor) -> torch.Tensor:
        return self.settings["alike"] + apart * (self.settings["across"] - self.settings["alike"])

    def _corrected(self, pages: Embeddings) -> torch.Tensor:
        leading, rest = pages.values.tensor_split([len(self.probe)], 1)
        return functional.normalize(torch.cat([self(leading.to(self.probe)).cpu(), rest], 1))

    def _ampleness(self, pages: Embeddings) -> torch.Tensor:
        """Return the amount of writing, from 0 for none towards 1."""
        return pages.amounts / (pages.amounts + self.scoring.ample_letters)

    def _reliability(self, a: Embeddings, b: Embeddings) -> torch.Tensor:
        def of(pages: Embeddings) -> torch.Tensor:
            usual = self.scoring.most_reliable * self._ampleness(pages)
            # A page that the normalisation was fitted on seems far less reliable than it is.
            measured = (pages.reliability / usual).clamp(min=self.scoring.least_reliable)
            return usual * measured**self.scoring.measured_share

        return _paired(of(a), of(b))


def _paired(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Return the geometric mean of each of `a` (rows) with each of `b` (columns)."""
    return (a[:, None] * b).sqrt()
