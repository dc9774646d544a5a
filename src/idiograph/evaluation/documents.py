"""The stress set's documents: a clean page with print, a form, marking, a stamp or someone else's writing.

The segmenter learned from none of these functions, and from none of these typefaces.
"""

from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from idiograph import synthetic
from idiograph.augmentation.degradations import Rng
from idiograph.synthetic.text import random_words

FACES = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral")
BLUE, RED = np.array([30, 50, 160]), np.array([205, 30, 40])
STRANGER = 9000  # a simulated writer who is in no data set


def any_face(rng: Rng) -> Path:
    return Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(FACES)}.ttf")


def typed(face: Path, rng: Rng, width: int, lines: int, size: int = 46) -> np.ndarray:
    """Return lines of black print on white, at about 11 points."""
    pitch, words = round(1.5 * size), random_words(rng)
    sheet, font = Image.new("L", (width, (lines + 1) * pitch), 255), ImageFont.truetype(face, size)
    for line in range(lines):
        text = " ".join(islice(words, max(1, width // (4 * size)))).capitalize()
        ImageDraw.Draw(sheet).text((60, (line + 0.6) * pitch), text, 0, font)
    return np.asarray(sheet)


def stacked(page: np.ndarray, *parts: np.ndarray) -> np.ndarray:
    """Put some images under one another, as wide as the widest, on the paper of `page`."""
    width, paper = max(part.shape[1] for part in parts), int(np.median(page))
    padded = (np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=paper) for part in parts)
    return np.vstack([np.minimum(part, paper) for part in padded])


def under_print(page: np.ndarray, rng: Rng, face: Path | None = None) -> np.ndarray:
    return stacked(page, typed(face or any_face(rng), rng, page.shape[1], 4), page)


def in_a_form(page: np.ndarray, rng: Rng, face: Path | None = None) -> np.ndarray:
    """A title, labelled boxes, a frame round the writing, and small print below it."""
    face, width = face or any_face(rng), page.shape[1]
    fields = np.full((330, width), 255, np.uint8)
    for top in (20, 170):
        label = typed(face, rng, width // 3, 1, 38)
        fields[top : top + len(label), : width // 3] = label
        for left in range(width // 3, width - 130, 70):
            cv2.rectangle(fields, (left, top + 10), (left + 70, top + 100), (0,), 3)
    framed = cv2.rectangle(page.copy(), (12, 12), (width - 12, len(page) - 12), (0,), 4)
    return stacked(page, typed(face, rng, width, 1, 80), fields, framed, typed(face, rng, width, 3, 32))


def pencil_under_a_heading(page: np.ndarray, rng: Rng, face: Path | None = None) -> np.ndarray:
    pencil = (250 - 95 * _coverage(page)).astype(np.uint8)
    heading = cv2.erode(typed(face or any_face(rng), rng, page.shape[1], 2, 110), np.ones((5, 5), np.uint8))
    return stacked(pencil, heading, pencil)


def marked(page: np.ndarray, rng: Rng, comments: np.ndarray | None = None) -> np.ndarray:
    """Return the page in blue and in colour, under ticks, underlinings and one teacher's comments in red."""
    rows, columns = np.nonzero((ink := _coverage(page)) > 0.5)
    words = _coverage(_strangers_lines() if comments is None else comments)[: len(page), : page.shape[1]]
    red, top = np.zeros(page.shape, np.uint8), min(int(np.median(rows)), len(page) - len(words))
    red[top : top + len(words), : words.shape[1]] = 255 * words
    for at in rng.integers(len(rows), size=10):
        shape = [[-30, 0], [0, 35], [80, -70]] if at % 2 else [[-150, 30], [0, 38], [170, 28]]
        points = rng.normal(np.add(shape, [columns[at], rows[at]]), 5).astype(np.int32)
        cv2.polylines(red, [points], False, (255,), 5, cv2.LINE_AA)
    layers = [cv2.cvtColor(each, cv2.COLOR_GRAY2RGB) for each in ((255 * ink).astype(np.uint8), red)]
    ramp = np.arange(256)[None, :, None] / 255
    blue, marking = (
        cv2.LUT(layer, (255 - ramp * (255 - colour)).astype(np.uint8))
        for layer, colour in zip(layers, (BLUE, RED), strict=True)
    )
    return cv2.multiply(blue, marking, scale=1 / 260)


def beside_a_spine(page: np.ndarray, rng: Rng) -> np.ndarray:
    """A dull copy of a bound page, with the dark line of the gutter down one side."""
    page = np.pad(page, ((0, 0), (200, 0)), constant_values=int(np.median(page)))
    gutter = np.exp(-(((np.arange(page.shape[1]) - 80) / rng.uniform(10, 45)) ** 2))
    return (page * (0.9 - 0.82 * gutter).astype(np.float32)).astype(np.uint8)


def faxed(page: np.ndarray, rng: Rng, face: Path | None = None) -> np.ndarray:
    """Black and white at 200 dpi, with the sender's line at the top, a streak and specks."""
    sent = stacked(
        white := (255 - 255 * _coverage(page)).astype(np.uint8),
        typed(face or any_face(rng), rng, page.shape[1], 1, 36),
        white,
    )
    fax = cv2.resize(sent, None, fx=204 / 300, fy=196 / 300, interpolation=cv2.INTER_AREA) > 165
    fax[:, rng.integers(fax.shape[1])] = False
    return (fax & (rng.random(fax.shape, np.float32) > 3e-4)).view(np.uint8) * 255


def stamped(page: np.ndarray, rng: Rng, face: Path | None = None) -> np.ndarray:
    """An office's stamp, askew, across the end of the writing."""
    stamp = cv2.rectangle(typed(face or any_face(rng), rng, 760, 3, 52).copy(), (20, 20), (740, 290), (0,), 7)
    page, lowest = (
        stacked(page, page, np.full((300, 1), 255, np.uint8)),
        np.nonzero(_coverage(page) > 0.5)[0].max(),
    )
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-12, 12), 1) + np.array(
        [[0, 0, page.shape[1] // 2], [0, 0, lowest - 60]]
    )
    laid = cv2.warpAffine(stamp, turn, page.shape[::-1], borderValue=(255,))
    return cv2.multiply(page, np.maximum(laid, 70), scale=1 / 255)


def above_another_hand(page: np.ndarray, rng: Rng) -> np.ndarray:
    return stacked(page, page, _strangers_lines())


@cache
def _strangers_lines() -> np.ndarray:
    return synthetic.write_page(STRANGER, "medium", lines=2).image


def _coverage(page: np.ndarray) -> np.ndarray:
    """Return 0 on the paper and 1 on the darkest ink."""
    paper, darkest = np.percentile(page[::3, ::3], [50, 0.1]).astype(np.float32)
    return ((paper - page) / max(paper - darkest, 1)).clip(0, 1)


DOCUMENTS: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    "printed_header": under_print,
    "form": in_a_form,
    "heading_over_pencil": pencil_under_a_heading,
    "red_marking": marked,
    "spine_shadow": beside_a_spine,
    "fax": faxed,
    "stamp": stamped,
    "second_hand": above_another_hand,
}
