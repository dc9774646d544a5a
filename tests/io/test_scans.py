import io
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pypdfium2 as pdfium
import pytest
from PIL import ExifTags, Image, TiffImagePlugin

from idiograph import synthetic
from idiograph.io import images, scans
from idiograph.io.scans import read_bytes, read_scan
from idiograph.preprocessing.ink import extract_ink
from idiograph.utils.errors import PageError

PAGE, OTHER = (synthetic.write_page(writer, "medium", lines=2).image for writer in (1, 2))
IMAGE = Image.fromarray(PAGE)
BLANK = np.full_like(PAGE, 255)


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def tiff(*pages):
    first, *rest = map(Image.fromarray, pages)
    return saved(first, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")


def pdf(*pages, dpi=300, rotation=0):
    document = pdfium.PdfDocument.new()
    for grey in pages:
        height, width = np.array(grey.shape) * 72 / dpi
        page, image = document.new_page(width, height), pdfium.PdfImage.new(document)
        image.set_bitmap(pdfium.PdfBitmap.from_pil(Image.fromarray(grey)))
        image.set_matrix(pdfium.PdfMatrix().scale(width, height))
        page.insert_obj(image)
        page.set_rotation(rotation)
        page.gen_content()
    document.save(file := io.BytesIO())
    return file.getvalue()


def in_a_form_object(content):
    """As tools that impose or stamp pages wrap them."""
    source, document = pdfium.PdfDocument(content), pdfium.PdfDocument.new()
    page = document.new_page(*np.multiply(source[0].get_size(), 0.5))
    wrapped = source.page_as_xobject(0, document).as_pageobject()
    wrapped.transform(pdfium.PdfMatrix().scale(0.5, 0.5))
    page.insert_obj(wrapped)
    page.gen_content()
    document.save(file := io.BytesIO())
    return file.getvalue()


def on_its_side():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return IMAGE.transpose(Image.Transpose.ROTATE_90), exif.tobytes()


def turned(format, **options):
    image, exif = on_its_side()
    return saved(image, format, exif=exif, **options)


def heic(image, exif=None):
    pillow_heif.from_pillow(image.convert("RGB")).save(
        file := io.BytesIO(), quality=90, exif=exif, enc_params={"preset": "ultrafast"}
    )
    return file.getvalue()


def with_a_thumbnail():
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO(), True) as writer:
        IMAGE.reduce(2).save(writer, "TIFF", tiffinfo={images.SUBFILE_TYPE: 1})
        writer.newFrame()
        IMAGE.save(writer, "TIFF")
        writer.newFrame()
        return file.getvalue()


def inked(colour):
    return Image.fromarray(np.dstack([np.full_like(PAGE, colour)] * 3 + [255 - PAGE]))


EXACT = {
    "png": lambda: saved(IMAGE, "PNG"),
    "bmp": lambda: saved(IMAGE.convert("RGB"), "BMP"),
    "webp": lambda: saved(IMAGE, "WEBP", lossless=True, method=0),
    "palette": lambda: saved(IMAGE.convert("P"), "PNG"),
    "cmyk": lambda: saved(IMAGE.convert("CMYK"), "TIFF"),
    "16-bit png": lambda: saved(Image.fromarray(PAGE.astype(np.uint16) * 257), "PNG"),
    "16-bit tiff": lambda: saved(Image.fromarray((PAGE.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
    "12 bits of 16": lambda: saved(Image.fromarray((PAGE / 255 * 4095).astype(np.uint16)), "TIFF"),
    "float": lambda: saved(Image.fromarray((PAGE / 255).astype(np.float32)), "TIFF"),
    "transparent": lambda: saved(inked(0), "PNG"),
    "white on transparent": lambda: saved(inked(255), "PNG"),
    "turned png": lambda: turned("PNG"),
    "turned tiff": lambda: turned("TIFF"),
    "turned lzw tiff": lambda: turned("TIFF", compression="tiff_lzw"),
    "turned webp": lambda: turned("WEBP", lossless=True, method=0),
    "tiff with a thumbnail": with_a_thumbnail,
    "tiff of several pages": lambda: tiff(PAGE, BLANK, OTHER),
    "pdf": lambda: pdf(PAGE),
    "pdf at 72 dpi": lambda: pdf(PAGE, dpi=72),
    "pdf at 217 dpi": lambda: pdf(PAGE, dpi=217),
    "turned pdf": lambda: pdf(np.rot90(PAGE).copy(), rotation=90),
    "wrapped pdf": lambda: in_a_form_object(pdf(PAGE)),
}
LOSSY = {
    "turned jpeg": lambda: turned("JPEG", quality=90),
    "cmyk jpeg": lambda: saved(IMAGE.convert("CMYK"), "JPEG", quality=90),
    "jpeg with a preview": lambda: saved(IMAGE, "MPO", save_all=True, append_images=[IMAGE.reduce(4)]),
    "jpeg in a pdf": lambda: saved(IMAGE, "PDF", resolution=200),
    "heic": lambda: heic(IMAGE),
    "turned heic": lambda: heic(*on_its_side()),
}


@pytest.mark.parametrize("form", EXACT)
def test_a_lossless_form_gives_the_very_same_pixels(form):
    np.testing.assert_array_equal(read_scan(EXACT[form]()), PAGE)


@pytest.mark.parametrize("form", LOSSY)
def test_a_lossy_form_gives_nearly_the_same_pixels(form):
    assert np.abs(read_scan(LOSSY[form]()).astype(int) - PAGE).mean() < 3.5


@pytest.mark.parametrize("format", ["TIFF", "PDF"])
def test_one_bit_pages_stay_sharp(format):
    content = saved(Image.fromarray(PAGE > 165), format, compression="group4")
    np.testing.assert_array_equal(read_scan(content), (PAGE > 165) * 255)


def test_white_on_black_gives_the_very_same_ink():
    negative = read_scan(saved(Image.fromarray(255 - PAGE), "PNG"))
    np.testing.assert_array_equal(extract_ink(negative).mask, extract_ink(PAGE).mask)


@pytest.mark.parametrize("bound", [tiff, pdf])
def test_a_name_picks_a_page(tmp_path, bound):
    (file := tmp_path / "letter").write_bytes(bound(BLANK, PAGE, OTHER[:300]))
    np.testing.assert_array_equal(read_scan(f"{file}#3"), OTHER[:300])
    assert read_bytes(f"{file}#2") == scans.to_png(PAGE)
    for number in (0, 4):
        with pytest.raises(PageError, match=f"no page {number}: .* 1 to 3"):
            read_scan(f"{file}#{number}")


def test_a_file_that_really_has_a_hash_in_its_name_is_itself(tmp_path):
    (tmp_path / "exhibit#2").write_bytes(saved(IMAGE, "PNG"))
    np.testing.assert_array_equal(read_scan(tmp_path / "exhibit#2"), PAGE)


def test_pdfs_can_be_read_by_several_threads():
    with ThreadPoolExecutor(4) as threads:
        assert all((page == PAGE).all() for page in threads.map(read_scan, [pdf(PAGE)] * 8))


def empty_pdf(count, side):
    document = pdfium.PdfDocument.new()
    for _ in range(count):
        document.new_page(side, side)
    document.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: empty_pdf(1001, 100), "more than 1,000 pages"),
        (lambda: tiff(*[BLANK[:2, :2]] * 1001), "more than 1,000 pages"),
        (lambda: empty_pdf(1, 14_000), "more than 150,000,000 pixels"),
        (lambda: pdf(PAGE)[:2000], "the PDF can't be read"),
    ],
    ids=["long pdf", "long tiff", "vast pdf", "cut pdf"],
)
def test_a_file_past_a_limit_or_broken_says_so(make, cause):
    with pytest.raises(PageError, match=cause):
        read_scan(make())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("bound", [tiff, pdf, lambda page, _: heic(Image.fromarray(page))])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(bound):
    whole, lots, refused = bound(PAGE[100:164, 100:196].copy(), BLANK[:64, :64].copy()), random.Random(0), 0
    for _ in range(100):
        damaged = bytearray(whole[: lots.choice([len(whole), lots.randrange(len(whole))])] + b"\0")
        for _ in range(8):
            damaged[lots.randrange(len(damaged))] = lots.randrange(256)
        try:
            with scans.open_pages(bytes(damaged)) as pages:
                assert all(read().grey.dtype == np.uint8 for read in pages)
        except PageError:
            refused += 1
    assert refused > 10
