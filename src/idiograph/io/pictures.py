"""Pictures of pages with the agent's work on them, and of single patches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from idiograph.recognition.features import PatchScores


LONGEST_SIDE, PATCH_SIDE = 1400, 480
CONTEXT = 0.4  # of a patch's longer side, all round
OUTLINE, WHITE = (90, 40, 10), (255, 255, 255)  # blue, green, red
HEAT = np.array([40, 120, 255])
SET_ASIDE = np.array([0.5, 0.62, 0.12])  # how much of each colour a mark that was set aside takes
HEAT_CELL = 4  # pixels of the picture


def heat_map(page: np.ndarray, patch_scores: "PatchScores") -> bytes:
    """Return a JPEG of a grey page, orange where its patches score high, with the picked ones outlined."""
    page, zoom = reduced(page)
    total, count = np.zeros((2, *(side // HEAT_CELL + 1 for side in page.shape)), np.float32)
    for (left, top, right, bottom), score in zip(
        _corners(patch_scores.boxes * zoom / HEAT_CELL), patch_scores.scores, strict=True
    ):
        total[top:bottom, left:right] += score
        count[top:bottom, left:right] += 1
    heat = cv2.GaussianBlur(total / count.clip(1), (0, 0), 1.5)[..., None]
    tint = cv2.resize((255 - 0.8 * heat**2 * (255 - HEAT)).astype(np.uint8), page.shape[::-1])
    picture = cv2.multiply(cv2.cvtColor(page, cv2.COLOR_GRAY2BGR), tint, scale=1 / 255)
    for (left, top, right, bottom), row in zip(
        _corners(patch_scores.boxes[patch_scores.picks] * zoom), patch_scores.picks, strict=True
    ):
        cv2.rectangle(picture, (left, top), (right, bottom), OUTLINE, 1)
        cv2.rectangle(picture, (left, top), (left + 38, top + 16), OUTLINE, cv2.FILLED)
        label, place = f"{patch_scores.scores[row]:.2f}", (left + 3, top + 13)
        cv2.putText(picture, label, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, WHITE, 1, cv2.LINE_AA)
    return jpeg(picture)


def weighed_picture(page: np.ndarray, points: np.ndarray) -> bytes:
    """Return a JPEG of a grey page on which all is pink but the ink at these points (x, y)."""
    page, zoom = reduced(page)
    weighed = np.zeros_like(page)
    x, y = (points * zoom).astype(int).clip(0, np.subtract(page.shape[::-1], 1)).T
    weighed[y, x] = 1
    is_weighed = cv2.dilate(weighed, np.ones((5, 5), np.uint8))[..., None] > 0
    darkness = cv2.subtract(np.full_like(page, np.median(page)), page)[..., None]
    return jpeg((255 - darkness * np.where(is_weighed, 1, SET_ASIDE)).astype(np.uint8))


def patch_picture(page: np.ndarray, box: Sequence[int]) -> bytes:
    """Return a JPEG of a box on a grey page, outlined, amid the writing around it."""
    x, y, width, height = box
    margin = round(CONTEXT * max(width, height)) + 1
    left, top = max(x - margin, 0), max(y - margin, 0)
    crop = page[top : y + height + margin, left : x + width + margin]
    zoom = PATCH_SIDE / max(crop.shape)
    size = [max(round(side * zoom), 1) for side in crop.shape[::-1]]
    crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    picture = cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
    start = np.array([x - left, y - top])
    corners = (np.array([start, np.add(start, (width, height))]) * zoom).astype(int).tolist()
    cv2.rectangle(picture, corners[0], corners[1], HEAT.tolist(), 2)
    return jpeg(picture)


def reduced(page: np.ndarray, longest_side: int = LONGEST_SIDE) -> tuple[np.ndarray, float]:
    """Return the page no larger than this, and the zoom."""
    zoom = min(1, longest_side / max(page.shape))
    size = [max(round(side * zoom), 1) for side in page.shape[::-1]]
    return cv2.resize(page, size, interpolation=cv2.INTER_AREA), zoom


def jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _corners(boxes: np.ndarray) -> list[list[int]]:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(0).astype(int).tolist()
