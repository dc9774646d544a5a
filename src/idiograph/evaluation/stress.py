"""The stress test: reserved writers' pages are degraded one way at a time, while the gallery stays clean."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from idiograph.augmentation.degradations import DEGRADATIONS
from idiograph.evaluation.documents import DOCUMENTS
from idiograph.evaluation.protocols import writers_of
from idiograph.evaluation.sampling import capped
from idiograph.evaluation.splits import RESERVED
from idiograph.io.raster import Raster
from idiograph.io.scans import read_scan
from idiograph.preprocessing.ink import Ink
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.model import Model
from idiograph.segmentation.pages import training_ink
from idiograph.utils.errors import PageError
from idiograph.utils.progress import progress
from idiograph.utils.threads import thread_map

STRESSES = DEGRADATIONS | DOCUMENTS
USUAL_ZOOM = 0.6, 1.7  # from the working scale to a scan at 300 dpi


def stress_test(model: Model, pages: pd.DataFrame, scans: Path, count: int) -> pd.DataFrame:
    """Return a row for each asked page and `degradation`: its `writer`, and whether they came `first`.

    The gallery is every other page that was added, so all writers serve as distractors.
    """
    reserved = pages[(pages["role"] == RESERVED) & pages.duplicated("writer", keep=False)]
    asked = (
        reserved.assign(turn=reserved.groupby("writer").cumcount()).sort_values(["turn", "page"]).head(count)
    )
    rows, own = [], model.identifier
    for page in progress(list(asked.itertuples()), "Stress test"):
        others = capped(pages.drop(page.Index), first=page.writer)
        gallery = Identifier.enrolled(own.vectors[others.index.tolist()], writers_of(others), own.penalty)
        outcomes = first_candidates(model, gallery, read_scan(scans / page.file), int(page.page, 16))
        rows += [(page.writer, name, named == page.writer) for name, named in outcomes.items()]
    return pd.DataFrame(rows, columns=["writer", "degradation", "first"])


def at_usual_size(scan: np.ndarray, ink: Ink) -> np.ndarray:
    """Return the scan at about 300 dpi, which the degradations assume."""
    if USUAL_ZOOM[0] < (step := abs(ink.frame.step)) < USUAL_ZOOM[1]:
        return scan
    return cv2.resize(scan, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def stressed(scan: np.ndarray, name: str, seed: int) -> Raster:
    return Raster.of(STRESSES[name](scan, np.random.default_rng(seed)))


def first_candidates(model: Model, gallery: Identifier, scan: np.ndarray, seed: int) -> dict[str, str | None]:
    """Return whom the gallery ranks first under each degradation, or None where the page is refused."""
    scan = at_usual_size(scan, training_ink(Raster(scan), model.segment))

    def first(name: str) -> str | None:
        try:
            responses = gallery(
                model.extractor.embed(model.segment(stressed(scan, name, seed)).own.ink).vector
            )
        except PageError:
            return None
        return None if responses.isnan().any() else str(gallery.writers[int(responses.argmax())])

    return dict(zip(STRESSES, thread_map(first, STRESSES), strict=True))
