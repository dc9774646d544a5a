"""The stress set: what pens, paper, scanners and cameras do to a page. No training uses these functions.

Each takes a grey scan whose writing has about the size that it would at 300 dpi.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

Rng = np.random.Generator


def pen(page: np.ndarray, rng: Rng, wider: bool) -> np.ndarray:
    """Two pixels wider, or one narrower."""
    return (
        cv2.erode(page, np.ones((3, 3), np.uint8)) if wider else cv2.dilate(page, np.ones((2, 2), np.uint8))
    )


def resolution(page: np.ndarray, rng: Rng, dpi: int) -> np.ndarray:
    return cv2.resize(
        page, None, fx=dpi / 300, fy=dpi / 300, interpolation=cv2.INTER_AREA if dpi < 300 else cv2.INTER_CUBIC
    )


def ruled(page: np.ndarray, rng: Rng, squared: bool) -> np.ndarray:
    """Lines 8 mm apart or 5 mm squares, from as dark as the ink to faint."""
    pitch, width = (59 if squared else 95), rng.integers(2, 4)
    darkest = float(np.percentile(page, 0.3))
    lines = [(np.arange(size) + rng.integers(pitch)) % pitch < width for size in page.shape]
    on_line = lines[0][:, None] | (lines[1] & squared)
    return np.where(on_line, np.minimum(page, round(darkest + rng.uniform(0, 0.7) * (255 - darkest))), page)


def photo(page: np.ndarray, rng: Rng) -> np.ndarray:
    """On a wooden desk, in perspective, half in shadow, and saved as a poor JPEG."""
    framed = cv2.copyMakeBorder(page, 80, 80, 80, 80, cv2.BORDER_CONSTANT, value=(float(np.median(page)),))
    height, width = framed.shape
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    seen = 0.8 * corners + 200 + rng.uniform(-0.02, 0.02, (4, 2)) * [width, height]
    size = int(0.8 * width + 400), int(0.8 * height + 400)
    desk = (
        cv2.resize(rng.normal(rng.uniform(60, 130), 14, (size[1] // 5, 12)), size)
        .clip(0, 255)
        .astype(np.uint8)
    )
    view = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
    picture = cv2.warpPerspective(framed, view, size, desk, borderMode=cv2.BORDER_TRANSPARENT)
    light = cv2.resize(rng.uniform(0.5, 0.95, (2, 4)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    grainy = cv2.GaussianBlur(picture, (0, 0), 0.7) * light + 3 * rng.standard_normal(light.shape, np.float32)
    jpeg = cv2.imencode(".jpg", grainy.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 45])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


def tilted(page: np.ndarray, rng: Rng) -> np.ndarray:
    """By 5 to 10 degrees, either way."""
    background, room = (float(np.median(page)),), max(page.shape) // 10
    page = cv2.copyMakeBorder(page, room, room, room, room, cv2.BORDER_CONSTANT, value=background)
    turn = cv2.getRotationMatrix2D(
        (page.shape[1] / 2, page.shape[0] / 2), rng.choice([-1, 1]) * rng.uniform(5, 10), 1
    )
    return cv2.warpAffine(page, turn, page.shape[::-1], borderValue=background)


def turned(page: np.ndarray, rng: Rng, quarters: tuple[int, ...]) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(page, rng.choice(quarters)))


def specks(page: np.ndarray, rng: Rng) -> np.ndarray:
    dusty, darkest = page.copy(), (float(page.min()),)
    for x, y, radius in rng.integers([0, 0, 1], [*page.shape[::-1], 4], (page.size // 2000, 3)).tolist():
        cv2.circle(dusty, (x, y), radius, darkest, cv2.FILLED)
    return dusty


def show_through(page: np.ndarray, rng: Rng) -> np.ndarray:
    back = cv2.GaussianBlur(np.roll(page[:, ::-1], rng.integers(20, 70), 0), (0, 0), 1.5)
    return (page * (1 - rng.uniform(0.25, 0.4) * (1 - back / np.float32(255)))).astype(np.uint8)


def scribbles(page: np.ndarray, rng: Rng) -> np.ndarray:
    """Four words struck out, and a flower doodled below the text."""
    ink, (rows, columns) = (float(page.min()),), np.nonzero(page < (int(page.min()) + np.median(page)) / 2)
    page = cv2.copyMakeBorder(page, 0, 320, 0, 0, cv2.BORDER_CONSTANT, value=(float(np.median(page)),))
    turn = np.linspace(0, 8 * np.pi, 900)
    flower = (turn * 5 + 20) * np.cos(2.5 * turn) * np.exp(1j * turn) + complex(
        page.shape[1] / 2, len(page) - 160
    )
    strokes = [np.column_stack([flower.real, flower.imag])]
    for word in rng.integers(len(rows), size=4):
        zigzag = np.column_stack([np.tile([-100, 100], 3), np.linspace(-18, 18, 6)])
        strokes.append(zigzag + rng.normal([columns[word], rows[word]], 4, (6, 2)))
    return cv2.polylines(page, [stroke.astype(np.int32) for stroke in strokes], False, ink, 4, cv2.LINE_AA)


DEGRADATIONS: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    "clean": lambda page, rng: page,
    "thicker_pen": partial(pen, wider=True),
    "thinner_pen": partial(pen, wider=False),
    "150_dpi": partial(resolution, dpi=150),
    "600_dpi": partial(resolution, dpi=600),
    "ruled": partial(ruled, squared=False),
    "squared": partial(ruled, squared=True),
    "phone_photo": photo,
    "tilted": tilted,
    "sideways": partial(turned, quarters=(1, 3)),
    "upside_down": partial(turned, quarters=(2,)),
    "specks": specks,
    "show_through": show_through,
    "scribbles": scribbles,
}
