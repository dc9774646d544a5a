"""Which hands on several pages are one person's, and which can be compared at all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from idiograph.inference.hands import Hand
from idiograph.recognition.model import Model
from idiograph.utils.boxes import BOX

Group = list[Hand]


def grouped(model: Model, pages: Sequence[Sequence[Hand]]) -> list[Group]:
    """Join the hands of some pages unless the evidence is against it, by average linkage.

    The groups are in the order in which they first appear. Two hands of one page stay apart.
    """
    hands = [hand for page in pages for hand in page]
    if sum(map(bool, pages)) < 2:
        return [[hand] for hand in hands]
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    calibration, two_hands = model.calibration, model.calibration.deciding.two_hands
    vectors = torch.stack([hand.embedding.vector for hand in hands])
    evidence = calibration.log10_lrs(model.verifier.compare(vectors, vectors))
    # Half the evidence for two writers will do where the outlines also differ.
    differ = (
        np.array([[a.signature.contrast(b.signature) for b in hands] for a in hands])
        > model.segmenter.parting.likely_two
    )
    against = evidence * (1 + differ) / two_hands  # from 1, they disagree
    is_judged = np.array([not model.doubt(hand.embedding) for hand in hands])
    page_of = np.repeat(np.arange(len(pages)), list(map(len, pages)))
    distances = np.where(page_of[:, None] == page_of, 2 * len(hands) ** 2, np.clip(against, 0, 2))[
        np.ix_(is_judged, is_judged)
    ]
    labels = np.ones(len(hands), int)
    if is_judged.sum() > 1:
        labels[is_judged] = fcluster(linkage(squareform(distances, checks=False), "average"), 1, "distance")
        # A page with a few words can't disagree, so it goes with the most.
        labels[~is_judged] = np.bincount(labels[is_judged]).argmax()
    return [
        [hand for hand, own in zip(hands, labels, strict=True) if own == label]
        for label in dict.fromkeys(labels)
    ]


def shares_of(groups: Sequence[Group], pages: Sequence[Sequence[Hand]]) -> np.ndarray:
    """Return how much of the writing is each group's. Every page counts once, however full it is."""
    share = {
        hand: hand.signature.points / sum(each.signature.points for each in page)
        for page in pages
        for hand in page
    }
    sums = np.array([sum(share[hand] for hand in group) for group in groups])
    return sums / sums.sum()


def capitals_of(group: Group) -> float:
    return float(
        np.average([hand.capitals for hand in group], weights=[hand.signature.points for hand in group])
    )


def are_comparable(model: Model, group: Group, other: Hand) -> bool:
    """Capitals and lower case share too few forms for a difference to mean anything."""
    low, high = sorted([capitals_of(group), other.capitals])
    segmenting = model.segmenter.segmenting
    return not (low < segmenting.capitals < high and high - low > segmenting.other_case)


def regions_of(groups: Sequence[Group]) -> list[dict[str, Any]]:
    return [
        {"hand": number, "page_number": hand.page_number} | dict(zip(BOX, region, strict=True))
        for number, group in enumerate(groups, 1)
        for hand in group
        for region in hand.regions
    ]
