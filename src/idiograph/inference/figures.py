"""The pictures of a report: pages with what was weighed on them, and patches beside their nearest matches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from idiograph.inference.hands import Hand
from idiograph.inference.pages import Page, judged
from idiograph.io import pictures
from idiograph.recognition.features import PatchScores
from idiograph.recognition.model import Model
from idiograph.utils.boxes import iou
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.threads import thread_map

MOST_FIGURES = 4  # for each side of a comparison
TELLING_PATCHES, MAX_IOU = 6, 0.1


@dataclass(frozen=True, eq=False)
class PageFigure:
    page: Page
    size: tuple[int, ...]  # of the scan: width and height
    jpeg: bytes
    hands: Sequence[Hand]
    hand_of: Sequence[Hand]  # each patch
    patch_scores: PatchScores  # its boxes are on the whole page, also where a region was read
    grey: np.ndarray  # no larger than the patches' pictures need
    zoom: float  # of `grey`

    @property
    def picked(self) -> list[list[int]]:
        return self.patch_scores.boxes[self.patch_scores.picks].tolist()


@dataclass(frozen=True)
class Patch:
    figure: PageFigure
    row: int

    @property
    def box(self) -> list[int]:
        return self.figure.patch_scores.boxes[self.row].tolist()

    @property
    def hand(self) -> Hand:
        return self.figure.hand_of[self.row]

    @property
    def score(self) -> float:
        return float(self.figure.patch_scores.scores[self.row])

    @property
    def style(self) -> np.ndarray:
        return self.figure.patch_scores.styles[self.row]

    @property
    def jpeg(self) -> bytes:
        return pictures.patch_picture(self.figure.grey, [round(side * self.figure.zoom) for side in self.box])


def figures_of(
    model: Model, pages: Sequence[Page], are_known: bool = False, most: int = MOST_FIGURES
) -> list[PageFigure]:
    """Picture the pages with the most writing, in their order."""
    fullest = sorted(pages, key=lambda page: -page.letters)[:most]
    return list(thread_map(partial(_figure, model, are_known), [page for page in pages if page in fullest]))


def telling(figures: Sequence[PageFigure], weighed: Sequence[Hand]) -> list[Patch]:
    """Return the agent's best picks, passing over any that shows mostly what a better one does."""
    picks = [Patch(figure, row) for figure in figures for row in figure.patch_scores.picks.tolist()]
    chosen: list[Patch] = []
    for patch in sorted(_written_by(weighed, picks), key=lambda patch: -patch.score):
        taken = [other.box for other in chosen if other.figure is patch.figure]
        if not taken or iou(np.array([patch.box]), np.array(taken)).max() <= MAX_IOU:
            chosen.append(patch)
    return chosen[:TELLING_PATCHES]


def nearest(patches: Sequence[Patch], figures: Sequence[PageFigure], weighed: Sequence[Hand]) -> list[Patch]:
    """Return the closest in style to each patch, among all the inked patches of these pages."""
    inked = [Patch(figure, row) for figure in figures for row in range(len(figure.patch_scores.boxes))]
    if not (inked := _written_by(weighed, inked)):
        return []
    styles = np.stack([patch.style for patch in inked])
    return [inked[(styles @ patch.style).argmax()] for patch in patches]


def _written_by(hands: Sequence[Hand], patches: Sequence[Patch]) -> list[Patch]:
    return [patch for patch in patches if patch.hand in hands]


def _figure(model: Model, is_known: bool, page: Page) -> PageFigure:
    try:
        again = judged(model, replace(page.input_page, page=page.source.page))
    except PageError:
        again = None
    if again is None or again.source != page.source:
        raise IdiographError(f"{page.name} changed while it was being examined; try again")
    hands, found = page.known_hands if is_known else page.hands, again.segmentation
    owned = [
        (hand, part.ink) for hand in hands for part in [found.hands[at] for at in hand.places] or [found.own]
    ]
    inks = [ink for _, ink in owned]
    each, corner = list(map(model.extractor.score_patches, inks)), (page.input_page.region or (0, 0))[:2]
    read = [scores.ink or ink for scores, ink in zip(each, inks, strict=True)]
    points = [ink.frame.points_in_scan(2 * np.argwhere(ink.mask[::2, ::2])[:, ::-1]) for ink in read]
    return PageFigure(
        page,
        again.raster.grey.shape[::-1],
        pictures.weighed_picture(again.raster.grey, np.vstack([np.zeros((0, 2)), *points]) + corner),
        hands,
        [hand for (hand, _), scores in zip(owned, each, strict=True) for _ in scores.boxes],
        _joined(each, corner),
        *pictures.reduced(again.raster.grey, 2 * pictures.LONGEST_SIDE),
    )


def _joined(each: Sequence[PatchScores], corner: Sequence[int]) -> PatchScores:
    if not each:
        return PatchScores(np.zeros((0, 4), int), np.zeros(0), np.zeros((0, 0)), np.zeros(0, int))
    firsts = np.cumsum([0, *(len(scores.boxes) for scores in each)])
    return PatchScores(
        np.vstack([scores.boxes for scores in each]) + np.array([*corner, 0, 0]),
        np.concatenate([scores.scores for scores in each]),
        np.vstack([scores.styles for scores in each]),
        np.concatenate([first + scores.picks for first, scores in zip(firsts, each, strict=False)]),
    )
