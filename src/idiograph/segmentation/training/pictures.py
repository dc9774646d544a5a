"""Simulated things that are not text, each white on black: photographs, drawings, stamps and rules."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from idiograph.augmentation.clutter import doodled_tiles
from idiograph.segmentation.training.typefaces import TILE, Rng, Typeface, line_of_print

WHITE = (255,)


def clouds(rng: Rng, side: int, roughness: float = 1, coarsest: int = 2, finest: int = 0) -> np.ndarray:
    """Return fractal noise with mean 0 and deviation 1."""
    field: np.ndarray = np.zeros((coarsest, coarsest), np.float32)
    for octave in range(int(np.log2((finest or side) / coarsest)) + 1):
        shape = (coarsest << octave,) * 2
        detail = rng.standard_normal(shape, np.float32) * (roughness / 2) ** octave
        field = cv2.add(cv2.resize(field, shape, interpolation=cv2.INTER_CUBIC), detail)
    return cv2.resize(
        (field - field.mean()) / (field.std() + 1e-6), (side, side), interpolation=cv2.INTER_CUBIC
    )


def _draw(tile: np.ndarray, path: np.ndarray, pen: int, tone: tuple[float] = WHITE) -> None:
    points = (4 * np.column_stack([path.real, path.imag])).astype(np.int32)
    cv2.polylines(tile, [points], False, tone, pen, cv2.LINE_AA, 2)


def _somewhere(rng: Rng) -> complex:
    return complex(*rng.uniform(0, TILE, 2))


def wandering(rng: Rng, steps: int, stride: float, restlessness: float, memory: float) -> np.ndarray:
    """Return the path of a pen whose curvature drifts at random."""
    curvature = cv2.GaussianBlur(rng.normal(0, restlessness, (steps, 1)), (1, 0), 0, sigmaY=memory).ravel()
    heading = rng.uniform(0, 2 * np.pi) + (curvature * np.sqrt(memory)).cumsum()
    return (stride * np.exp(1j * heading)).cumsum()


def photograph(rng: Rng) -> np.ndarray:
    """Overlapping shapes of all sizes have the statistics of natural scenes (the dead leaves model)."""
    tile = (128 + 50 * clouds(rng, TILE, rng.uniform(0.7, 1.6))).clip(0, 255).astype(np.uint8)
    sizes = np.sort(rng.uniform(3, 14) * rng.random(int(10 ** rng.uniform(0.5, 3.3))) ** -0.6)[::-1].clip(
        0, 300
    )
    style, heading = rng.integers(4), rng.uniform(0, 180)
    for size in sizes:
        at, tone = _somewhere(rng), (rng.uniform(0, 255),)
        shape = (
            (at.real, at.imag),
            (2 * size, 2 * size * rng.uniform(0.1, 1)),
            heading + rng.normal(0, 60 * (style != 1)),
        )
        if style == 0:
            cv2.ellipse(tile, shape, tone, cv2.FILLED)
        elif style == 3:  # hair, grass and twigs
            _draw(tile, at + wandering(rng, 20, size / 3, 0.2, 3), int(rng.integers(1, 5)), tone)
        else:
            cv2.fillConvexPoly(tile, cv2.boxPoints(shape).astype(np.int32), tone)
    if rng.random() < 0.5:
        bend = np.dstack([clouds(rng, TILE, 1.1, finest=64) for _ in range(2)]) * rng.uniform(2, 30)
        places = np.dstack(np.meshgrid(*[np.arange(TILE)] * 2)) + bend
        tile = cv2.remap(
            tile, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
    texture = clouds(rng, TILE, rng.uniform(1.2, 2.2))
    texture = 1 - 2 * np.abs(texture) if rng.random() < 0.4 else texture  # cracks and veins
    picture = (
        cv2.GaussianBlur(tile, (0, 0), rng.uniform(0.3, 2.5)) + rng.uniform(0, 45) * rng.random() * texture
    )
    if rng.random() < 0.12:  # as a fax or a newspaper shows it
        return np.asarray(Image.fromarray(picture.clip(0, 255).astype(np.uint8)).convert("1").convert("L"))
    return picture.clip(0, 255).astype(np.uint8)


def drawing(rng: Rng, symbols: list[Typeface]) -> np.ndarray:
    """Return scribbles, doodles, diagrams, bar codes or pictograms."""
    tile, pen, style = np.zeros((TILE, TILE), np.uint8), int(rng.integers(1, 6)), rng.integers(8)
    if style < 2:
        steps, stride, restlessness, memory = (
            int(rng.integers(40, 500)),
            *rng.uniform([2, 0.15, 1], [6, 0.9, 8]),
        )
        for _ in range(int(rng.uniform(800, 5000) / steps) + 1):
            _draw(tile, _somewhere(rng) + wandering(rng, steps, stride, restlessness, memory), pen)
    elif style == 2:
        return np.vstack(doodled_tiles(rng, 2))[:TILE, :TILE].astype(np.uint8) * 255
    elif style < 5:
        for _ in range(rng.integers(5, 30)):
            _draw(tile, _somewhere(rng) + _figure(rng), pen)
    elif style == 5:
        bits = rng.random((rng.choice([1, 40]), 40)) < 0.5
        tile[:300, :300] = cv2.resize(bits.view(np.uint8) * 255, (300, 300), interpolation=cv2.INTER_NEAREST)
    else:
        face, image = symbols[rng.integers(len(symbols))], Image.fromarray(tile)
        for _ in range(rng.integers(3, 12)):
            font = ImageFont.truetype(
                face.file, int(rng.integers(80, 400)), layout_engine=ImageFont.Layout.BASIC
            )
            ImageDraw.Draw(image).text(tuple(rng.uniform(-100, TILE, 2)), rng.choice(face.letters), 255, font)
        tile = np.asarray(image)
        return cv2.morphologyEx(tile, cv2.MORPH_GRADIENT, np.ones((pen + 1,) * 2)) if style == 6 else tile
    return tile


def _figure(rng: Rng) -> np.ndarray:
    """A polygon, a star, a ring, a spiral, a tangle or some hatching, drawn freehand."""
    style, size = rng.integers(4), rng.uniform(25, 170)
    if style == 0:
        corners = np.exp(2j * np.pi * np.arange(9) * rng.choice([1 / 3, 1 / 4, 2 / 5, 1 / 6]))
    elif style == 1:
        corners = np.exp(1j * np.arange(n := rng.integers(22, 120)) * 0.3) * np.linspace(
            1, rng.choice([0.1, 1]), n
        )
    elif style == 2:
        corners = rng.uniform(-1, 1, 2 * rng.integers(3, 14)).view(complex)
    else:
        corners = np.linspace(-1, 1, n := rng.integers(6, 30)) + 1j * np.resize([-1, 1], n)
    corners = corners.real + 1j * corners.imag * rng.uniform(0.4, 1)
    path = np.interp(np.arange(0, len(corners) - 1, 0.1), np.arange(len(corners)), corners)
    tremor = cv2.GaussianBlur(rng.normal(0, rng.uniform(0, 6), (len(path), 2)), (1, 0), 0, sigmaY=3) @ [1, 1j]
    return size * path * np.exp(1j * rng.choice([0, rng.uniform(0, 6.3)])) + tremor


def stamp(rng: Rng, face: Typeface) -> np.ndarray:
    """Return a round or square rubber stamp in the middle of a tile, unevenly inked."""
    radius, middle, size = int(rng.integers(80, 200)), TILE // 2, int(rng.integers(18, 44))
    font, text = ImageFont.truetype(face.file, size), Image.new("L", (TILE, TILE))
    case, pen = str(rng.choice(["upper", "lower"])), int(rng.integers(2, 7))
    for top in range(middle - radius // 2, middle + radius // 2, int(size * 1.15)):
        ImageDraw.Draw(text).text((middle - radius, top), line_of_print(face, rng, case), 255, font)
    tile = np.array(text)
    tile[:, middle + radius :] = 0
    if rng.random() < 0.6:
        rim = Image.new("L", (6 * radius, radius))
        ImageDraw.Draw(rim).text((0, 4), line_of_print(face, rng, "upper", 20), 255, font)
        tile *= cv2.circle(
            np.zeros_like(tile), (middle, middle), max(radius - size - 14, 9), (1,), cv2.FILLED
        )
        if rng.random() < 0.5:  # an engraved emblem
            disc = cv2.circle(
                np.zeros_like(tile), (middle, middle), max(radius - size - 14, 9), WHITE, cv2.FILLED
            )
            tile = disc * (np.abs(clouds(rng, TILE, 1.4, 16, 128)) < rng.uniform(0.2, 0.7))
        flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS
        tile = np.maximum(
            tile,
            cv2.warpPolar(
                np.rot90(np.asarray(rim), -1).copy(), (TILE, TILE), (middle, middle), radius, flags
            ),
        )
        for ring in (radius, radius - size - 10, radius + 8)[: rng.integers(1, 4)]:
            cv2.circle(tile, (middle, middle), ring, WHITE, pen, cv2.LINE_AA)
    elif rng.random() < 0.6:
        reach = np.array([radius + 10, radius // 2 + size])
        cv2.rectangle(tile, (middle - reach).tolist(), (middle + reach).tolist(), WHITE, pen)
    return (tile * (0.8 + rng.uniform(0, 0.45) * clouds(rng, TILE, 1.7)).clip(0, 1)).astype(np.uint8)


def rules(rng: Rng) -> np.ndarray:
    """Return ruled, squared or dotted lines, boxes, or the long lines that a notary draws round a text."""
    tile, pen, style = (
        np.zeros((TILE, TILE), np.uint8),
        int(rng.choice([1, 1, 2, 2, 3, 4, 6])),
        rng.integers(8),
    )
    if style < 3:
        pitch = int(rng.integers(24, 130))
        tile[np.arange(TILE) % pitch < pen] = 255
        if style == 1:
            tile[:, np.arange(TILE) % rng.choice([pitch, int(rng.integers(60, 500))]) < pen] = 255
        elif style == 2:
            tile[
                :, np.arange(TILE) % (period := rng.integers(6, 26)) >= max(pen, period * rng.random() * 0.7)
            ] = 0
    elif style < 5:
        for _ in range(rng.integers(2, 7)):
            x, y, side, count = rng.integers([-100, 0, 16, 1], [TILE, TILE, 90, 12]).tolist()
            width = side if rng.random() < 0.6 else int(rng.integers(100, 700))
            for left in range(x, x + count * width, width + int(rng.choice([0, 8]))):
                cv2.rectangle(tile, (left, y), (left + width, y + side), WHITE, pen)
    else:
        for _ in range(rng.integers(1, 5)):
            path = wandering(rng, 200, 7, rng.uniform(0.01, 0.16), rng.uniform(3, 12))
            _draw(tile, _somewhere(rng) + path - path[100], min(pen, 3))
    return tile


def edge(rng: Rng) -> np.ndarray:
    """Return a spine's shadow, the desk beside a page, a stack's edges, a thread or punched holes."""
    style, place, width = rng.integers(6), rng.uniform(0.3, 0.7) * TILE, 10 ** rng.uniform(0.3, 1.7)
    wobble = clouds(rng, TILE, 1.2, finest=128)[:, :1] * rng.choice([0, 1, 5])
    across = np.arange(TILE, dtype=np.float32) - place + wobble
    if style == 0:
        shade = np.exp(-((across / width) ** 2))
    elif style == 1:
        shade = ((width - np.abs(across)) / rng.uniform(1, 12)).clip(0, 1)
    elif style == 2:
        shade = np.exp(-np.abs(across) / np.where(across > 0, width, 1.5))
    elif style == 3:
        shade = (-across / rng.uniform(1, 6)).clip(0, 1)
    elif style == 4:
        shade = (np.abs(across) < width) * np.sin(across * rng.uniform(0.1, 0.7)) ** 4
    else:
        shade = np.hypot(across, np.arange(TILE)[:, None] % rng.integers(90, 400) - 45) < rng.uniform(12, 40)
    return (255 * shade * (0.9 + rng.uniform(0, 0.25) * clouds(rng, TILE, 1.5)).clip(0, 1)).astype(np.uint8)
