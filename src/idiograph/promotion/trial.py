"""Putting the same scans, clean and degraded, before each model."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from idiograph.evaluation.protocols import FOLDS, System, Trained, turns_of, writers_of
from idiograph.evaluation.stress import STRESSES, at_usual_size, stressed
from idiograph.inference.weighing import candidates_for
from idiograph.io.raster import Raster
from idiograph.io.scans import read_raster
from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.preparation import Preparation
from idiograph.promotion.reserved import Data
from idiograph.recognition.features import Embedding
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.likelihood_ratios import Finding
from idiograph.recognition.model import Model
from idiograph.recognition.pairs import Pairs, page_pairs
from idiograph.segmentation.pages import Judge, training_ink
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.progress import progress
from idiograph.utils.threads import thread_map

IMPOSTOR_FOLDS = 10  # each needs a gallery of its own, which lacks a tenth of the writers

CLEAN = "clean"
PAIRS_OF_A_KIND = 3000  # each is weighed on its own
PAGES_AT_ONCE = 8
UNREAD = Finding(-np.inf, 0.0, False, "the model can't read the page")


@dataclass(frozen=True)
class Naming:
    """The writer who was named, by the page's row. It is missing where no one was."""

    enrolled: pd.Series  # against a gallery with its writer's other pages
    impostors: pd.Series  # against a gallery without its writer


def name_writers(model: Model, pages: pd.DataFrame, embeddings: Mapping[int, Embedding]) -> Naming:
    """No gallery holds a page that it is asked about, nor one that the model could not read."""

    def in_turn(folds: Iterable[pd.Series]) -> pd.Series:
        named: dict[int, str | None] = {}
        for is_asked in filter(pd.Series.any, folds):
            known = pages[~is_asked & pages.index.isin(embeddings)]
            named |= dict.fromkeys(pages.index[is_asked])
            if known.empty:
                continue
            vectors = torch.stack([embeddings[row].vector.cpu() for row in known.index])
            gallery = Identifier.enrolled(vectors, writers_of(known), model.identifier.penalty)
            for row in pages.index[is_asked & pages.index.isin(embeddings)]:
                named[row] = candidates_for(model, gallery, embeddings[row], top=1)["writer"]
        return pd.Series(named, dtype=object)

    group = pages.groupby("writer", sort=False).ngroup() % IMPOSTOR_FOLDS
    return Naming(
        in_turn(pages["fold"] == fold for fold in range(FOLDS)),
        in_turn(group == fold for fold in range(IMPOSTOR_FOLDS)),
    )


@dataclass(frozen=True)
class Trial:
    views: pd.DataFrame  # the clean pages, and after them a row for each `degradation` of one
    pairs: Pairs  # of clean pages

    @classmethod
    def on(cls, pages: pd.DataFrame, per_degradation: int) -> Self:
        turn = turns_of(pages)
        pages = pages.assign(fold=turn % FOLDS, degradation=CLEAN)
        # The degradations are dealt round the writers, so that each meets several.
        asked = pages.loc[turn.dropna().sort_values(kind="stable").index]
        names = np.repeat([name for name in STRESSES if name != CLEAN], min(per_degradation, len(asked)))
        degraded = asked.iloc[np.arange(len(names)) % len(asked)].assign(degradation=names)

        pairs = page_pairs(pages)  # each kind comes shuffled
        kept = np.concatenate([np.flatnonzero(kind)[:PAIRS_OF_A_KIND] for kind in (pairs.same, ~pairs.same)])
        pairs = Pairs(*(getattr(pairs, column.name)[kept] for column in fields(pairs)))
        return cls(pd.concat([pages, degraded], ignore_index=True), pairs)

    @property
    def pages(self) -> pd.DataFrame:
        return self.views[self.views["degradation"] == CLEAN]


@dataclass(frozen=True)
class Answers:
    """What one model made of a trial. A page that it can't read counts against it."""

    system: System  # with a vector for each view
    findings: list[Finding]  # one for each pair
    seconds: float  # the median, from a clean scan to its vector
    naming: Naming | None = None  # simulated vectors have no model to name anyone


def answers(trial: Trial, data: Data, models: Sequence[Model]) -> list[Answers]:
    embeddings: list[dict[int, Embedding]] = [{} for _ in models]
    seconds: list[list[float]] = [[] for _ in models]
    judges = {_way_of(model): model.segment for model in models}
    views = progress(_views(trial, data, judges), "Testing on reserved writers", len(trial.views))
    clean = len(trial.pages)
    for row, inks in views:
        # The models take turns on each page, so whatever else the machine does slows both.
        for model, embedded, times in zip(models, embeddings, seconds, strict=True):
            (ink, preparing), started = inks[_way_of(model)], time.perf_counter()
            if not isinstance(ink, PageError):
                with suppress(PageError):
                    embedded[row] = model.extractor.embed(ink)
            if row < clean:
                times.append(preparing + time.perf_counter() - started)
    return [_concluded(trial, *each) for each in zip(models, embeddings, seconds, strict=True)]


def _concluded(trial: Trial, model: Model, embeddings: dict[int, Embedding], seconds: list[float]) -> Answers:
    embeddings = {row: page for row, page in embeddings.items() if page.vector.isfinite().all()}
    vectors = torch.zeros(len(trial.views), model.identifier.vectors.shape[1])
    for row, embedding in embeddings.items():
        vectors[row] = embedding.vector.cpu()
    findings = [
        model.weigh([embeddings[a]], [embeddings[b]]) if a in embeddings and b in embeddings else UNREAD
        for a, b in zip(trial.pairs.a, trial.pairs.b, strict=True)
    ]
    system = Trained(vectors, model.identifier.penalty, model.verifier)
    return Answers(system, findings, float(np.median(seconds)), name_writers(model, trial.pages, embeddings))


Way = tuple[str, Preparation]  # of preparing a page; models that share one share the ink
# A view's row and, for each way, its ink or why it has none, with the seconds that took.
View = tuple[int, dict[Way, tuple[Ink | PageError, float]]]


def _way_of(model: Model) -> Way:
    return model.segmenter.identity, model.extractor.preparation


def _views(trial: Trial, data: Data, judges: Mapping[Way, Judge]) -> Iterator[View]:
    """They are prepared in batches, so that no thread works while a model is timed."""
    pages = [list(views.itertuples()) for _, views in trial.views.groupby("page", sort=False)]
    for start in range(0, len(pages), PAGES_AT_ONCE):
        batch = pages[start : start + PAGES_AT_ONCE]
        for views in list(thread_map(lambda rows: _views_of_page(data, judges, *rows), batch)):
            yield from views


def _views_of_page(data: Data, judges: Mapping[Way, Judge], page: Any, *degraded: Any) -> list[View]:
    file, started = data.scan(page), time.perf_counter()
    try:
        raster = read_raster(file)
        decoding = time.perf_counter() - started
        views = [(page.Index, {way: _timed_ink(raster, judge, decoding) for way, judge in judges.items()})]
        inks = [ink for ink, _ in views[0][1].values() if isinstance(ink, Ink)]
        # A page that a model refuses counts against it. One that has no ink at all is the data's fault.
        clean = inks[0] if inks else training_ink(raster)
    except PageError as error:
        raise IdiographError(f"the scan {page.file} (added as {page.name}): {error}") from None
    scan = at_usual_size(raster.grey, clean) if degraded else raster.grey
    for view in degraded:
        image = stressed(scan, view.degradation, int(page.page, 16))
        views.append((view.Index, {way: _timed_ink(image, judge) for way, judge in judges.items()}))
    return views


def _timed_ink(raster: Raster, judge: Judge, spent: float = 0) -> tuple[Ink | PageError, float]:
    started = time.perf_counter()
    try:
        ink = judge(raster).own.ink
    except PageError as error:
        return PageError(str(error)), spent + time.perf_counter() - started
    return ink, spent + time.perf_counter() - started
