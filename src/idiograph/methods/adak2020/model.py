"""The paper's path from ink to a page's vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from idiograph.methods.adak2020.agent import GlimpseAgent
from idiograph.methods.adak2020.identification import WriterClassifier
from idiograph.methods.adak2020.patches import Picks, Selection, boxes_in_scan, places_on
from idiograph.methods.adak2020.verification import MetricNetwork
from idiograph.nn.patch_sampler import PatchSampler
from idiograph.nn.saved_module import identity_of
from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.preparation import Preparation
from idiograph.recognition.features import Embedding, PatchScores
from idiograph.recognition.model import Model
from idiograph.recognition.verifier import ASNorm


def candidates(glimpse_agent: GlimpseAgent, selection: Selection, masks: Sequence[np.ndarray]) -> list[Picks]:
    return (
        glimpse_agent.pick(masks)
        if selection.selector == "agent"
        else list(map(glimpse_agent.windows, masks))
    )


def page_vectors(votes: torch.Tensor, features: torch.Tensor, centre: torch.Tensor) -> torch.Tensor:
    """Join WI's vote and WV's feature, weighing the same, as the unit vector that a gallery keeps.

    The vote alone could name no one who was enrolled after training.
    """
    halves = votes.sqrt(), functional.normalize(features - centre.cpu(), dim=-1)
    return functional.normalize(torch.cat(halves, -1), dim=-1)


@dataclass(frozen=True)
class PatchExtractor:
    glimpse_agent: GlimpseAgent
    selection: Selection
    classifier: WriterClassifier
    metric_network: MetricNetwork

    @cached_property
    def identity(self) -> str:
        return identity_of(self.glimpse_agent, self.selection, self.classifier, self.metric_network)

    @property
    def preparation(self) -> Preparation:
        return self.glimpse_agent.preparation

    @property
    def taught_by(self) -> list[str]:
        return self.glimpse_agent.taught_by

    def mirror_odds(self, ink: Ink) -> float:
        return 0

    def embed(self, ink: Ink) -> Embedding:
        picks = self.selection.first_draw(candidates(self.glimpse_agent, self.selection, [ink.mask])[0])
        vote, feature = (
            network.describe(ink.mask, picks)[0] for network in (self.classifier, self.metric_network)
        )
        return Embedding(page_vectors(vote, feature, self.metric_network.centre), ink.letters, ink.amount)

    @torch.no_grad()
    def score_patches(self, ink: Ink) -> PatchScores:
        """The agent's glimpses lie anywhere, so they follow the windows as rows of their own."""
        windows, seen = self.glimpse_agent.scan(ink.mask)
        centres, scores = windows.centres, windows.scores
        if self.glimpse_agent.reinforced:
            (picks,) = self.glimpse_agent.pick([ink.mask])
            rows = len(scores) + np.arange(len(picks.scores))
            centres, scores = np.vstack([centres, picks.centres]), np.append(scores, picks.scores)
            seen = torch.cat(
                [seen, self.glimpse_agent.backbone(PatchSampler([ink.mask]), places_on(0, picks.centres))]
            )
        else:
            rows = np.argsort(-scores, kind="stable")[: self.glimpse_agent.k]
        return PatchScores(
            boxes_in_scan(centres, ink.frame), scores, functional.normalize(seen).cpu().numpy(), rows
        )


def load(folder: Path) -> Model:
    extractor = PatchExtractor(
        GlimpseAgent.load(folder),
        Selection.load(folder),
        WriterClassifier.load(folder),
        MetricNetwork.load(folder),
    )
    return Model.load(folder, extractor, ASNorm.load(folder))
