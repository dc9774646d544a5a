import io

import cv2
import numpy as np
import pytest
from PIL import Image

from idiograph import synthetic
from idiograph.io.scans import read_scan
from idiograph.methods.baselines.hinge import baseline_descriptor
from idiograph.preprocessing.ink import extract_ink, ink_to_png, read_ink
from idiograph.preprocessing.preparation import STROKE_SPACING
from idiograph.preprocessing.scale import stroke_spacing
from idiograph.utils.errors import PageError

PAGE = synthetic.write_page(3, "medium", lines=4).image
INK = extract_ink(PAGE)
RNG = np.random.default_rng(0)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(PAGE)), "JPEG", quality=90, exif=exif)


def ruled(page):
    page = page.copy()
    for row in range(40, len(page), 95):
        page[row : row + 2] = 70
    return page


def speckled():
    page = np.full((2000, 1500), 255, np.uint8)
    for x, y, radius in RNG.integers([0, 0, 1], [1500, 2000, 5], (400, 3)).tolist():
        cv2.circle(page, (x, y), radius, 0, cv2.FILLED)
    return page


FORMS = {
    "1-bit": lambda: saved(Image.fromarray(PAGE > 165), "TIFF", compression="group4"),
    "faint": lambda: saved(Image.fromarray((255 - (255 - PAGE) * 0.3).astype(np.uint8))),
    "colour": lambda: saved(Image.fromarray((PAGE[..., None] * [1, 0.9, 0.7]).astype(np.uint8)), "JPEG"),
    "shadow": lambda: saved(Image.fromarray((PAGE * np.linspace(0.4, 1, PAGE.shape[1])).astype(np.uint8))),
    "16-bit": lambda: saved(Image.fromarray(PAGE.astype(np.uint16) * 257), "TIFF"),
    "transparent": lambda: saved(Image.fromarray(np.dstack([0 * PAGE] * 3 + [255 - PAGE]))),
    "white on black": lambda: saved(Image.fromarray(255 - PAGE)),
    "exif": turned_by_exif,
    "150 dpi": lambda: saved(Image.fromarray(PAGE).reduce(2), dpi=(600, 600)),
    "600 dpi": lambda: saved(Image.fromarray(cv2.resize(PAGE, None, fx=2, fy=2))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_page_gives_the_same_ink_in_every_form(form):
    mask = extract_ink(read_scan(FORMS[form]())).mask
    assert mask.shape == pytest.approx(INK.mask.shape, rel=0.05)
    assert stroke_spacing(mask) == pytest.approx(STROKE_SPACING, rel=0.06)
    resized = cv2.resize(mask.view(np.uint8), INK.mask.shape[::-1]).astype(bool)
    assert (resized & INK.mask).sum() / (resized | INK.mask).sum() > 0.6


def test_ruled_lines_are_not_ink():
    assert extract_ink(ruled(PAGE)).mask.sum() == pytest.approx(INK.mask.sum(), rel=0.1)


@pytest.mark.parametrize(
    "page",
    [
        np.full((900, 700), 255),
        np.zeros((900, 700)),
        RNG.normal(230, 8, (900, 700)).clip(0, 255),
        RNG.integers(0, 256, (900, 700)),
        np.tile(np.linspace(60, 255, 700), (900, 1)),
        ruled(np.full((1500, 1200), 250)),
        ruled(ruled(np.full((1500, 1200), 250)).T),
        speckled(),
        np.full((1, 1), 255),
    ],
    ids=["white", "black", "grain", "noise", "shadow", "ruled", "squared", "dust", "one pixel"],
)
def test_a_page_without_writing_is_refused(page):
    with pytest.raises(PageError, match=r"blank|writing"):
        extract_ink(np.ascontiguousarray(page, np.uint8))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (b"path,writer\n", "not an image"),
        (saved(Image.fromarray(PAGE))[:5000], "can't be read"),
        (saved(Image.new("1", (13_000, 13_000))), "more than 150,000,000 pixels"),
    ],
    ids=["empty", "text", "truncated", "huge"],
)
def test_an_unreadable_file_says_why(content, cause):
    with pytest.raises(PageError, match=cause):
        read_scan(content)


def test_boxes_follow_the_page_through_cropping_and_scaling():
    shifted = extract_ink(cv2.resize(np.pad(PAGE, ((300, 0), (500, 0)), "edge"), None, fx=0.5, fy=0.5))
    here, there = (ink.frame.to_scan(np.array([[16.0, 16, 224, 224]]))[0] for ink in (INK, shifted))
    assert there == pytest.approx((here + np.array([500, 300, 0, 0])) / 2, abs=4)


def test_ink_survives_its_file(tmp_path):
    (tmp_path / "page.png").write_bytes(ink_to_png(INK))
    again = read_ink(tmp_path, "page")
    assert np.array_equal(again.mask, INK.mask) and again.frame == INK.frame


def test_the_hinges_of_a_square_are_mostly_straight():
    histogram = baseline_descriptor(np.pad(np.ones((100, 100), bool), 2)).reshape(24, 24)
    straight = [histogram[ahead, (ahead + 12) % 24] for ahead in (0, 6, 12, 18)]
    assert straight == pytest.approx([90 / 396] * 4)
