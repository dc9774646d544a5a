"""A whole model: its parts in one folder, and what they conclude from embeddings of pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from idiograph.io.raster import Raster
from idiograph.recognition.features import Embedding, FeatureExtractor
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.likelihood_ratios import Calibration, Finding
from idiograph.recognition.verifier import Verifier
from idiograph.segmentation.pages import Segmentation, segment
from idiograph.segmentation.segmenter import Segmenter, packaged
from idiograph.utils.files import content_id, read_json

OUT_OF_DISTRIBUTION = "a page is unlike any writing that the model was calibrated on"


@dataclass(frozen=True)
class Model:
    extractor: FeatureExtractor
    identifier: Identifier
    verifier: Verifier
    calibration: Calibration
    segmenter: Segmenter = field(default_factory=packaged)
    withdrawn: frozenset[str] = frozenset()  # ids of the pages and writers that no gallery may use
    workspace: Path | None = None  # where it was loaded, and later withdrawals will show
    card: Mapping[str, Any] = field(default_factory=dict)  # model.json, once it is registered
    version: int | None = None  # its number, if it came from a registry

    @classmethod
    def load(cls, folder: Path, extractor: FeatureExtractor, verifier: Verifier) -> Self:
        """Add the parts that every method has to a method's own."""
        card = read_json(file) if (file := folder / "model.json").exists() else {}
        segmenter = (
            Segmenter.load(folder) if Segmenter.file(folder).exists() else packaged()
        )  # format 2 has none
        return cls(
            extractor, Identifier.load(folder), verifier, Calibration.load(folder), segmenter, card=card
        )

    @property
    def identity(self) -> str:
        """Two models give a scan the same vector if they have the same identity."""
        return content_id(f"{self.segmenter.identity} {self.extractor.identity}".encode())

    def segment(self, raster: Raster) -> Segmentation:
        return segment(raster, self.segmenter, self.extractor.preparation, self.extractor.mirror_odds)

    def doubt(self, embedding: Embedding) -> str | None:
        """Return why nothing can be concluded from this page alone: too little writing, or unfamiliar."""
        return self.calibration.doubt(embedding) or (
            OUT_OF_DISTRIBUTION if self._is_unfamiliar(embedding) else None
        )

    def weigh(self, questioned: Sequence[Embedding], known: Sequence[Embedding]) -> Finding:
        """Weigh one writer against two. The pages of each side are taken to be by one hand."""
        a, b = self.joined(questioned), self.joined(known)
        finding = self.calibration.finding(self.verifier.compare(a.vector[None], b.vector[None]).item(), a, b)
        if not finding.inconclusive and any(map(self._is_unfamiliar, (*questioned, *known))):
            return Finding(finding.score, 0.0, False, OUT_OF_DISTRIBUTION)
        return finding

    def is_named(self, gallery: Identifier, page: Embedding, responses: torch.Tensor) -> bool:
        """Whether the first candidate is named, not merely the least unlike.

        The verifier must agree, which guards a small gallery, and the candidate must stand out from the
        runner-up, which guards a large one.
        """
        if not self.calibration.calibrated:
            return True
        (first, *second), writers = responses.topk(min(2, len(responses)))
        known, deciding = gallery.pages_of(int(writers[0])), self.calibration.deciding
        lead = first - deciding.runner_up_share * sum(second)
        if lead < deciding.stands_out * self.verifier.attainable(page.vector, known):
            return False
        joined = self.verifier.joined(known, torch.ones(len(known)))
        return bool(self.verifier.compare(page.vector[None], joined[None]) >= self.calibration.threshold)

    def _is_unfamiliar(self, page: Embedding) -> bool:
        return not page.is_known_script and self.verifier.is_out_of_distribution(page.vector)

    def joined(self, pages: Sequence[Embedding]) -> Embedding:
        vectors, amounts = (
            torch.stack([page.vector for page in pages]),
            torch.tensor([page.amount for page in pages]),
        )
        return Embedding(self.verifier.joined(vectors, amounts.float()), sum(page.letters for page in pages))
