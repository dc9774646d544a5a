"""The one judgement of a page: whether it holds natural handwriting, and what each hand wrote."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce

import cv2
import numpy as np

from idiograph.io.raster import Raster
from idiograph.preprocessing import background
from idiograph.preprocessing.background import BLANK
from idiograph.preprocessing.components import Components
from idiograph.preprocessing.ink import Ink, extract_ink, ink_of, unruled
from idiograph.preprocessing.preparation import PREPARATION, Preparation
from idiograph.segmentation.erasing import handwriting_only, ink_levels, ink_only
from idiograph.segmentation.hands import Part, Signature, parted
from idiograph.segmentation.inks import Colour, unmixed
from idiograph.segmentation.layout import Layout
from idiograph.segmentation.repetition import twin_gap
from idiograph.segmentation.segmenter import Kind, Segmenter, Segmenting, packaged
from idiograph.utils.errors import PageError

REFUSALS = {
    Kind.PRINT: "it holds print or a typeface, and no natural handwriting",
    Kind.PICTURE: "it is a photograph or a drawing, and not handwriting",
}
MIRRORED = "the writing is mirrored; flip the image from left to right"
SET_ASIDE = {
    Kind.PRINT: "print",
    Kind.RULE: "rules or boxes",
    Kind.PICTURE: "stamps or pictures",
    Kind.EDGE: "edges or shadows",
}
OTHER_INK = "a few marks in another ink"


@dataclass(frozen=True, eq=False)
class Writing:
    """What one hand wrote on a page."""

    ink: Ink
    signature: Signature
    regions: np.ndarray  # x, y, width and height of each stretch of it, in the scan
    capitals: float  # log odds
    is_marking: bool = False  # in red, on a page that is written in another ink


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A page with no hands has either a `refusal`, or only a few strokes."""

    hands: list[Writing] = field(default_factory=list)  # from the top down
    as_one: Writing | None = None  # all of them, if they differ so little that they may be one
    refusal: str | None = None
    set_aside: list[str] = field(default_factory=list)
    has_several_inks: bool = False

    @cached_property
    def own(self) -> Writing:
        """The writing of a page that is said to be one person's: that of the hand that wrote most."""
        if not self.hands:
            raise PageError(self.refusal or BLANK)
        return self.as_one or max(self.hands, key=lambda hand: (not hand.is_marking, hand.signature.points))


def segment(
    raster: Raster,
    segmenter: Segmenter | None = None,
    preparation: Preparation = PREPARATION,
    mirror_odds: Callable[[Ink], float] | None = None,
) -> Segmentation:
    """Judge a page, by default as a model that is trained now will. Raise `PageError` if it is blank."""
    segmenter = segmenter or packaged()
    scan = background.dark_on_light(raster.grey, preparation)
    layout, segmenting = Layout(segmenter, scan, preparation), segmenter.segmenting
    flat, amounts = background.flattened(scan, preparation), layout.amounts()
    notable = segmenting.notable * amounts[Kind.HANDWRITING]
    set_aside = [name for kind, name in SET_ASIDE.items() if amounts[kind] > notable]
    if amounts[Kind.RULE] > notable:
        flat, layout = _without_rules(flat, layout, segmenter, preparation)
    amounts, poses = layout.amounts(), layout.poses()
    likeliest = max(REFUSALS, key=amounts.__getitem__)
    has_marks = amounts[likeliest] > max(segmenting.least_marks, amounts[Kind.HANDWRITING])
    if has_marks and layout.sureness() < segmenting.least_sure:
        return Segmentation(refusal=REFUSALS[likeliest])

    colours = _colours(raster, layout, segmenter) if scan is raster.grey else []
    try:
        inks = _by_ink(partial(_read, flat, layout, poses, segmenter, preparation), colours, segmenter)
    except PageError as error:
        if str(error) == BLANK and (has_marks or _has_strokes(flat, segmenting)):
            return Segmentation(set_aside=set_aside)
        raise
    found = _hands(inks, layout, segmenter)
    if not found.hands:
        return Segmentation(refusal=REFUSALS[Kind.PRINT])
    if _is_mirrored(poses[4:].max() - poses[:4].max(), found.own.ink, segmenting, mirror_odds):
        return Segmentation(refusal=MIRRORED)
    set_aside += found.set_aside + [OTHER_INK] * (sum(len(own) for own, _ in inks) < len(colours))
    return replace(found, set_aside=list(dict.fromkeys(set_aside)), has_several_inks=bool(colours))


Judge = Callable[[Raster], Segmentation]


def training_ink(raster: Raster, judge: Judge = segment) -> Ink:
    """Return the ink of a page in a data set. One that is not judged to be handwriting is taken whole."""
    with suppress(PageError):  # an earlier release may have let it in, and its data must still train
        return judge(raster).own.ink
    return extract_ink(raster.grey)


def _without_rules(
    flat: np.ndarray, layout: Layout, segmenter: Segmenter, preparation: Preparation
) -> tuple[np.ndarray, Layout]:
    """The network's pixels are too coarse to lift a rule off the strokes on it, so it looks again without."""
    with suppress(PageError):  # there may be no handwriting to take the ink level from
        if (
            cleared := unruled(flat, ink_levels(flat, layout, preparation).threshold, preparation)
        ) is not flat:
            return cleared, Layout(segmenter, cleared, preparation)
    return flat, layout


def _read(
    flat: np.ndarray,
    layout: Layout,
    poses: np.ndarray,
    segmenter: Segmenter,
    preparation: Preparation,
    colours: list[Colour],
) -> list[Part]:
    """Return the hands in some of the page's inks or, given none, in all."""
    if colours:  # one script over another looks like a scribble, so the network looks at each alone
        flat = ink_only(flat, layout, reduce(cv2.add, [colour.share for colour in colours]))
        layout = Layout(segmenter, flat, preparation)
    turns = int(poses[:4].argmax())
    ink = ink_of(
        handwriting_only(flat, layout, preparation), preparation, bool(turns % 2), layout.around_the_writing()
    )
    if poses[turns] - poses[(turns + 2) % 4] > segmenter.segmenting.clear_pose:
        ink = ink.upside_down() if turns in (1, 2) else ink
        ink = replace(ink, frame=replace(ink.frame, is_upright=True))
    return parted(ink, segmenter.signing, segmenter.parting)


def _hands(inks: list[tuple[list[Colour], list[Part]]], layout: Layout, segmenter: Segmenter) -> Segmentation:
    """Keep the parts that are no typeface."""
    parts = [
        (part, bool(own) and all(colour.is_red for colour in own)) for own, parts in inks for part in parts
    ]
    written = [
        (part, is_red)
        for part, is_red in parts
        if twin_gap(part.ink, segmenter.repeating) > segmenter.repeating.twin
    ]
    hands = [
        _writing(part, layout, is_red and not all(red for _, red in written)) for part, is_red in written
    ]
    hands.sort(key=lambda hand: (hand.is_marking, hand.regions[:, 1].min()))
    if len(written) < len(parts):
        return Segmentation(hands, set_aside=[SET_ASIDE[Kind.PRINT]])
    whole = parts[0][0].whole if len(inks) == 1 else None
    return Segmentation(hands, _writing(whole, layout) if whole else None)


def _is_mirrored(
    odds: float, ink: Ink, segmenting: Segmenting, mirror_odds: Callable[[Ink], float] | None
) -> bool:
    """A backhand in a script that the segmenter never saw can look mirrored, so the model has a say."""
    if mirror_odds is None:
        return odds > segmenting.surely_mirrored
    return odds > segmenting.maybe_mirrored and odds + mirror_odds(ink) > segmenting.mirrored


def _colours(raster: Raster, layout: Layout, segmenter: Segmenter) -> list[Colour]:
    if raster.colours is None:
        return []
    return unmixed(
        layout.padded(np.asarray(raster.colours.reduce(layout.step)), 255), layout.written, segmenter.unmixing
    )


def _by_ink(
    read: Callable[[list[Colour]], list[Part]], colours: list[Colour], segmenter: Segmenter
) -> list[tuple[list[Colour], list[Part]]]:
    """Return the hands in each set of inks. Two pens that may be in one hand are read together, and an
    ink with hardly any writing is left out.
    """
    inks, parting = [], segmenter.parting
    for colour in colours:
        with suppress(PageError):
            inks.append(([colour], read([colour])))
    inks.sort(key=lambda ink: -sum(part.signature.points for part in ink[1]))
    if not inks:
        return [([], read([]))]
    (own, parts), others = inks[0], []
    for more, theirs in inks[1:]:
        if max(part.signature.points for part in theirs) < parting.fewest_points:
            continue
        if (
            min(a.signature.contrast(b.signature) for a in parts for b in theirs) < parting.surely_two
            and more[0].is_red == own[0].is_red
        ):
            own = own + more
        else:
            others.append((more, theirs))
    return [(own, parts if len(own) == 1 else read(own)), *others]


def _writing(part: Part, layout: Layout, is_marking: bool = False) -> Writing:
    boxes = np.array([cv2.boundingRect(block.astype(np.float32)) for block in part.blocks])
    starts, ends = (
        edge.clip(0, [part.ink.frame.scan_width, part.ink.frame.scan_height])
        for edge in (boxes[:, :2], boxes[:, :2] + boxes[:, 2:])
    )
    regions = np.hstack([starts, ends - starts])
    return Writing(
        part.ink,
        part.signature,
        regions[regions[:, 1].argsort()],
        layout.capitals(np.vstack(part.blocks)[::8]),
        is_marking,
    )


def _has_strokes(flat: np.ndarray, segmenting: Segmenting) -> bool:
    """Whether a page with too little writing to measure has a letter, not just dust, holes or rules."""
    flat = cv2.blur(flat, (3, 3))
    components = Components(flat < np.median(flat) - segmenting.faintest_letter)
    sides = components.boxes()[:, 2:]
    short, long = sides.min(1), sides.max(1)
    sized = (short >= segmenting.smallest_letter) & (long <= np.minimum(8 * short, segmenting.longest_word))
    return bool((sized & (components.areas < 0.5 * short * long)).any())
