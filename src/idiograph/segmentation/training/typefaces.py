"""Random text in real typefaces: as print, and bent and redrawn with a pen until it is like handwriting."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from matplotlib.ft2font import FaceFlags, FT2Font
from PIL import Image, ImageDraw, ImageFont
from skimage.morphology import skeletonize

from idiograph.synthetic.text import random_words

Rng = np.random.Generator
TILE = 640
SCRIPTS = {  # the first and last code point of its common letters
    "Latin": (0x61, 0x7A),
    "Greek": (0x3B1, 0x3C9),
    "Cyrillic": (0x430, 0x44F),
    "Hebrew": (0x5D0, 0x5EA),
    "Arabic": (0x627, 0x63A),
    "Devanagari": (0x915, 0x928),
    "Bengali": (0x995, 0x9A8),
    "Thai": (0xE01, 0xE2E),
    "Kana": (0x3042, 0x3093),
    "Han": (0x4E00, 0x6000),
    "Hangul": (0xAC00, 0xB000),
}
CASED = ("Latin", "Greek", "Cyrillic")


@dataclass(frozen=True)
class Typeface:
    file: Path
    script: str
    letters: list[str]


def typefaces(folder: Path) -> dict[str, list[Typeface]]:
    """Return those in a folder, by script."""
    found: dict[str, list[Typeface]] = {}
    for file in sorted(folder.rglob("*.[ot]t[fc]")):
        known = (font := FT2Font(str(file))).get_charmap()
        # Typewriters' faces are few, and are the most like hand lettering.
        weight = 4 if FaceFlags.FIXED_WIDTH in font.face_flags else 1
        for script, (first, last) in SCRIPTS.items():
            letters = [chr(code) for code in range(first, last + 1) if code in known]
            if len(letters) >= min(last - first, 200):
                found.setdefault(script, []).extend([Typeface(file, script, letters)] * weight)
    return found


def any_face(faces: dict[str, list[Typeface]], rng: Rng, latin: float = 0.7) -> Typeface:
    chosen = faces["Latin" if rng.random() < latin else str(rng.choice(list(faces)))]
    return chosen[rng.integers(len(chosen))]


def words(face: Typeface, rng: Rng, count: int) -> list[str]:
    if face.script == "Latin" and rng.random() < 0.6:
        return list(islice(random_words(rng), int(rng.integers(8)), 8 + count))
    alphabet = face.letters + list("eeeaaiioonnrrsstt" if face.script == "Latin" else "")
    return [
        "".join(alphabet[at] for at in rng.integers(len(alphabet), size=rng.integers(2, 9)))
        for _ in range(count)
    ]


def line_of_print(face: Typeface, rng: Rng, case: str, count: int = 10) -> str:
    def varied(word: str) -> str:
        chance = rng.random()
        if chance < 0.04:
            return str(rng.integers(10 ** rng.integers(1, 7)))
        return (word.title() if chance < 0.12 else word) + (
            str(rng.choice(list(".,:;?)-/"))) if chance > 0.88 else ""
        )

    line = " ".join(map(varied, words(face, rng, count)))
    return line if case == "lower" else str(getattr(line, case)())


def printed(face: Typeface, rng: Rng, size: int) -> np.ndarray:
    """Return a tile of print, white on black, whose letters are `size` pixels to the em."""
    tile, font = Image.new("L", (TILE, TILE)), ImageFont.truetype(face.file, size)
    case, draw = str(rng.choice(["lower", "title", "upper"], p=[0.7, 0.1, 0.2])), ImageDraw.Draw(tile)
    is_form = rng.random() < 0.25
    for top in range(0, TILE, int(size * rng.uniform(1.05, 4 if is_form else 2))):
        text = line_of_print(face, rng, case, int(rng.integers(1, 3)) if is_form else 3 + 450 // size)
        draw.text((rng.uniform(0, TILE * 0.7) if is_form else -size * rng.random(), top), text, 255, font)
    return np.asarray(tile)


def penned(face: Typeface, rng: Rng, capitals: bool) -> np.ndarray:
    """Return a tile like hand lettering, so that no script is known to the network only as print."""
    size = 60
    tile, font = Image.new("L", (TILE, TILE)), ImageFont.truetype(face.file, size)
    for top in range(0, TILE, int(size * rng.uniform(1.15, 1.8))):
        left = -size * rng.random()
        for word in words(face, rng, 7):
            ImageDraw.Draw(tile).text(
                (left, top + rng.normal(0, 2.5)), word := word.upper() if capitals else word, 255, font
            )
            left += font.getlength(word) + size * rng.uniform(0.35, 0.9)
    places = np.dstack(np.meshgrid(*[np.arange(TILE, dtype=np.float32)] * 2))
    unsteadiness = rng.uniform(0.95, 1.4)
    for grain, reach in ((14, 1.2), (32, 3), (90, 5)):
        bend = rng.normal(0, reach * unsteadiness, (TILE // grain, TILE // grain, 2)).astype(np.float32)
        places += cv2.resize(bend, (TILE, TILE), interpolation=cv2.INTER_CUBIC)
    # Blurring first takes the serifs off.
    letters = cv2.GaussianBlur(cv2.remap(np.asarray(tile), places, None, cv2.INTER_LINEAR), (0, 0), 0.8)
    return redrawn(letters > 90, rng)


def redrawn(mask: np.ndarray, rng: Rng) -> np.ndarray:
    """Return the strokes under a pen of even width, as a tablet draws them."""
    width = rng.uniform(0.7, 1.7)
    return cv2.convertScaleAbs(
        cv2.GaussianBlur(skeletonize(mask).view(np.uint8) * 255, (0, 0), width), alpha=4 * width
    )
