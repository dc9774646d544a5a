"""A gallery on disk: enrolled scans, and their vectors under each model that has read them.

Several processes may share one. A model searches it only once it has read every page itself.
"""

import os
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import compress, count, islice
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import torch
from filelock import FileLock

from idiograph.datasets import page_names
from idiograph.datasets.intake import inspecting, manifests
from idiograph.datasets.names import cleaned
from idiograph.datasets.withdrawals import is_withdrawn, require_distinct_writers
from idiograph.inference.galleries.manifest import COLUMNS, GalleryManifest
from idiograph.inference.galleries.vectors import GalleryVectors, keys_of
from idiograph.inference.grouping import shares_of
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import TOO_LITTLE, Page, is_blank, read_each
from idiograph.io import scans
from idiograph.io.tables import abridged, refuse
from idiograph.preprocessing import near_duplicates
from idiograph.preprocessing.background import BLANK
from idiograph.recognition.identifier import MOST_FITTED_WHOLE, Identifier, LazyIdentifier
from idiograph.recognition.model import Model
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import ID, content_id, is_named_by_content, is_partial, write_atomically
from idiograph.utils.progress import log, progress

PAGES_AT_ONCE = 64  # the most encoding that an interruption loses


@dataclass
class _Fit:
    lock: threading.Lock = field(default_factory=threading.Lock)
    of: tuple[Any, ...] = ()
    identifier: Identifier | None = None
    left_out: list[str] = field(default_factory=list)


@lru_cache(maxsize=2)  # a server's model, and the one that it is changing to
def _last_fit(folder: Path, identity: str) -> _Fit:
    return _Fit()


@cache
def _scratch(folder: Path, identity: str) -> tempfile.TemporaryDirectory:
    log.warning(f"{folder} is read-only and lacks this model's vectors, so they are not kept for next time")
    return tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Gallery:
    folder: Path

    @property
    def manifest(self) -> GalleryManifest:
        return GalleryManifest(self.folder)

    def enroll(
        self,
        model: Model,
        source: Path | str,
        pattern: str | None = None,
        keep_similar: bool = False,
        keep_names: bool = False,
    ) -> dict[str, int]:
        """Add all the listed pages or, if one is at fault, none."""
        with tempfile.TemporaryDirectory() as scratch:
            counts, faults = self._add(
                model, manifests.list_pages(source, pattern, Path(scratch)), keep_similar, keep_names
            )
        refuse(source, faults)
        return counts

    def enroll_writer(
        self,
        model: Model,
        writer: str,
        files: Sequence[tuple[str, bytes]],
        keep_similar: bool = False,
        keep_names: bool = False,
    ) -> dict[str, int]:
        """Likewise for one writer's files, each a name and its content. The names never touch the disk."""
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "uploads", "writer")).mkdir(parents=True)
            names = {}
            for number, (name, content) in enumerate(files):
                suffix = PurePosixPath(name).suffix.lower()
                file = folder / f"{number:06}{suffix if suffix in scans.SUFFIXES else '.png'}"
                file.write_bytes(content)
                names[f"writer/{file.name}"] = name
            listed = manifests.list_pages(folder.parent, None, Path(scratch))
            parts = listed["name"].str.partition("#")
            listed = listed.assign(writer=cleaned(writer), name=parts[0].map(names) + parts[1] + parts[2])
            counts, faults = self._add(model, listed, keep_similar, keep_names)
        if faults:
            raise PageError("; ".join(faults.values()))
        return counts

    def remove(
        self, names: Sequence[str], writers: Sequence[str], dry_run: bool, keep_names: bool = False
    ) -> dict[str, Any]:
        """Erase pages and writers, with their scans and vectors. A gallery keeps no history."""
        self.manifest.revision()  # no lock file is left in a folder that is not a gallery
        if not names and not writers:
            raise IdiographError("name what to erase, with --page or --writer")
        with self.manifest.lock():
            pages, writers = self.manifest.read(), [cleaned(writer) for writer in writers]
            page_names.require_writers(pages, writers)
            if not keep_names:
                page_names.require_every_spelling(writers, pages["writer"].unique())
            gone = pages["page"].isin(page_names.exact_page_ids(pages, names)) | pages["writer"].isin(writers)
            kept = pages[~gone]
            if not dry_run:
                self.manifest.write(kept)
                for page in pages[gone].itertuples():
                    self._scan(page).unlink(missing_ok=True)
                self._erase_unlisted(kept)
        return {
            "removed_pages": int(gone.sum()),
            "pages": len(kept),
            "writers": kept["writer"].nunique(),
            "pages_taken": page_names.described(pages[gone]),
            "writers_taken": sorted(set(pages["writer"][gone]) - set(kept["writer"].tolist())),
        }

    def left_out(self, model: Model) -> list[str]:
        """Return the writers of whom a search leaves pages out, because the model knows them as withdrawn."""
        return self._fit(model)[1]

    def identifier(self, model: Model) -> Identifier:
        """Return the classifier of the pages as they are now, first encoding any new to the model."""
        return self._fit(model)[0]

    def input_pages(self, writer: str, model: Model | None = None) -> list[InputPage]:
        """Return a writer's scans under the names that they were enrolled with, for a report."""
        return [InputPage(self._scan(page), page.name) for page in self.pages(model, writer).itertuples()]

    def pages(self, model: Model | None = None, writer: str | None = None) -> pd.DataFrame:
        """Return the enrolled pages, or one writer's. Given a model, the withdrawn are left out."""
        pages = self.manifest.read()
        pages = pages if writer is None else pages[pages["writer"] == writer]
        return pages[~is_withdrawn(pages, model.withdrawn)] if model and model.withdrawn else pages

    def _fit(self, model: Model) -> tuple[Identifier, list[str]]:
        fit = _last_fit(self.folder.resolve(), model.identity)
        with fit.lock:
            state = self.manifest.revision(), model.withdrawn, model.identifier.penalty
            if fit.identifier is None or fit.of != state:
                fit.identifier, fit.left_out = None, []  # two large galleries need not be in memory at once
                if model.withdrawn:
                    pages = self.manifest.read()
                    fit.left_out = sorted(set(pages["writer"][is_withdrawn(pages, model.withdrawn)]))
                fit.of, fit.identifier = state, self._fitted(model)
            return fit.identifier, fit.left_out

    def _erase_unlisted(self, pages: pd.DataFrame) -> None:
        """This also takes what a killed command left, and never a file that the gallery did not write."""
        files = set(pages["file"].tolist())
        for scan in self.folder.glob("scans/*"):
            if scan.name not in files and (is_partial(scan) or is_named_by_content(scan)):
                scan.unlink()
        for leftover in filter(is_partial, self.folder.glob(".*")):
            leftover.unlink()
        self._keep_vectors(pages)

    def _keep_vectors(self, pages: pd.DataFrame) -> None:
        for folder in self.folder.glob("vectors/*/"):
            if re.fullmatch(ID, folder.name):
                GalleryVectors(folder).keep_only(keys_of(pages))

    def _add(
        self, model: Model, listed: pd.DataFrame, keep_similar: bool, keep_names: bool
    ) -> tuple[dict[str, int], dict[int, str]]:
        """Return the counts or, by their rows, the faults that kept every page out."""
        self.manifest.create()
        self._encoded(model)
        with self.manifest.lock():
            known = self.manifest.read()
            new, faults = self._inspected(listed, known, model, keep_similar)
            if faults:
                return {}, faults
            if not keep_names:
                require_distinct_writers(new["writer"], known["writer"].unique(), model.withdrawn)
            for page in new.itertuples():
                write_atomically(self._scan(page), inspecting.checked_bytes(page))
            short = []
            for batch, read in self._read(model, new):
                self._store(model, batch, read)
                for page, found in zip(batch.itertuples(), read, strict=True):
                    if not (fault := _unfit(model, found)):
                        continue
                    if fault.startswith(TOO_LITTLE) and scans.split_page_number(page.name)[1]:
                        log.info(f"{page.name}: {TOO_LITTLE}; it is left out")  # as on a letter's last page
                        short.append(page.Index)
                    else:
                        row = listed.index[page.Index]
                        faults[row] = "; ".join(filter(None, [faults.get(row), f"{page.name}: {fault}"]))
            if faults:
                self._erase_unlisted(known)
                return {}, faults
            new = new.drop(short)
            pages = pd.concat([known, new[COLUMNS].astype(known.dtypes)])
            if len(new):
                self.manifest.write(pages)
            if short:
                self._erase_unlisted(pages)
        return {"new_pages": len(new), "pages": len(pages), "writers": pages["writer"].nunique()}, {}

    def _inspected(
        self, listed: pd.DataFrame, known: pd.DataFrame, model: Model, keep_similar: bool
    ) -> tuple[pd.DataFrame, dict[int, str]]:
        """Return the new pages and the faults. Only the few known pages that matter are looked at."""

        def inspect(pages: pd.DataFrame, against: pd.DataFrame) -> pd.DataFrame:
            return inspecting.inspect_scans(
                pages,
                against.assign(md5="", style=""),
                lambda page: self._scan(page).read_bytes(),
                model.withdrawn,
                keep_similar,
            )

        ids = []
        for path in listed["path"]:
            with suppress(PageError):  # the inspection meets it again
                ids.append(content_id(scans.read_bytes(path)))
        found = inspect(listed, known[known["page"].isin(ids)])
        new, faults = inspecting.new_pages(found), inspecting.causes(found)
        if not keep_similar and len(new) and len(known):
            layouts = inspecting.from_hex(known["layout"].tolist() + new["layout"].tolist())
            pairs = [pair for pair in near_duplicates.lookalikes(layouts, len(known)) if pair[1] < len(known)]
            if pairs:
                later, first = np.array(pairs).T
                again = inspect(listed.iloc[new.index[later - len(known)]], known.iloc[np.unique(first)])
                faults = inspecting.causes(again) | faults
        return new, faults

    def _fitted(self, model: Model) -> Identifier:
        pages, encodings = self._encoded(model), self._encodings(model)
        dimensions, penalty = model.identifier.vectors.shape[1], model.identifier.penalty
        coarse = encodings.coarse(keys_of(pages), dimensions)
        if not (is_written := coarse.any(1).numpy()).all():
            names = abridged(pages["name"][~is_written].tolist())
            log.warning(f"{self.folder}: pages that hold no natural handwriting are not searched: {names}")
            pages, coarse = pages[is_written], coarse[is_written]
        keys, writers, ids = keys_of(pages), pages["writer"].tolist(), pages["page"].tolist()
        if len(pages) > MOST_FITTED_WHOLE:
            return LazyIdentifier(
                writers, penalty, ids, coarse, lambda rows: self._vectors(model, keys[rows])
            )
        fitted = Identifier.enrolled(self._vectors(model, keys), writers, penalty, ids)
        return fitted if encodings.has(keys).all() else self._fitted(model)  # one was erased just now

    def _vectors(self, model: Model, keys: np.ndarray) -> torch.Tensor:
        encodings, dimensions = self._encodings(model), model.identifier.vectors.shape[1]
        try:
            return encodings.vectors(keys, dimensions)
        except IdiographError:
            _last_fit.cache_clear()  # so that the search after a repair encodes what is missing
            raise

    def _encoded(self, model: Model) -> pd.DataFrame:
        """Return `pages`, once the model has read them all."""
        pages, encodings = self.pages(model), self._encodings(model)
        if encodings.has(keys_of(pages)).all():
            return pages
        # One process encodes, and the others wait for it. Those with another model carry on meanwhile.
        with FileLock(encodings.folder / ".lock"):
            while not (done := encodings.has(keys_of(pages := self.pages(model)))).all():
                for batch, read in self._read(model, pages[~done]):
                    # What was erased meanwhile must leave no vector.
                    with self.manifest.lock() if os.access(self.folder, os.W_OK) else nullcontext():
                        kept = np.isin(keys_of(batch), keys_of(self.manifest.read()))
                        self._store(model, batch[kept], list(compress(read, kept)))
        return pages

    def _read(
        self, model: Model, pages: pd.DataFrame
    ) -> Iterator[tuple[pd.DataFrame, list[Page | PageError]]]:
        input_pages = (InputPage(self._scan(page), page.name) for page in pages.itertuples())
        read = progress(read_each(model, input_pages), "Encoding the gallery", len(pages))
        for start in count(0, PAGES_AT_ONCE):
            if not (batch := list(islice(read, PAGES_AT_ONCE))):
                return
            yield pages[start : start + PAGES_AT_ONCE], batch

    def _store(self, model: Model, pages: pd.DataFrame, read: Sequence[Page | PageError]) -> None:
        """A page in which the model finds no handwriting gets zeros. Another model may have enrolled it."""
        vectors = torch.zeros(len(read), model.identifier.vectors.shape[1])
        for page, found, vector in zip(pages.itertuples(), read, vectors, strict=True):
            if isinstance(found, Page) and found.own:
                vector.copy_(found.own.embedding.vector)
            elif isinstance(found, PageError) and not is_blank(found):
                raise IdiographError(f"{self._scan(page)}, enrolled as {found}")
        if read:
            self._encodings(model).add(keys_of(pages), vectors)

    def _scan(self, page: Any) -> Path:
        return self.folder / "scans" / page.file

    def _encodings(self, model: Model) -> GalleryVectors:
        folder = self.folder / "vectors" / model.identity
        if folder.exists() or os.access(self.folder, os.W_OK):
            return GalleryVectors(folder)
        return GalleryVectors(Path(_scratch(self.folder.resolve(), model.identity).name))


def _unfit(model: Model, page: Page | PageError) -> str | None:
    """Return why a page can't stand for its writer, if so."""
    if isinstance(page, PageError):
        return BLANK
    if doubt := page.doubt(model):
        return f"{doubt}; leave it out"
    hands = page.known_hands
    if shares_of([[hand] for hand in hands], [hands]).max() < model.calibration.deciding.main_hand:
        return f"it holds {len(hands)} hands, and none wrote most of it; crop it to the writer's own"
    return None
