"""What an examiner hands in: a page of a file, or a region of one."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from idiograph.io import scans
from idiograph.io.raster import Raster
from idiograph.io.scans import Scan
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import ID_LENGTH, content_id

Region = tuple[int, ...]  # x, y, width and height, in pixels of the page as displayed


@dataclass(frozen=True)
class InputPage:
    scan: Scan
    name: str  # what answers and reports call it
    page: int | None = None  # by default the one that its path names, or the first with handwriting
    region: Region | None = None

    @classmethod
    def of(cls, scan: "Scan | InputPage", region: Sequence[int] | None = None) -> "InputPage":
        if isinstance(scan, InputPage):
            return scan
        if isinstance(scan, bytes):
            return cls(scan, f"sha256:{content_id(scan)}", region=as_region(region))
        return cls(str(scan), str(scan), region=as_region(region))

    def content(self) -> tuple[bytes, Path | None, int | None]:
        """Return the whole file, its path if it has one, and the page that is meant if any is."""
        if isinstance(self.scan, bytes):
            return self.scan, None, self.page
        file, number = scans.split_page_number(self.scan)
        return scans.read_bytes(file), file, self.page or number

    def each_page(self) -> list["InputPage"]:
        """Return each page of a file of several, as `letter.pdf#1` and so on, unless one is meant."""
        with suppress(PageError, OSError, ValueError):  # reading it will name the fault
            if isinstance(self.scan, bytes) or scans.may_have_pages(Path(self.scan)):
                content, _, number = self.content()
                with scans.open_pages(content) as pages:
                    if number is None and len(pages) > 1:
                        return [
                            replace(self, name=f"{self.name}#{at}", page=at)
                            for at in range(1, len(pages) + 1)
                        ]
        return [self]


@dataclass(frozen=True)
class Source:
    """Which page of which file an input page proved to be."""

    sha256: str  # of the whole file
    page: int
    pages: int
    page_id: str  # what it would be called in a workspace's data
    pixels_id: str | None  # for a page of several, whose other id depends on the PNG encoder


def decoded(input_page: InputPage) -> tuple[Source, Raster]:
    """Return the whole page that is meant, or else the file's first."""
    content, _, number = input_page.content()
    with scans.open_pages(content) as pages:
        raster, count = scans.page_number(pages, number := 1 if number is None else number)(), len(pages)
    sha256 = hashlib.sha256(content).hexdigest()
    if count == 1:
        return Source(sha256, number, count, sha256[:ID_LENGTH], None), raster
    return Source(
        sha256, number, count, content_id(scans.to_png(raster.grey)), scans.pixels_id(raster.grey)
    ), raster


def as_region(numbers: Sequence[int] | None) -> Region | None:
    if numbers is None:
        return None
    region = tuple(map(int, numbers))
    if len(region) != 4 or min(region[:2]) < 0 or min(region[2:]) < 1:
        raise IdiographError(f"a region is x, y, width and height in pixels from the top left, not {region}")
    return region


def cut(raster: Raster, region: Region | None) -> Raster:
    if region is None:
        return raster
    (x, y, width, height), (rows, columns) = region, raster.grey.shape
    if x + width > columns or y + height > rows:
        raise PageError(f"the region reaches outside the page, which is {columns} by {rows} pixels")
    return raster.cut(*region)
