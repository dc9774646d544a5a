"""What the feature extractor of any method makes of a page."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.preparation import Preparation
from idiograph.utils.boxes import matched_scores


@dataclass(frozen=True)
class Embedding:
    vector: torch.Tensor  # of unit length
    letters: float  # about how many it rests on
    amount: float = 1  # of ink, by which it counts when pages are joined
    is_known_script: bool = False  # to the extractor; such writing may be distinctive, but is not unfamiliar


@dataclass(frozen=True)
class PatchScores:
    """A row for each inked patch of a page."""

    boxes: np.ndarray  # in pixels of the scan
    scores: np.ndarray
    styles: np.ndarray  # unit vectors, by which patches are matched
    picks: np.ndarray  # the rows that the agent chose, the highest score first
    ink: Ink | None = None  # what was read, if the extractor drops some of the ink that it is given


class FeatureExtractor(Protocol):
    @property
    def identity(self) -> str:
        """Vectors can be compared only if they come from extractors with the same identity."""

    @property
    def preparation(self) -> Preparation:
        """How the ink that it is given must be extracted."""

    @property
    def taught_by(self) -> list[str]:
        """The sources of the scores that its agent learned from."""

    def embed(self, ink: Ink) -> Embedding: ...

    def score_patches(self, ink: Ink) -> PatchScores: ...

    def mirror_odds(self, ink: Ink) -> float:
        """Return the log odds that the writing is mirrored, or 0 if it can't tell."""


def expected_scores(extractor: FeatureExtractor, ink: Ink, boxes: np.ndarray) -> np.ndarray:
    """Return 0 for a box with too little ink for the agent to look at."""
    patch_scores = extractor.score_patches(ink)
    return np.nan_to_num(matched_scores(boxes, patch_scores.boxes, patch_scores.scores))
