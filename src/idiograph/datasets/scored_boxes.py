"""Boxes between the size that `pages.csv` gives a page, and the size at which its scan is read.

Scores are always stored in pixels of the former. The two differ for a file that an earlier release misread,
such as a fax that it read at half its height.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from idiograph.io.scans import read_scan, zoom_from_raw
from idiograph.utils.boxes import BOX
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.threads import thread_map

SIZE = ["width", "height"]


def rescale(boxes: np.ndarray, old_size: np.ndarray, new_size: np.ndarray) -> np.ndarray:
    """Return boxes, (..., 4), in whole pixels of the same page at another width and height, (..., 2)."""
    zoom = new_size / old_size
    start, end = ((corner * zoom).round() for corner in (boxes[..., :2], boxes[..., :2] + boxes[..., 2:]))
    return np.concatenate([start, np.maximum(end - start, 1)], -1).astype(int)


def stored_size(page: pd.Series) -> np.ndarray:
    return page[SIZE].to_numpy(int)


def size_of(scan: np.ndarray) -> np.ndarray:
    return np.array(scan.shape[::-1])


def in_scan_pixels(patches: pd.DataFrame, pages: pd.DataFrame, scans: Path) -> pd.DataFrame:
    """Return the patches with their boxes on the scans as they are read. Few scans need to be decoded."""
    pages = pages.set_index("page")
    pages = pages[pages.index.isin(patches["page"])]

    def size_as_read(page: str) -> np.ndarray:
        scan = scans / pages.at[page, "file"]
        try:
            return stored_size(pages.loc[page]) if zoom_from_raw(scan) == (1, 1) else size_of(read_scan(scan))
        except PageError as error:
            raise IdiographError(f"{scan} (added as {pages.at[page, 'name']}): {error}") from None

    sizes = np.reshape(list(thread_map(size_as_read, list(pages.index), "Measuring scored pages")), (-1, 2))
    rows = pages.index.get_indexer(patches["page"])
    boxes = rescale(patches[BOX].to_numpy(int), pages[SIZE].to_numpy(int)[rows], sizes[rows])
    return patches.assign(**dict(zip(BOX, boxes.T, strict=True)))
