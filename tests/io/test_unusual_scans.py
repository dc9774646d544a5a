"""Faxes, tablets' and scanners' PDFs, and rare kinds of image."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from idiograph import synthetic
from idiograph.io import scans
from idiograph.io.scans import read_scan
from idiograph.utils.errors import PageError

WRITTEN = synthetic.write_page(1, "medium", lines=2).image
PAGE = WRITTEN[: len(WRITTEN) // 4 * 4, : WRITTEN.shape[1] // 4 * 4].copy()
HEIGHT, WIDTH = PAGE.shape
INK = PAGE < 165
FAX = cv2.resize(PAGE, (WIDTH, HEIGHT // 2), interpolation=cv2.INTER_AREA)
DEEP = PAGE.astype(np.uint16) * 257


def saved(pixels, format, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def exif(**tags):
    found = Image.Exif()
    found.update({Tag[name]: value for name, value in tags.items()})
    return found


def assert_shows(grey, ink=INK):
    assert grey.shape == ink.shape
    assert ((grey < 165) & ink).sum() / ((grey < 165) | ink).sum() > 0.7


FAXES = {
    **{
        format: lambda format=format: saved(FAX, format, dpi=(200, 100))
        for format in ("TIFF", "PNG", "JPEG", "BMP")
    },
    **{
        f"turned {format}": lambda format=format: saved(
            np.rot90(FAX), format, dpi=(100, 200), exif=exif(Orientation=6)
        )
        for format in ("TIFF", "PNG", "JPEG")
    },
    "narrow": lambda: saved(PAGE[:, ::2], "PNG", dpi=(100, 200)),
    "per centimetre": lambda: tiff(FAX, resolution=(80, 40), resolutionunit="CENTIMETER"),
    "with no unit": lambda: tiff(FAX, resolution=(2, 1), resolutionunit="NONE"),
    "in exif": lambda: saved(FAX, "JPEG", exif=exif(XResolution=200, YResolution=100, ResolutionUnit=2)),
    "pdf": lambda: saved(FAX, "PDF", dpi=(200, 100)),
}


@pytest.mark.parametrize("form", FAXES)
def test_a_fax_is_read_in_square_pixels_each_time(form):
    with scans.open_pages(FAXES[form]()) as (read,):
        assert_shows(read().grey)
        assert_shows(read().grey)


@pytest.mark.parametrize("dpi", [(200, 100), (100, 200)])
def test_a_black_and_white_fax_is_equally_soft_along_both_axes(dpi):
    dot = np.ones((41, 41), bool)
    dot[20, 20] = False
    ink = 255.0 - read_scan(saved(dot, "TIFF", dpi=dpi))
    moments = cv2.moments(ink)
    assert ink.sum() == pytest.approx(2 * 255, rel=0.02)
    assert moments["mu20"] == pytest.approx(moments["mu02"], rel=0.2)


def test_each_page_of_a_fax_has_its_own_resolution():
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO(), True) as writer:
        for pixels, options in ((FAX, {"dpi": (200, 100)}), (PAGE, {}), (PAGE, {"dpi": (204, 196)})):
            Image.fromarray(pixels).save(writer, "TIFF", **options)
            writer.newFrame()
        content = file.getvalue()
    with scans.open_pages(content) as pages:
        assert [read().grey.shape for read in pages] == [PAGE.shape] * 3


@pytest.mark.parametrize("format", ["TIFF", "PNG", "BMP"])
@pytest.mark.parametrize("dpi", [(204, 196), (300, 1), (2, 1), (300, 0), (1200, 72), (60_000, 30_000)])
def test_nearly_equal_or_absurd_resolutions_change_nothing(format, dpi):
    np.testing.assert_array_equal(read_scan(saved(PAGE, format, dpi=dpi)), PAGE)


def test_a_size_given_as_the_resolution_changes_nothing():
    np.testing.assert_array_equal(read_scan(saved(PAGE[:300, :600], "PNG", dpi=(600, 300))), PAGE[:300, :600])


def test_the_limit_holds_for_the_stretched_page(monkeypatch):
    monkeypatch.setattr("idiograph.io.images.MAX_PIXELS", PAGE.size - 1)
    with pytest.raises(PageError, match="more than"):
        read_scan(FAXES["PNG"]())


def paired(grey, alpha, kind="unassalpha", photometric="minisblack", **options):
    return tiff(np.dstack([grey, alpha]), photometric=photometric, extrasamples=[kind], **options)


def keyed():
    return saved(np.where(INK, DEEP, 1).astype(np.uint16), "PNG", transparency=1)


RARE = {
    **{
        f"{name} {order} {compression}": lambda make=make, order=order, compression=compression: make(
            byteorder=order, compression=compression
        )
        for name, make in {
            "opaque": lambda **how: paired(DEEP, np.full_like(DEEP, 65535), **how),
            "transparent": lambda **how: paired(np.zeros_like(DEEP), ~DEEP & 0xFF00, **how),
            "white is zero": lambda **how: tiff(~DEEP, photometric="miniswhite", **how),
        }.items()
        for order in "<>"
        for compression in (None, "zlib")
    },
    "predicted": lambda: paired(DEEP, np.full_like(DEEP, 65535), compression="zlib", predictor=True),
    "premultiplied": lambda: paired(np.zeros_like(DEEP), ~DEEP, "assocalpha"),
    "no alpha but another channel": lambda: paired(DEEP, np.zeros_like(DEEP), "unspecified"),
    "8-bit white is zero with alpha": lambda: paired(
        ~PAGE, np.full_like(PAGE, 255), photometric="miniswhite"
    ),
    "float white is zero": lambda: tiff((~PAGE / 255).astype(np.float32), photometric="miniswhite"),
}


@pytest.mark.parametrize("form", RARE)
def test_a_rare_kind_of_grey_tiff_gives_the_very_same_pixels(form):
    np.testing.assert_array_equal(read_scan(RARE[form]()), PAGE)


def test_the_transparent_level_of_a_16_bit_png_is_white():
    np.testing.assert_array_equal(read_scan(keyed()), np.where(INK, PAGE, 255))


def test_avif_is_read_and_is_a_scans_suffix():
    assert_shows(read_scan(saved(np.rot90(PAGE), "AVIF", speed=10, exif=exif(Orientation=6))))
    assert ".avif" in scans.SUFFIXES


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: tiff(PAGE.astype(np.float64)), "TIFF, with 1 x 64 bits a pixel, is not supported"),
        (
            lambda: tiff(PAGE).replace(*(struct.pack("<HHIH", 259, 3, 1, code) for code in (1, 50002)), 1),
            "TIFF compression 50002 is not supported",
        ),
        (lambda: saved(PAGE, "JPEG").replace(b"\xff\xc0\0\x0b\x08", b"\xff\xc1\0\x0b\x0c"), "12-bit"),
        (lambda: saved(PAGE, "PNG").replace(b"IHDR\0", b"IHDR\1"), "broken PNG"),
    ],
    ids=["64 bits", "jpeg xl in a tiff", "12-bit jpeg", "damaged header"],
)
def test_a_known_format_that_cannot_be_read_gives_the_true_cause(make, cause):
    with pytest.raises(PageError, match=cause):
        read_scan(make())


POINT = 72 / 300  # of a pixel of PAGE
WHOLE = (0, 0, WIDTH, HEIGHT)


def stream(entries, content):
    packed = zlib.compress(content)
    return f"<<{entries}/Filter/FlateDecode/Length {len(packed)}>>stream\n".encode() + packed + b"\nendstream"


def image(pixels, entries=""):
    """Booleans make a stencil, as scanners store ink."""
    size = f"/Subtype/Image/Width {pixels.shape[1]}/Height {pixels.shape[0]}{entries}"
    if pixels.dtype == bool:
        return stream(f"{size}/ImageMask true/BitsPerComponent 1", np.packbits(~pixels, 1).tobytes())
    return stream(f"{size}/ColorSpace/DeviceGray/BitsPerComponent 8", pixels.tobytes())


def pdf(*placed, drawn="", annotation="", further=b"null"):
    """Return PAGE's size at 300 dpi, with each (image, box in its pixels). `further` is object 5."""
    names = "".join(f"/I{n} {n + 7} 0 R" for n in range(len(placed)))
    shown = "".join(
        f"q {w * POINT} 0 0 {h * POINT} {x * POINT} {(HEIGHT - y - h) * POINT} cm /I{n} Do Q "
        for n, (_, (x, y, w, h)) in enumerate(placed)
    )
    box = f"[0 0 {WIDTH * POINT} {HEIGHT * POINT}]"
    form, listed = "/AcroForm<</Fields[6 0 R]>>" * ("Widget" in annotation), "6 0 R" * bool(annotation)
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>".encode(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox{box}/Contents 4 0 R/Annots[{listed}]"
        f"/Resources<</XObject<<{names}>>>>>>".encode(),
        stream("", (shown + drawn).encode()),
        further,
        f"<</Type/Annot/Rect{box}/F 4/AP<</N 5 0 R>>{annotation}>>".encode(),
        *(content for content, _ in placed),
    ]
    # PDFium rebuilds the table of offsets.
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    return b"%PDF-1.7\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF\n"


def strokes():
    """The ink as paths, one for each run of pixels."""
    edges = np.argwhere(np.diff(np.pad(INK, ((0, 0), (1, 1))), axis=1)).reshape(-1, 4)
    runs = "".join(f"{start} {row} {end - start} 1 re " for row, start, _, end in edges)
    return f"q {POINT} 0 0 {-POINT} 0 {HEIGHT * POINT} cm {runs}f Q"


def plain(width, height, shade=240):
    return image(np.full((height, width), shade, np.uint8))


def annotated(kind, *placed):
    appearance = stream(f"/Subtype/Form/BBox[0 0 {WIDTH * POINT} {HEIGHT * POINT}]", strokes().encode())
    return pdf(*placed, annotation=f"/Subtype/{kind}", further=appearance)


def stencils(rows, columns):
    height, width = HEIGHT // rows, WIDTH // columns
    corners = [(x, y) for y in range(0, HEIGHT, height) for x in range(0, WIDTH, width)]
    cut = [(x, y, INK[y : y + height, x : x + width]) for x, y in corners]
    return [(image(part), (x, y, *part.shape[::-1])) for x, y, part in cut if part.any()]


TINT, BACKGROUND = (plain(8, 8), WHOLE), (plain(WIDTH // 4, HEIGHT // 4), WHOLE)
CORNER = (0, 0, WIDTH // 4, HEIGHT // 4)
PDFS = {
    "tablet with a tint": lambda: pdf(TINT, drawn=strokes()),
    "tablet with a template": lambda: pdf(BACKGROUND, drawn=strokes()),
    "tablet with a picture": lambda: pdf((plain(WIDTH // 8, HEIGHT // 8), CORNER), drawn=strokes()),
    "tablet with a photograph": lambda: pdf((plain(WIDTH, HEIGHT), CORNER), drawn=strokes()),
    "small stencils": lambda: pdf(BACKGROUND, *stencils(8, 8)),
    "small stencils on a finer background": lambda: pdf(
        (plain(WIDTH // 2, HEIGHT // 2), WHOLE), *stencils(8, 8)
    ),
    "small stencils on a tint": lambda: pdf(TINT, *stencils(8, 8)),
    "a coarse colour under a fine mask": lambda: pdf(
        BACKGROUND,
        (image(np.zeros((HEIGHT // 4, WIDTH // 4), np.uint8), "/Mask 5 0 R"), WHOLE),
        further=image(INK),
    ),
    "signature field": lambda: annotated("Widget/FT/Sig/T(s)"),
    "text field": lambda: annotated("Widget/FT/Tx/T(s)", BACKGROUND),
    "ink annotation": lambda: annotated("Ink", BACKGROUND),
    "stamp": lambda: annotated("Stamp", BACKGROUND),
}


@pytest.mark.parametrize("form", PDFS)
def test_a_pdf_is_drawn_at_the_resolution_of_its_ink(form):
    assert_shows(read_scan(PDFS[form]()))


@pytest.mark.parametrize("bitonal", [False, True])
def test_a_fine_logo_leaves_a_scan_in_its_own_pixels(bitonal):
    logo = image(np.zeros(PAGE.shape, bool)) if bitonal else plain(WIDTH, HEIGHT)
    grey = read_scan(pdf((image(PAGE), WHOLE), (logo, CORNER)))
    np.testing.assert_array_equal(grey[HEIGHT // 4 + 1 :], PAGE[HEIGHT // 4 + 1 :])


@pytest.mark.parametrize(
    ("step", "extras", "drawn"),
    [(4, [(plain(40, 40), (0, 0, 40, 40))], ""), (4, [], "0 0 5 5 re f"), (2, [], strokes())],
    ids=["a small logo", "a rule", "a signature"],
)
def test_what_is_added_to_a_coarse_scan_does_not_resample_it(step, extras, drawn):
    scan = PAGE[::step, ::step]
    assert read_scan(pdf((image(scan), WHOLE), *extras, drawn=drawn)).shape == scan.shape


def test_the_zoom_says_how_a_page_is_read_against_its_raw_size():
    for content in (
        saved(PAGE, "PNG"),
        saved(PAGE, "TIFF", dpi=(204, 196)),
        saved(PAGE, "PDF", dpi=(204, 196)),
    ):
        assert scans.zoom_from_raw(content) == (1, 1)
    assert scans.zoom_from_raw(FAXES["turned TIFF"]()) == scans.zoom_from_raw(FAXES["TIFF"]()) == (1, 2)
    assert scans.zoom_from_raw(PDFS["small stencils"]()) == pytest.approx((4, 4))
