"""A square of a page, composed of handwriting and whatever else pages hold, with a label for each pixel.

Every kind of mark goes through the same scaling, thickening and thresholding, so that none of those is a cue.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from idiograph.segmentation.segmenter import Kind, planes
from idiograph.segmentation.training.handwriting import UNKNOWN, Writing
from idiograph.segmentation.training.pictures import clouds
from idiograph.segmentation.training.typefaces import Rng

T = TypeVar("T")
SIDE = 192
NO_ANSWER = -1  # to whether the writing is in capitals


@dataclass(frozen=True)
class Materials:
    writing: Sequence[tuple[float, Sequence[Writing]]]  # each source with its share
    archive: Sequence[tuple[np.ndarray, np.ndarray]]
    tiles: Mapping[str, Sequence[np.ndarray]]


def _any(things: Sequence[T], rng: Rng) -> T:
    return things[int(rng.integers(len(things)))]


class Square:
    def __init__(self, materials: Materials, rng: Rng) -> None:
        self.materials, self.rng = materials, rng
        self.light: np.ndarray = np.ones((SIDE, SIDE), np.float32)
        self.labels: np.ndarray = np.zeros((SIDE, SIDE), np.uint8)
        self.darkest = np.full_like(self.light, 0.02)
        self.zoom = float(np.exp(rng.normal(0, 0.3)).clip(0.5, 1.9))  # at 1, strokes lie 10 pixels apart
        self.tilt, self.is_bitonal = rng.normal(0, rng.choice([0.3, 4])), rng.random() < 0.25
        self.capitals = NO_ANSWER

    def compose(self) -> np.ndarray:
        """Return the network's two planes and, as a third, the labels."""
        rng, scene = self.rng, self.rng.random()
        if scene < 0.12:
            self._archive()
        elif scene < 0.22:
            self._photograph(np.ones_like(self.light))
        elif scene < 0.3:
            self._tile("drawing", Kind.PICTURE, turn=rng.choice([0, rng.uniform(0, 360)]))
        elif scene < 0.44:
            self._print(self._part() if rng.random() < 0.3 else 1)
        elif scene < 0.68:
            self._write(self._part() if rng.random() < 0.3 else 1)
        elif scene < 0.95:
            self._write(part := self._part())
            other = rng.random()
            if other < 0.7:
                self._print(1 if other < 0.08 else 1 - part)
            elif other < 0.8:
                self._write(1 - part)
                self.capitals = NO_ANSWER
            elif other < 0.9:
                self._photograph(self._part(gap=True) * (1 - part))
            else:
                self._tile("drawing", Kind.PICTURE, 1 - part, zoom=rng.uniform(0.6, 1.9))
        self._furnish(is_blank=scene >= 0.95)
        return np.vstack([planes(self._scanned()), self.labels[None]])

    def _furnish(self, is_blank: bool) -> None:
        rng, more = self.rng, 2.5 if is_blank else 1
        if rng.random() < 0.3 * more:
            self._tile("rules", Kind.RULE, self._part() if rng.random() < 0.3 else 1)
        if rng.random() < 0.08 * more:
            self._tile("stamp", Kind.PICTURE, turn=rng.choice([0, 90, rng.uniform(0, 360)]))
        if rng.random() < 0.1 * more:
            self._tile("edge", Kind.EDGE, turn=90 * int(rng.integers(4)), zoom=1.2)
        if rng.random() < 0.12 * more and not self.is_bitonal:
            front = float(self.darkest.max()) if self.darkest.max() > 0.1 else 0.5
            back = self._placed(self._any_writing().ink, self.zoom)[:, ::-1]
            self.light *= 1 - min(front * rng.uniform(0.1, 0.4), 0.25) * cv2.GaussianBlur(
                back, (0, 0), rng.uniform(0.4, 1.2)
            )
        if rng.random() < 0.1 * more:
            dust = (rng.random(self.light.shape) < 10 ** rng.uniform(-3.7, -2)).astype(np.float32)
            self.light *= 1 - (
                rng.uniform(0.3, 3) * cv2.GaussianBlur(dust, (0, 0), rng.uniform(0.3, 0.9))
            ).clip(0, 1)

    def _any_writing(self) -> Writing:
        shares, sources = zip(*self.materials.writing, strict=True)
        return _any(sources[self.rng.choice(len(sources), p=np.divide(shares, sum(shares)))], self.rng)

    def _write(self, where: np.ndarray | float) -> None:
        writing = self._any_writing()
        ink = self._placed(writing.ink, self.zoom * self.rng.uniform(0.85, 1.15), slant=0.2)
        self._lay(ink * where, Kind.HANDWRITING)
        self.capitals = int(writing.capitals)

    def _print(self, where: np.ndarray | float) -> None:
        ink = self._placed(
            _any(self.materials.tiles["print"], self.rng), self.zoom**0.6 * self.rng.uniform(0.7, 1.2)
        )
        if self.rng.random() < 0.05:  # white on a dark banner
            ink = 1 - ink
        elif self.rng.random() < 0.1:  # on a shaded field
            self.light *= 1 - self.rng.uniform(0.05, 0.3) * self._part()
        self._lay(ink * where, Kind.PRINT)

    def _photograph(self, where: np.ndarray) -> None:
        tile = _any(self.materials.tiles["photograph"], self.rng)
        picture = self._placed(tile, self.rng.uniform(0.7, 1.8), self.rng.choice([0, 90]), is_ink=False)
        contrast = self.rng.uniform(0.25, 1)
        self.light += where * (contrast * picture + (1 - contrast) * self.rng.random() - self.light)
        self.labels[where > 0.5], self.darkest[where > 0.5] = Kind.PICTURE, 0.3

    def _tile(
        self, name: str, kind: Kind, where: np.ndarray | float = 1, turn: float = 0, zoom: float = 0
    ) -> None:
        tile = _any(self.materials.tiles[name], self.rng)
        self._lay(
            self._placed(tile, zoom or self.rng.uniform(0.65, 1.4), turn, is_ink=kind != Kind.EDGE) * where,
            kind,
        )

    def _archive(self) -> None:
        grey, labels = _any(self.materials.archive, self.rng)
        wanted = _any([Kind.HANDWRITING] * 3 + [Kind.PICTURE, Kind.RULE, Kind.EDGE], self.rng)
        places = np.argwhere(labels[::16, ::16] == wanted)
        middle = (
            16 * self.rng.choice(places) + self.rng.normal(0, 60, 2)
            if len(places)
            else np.divide(grey.shape, 2)
        )
        warp, size = self._warp(middle[::-1], self.zoom, self.tilt, 0.05), (2 * SIDE,) * 2
        page = cv2.resize(cv2.warpAffine(grey, warp, size, borderMode=cv2.BORDER_REPLICATE), (SIDE, SIDE))
        self.light = page / np.float32(max(np.percentile(page, 95), 1))
        self.labels = cv2.warpAffine(
            labels, warp / 2, (SIDE, SIDE), flags=cv2.INTER_NEAREST, borderValue=(UNKNOWN,)
        )
        self.darkest = (0.9 - self.light).clip(0.02)
        self.capitals, self.is_bitonal = 0, False

    def _part(self, gap: bool = False) -> np.ndarray:
        """Return 1 in a band of the square, which is most often level."""
        start, end = np.sort(self.rng.integers(-SIDE // 2, SIDE * 3 // 2, 2)) + np.array([-25, 25])
        places = np.arange(SIDE) if self.rng.random() < (0.5 if gap else 0.25) else np.arange(SIDE)[:, None]
        return ((start < places) & (places < end)) * np.ones((SIDE, SIDE), np.float32)

    def _warp(self, middle: np.ndarray, zoom: float, turn: float, slant: float) -> np.ndarray:
        stretch = np.exp(self.rng.normal(0, 0.05 + slant / 3))
        shape = cv2.getRotationMatrix2D((0, 0), turn, zoom)[:, :2] @ [
            [stretch, self.rng.normal(0, slant)],
            [0, 1],
        ]
        return np.column_stack([shape, SIDE - shape @ middle])

    def _placed(
        self, tile: np.ndarray, zoom: float, turn: float = 0, slant: float = 0.01, is_ink: bool = True
    ) -> np.ndarray:
        """Return a random part of a tile from 0 to 1. It is drawn at twice the size, as a scan is finer."""
        rng, size = self.rng, np.array(tile.shape[::-1])
        room = np.minimum(0.8 * SIDE / zoom, size / 2)
        warp = self._warp(rng.uniform(room, size - room), zoom, self.tilt + turn, slant)
        fine = cv2.warpAffine(
            tile, warp, (2 * SIDE,) * 2, borderMode=cv2.BORDER_CONSTANT if is_ink else cv2.BORDER_REFLECT
        )
        if is_ink and rng.random() < (0.5 if slant > 0.1 else 0.2):  # pens vary more than printers
            fine = cv2.dilate(fine, np.ones((round(rng.uniform(1.6, 1.8 + 2.2 * zoom)),) * 2, np.uint8))
        if is_ink and self.is_bitonal:
            if rng.random() < 0.3:  # a standard fax
                fine = np.repeat(fine[::2], 2, 0)
            fine = (fine > rng.uniform(0.15, 0.55) * fine.max()).view(np.uint8) * np.uint8(255)
        return cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)

    def _lay(self, ink: np.ndarray, kind: Kind) -> None:
        is_full = self.is_bitonal or self.rng.random() < 0.35
        darkness = ink * (self.rng.uniform(0.85, 1) if is_full else self.rng.uniform(0.18, 0.9))
        self.light *= 1 - darkness
        # Where a stroke crosses another mark, the pixel is the stroke's however faint that is.
        claim = darkness + (ink > 0.3 * ink.max()) * (kind == Kind.HANDWRITING)
        self.labels[claim > self.darkest] = kind
        self.darkest = np.maximum(self.darkest, claim.astype(np.float32))

    def _scanned(self) -> np.ndarray:
        rng = self.rng
        page: np.ndarray = self.light.astype(np.float32)
        if rng.random() < 0.35:
            page = cv2.GaussianBlur(page, (0, 0), rng.uniform(0.3, 0.8) * self.zoom**0.5)
        if not self.is_bitonal and rng.random() < 0.65:
            page = (
                page
                * rng.uniform(0.55, 1)
                * (1 + rng.uniform(0, 0.3) ** 2 * clouds(rng, SIDE, rng.uniform(0.5, 1.4), finest=64))
            )
            page += rng.uniform(0, 0.15) ** 2 * rng.standard_normal(page.shape, np.float32)
        grey = (255 * page).clip(0, 255).astype(np.uint8)
        if rng.random() < 0.15:
            jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])[1]
            return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
        return grey
