"""The views of pages on which the normalisation is fitted, and the files in which `embed` hands them on.

A view is a page as it is, an excerpt of it, or a copy in another pen.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from idiograph.augmentation.excerpts import excerpt
from idiograph.augmentation.pen_width import varied
from idiograph.evaluation.sampling import capped, stratified_sample
from idiograph.io import dataset
from idiograph.methods.default.fitting import fit_wccn
from idiograph.methods.default.local_features import SIZE
from idiograph.methods.default.model import WCCN, Embeddings, PageExtractor
from idiograph.nn.saved_module import require_finite
from idiograph.preprocessing.ink import Ink, read_ink
from idiograph.recognition.pairs import Pairs, page_pairs
from idiograph.utils.progress import progress
from idiograph.utils.threads import thread_map

WHOLE, EXCERPT, PEN = "whole", "excerpt", "pen"
KINDS = WHOLE, EXCERPT, EXCERPT, PEN, PEN
WEIGHTS = {WHOLE: 3, EXCERPT: 0.5, PEN: 1}
EXCERPT_AMOUNTS = (50, 110), (110, 260)
REPENNED_LETTERS = 350
PAGES_THAT_COUNT = 4
# Views of a single page vary less than a writer does, so they say less about that variation.
LONE_PAGE_WEIGHT = 0.3
ROWS_AT_ONCE = 64


def richest(pages: pd.DataFrame, most: int) -> pd.DataFrame:
    """Writers with several pages teach the most, so they come first, up to a few pages each."""
    pages = pages.sort_values("page").groupby("writer").head(2 * PAGES_THAT_COUNT)
    pages = pages.assign(siblings=pages.groupby("writer")["page"].transform("size"))
    kept = stratified_sample(pages, most, pages["siblings"] == 1)
    return kept.sort_values(["siblings", "writer"], ascending=False)


def copies_in(prepare: Path, augment: Path) -> Callable[[Any], list[Ink]]:
    """Return a function that gives a page's ink, followed by any DropStroke copies."""

    def read(page: Any) -> list[Ink]:
        if not page.trains:
            return [read_ink(prepare, page.page)]
        return [read_ink(augment, f"{page.page}-{copy}") for copy in range(int(page.copies) + 1)]

    return read


class Views:
    """`table` has a row for each view, with its page's columns and its `kind`. Methods take some of them."""

    def __init__(
        self, extractor: PageExtractor, pages: pd.DataFrame, copies: Callable[[Any], list[Ink]], seed: int
    ) -> None:
        def described(page: Any) -> list[tuple[torch.Tensor, float]]:
            rng = np.random.default_rng([seed, *page.page.encode()])
            views = map(extractor.describe, _inks(copies(page), rng))
            return [(descriptors, max(1, read.ink.amount)) for descriptors, read in views]

        self.table = pages.merge(pd.DataFrame({"kind": KINDS}), how="cross")
        self._descriptors = torch.empty(len(self.table), 3, SIZE, dtype=torch.float16)
        self._amounts = torch.empty(len(self.table))
        found = progress(thread_map(described, pages.itertuples()), "Describing pages", len(pages))
        for row, view in enumerate(view for page in found for view in page):
            self._descriptors[row], self._amounts[row] = view
            require_finite("the pages' descriptors", view[0])

    def fit(self, wccn: WCCN, rows: pd.DataFrame, shrinkage: float) -> WCCN:
        siblings = rows["siblings"].to_numpy()
        weights = np.where(siblings > 1, np.minimum(1, PAGES_THAT_COUNT / siblings), LONE_PAGE_WEIGHT)
        weights = weights * rows["kind"].map(WEIGHTS).to_numpy()
        whole = self._descriptors[rows.index.tolist(), 0]
        fit_wccn(wccn, whole, rows["writer"].to_numpy(), torch.tensor(weights), shrinkage)
        return wccn

    def project(self, wccn: WCCN, rows: pd.DataFrame, axes: WCCN | None = None) -> Iterator[Embeddings]:
        for part in torch.tensor(rows.index.tolist(), dtype=torch.long).split(ROWS_AT_ONCE):
            yield wccn(self._descriptors[part], self._amounts[part], axes)


def _inks(copies: list[Ink], rng: np.random.Generator) -> Iterator[Ink]:
    """Yield the page, a shorter and a longer excerpt, and its copies in a wider and a finer pen."""
    yield copies[0]
    for amounts in EXCERPT_AMOUNTS:
        yield excerpt(copies[0], rng.uniform(*amounts), rng)
    for number in (1, 2):
        yield varied(excerpt(copies[number % len(copies)], REPENNED_LETTERS, rng), number == 1, rng)


PAGE_VECTORS = "pages.npy"  # a row for each row of the split
VIEWS, VIEW_FEATURES = "views.csv", "views.npy"  # of the training pages, with their leading features
HELD_OUT, HELD_OUT_VECTORS = "held-out.csv", "held-out.npy"  # normalised by fits that never saw the writer


def write_vectors(embed: Path, rows: Iterable[torch.Tensor], shape: tuple[int, int]) -> None:
    """Write a row at a time, so that any number of pages fits in memory."""
    with (embed / PAGE_VECTORS).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for row in rows:
            require_finite("the pages' vectors", stored := row.numpy().astype("<f2"))
            file.write(stored.tobytes())


def read_vectors(embed: Path, name: str = PAGE_VECTORS) -> torch.Tensor:
    return torch.from_numpy(np.load(embed / name, mmap_mode="c"))


def read_held_out(embed: Path) -> tuple[torch.Tensor, Pairs]:
    """Return the vectors of pages and excerpts, and the pairs of those that share a normalisation."""
    views = capped(dataset.read_table(embed / HELD_OUT))
    pairs = page_pairs(views.assign(collection=views["collection"] + "/" + views["fold"].astype(str)))
    return read_vectors(embed, HELD_OUT_VECTORS)[views.index.tolist()], pairs
