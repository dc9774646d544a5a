"""The check of every scan that a batch lists: against the others, the pages on file and its label."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from idiograph.datasets.contents import STORED_COLUMNS, md5_of
from idiograph.datasets.withdrawals import is_withdrawn
from idiograph.io.scans import pixels_id, read_bytes, read_raster
from idiograph.preprocessing import near_duplicates
from idiograph.segmentation.pages import segment, training_ink
from idiograph.utils.errors import PageError
from idiograph.utils.files import content_id
from idiograph.utils.threads import thread_map

UNREADABLE, COPY, WITHDRAWN = "unreadable", "copy", "withdrawn"
PROBLEMS = {
    UNREADABLE: "the scan is missing, broken, blank or not handwriting",
    COPY: "the same scan is there under another name or writer",
    WITHDRAWN: "the page or its writer was withdrawn",
}
WAS_WITHDRAWN = "this page or its writer was withdrawn; leave it out, or give another person another id"
FROM_THE_SCAN = ["page", "file", "width", "height", "md5", "layout", "style"]

ScanReader = Callable[[Any], bytes]  # given a row of a table of pages
MAX_COMPARED = 500  # of other writers' pages, and of the writer's own
FEWEST_OTHERS = 10
MAX_NEARER_SHARE = 0.1


def inspect_scans(
    listed: pd.DataFrame,
    known: pd.DataFrame,
    read_known: ScanReader,
    withdrawn: frozenset[str],
    keep_similar: bool = False,
) -> pd.DataFrame:
    """Return the listed pages with every stored column, their `row`, and whether they are `new`.

    A page that may not be added has a `problem`, and its `cause` in words.
    """
    on_file = {page.page: page for page in known.itertuples()}

    def inspect(path: Any) -> dict[str, Any]:
        try:
            content = read_bytes(path)
            if (page := content_id(content)) in on_file:
                return {name: getattr(on_file[page], name) for name in FROM_THE_SCAN}
            raster = read_raster(content)
            if withdrawn and pixels_id(raster.grey) in withdrawn:
                return {"problem": WITHDRAWN, "cause": "this page was withdrawn; leave it out"}
            ink = segment(raster).own.ink
        except PageError as error:
            return {"problem": UNREADABLE, "cause": str(error)}
        descriptors = near_duplicates.layout(ink.mask).hex(), near_duplicates.style(ink.mask).hex()
        size = ink.frame.scan_width, ink.frame.scan_height
        values = page, page + path.suffix.lower(), *size, md5_of(content), *descriptors
        return dict(zip(FROM_THE_SCAN, values, strict=True))

    found = thread_map(inspect, listed["path"].tolist(), "Checking scans")
    scans = pd.DataFrame(found, columns=[*FROM_THE_SCAN, "problem", "cause"], dtype=object).fillna("")
    batch = pd.concat([listed.reset_index(names="row"), scans], axis=1)

    def blame(rows: Any, problem: str, cause: str) -> None:
        batch.loc[rows, ["problem", "cause"]] = problem, cause

    blame(is_withdrawn(batch, withdrawn), WITHDRAWN, WAS_WITHDRAWN)
    new = []
    for page in batch[batch["problem"] == ""].itertuples():
        first = on_file.setdefault(page.page, page)
        if first is page:
            new.append(page.Index)
        elif (first.writer, _file_name(first)) != (page.writer, _file_name(page)):
            blame(page.Index, COPY, f"the same scan as {_describe(first)}")
    batch["new"] = batch.index.isin(new)
    if not keep_similar:

        def read(page: Any) -> bytes:
            return read_bytes(page.path) if hasattr(page, "path") else read_known(page)

        for page, first in copies(known, batch[batch["new"]], read):
            blame(
                page.Index, COPY, f"the same sheet as {_describe(first)}; if it is not, pass --keep-similar"
            )
    return batch


def copies(known: pd.DataFrame, new: pd.DataFrame, read: ScanReader) -> list[tuple[Any, Any]]:
    """Return each new page that is a near-duplicate of a known or an earlier one, with that page."""
    if new.empty:
        return []
    pages = [*known.itertuples(), *new.itertuples()]
    layouts = from_hex([page.layout for page in pages])
    pairs = [(pages[later], pages[first]) for later, first in near_duplicates.lookalikes(layouts, len(known))]

    def shared_ink(pair: tuple[Any, Any]) -> float:
        return near_duplicates.shared_ink(*(training_ink(read_raster(read(page))).mask for page in pair))

    shares = thread_map(shared_ink, pairs, "Comparing scans that look alike")
    return [
        pair for pair, share in zip(pairs, shares, strict=True) if share >= near_duplicates.MIN_SHARED_INK
    ]


def causes(batch: pd.DataFrame) -> dict[int, str]:
    """Return what is wrong with an inspected batch, by the row of its source."""
    faulty = batch[batch["problem"] != ""]
    return (faulty["name"] + ": " + faulty["cause"]).groupby(faulty["row"]).agg("; ".join).to_dict()


def new_pages(batch: pd.DataFrame) -> pd.DataFrame:
    return batch.loc[batch["new"], [*STORED_COLUMNS, "path"]].astype({"width": int, "height": int})


def checked_bytes(page: Any) -> bytes:
    """Read a new page again, to store it."""
    if content_id(content := read_bytes(page.path)) != page.page:
        raise PageError(f"{page.name} changed while it was being added; try again")
    return content


def from_hex(descriptors: Any) -> np.ndarray:
    """Return a column of layouts or styles as rows of bytes."""
    return np.frombuffer(bytes.fromhex("".join(descriptors)), np.uint8).reshape(len(descriptors), -1)


def _file_name(page: Any) -> str:
    """The folders are left out, because a batch may have been moved since it was added."""
    return PurePosixPath(page.name).name.lower()


def _describe(page: Any) -> str:
    where = f"row {page.row}" if hasattr(page, "row") else "added earlier"
    return f"{page.name} ({where}, by {page.writer})"


def suspect_labels(pages: pd.DataFrame, new: pd.Series) -> list[dict[str, Any]]:
    """Return the new pages to which many other writers' pages are nearer than any of their own writer's."""
    if new.empty:
        return []
    pages = pages.sort_values("page", ignore_index=True)  # ids are hashes, so the first are a fair sample
    styles, writers = from_hex(pages["style"]), pages["writer"].to_numpy(object)
    pages_of, sample = pages.groupby("writer").indices, styles[:MAX_COMPARED].astype(np.float32)
    found = []
    for page in np.flatnonzero(pages["page"].isin(new)):
        own = pages_of[writers[page]][:MAX_COMPARED]
        own, others = own[own != page], np.flatnonzero(writers[:MAX_COMPARED] != writers[page])
        if len(own) and len(others) >= FEWEST_OTHERS:
            style = styles[page].astype(np.float32)
            distances = _distances(sample, style)[others]
            if (distances < _distances(styles[own], style).min()).mean() > MAX_NEARER_SHARE:
                labels = pages.loc[page, ["page", "name", "writer"]].to_dict()
                found.append(labels | {"nearest_writer": writers[others[distances.argmin()]]})
    return found


def _distances(styles: np.ndarray, style: np.ndarray) -> np.ndarray:
    gaps = styles - style
    return np.einsum("ij,ij->i", gaps, gaps)
