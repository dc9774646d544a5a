"""The 2018 paper's two classifiers, and its path from ink to a page's vector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from idiograph.methods.adak2018 import bins, networks
from idiograph.methods.adak2018.cleaning import CLEANING
from idiograph.methods.adak2018.segmentation import CUTTING, PATCH, Characters
from idiograph.nn.devices import device, mixed_precision
from idiograph.nn.patch_sampler import PatchSampler
from idiograph.nn.saved_module import SavedModule, identity_of
from idiograph.nn.training import Monitor, Schedule, train
from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.preparation import PREPARATION, Preparation
from idiograph.recognition.features import Embedding, PatchScores
from idiograph.recognition.model import Model
from idiograph.recognition.verifier import ASNorm

PATCHES_AT_ONCE = 32

Network = Callable[[networks.Layers, int], tuple[nn.Sequential, nn.Sequential]]


class Classifier(SavedModule):
    def __init__(self, network: Network, outputs: int, **settings: Any) -> None:
        super().__init__(**settings)
        self.front, self.rear = network(networks.Layers(settings["width"], settings["batch_norm"]), outputs)
        self.to(memory_format=torch.channels_last)

    def forward(self, patches: torch.Tensor, classes: torch.Tensor) -> dict[str, torch.Tensor]:
        with mixed_precision():
            logits = self.rear(self.front(patches)).float()
        return {
            "loss": functional.cross_entropy(logits, classes),
            "accuracy": (logits.argmax(1) == classes).float().mean(),
        }

    @torch.no_grad()
    def look(self, mask: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
        """Return the classes' probabilities and the averaged features, for the patch around each centre."""
        sampler = PatchSampler([mask])
        places = torch.from_numpy(np.pad(centres, ((0, 0), (1, 0)))).to(device())
        chances, features = [], []
        for batch in places.split(PATCHES_AT_ONCE):
            maps = self.front(sampler.cut(batch, PATCH))
            chances.append(self.rear(maps).softmax(1))
            features.append(maps.mean((2, 3)))
        return torch.cat(chances).cpu().numpy(), torch.cat(features).cpu()

    def fit(
        self,
        sampler: PatchSampler,
        places: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        schedule: Schedule,
        monitor: Monitor,
    ) -> None:
        """Every class is drawn equally often, and within it each patch by its weight."""
        ends = (weights / np.bincount(classes, weights)[classes]).cumsum()

        def draw(rng: np.random.Generator, count: int) -> tuple[torch.Tensor, ...]:
            rows = ends.searchsorted(rng.uniform(0, ends[-1], count))
            patches = sampler.cut(torch.from_numpy(places[rows]).to(device()), PATCH)
            return patches, torch.tensor(classes[rows])

        train(self, draw, schedule, monitor)


class IdiosyncrasyClassifier(Classifier):
    name = "adak2018-inception"

    def __init__(self, width: float, batch_norm: bool, taught_by: list[str]) -> None:
        super().__init__(
            networks.inception, bins.BINS, width=width, batch_norm=batch_norm, taught_by=taught_by
        )
        self.preparation, self.cleaning, self.cutting = PREPARATION, CLEANING, CUTTING

    def characters(self, ink: Ink) -> Characters:
        return Characters.of(ink, self.cleaning, self.cutting)

    def score(self, mask: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each patch's likeliest bin, and its expected score."""
        chances, _ = self.look(mask, centres)
        return chances.argmax(1) + 1, chances @ bins.MIDDLES


class WriterClassifier(Classifier):
    """Its classes are the training writers. Its features describe any writer, so galleries work too."""

    name = "adak2018-squeezenet"
    usual: torch.Tensor  # the mean features of training pages

    def __init__(self, width: float, batch_norm: bool, writers: int, wanted: list[int], fewest: int) -> None:
        super().__init__(
            networks.squeezenet,
            writers,
            width=width,
            batch_norm=batch_norm,
            writers=writers,
            wanted=wanted,
            fewest=fewest,
        )
        self.register_buffer("usual", torch.zeros(self.get_parameter("rear.1.weight").shape[1]))

    def choose(self, found: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return bins.chosen(found, scores, self.settings["wanted"], self.settings["fewest"])

    def directions(self, features: torch.Tensor) -> torch.Tensor:
        """Features are never negative, so they all point much the same way until the usual is taken off."""
        return functional.normalize(features - self.usual.cpu(), dim=-1)


@dataclass(frozen=True)
class CharacterExtractor:
    idiosyncrasy_classifier: IdiosyncrasyClassifier
    writer_classifier: WriterClassifier

    @cached_property
    def identity(self) -> str:
        return identity_of(self.idiosyncrasy_classifier, self.writer_classifier)

    @property
    def preparation(self) -> Preparation:
        return self.idiosyncrasy_classifier.preparation

    @property
    def taught_by(self) -> list[str]:
        return self.idiosyncrasy_classifier.settings["taught_by"]

    def mirror_odds(self, ink: Ink) -> float:
        return 0

    def embed(self, ink: Ink) -> Embedding:
        page = self.idiosyncrasy_classifier.characters(ink)
        found, scores = self.idiosyncrasy_classifier.score(page.ink.mask, page.centres)
        picks = self.writer_classifier.choose(found, scores)
        _, features = self.writer_classifier.look(page.ink.mask, page.centres[picks])
        return Embedding(
            self.writer_classifier.directions(features.mean(0)), page.ink.letters, page.ink.amount
        )

    def score_patches(self, ink: Ink) -> PatchScores:
        page = self.idiosyncrasy_classifier.characters(ink)
        found, scores = self.idiosyncrasy_classifier.score(page.ink.mask, page.centres)
        _, features = self.writer_classifier.look(page.ink.mask, page.centres)
        styles = self.writer_classifier.directions(features).numpy()
        return PatchScores(page.boxes_in_scan, scores, styles, self.writer_classifier.choose(found, scores))


def load(folder: Path) -> Model:
    extractor = CharacterExtractor(IdiosyncrasyClassifier.load(folder), WriterClassifier.load(folder))
    return Model.load(folder, extractor, ASNorm.load(folder))
