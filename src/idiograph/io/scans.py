"""Reading a scan as a viewer would display it. `letter.pdf#2` names one page of a file with several."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from idiograph.io import images
from idiograph.io.images import HEAD_BYTES, MAX_PAGES, MAX_PIXELS, Zoom
from idiograph.io.raster import Raster
from idiograph.utils.errors import PageError
from idiograph.utils.files import content_id

MAX_BYTES = 1 << 30
SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".pdf"),
    *(".gif", ".pbm", ".pgm", ".ppm", ".jp2", ".avif"),
}

Scan = str | Path | bytes


class Page(Protocol):
    def __call__(self) -> Raster:
        """Decode the page."""

    @property
    def zoom(self) -> Zoom:
        """See `zoom_from_raw`."""


Pages = Sequence[Page]


def zoom_from_raw(scan: Scan, number: int = 1) -> Zoom:
    """Return how many times wider and taller a page is read than its raw size. For most, it is (1, 1).

    An image's raw size is its own pixels, turned by its EXIF tag, as annotation tools show them. A PDF's is
    at the resolution of its finest large image. Release 0.1.0 read every page at its raw size.
    """
    with open_pages(scan) as pages:
        return page_number(pages, number).zoom


def read_raster(scan: Scan) -> Raster:
    """Return a file, or a file's bytes, turned by its EXIF tag, on white, in square pixels.

    A file of several pages stands for the first, unless its name picks one.
    """
    file, number = (scan, None) if isinstance(scan, bytes) else split_page_number(scan)
    with open_pages(file) as pages:
        return page_number(pages, 1 if number is None else number)()


def read_scan(scan: Scan) -> np.ndarray:
    """Return the same page as 8-bit grey."""
    return read_raster(scan).grey


def read_bytes(file: str | Path) -> bytes:
    """Return a file as it is or, if its name picks one of several pages, that page as a PNG."""
    file, number = split_page_number(file)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise PageError(f"the file is larger than {MAX_BYTES >> 20} MB")
        content = file.read_bytes()
    except FileNotFoundError:
        raise PageError("no such file") from None
    except (OSError, ValueError) as error:
        raise PageError(f"the file can't be read: {error}") from None
    if number is None:
        return content
    with open_pages(content) as pages:
        return content if len(pages) == number == 1 else to_png(page_number(pages, number)().grey)


def split_page_number(name: str | Path) -> tuple[Path, int | None]:
    """Return the file and the number after its `#`, unless a file really has that name."""
    match = re.fullmatch(r"(.+)#(?:page=)?(\d{1,9})", str(name))
    with suppress(OSError):  # reading the file will say what is wrong with its name
        if match and not Path(name).exists():
            return Path(match[1]), int(match[2])
    return Path(name), None


def may_have_pages(file: Path) -> bool:
    """Whether the file is a PDF or a TIFF, going by its first bytes."""
    with file.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    return _is_pdf(head) or head[:2] in (b"II", b"MM")


@contextmanager
def open_pages(scan: Scan) -> Iterator[Pages]:
    """Yield a function for each page of the file, which decodes it."""
    content = scan if isinstance(scan, bytes) else read_bytes(scan)
    with _pdf_pages(content) if _is_pdf(content[:HEAD_BYTES]) else images.open_pages(content) as pages:
        if len(pages) > MAX_PAGES:
            raise PageError(f"the file has more than {MAX_PAGES:,} pages; split it")
        yield pages


def to_png(pixels: np.ndarray) -> bytes:
    """Return a PNG with no date or other note, so that the same page always has the same id."""
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG", compress_level=3)
    return png.getvalue()


def pixels_id(grey: np.ndarray) -> str:
    """Return an id for a page that is the same whichever encoder wrote its file."""
    return content_id(f"pixels:{grey.shape}".encode() + grey.tobytes())


def page_number(pages: Pages, number: int) -> Page:
    if not 1 <= number <= len(pages):
        raise PageError(f"no page {number}: the file's pages are numbered 1 to {len(pages)}")
    return pages[number - 1]


def _is_pdf(head: bytes) -> bool:
    return b"%PDF-" in head


@contextmanager
def _pdf_pages(content: bytes) -> Iterator[Pages]:
    from idiograph.io import pdfs

    with pdfs.open_document(content) as (document, count):
        yield [pdfs.Page(document, page, MAX_PIXELS) for page in range(min(count, MAX_PAGES + 1))]
