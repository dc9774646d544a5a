"""Handwriting to compose pages from: real ink lifted off its paper, simulated hands, and archive pages."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from defusedxml import ElementTree

from idiograph import synthetic
from idiograph.io.scans import read_scan
from idiograph.preprocessing import background
from idiograph.preprocessing.components import Components
from idiograph.preprocessing.ink import extract_ink
from idiograph.preprocessing.preparation import PREPARATION, STROKE_SPACING
from idiograph.preprocessing.scale import stroke_spacing
from idiograph.segmentation.segmenter import Kind
from idiograph.synthetic.hand import in_capitals, make_hand

SPACING = 20  # of the strokes in all that is kept here
UNKNOWN = 255  # a label that teaches nothing


@dataclass(frozen=True)
class Writing:
    ink: np.ndarray  # white on black
    capitals: bool = False


def lifted(file: Path) -> np.ndarray:
    """Return the ink of a clean page with all its greys, and nothing that lies away from the strokes."""
    ink, flat = extract_ink(grey := read_scan(file)), background.flattened(grey, PREPARATION)
    zoom = SPACING / STROKE_SPACING
    if ink.frame.was_sideways:  # none of these pages is
        ink = ink.as_scanned()
    near = cv2.resize(cv2.dilate(ink.mask.view(np.uint8), np.ones((11, 11))), None, fx=zoom, fy=zoom)
    darkness = ink.frame.moved(0, 1 / zoom).sampled(255 - flat, near.shape) * near
    return cv2.convertScaleAbs(darkness, alpha=255 / np.percentile(darkness[near > 0], 98))


def simulated(writer: int, rng: np.random.Generator, capitals: bool) -> Writing:
    hand = make_hand(writer, seed=1)  # not the demo's hands
    hand = in_capitals(hand, rng) if capitals else hand if writer % 2 else replace(hand, flourishes={})
    page = synthetic.write_page(writer, str(rng.choice(synthetic.SPEEDS)), lines=5, hand=hand).image
    page = cv2.resize(page, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    return Writing(cv2.convertScaleAbs(cv2.subtract(np.full_like(page, 230), page), alpha=1.4), capitals)


def archive_page(file: Path, alto: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return a real page and its labels, from the outlines of the lines and stamps in its ALTO file."""
    grey, layout = read_scan(file), ElementTree.parse(alto)
    tags = {tag.get("ID"): tag.get("LABEL") for tag in layout.iterfind(".//{*}OtherTag")}
    labels, written = np.full_like(grey, UNKNOWN), np.zeros_like(grey)

    def points(text: str) -> np.ndarray:
        return np.array(text.split(), float).reshape(-1, 2).astype(np.int32)

    for part in [*layout.iterfind(".//{*}TextBlock"), *layout.iterfind(".//{*}TextLine")]:
        if (shape := part.find("{*}Shape/{*}Polygon")) is None:
            continue
        outline = [points(shape.get("POINTS"))]
        if tags.get(part.get("TAGREFS")) == "StampZone":
            cv2.fillPoly(labels, outline, (Kind.PICTURE,))
        elif baseline := part.get("BASELINE"):
            cv2.fillPoly(written, outline, (1,))
            run, rise = points(baseline)[-1] - points(baseline)[0]
            if run > 5 * abs(rise):
                cv2.fillPoly(labels, outline, (Kind.HANDWRITING,))

    flat, lines = background.flattened(grey, PREPARATION), labels == Kind.HANDWRITING
    levels = background.levels(np.where(lines, flat, np.uint8(np.median(flat))), PREPARATION)
    spacing = stroke_spacing((flat < levels.threshold) & lines)
    marks = Components((flat < levels.at(0.3)) & (cv2.dilate(written, np.ones((25, 25))) == 0))
    sides = marks.boxes()[:, 2:].max(1)
    drawn = marks.only((sides > 9 * spacing) & (marks.areas < 0.45 * spacing * sides))
    labels[(cv2.dilate(drawn.view(np.uint8), np.ones((7, 7))) > 0) & (labels == UNKNOWN)] = Kind.RULE
    rim = np.pad(np.zeros(np.subtract(grey.shape, 100), bool), 50, constant_values=True)
    labels[rim & (written == 0)] = Kind.EDGE
    inked = cv2.dilate((flat < levels.at(0.25)).view(np.uint8), np.ones((5, 5))) > 0
    labels[lines & ~inked] = Kind.BACKGROUND
    zoom = SPACING / spacing
    grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return grey, cv2.resize(labels, grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
