"""The hands on one page, as a model has read them. It has a say where the segmenter is unsure."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from idiograph.inference.input_pages import InputPage
from idiograph.preprocessing.near_duplicates import NearDuplicateMatcher
from idiograph.recognition.features import Embedding
from idiograph.recognition.model import Model
from idiograph.segmentation.hands import Signature
from idiograph.segmentation.pages import Segmentation, Writing


@dataclass(frozen=True, eq=False)
class Hand:
    """What one hand wrote on one page, without its picture."""

    name: str  # of the page
    page_number: int
    places: tuple[int, ...]  # among the hands that the segmenter found; none for its reading of them as one
    embedding: Embedding
    signature: Signature
    regions: list[list[int]]  # on the whole page, also where a region was read
    capitals: float
    is_marking: bool
    matcher: NearDuplicateMatcher


def hands_of(
    model: Model, found: Segmentation, page: InputPage, number: int
) -> tuple[list[Hand], list[Hand]]:
    """Return the hands, and those that count if the page is said to be one person's.

    That claim leaves out marking, and settles a doubt in favour of one hand.
    """

    def read(writing: Writing, *places: int) -> Hand:
        return Hand(
            page.name,
            number,
            places,
            model.extractor.embed(writing.ink),
            writing.signature,
            np.add(writing.regions, (*(page.region or (0, 0))[:2], 0, 0)).tolist(),
            writing.capitals,
            writing.is_marking,
            NearDuplicateMatcher(writing.ink.mask, model.calibration.matching),
        )

    hands = _joined(
        model,
        [read(hand, place) for place, hand in enumerate(found.hands)],
        model.calibration.deciding.one_hand,
    )
    known = _joined(model, [hand for hand in hands if not hand.is_marking], 0)
    if found.as_one and len(known) == 1:
        known = [read(found.as_one)]
    return known if len(hands) == 1 else hands, known


def _joined(model: Model, hands: list[Hand], enough: float) -> list[Hand]:
    """Join the hands that are one after all, for which a log10 ratio of `enough` always does."""
    for a, b in combinations(hands, 2):
        if a.is_marking == b.is_marking and _are_one(model, a, b, enough):
            points = [a.signature.points, b.signature.points]
            both = replace(
                a if points[0] > points[1] else b,
                places=a.places + b.places,
                embedding=replace(
                    model.joined([a.embedding, b.embedding]), is_known_script=a.embedding.is_known_script
                ),
                signature=Signature(
                    np.average([a.signature.halves, b.signature.halves], 0, points), sum(points)
                ),
                regions=sorted(a.regions + b.regions, key=lambda region: region[1]),
            )
            return _joined(model, [both if hand is a else hand for hand in hands if hand is not b], enough)
    return hands


def _are_one(model: Model, a: Hand, b: Hand, enough: float) -> bool:
    contrast, parting = a.signature.contrast(b.signature), model.segmenter.parting
    if contrast > parting.surely_two:
        return False
    # In a script that the model doesn't know, everyone looks alike to it.
    has_a_say = a.embedding.is_known_script and b.embedding.is_known_script
    log10_lr = model.weigh([a.embedding], [b.embedding]).log10_lr if has_a_say else 0
    least = parting.steepness * (contrast - parting.likely_two)
    return log10_lr > min(enough, least)
