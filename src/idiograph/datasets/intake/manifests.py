"""The single pages in what users bring: a manifest, a folder or a ZIP file, here or under `s3://`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from idiograph.datasets.intake import folders, listings
from idiograph.datasets.intake.listings import Listing
from idiograph.datasets.intake.patterns import FIELDS
from idiograph.io import scans, tables
from idiograph.io.raster import Raster
from idiograph.preprocessing.background import BLANK
from idiograph.segmentation.pages import Segmentation, segment
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import content_id
from idiograph.utils.progress import log
from idiograph.utils.storage import Location, Storage
from idiograph.utils.threads import thread_map
from idiograph.utils.words import counted


def list_pages(source: Path | str, pattern: str | None, scratch: Path) -> pd.DataFrame:
    """Return the pages of `list_with_faults`, unless there is a fault."""
    listing = list_with_faults(source, pattern, scratch)
    listings.refuse(listing)
    return listing.pages


def list_with_faults(source: Path | str, pattern: str | None, scratch: Path) -> Listing:
    """List each page's `name`, the `path` of a file that holds just that page, and the `FIELDS`.

    The index is the manifest's row, which the pages of one file share. Those pages, and files from a bucket
    or a ZIP file, are put under `scratch`. A file that can't be read is listed all the same, for the checks.
    """
    listing = listings.list_files(source, pattern, scratch)
    if left_out := [name for name in listing.left_out if not folders.is_note(name)]:
        why = "which the manifest does not list" if listing.manifest else "which are not pages"
        note = (
            f"{listing.source}: left out {counted(len(left_out), 'file')}, {why}: {tables.abridged(left_out)}"
        )
        log.info(note.encode(errors="replace").decode())  # a name may not be UTF-8
    pages, unfetched = _single_pages(listing.source, listing.pages, scratch)
    faults = tables.merged(listing.faults, unfetched)
    if pages.empty:
        tables.refuse(listing.source, faults)
    return replace(listing, pages=pages[["name", "path", *FIELDS]], faults=faults)


def _single_pages(source: str, pages: pd.DataFrame, scratch: Path) -> tuple[pd.DataFrame, tables.Faults]:
    faults = {}

    def gather(listed: tuple[int, str, Location]) -> list[tuple[str, Path]]:
        row, name, path = listed
        folder = scratch / content_id(f"{source} {row}".encode(errors="replace"))
        if isinstance(path, Storage):
            file, number = scans.split_page_number(path.path)
            whole = path if number is None else replace(path, path=path.path.rpartition("#")[0])
            try:
                copy = folders.fetch(whole, folder / file.name)
            except IdiographError as error:
                faults[row] = str(error)
                return []
            path = copy if number is None else Path(f"{copy}#{number}")
        with suppress(PageError, OSError, ValueError):  # the checks meet it again, and name it with the rest
            return list(_pages_of(name, path, folder))
        return [(name, path)]

    listed = list(zip(pages.index, pages["name"], pages["path"], strict=True))
    found = list(thread_map(gather, listed, "Listing pages"))
    singles = [page for file in found for page in file]
    pages = pages.loc[pages.index.repeat(list(map(len, found)))]
    return pages.assign(name=[name for name, _ in singles], path=[path for _, path in singles]), faults


def _pages_of(name: str, path: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    file, picked = scans.split_page_number(path)

    def saved(number: int, png: bytes) -> Path:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (page := folder / f"{number}.png").write_bytes(png)
        except OSError as error:
            raise IdiographError(f"{folder}: {error.strerror}") from None
        return page

    if picked is None and not scans.may_have_pages(file):
        yield name, file
        return
    with scans.open_pages(file) as pages:
        if len(pages) == 1 and picked in (None, 1):
            yield name, file
        elif picked is not None:
            raster = scans.page_number(pages, picked)()
            yield name, saved(picked, _as_png(raster, segment(raster)))
        else:
            left_out = []
            for number, read in enumerate(pages, 1):
                try:
                    found = segment(raster := read())
                except PageError as error:
                    if str(error) != BLANK:
                        yield f"{name}#{number}", Path(f"{file}#{number}")
                        continue
                    found = Segmentation()
                if found.hands:
                    yield f"{name}#{number}", saved(number, _as_png(raster, found))
                else:  # a cover, or the backs that a duplex scanner keeps
                    left_out.append(number)
            if len(left_out) == len(pages):
                yield name, file
            elif left_out:
                log.info(f"{name}: left out pages with no handwriting ({', '.join(map(str, left_out))})")


def _as_png(raster: Raster, found: Segmentation) -> bytes:
    """A page keeps its colours only if they part its inks."""
    return scans.to_png(np.asarray(raster.colours) if found.has_several_inks else raster.grey)
