"""A PDF's pages, at the resolution of the ink that they hold."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pypdfium2 as pdfium

from idiograph.io.raster import Raster
from idiograph.utils.errors import PageError

# Scales are in pixels per point, of which an inch has 72.
DRAWN_SCALE = 300 / 72  # for a page without a scan, such as one written on a tablet
TINT_SCALE = 20 / 72  # a coarser image is a tint or a gradient
FINE_SCALE, FINE_PIXELS = 140 / 72, 1_500_000  # a page with less of both is too coarse for thin strokes
FINEST_SCALE = 610 / 72  # of a scanner's layer of ink
SMALLEST_SCAN = 0.05  # of the page; a smaller image is a logo or a stamp
LARGEST_LOGO = 1 / 6  # of the scan that it lies on
NEARLY_SQUARE, MOST_OBLONG = 1.1, 4.5  # pixels, as in image files
FEWEST_PIECES = 3  # so many small images are the words of a page, and not its logos
FEWEST_SEGMENTS = 200  # of paths that are writing, and not a frame or a few rules
INK_ANNOTATIONS = (pdfium.raw.FPDF_ANNOT_INK, pdfium.raw.FPDF_ANNOT_STAMP, pdfium.raw.FPDF_ANNOT_WIDGET)

logging.getLogger("pypdfium2").setLevel(logging.ERROR)  # for an XFA form, it advises rebuilding itself

_LOCK = threading.Lock()  # PDFium may not be entered by two threads, even for different files


@contextmanager
def open_document(content: bytes) -> Iterator[tuple[pdfium.PdfDocument, int]]:
    """Yield the document and its number of pages."""
    with _pdfium():
        document = pdfium.PdfDocument(content)
        document.init_forms()  # or fields are not drawn
        count = len(document)
    try:
        yield document, count
    finally:
        with _LOCK:
            document.close()


@dataclass(frozen=True)
class Page:
    document: pdfium.PdfDocument
    index: int
    max_pixels: int

    def __call__(self) -> Raster:
        """Return the page as a viewer shows it. One that is just a scan comes back in its own pixels."""
        with _pdfium(), closing(self.document[self.index]) as page:
            (width, height), images = page.get_size(), _images(page)
            scale = _scale(page, images, self.max_pixels)
            if max([width * height * scale**2, *(image.pixels for image in images)]) > self.max_pixels:
                raise PageError(f"the page has more than {self.max_pixels:,} pixels")
            # Sizes are rounded up, and one pixel too many would resample the whole scan.
            with closing(page.render(scale=scale - 0.25 / max(width, height), rev_byteorder=True)) as bitmap:
                colours = bitmap.to_pil().convert("RGB")
        return Raster(np.asarray(colours.convert("L")), colours)

    @property
    def zoom(self) -> tuple[float, float]:
        """The scale that it is drawn at, over that of its finest large image."""
        with _pdfium(), closing(self.document[self.index]) as page:
            images, least = _images(page), SMALLEST_SCAN * math.prod(page.get_size())
            raw = max((image.mean_scale for image in images if image.area > least), default=DRAWN_SCALE)
            zoom = _scale(page, images, self.max_pixels) / raw if raw else math.inf
        return zoom, zoom


@dataclass(frozen=True, eq=False)
class _Image:
    source: pdfium.PdfImage
    pixels: int
    area: float  # on the page, in square points
    oblongness: float  # a pixel's longer side over its shorter

    @property
    def mean_scale(self) -> float:
        return math.sqrt(self.pixels / self.area) if self.area else 0

    @property
    def scale(self) -> float:
        """That of the finer axis if the pixels are not square, as a fax's are not."""
        is_oblong = NEARLY_SQUARE < self.oblongness <= MOST_OBLONG
        return self.mean_scale * math.sqrt(self.oblongness) if is_oblong else self.mean_scale

    @property
    def is_bitonal(self) -> bool:
        return self.source.get_metadata().bits_per_pixel == 1


def _images(page: pdfium.PdfPage) -> list[_Image]:
    images = []
    for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        area, placed, holder = 1.0, pdfium.PdfMatrix(), image
        while holder is not None:
            matrix = holder.get_matrix()
            area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
            placed, holder = placed.multiply(matrix), holder.container
        columns, rows = image.get_px_size()
        short, long = sorted(
            [math.hypot(placed.a, placed.b) * rows, math.hypot(placed.c, placed.d) * columns]
        )
        images.append(_Image(image, columns * rows, area, long / short if short else 1))
    return images


def _scale(page: pdfium.PdfPage, images: list[_Image], max_pixels: int) -> float:
    """Return the scale of whatever holds the ink: a scan, a finer layer over it, or drawn strokes."""
    page_area = math.prod(page.get_size())

    def is_coarse(scale: float) -> bool:
        return scale < FINE_SCALE and page_area * scale**2 < FINE_PIXELS

    def fits(scale: float) -> bool:
        return page_area * scale**2 <= max_pixels

    large = [image for image in images if image.area > SMALLEST_SCAN * page_area and image.scale > TINT_SCALE]
    if not large:
        return DRAWN_SCALE
    base = max(large, key=lambda image: image.area)
    # Office scanners store a coarse background under fine ink: in one layer, or in a stencil for each word.
    finer = [image for image in images if image.scale > base.scale and fits(image.scale)]
    scans = [image for image in finer if image in large and image.area > LARGEST_LOGO * base.area]
    pieces = [image for image in finer if image.scale <= FINEST_SCALE]
    on_coarse, are_many = is_coarse(base.scale), len(pieces) >= FEWEST_PIECES
    scans += [image for image in pieces if image in large and (on_coarse or image.is_bitonal)]
    if not scans and pieces:
        piece = max(pieces, key=lambda image: image.area)
        is_ink = (on_coarse and are_many) or ((on_coarse or are_many) and piece.is_bitonal)
        scans = [piece] if is_ink and piece.scale > NEARLY_SQUARE * base.scale else []
    scale = max(image.scale for image in (base, *scans))

    if sum(image.area for image in large) > page_area / 2:
        # Two coarse layers are a background and the ink's colour, whose fine mask PDFium does not list.
        is_masked = sum(image.area for image in large) > 1.5 * page_area
        is_drawn = is_coarse(scale) and (is_masked or _has_drawn_ink(page))
    else:
        is_drawn = not fits(scale) or (not DRAWN_SCALE <= scale <= FINEST_SCALE and _has_drawn_ink(page))
    return DRAWN_SCALE if is_drawn else scale


def _has_drawn_ink(page: pdfium.PdfPage) -> bool:
    for index in range(pdfium.raw.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.raw.FPDFPage_GetAnnot(page, index)
        kind = pdfium.raw.FPDFAnnot_GetSubtype(annotation)
        pdfium.raw.FPDFPage_CloseAnnot(annotation)
        if kind in INK_ANNOTATIONS:
            return True
    segments = map(pdfium.raw.FPDFPath_CountSegments, page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH]))
    return any(total >= FEWEST_SEGMENTS for total in accumulate(segments))


@contextmanager
def _pdfium() -> Iterator[None]:
    with _LOCK:
        try:
            yield
        except (pdfium.PdfiumError, ValueError) as error:
            if getattr(error, "err_code", None) == pdfium.raw.FPDF_ERR_PASSWORD:
                raise PageError("the PDF needs a password; save a copy without one") from None
            raise PageError(f"the PDF can't be read: {error}") from None
