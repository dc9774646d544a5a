"""From a grey scan to level ink at the working scale."""

import io
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from idiograph.preprocessing import background, deskew, rules
from idiograph.preprocessing.background import BLANK, NOT_WRITING
from idiograph.preprocessing.components import Components
from idiograph.preprocessing.contours import contours_of
from idiograph.preprocessing.preparation import PREPARATION, Preparation
from idiograph.preprocessing.scale import amount, letters, stroke_spacing
from idiograph.utils.errors import PageError


@dataclass(frozen=True)
class Frame:
    """Where the ink lies in its scan. Points are complex, x + iy, so that one product turns and scales."""

    origin: complex  # the scan's point under the ink's top left corner
    step: complex  # one pixel of ink to the right, in the scan
    scan_width: int
    scan_height: int
    is_upright: bool = False  # known to be the right way up

    @property
    def was_sideways(self) -> bool:
        return abs(self.step.imag) > abs(self.step.real)

    def moved(self, origin: complex, step: complex = 1) -> "Frame":
        """Return the frame of an image that lies like that in this one's."""
        return replace(self, origin=self.origin + origin * self.step, step=self.step * step)

    def sampled(self, image: np.ndarray, shape: tuple[int, ...], blank: int = 0) -> np.ndarray:
        """Return what an image of the whole scan, at any size, shows in this frame."""
        zoom = image.shape[1] / self.scan_width
        step = self.step * zoom
        origin = self.origin * zoom + (step - 1) * (0.5 + 0.5j)  # OpenCV counts from the middles of pixels
        return _warped(image, origin, step, shape[::-1], blank)

    def points_in_scan(self, points: np.ndarray) -> np.ndarray:
        """Take and return a row of x and y for each point."""
        placed = self.origin + self.step * (points @ [1, 1j])
        return np.column_stack([placed.real, placed.imag])

    def to_scan(self, boxes: np.ndarray) -> np.ndarray:
        """Return square boxes of the ink as upright ones in whole pixels of the scan, cut at its edges."""
        middle, reach = (
            self.points_in_scan(boxes[:, :2] + boxes[:, 2:] / 2),
            boxes[:, 2:] * abs(self.step) / 2,
        )
        start, end = (
            np.stack([middle - reach, middle + reach])
            .round()
            .clip(0, [self.scan_width, self.scan_height])
            .astype(int)
        )
        return np.hstack([start, end - start])


@dataclass(frozen=True)
class Ink:
    mask: np.ndarray  # True on ink; cropped to the writing
    frame: Frame
    preparation: Preparation = PREPARATION  # by which it was extracted, and is measured or changed

    @cached_property
    def contours(self) -> Sequence[np.ndarray]:
        return contours_of(self.mask)

    @property
    def amount(self) -> float:
        return amount(self.mask, self.preparation)

    @property
    def letters(self) -> float:
        return letters(self.mask, self.preparation)

    def upside_down(self) -> "Ink":
        frame = self.frame.moved(complex(*self.mask.shape[::-1]), -1)
        return Ink(self.mask[::-1, ::-1].copy(), frame, self.preparation)

    def as_scanned(self) -> "Ink":
        """Return the ink at the same scale, but lying as it does in the scan."""
        page, frame = _turned(
            255 - self.mask.view(np.uint8) * 255, self.frame, -np.angle(self.frame.step, deg=True)
        )
        return Ink(*_cropped(page < 128, page < 128, frame, False, self.preparation.margin), self.preparation)

    def without(self, clutter: np.ndarray, cell: int) -> "Ink":
        """Drop the components that are clutter, given its probability in square cells, and rescale the rest.

        The ink stays as it is if there is hardly any, or if little else would be left.
        """
        preparation = self.preparation
        if clutter.max() <= preparation.clutter_probability:
            return self
        components = Components(self.mask)
        chances = components.means(
            clutter[components.rows // cell, (components.starts + components.widths // 2) // cell]
        )
        # All of an unfamiliar script looks a little like clutter, so a component must stand out on its page.
        usual = np.quantile(
            chances, preparation.usual_clutter, weights=components.areas, method="inverted_cdf"
        )
        kept = chances < usual + preparation.clutter_excess * (1 - usual)
        left = components.areas[kept].sum()
        if (
            not preparation.least_writing <= left / components.areas.sum() <= 1 - preparation.notable_clutter
            or left < preparation.least_writing_pixels
        ):
            return self
        return self.rescaled(components.only(kept))

    def rescaled(self, changed: np.ndarray, error: float = 1) -> "Ink":
        """Crop a changed copy of its mask, and bring that back to the working scale."""
        preparation, most = self.preparation, self.preparation.most_rescaling
        mask, frame = _cropped(changed, changed, self.frame, False, preparation.margin)
        try:
            zoom = preparation.stroke_spacing / stroke_spacing(mask, preparation)
            zoom = error * float(np.clip(zoom, 1 / most, most))
        except PageError:  # too few strokes are left to measure
            zoom = 1
        mask = cv2.resize(mask.view(np.uint8) * 255, None, fx=zoom, fy=zoom) > 127
        return Ink(mask, frame.moved(0, 1 / zoom), preparation)


def extract_ink(scan: np.ndarray, preparation: Preparation = PREPARATION) -> Ink:
    """Return all the ink of an 8-bit grey scan that is known to hold nothing but handwriting."""
    flat = background.flattened(background.dark_on_light(scan, preparation), preparation)
    return ink_of(unruled(flat, background.levels(flat, preparation).threshold, preparation), preparation)


def unruled(flat: np.ndarray, threshold: int, preparation: Preparation) -> np.ndarray:
    """Return a flattened page without its long straight lines, or the page itself if it has none."""
    if abs(angle := deskew.tilt(flat <= threshold, preparation)) <= preparation.slight_tilt:
        return rules.without_rules(flat, threshold, preparation)
    level, frame = _turned(flat, Frame(0, 1, flat.shape[1], flat.shape[0]), angle)
    if (cleared := rules.without_rules(level, threshold, preparation)) is level:
        return flat
    # Only the lines' places are turned back, so the strokes are not resampled.
    lines = cv2.compare(cleared, level, cv2.CMP_GT)
    return cv2.max(flat, _warped(lines, -frame.origin / frame.step, 1 / frame.step, flat.shape[::-1], 0))


def ink_of(
    page: np.ndarray,
    preparation: Preparation,
    is_sideways: bool | None = None,
    within: tuple[slice, slice] = np.s_[0:, 0:],
) -> Ink:
    """Return the writing of a flattened page that has no rules, free of background and specks.

    Its lines are level, but it may be upside down: only a trained network can tell.
    Ink that a stored model will read needs that model's `preparation`.
    """
    levels, frame = background.levels(page, preparation), Frame(0, 1, page.shape[1], page.shape[0])
    if preparation.crops_to_writing:
        page, frame = page[within], frame.moved(complex(within[1].start, within[0].start))
    page, frame = _cropped(page, page <= levels.threshold, frame, 255, preparation.margin)
    if (
        abs(angle := deskew.tilt(page <= levels.threshold, preparation, is_sideways))
        > preparation.slight_tilt
    ):
        page, frame = _turned(page, frame, angle)
    spacing = _spacing(page <= levels.threshold, preparation)
    if is_sideways is None:
        is_sideways = deskew.is_sideways(page <= levels.threshold, spacing, preparation)
    if is_sideways:
        page, frame = _turned(page, frame, 90)
        spacing = _spacing(page <= levels.threshold, preparation)

    scale = preparation.stroke_spacing / spacing
    if spacing < preparation.min_spacing:
        raise PageError(NOT_WRITING)
    if page.size * scale**2 > preparation.max_working_pixels:
        raise PageError("the writing is too small for the size of the image; crop it to one page")
    if min(page.shape) * scale < 8:
        raise PageError(BLANK)
    # Resampling the grey levels, not a mask, keeps edges smooth on coarse scans.
    if scale < preparation.antialias_below:
        page = cv2.GaussianBlur(page, (0, 0), preparation.antialias_blur / scale)
    page = cv2.GaussianBlur(cv2.resize(page, None, fx=scale, fy=scale), (5, 5), preparation.smoothing)
    mask = _writing(page, levels, preparation)
    if np.count_nonzero(mask) < preparation.min_ink_pixels:
        raise PageError(BLANK)
    return Ink(*_cropped(mask, mask, frame.moved(0, 1 / scale), False, preparation.margin), preparation)


def _cropped(
    image: np.ndarray, mask: np.ndarray, frame: Frame, blank: int, margin: int
) -> tuple[np.ndarray, Frame]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    cropped = np.pad(image[y : y + height, x : x + width], margin, constant_values=blank)
    return cropped, frame.moved(complex(x - margin, y - margin))


def _turned(page: np.ndarray, frame: Frame, degrees: float) -> tuple[np.ndarray, Frame]:
    step, (height, width) = np.exp(1j * np.radians(degrees)), page.shape
    corners = np.array([0, width, 1j * height, width + 1j * height]) / step
    origin = complex(corners.real.min().round(), corners.imag.min().round()) * step
    size = round(np.ptp(corners.real)), round(np.ptp(corners.imag))
    return _warped(page, origin, step, size, 255), frame.moved(origin, step)


def _warped(
    image: np.ndarray, origin: complex, step: complex, size: tuple[int, ...], blank: int
) -> np.ndarray:
    placed = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    return cv2.warpAffine(
        image, placed, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=(blank,)
    )


def _spacing(mask: np.ndarray, preparation: Preparation) -> float:
    """Measure the strokes' spacing without the dust, which would pass for more strokes."""
    components = Components(mask)
    if not len(pens := components.widths[components.rows % 4 == 0]):
        raise PageError(BLANK)
    size = components.boxes()[:, 2:].max(1)
    typical = np.quantile(size, 0.5, weights=components.areas, method="inverted_cdf")
    dust = min(typical * preparation.dust_size, preparation.dust_pens * np.median(pens))
    return stroke_spacing(components.only(size > dust), preparation)


def _writing(page: np.ndarray, levels: background.Levels, preparation: Preparation) -> np.ndarray:
    """Return the ink without dots, dust, show-through and components far from any letter."""
    # A stroke ends at half its own darkness, so that blur does not widen it.
    darkest = cv2.erode(page, np.ones((preparation.stroke_reach,) * 2, np.uint8))
    halfway = darkest // 2 + int(levels.background / 2)
    components = Components((page <= halfway) & (page <= levels.threshold))
    boxes, dark = components.boxes(), components.touching(page <= levels.at(preparation.core_darkness))
    sides, spacing = boxes[:, 2:], preparation.stroke_spacing
    is_large = sides.min(1) > spacing / preparation.letters_in_a_spacing
    is_letter = dark & is_large & (components.areas < preparation.most_solid_letter * sides.prod(1))
    near, reach = np.zeros(np.array(page.shape) // 8 + 1, bool), preparation.letter_reach // 8
    for x, y, width, height in boxes[is_letter] // 8:
        near[max(y - reach, 0) : y + height + reach + 1, max(x - reach, 0) : x + width + reach + 1] = True
    column, row = (boxes[:, :2] + sides // 2).T // 8
    return components.only(
        dark & near[row, column] & (sides.max(1) > spacing / preparation.dots_in_a_spacing)
    )


def ink_to_png(ink: Ink) -> bytes:
    notes = PngImagePlugin.PngInfo()
    frame = ink.frame
    notes.add_text("frame", json.dumps([str(frame.origin), str(frame.step), *astuple(frame)[2:]]))
    png = io.BytesIO()
    Image.fromarray(~ink.mask).save(png, "PNG", pnginfo=notes, compress_level=1)
    return png.getvalue()


def read_ink(folder: Path, name: str) -> Ink:
    with Image.open(folder / f"{name}.png") as image:
        origin, step, *rest = json.loads(image.info["frame"])
        return Ink(np.asarray(image.convert("L")) == 0, Frame(complex(origin), complex(step), *rest))
