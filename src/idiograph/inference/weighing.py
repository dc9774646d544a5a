"""Weighing questioned pages against known ones, and ranking a gallery's writers for a page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from idiograph.inference import verbal_scale
from idiograph.inference.grouping import Group, are_comparable, grouped, regions_of, shares_of
from idiograph.inference.hands import Hand
from idiograph.inference.pages import TOO_LITTLE, Page
from idiograph.recognition.features import Embedding
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.likelihood_ratios import Finding
from idiograph.recognition.model import Model

Answer = dict[str, Any]
SAME, DIFFERENT, INCONCLUSIVE, COPIES = "same writer", "different writers", "inconclusive", "copies"
DECIMALS = 4

NAMED, NONE_OF_THESE = "named", "none of these"

ARE_COPIES = "these are copies of one sheet, so their likeness is no evidence"
OTHER_CASE = "capitals can't be compared with lower case; give known writing of the same kind"
IN_CAPITALS = "the writing is in capitals, which can't be compared with pages in lower case"
DISAGREE = "the known writing is not all by one hand; give only the known writer's"


@dataclass(frozen=True)
class Comparison:
    questioned: Sequence[Page]
    known: Sequence[Page]  # as given, with any that did not count
    groups: Sequence[Group]  # the questioned hands
    weighed: Sequence[Hand]  # of both sides: those that the answer rests on
    answer: Answer

    @property
    def counted(self) -> list[Page]:
        pages = *self.questioned, *self.known
        return [page for page in pages if {*page.hands, *page.known_hands} & set(self.weighed)]


@dataclass(frozen=True)
class Outcome:
    """One questioned hand against the known writing."""

    finding: Finding
    weighed: Group
    disagreeing: Sequence[str] = ()

    @property
    def standing(self) -> tuple[bool, bool, float]:
        """A writer is excluded from a page only if they are excluded from every hand on it."""
        return self.finding.same, bool(self.finding.inconclusive), self.finding.score


def compare(model: Model, questioned: Sequence[Page], known: Sequence[Page]) -> Comparison:
    """Weigh each questioned hand. No sheet counts twice, and none is evidence for itself."""
    (asked, asked_twice), (given, given_twice) = distinct(questioned), distinct(known)
    across = [
        (a, b) for a in asked for b in given if _may_be_copies(model, a, b) and a.is_near_duplicate_of(b)
    ]
    independent = [page for page in given if all(page is not copy for _, copy in across)]
    groups = grouped(model, [page.hands for page in asked])
    if groups and any(page.known_hands for page in independent or given):
        outcomes = [_weigh(model, group, independent or given) for group in groups]
    else:
        outcomes = [Outcome(_unreadable(model, (independent or given) if groups else asked), [])]
    best = max(
        (
            outcome
            for outcome in outcomes
            if not _is_about_marking(outcome)
            or outcome.finding.log10_lr >= model.calibration.deciding.marking
        ),
        key=lambda outcome: outcome.standing,
        default=outcomes[0],
    )
    answer = _in_words(model, best.finding, not independent)
    if len(outcomes) > 1 and independent:
        each = [_in_words(model, outcome.finding, False) for outcome in outcomes]
        answer |= _by_hand(groups, each, outcomes.index(best))
    remarks = {
        "copies": [[a.name, b.name] for a, b in (*across, *asked_twice, *given_twice)],
        "disagreeing": list(best.disagreeing),
        "not_weighed": [
            {"page": page.name, "reason": page.refusal}
            for page in (*asked, *given)
            if page.refusal and best.weighed
        ],
    }
    weighed = [hand for hand in best.weighed if independent or any(hand in group for group in groups)]
    return Comparison(
        questioned, known, groups, weighed, answer | {key: said for key, said in remarks.items() if said}
    )


def _is_about_marking(outcome: Outcome) -> bool:
    return any(hand.is_marking for hand in outcome.weighed)


def distinct(pages: Sequence[Page]) -> tuple[list[Page], list[tuple[Page, Page]]]:
    """Return one page for each sheet, and the pairs of copies."""
    kept: list[Page] = []
    copies = []
    for page in pages:
        twins = [other for other in kept if other.is_near_duplicate_of(page)]
        copies += [(twin, page) for twin in twins]
        if all(map(page.is_fuller_than, twins)):
            kept = [other for other in kept if other not in twins] + [page]
    return kept, copies


def _may_be_copies(model: Model, a: Page, b: Page) -> bool:
    """Most pairs of a long table are by different writers, and need no closer look."""
    if not len(a.hands) == len(b.hands) == 1:
        return True
    finding = model.weigh([a.hands[0].embedding], [b.hands[0].embedding])
    return finding.same or bool(finding.inconclusive)


def _weigh(model: Model, asked: Group, known: Sequence[Page]) -> Outcome:
    """Known hands that disagree are weighed apart. They give an answer if it doesn't matter which is meant,
    or if one wrote most of it and no other is supported against it.
    """
    pages = [[hand for hand in page.known_hands if are_comparable(model, asked, hand)] for page in known]
    if not (groups := grouped(model, pages)):
        hands = [*asked, *(hand for page in known for hand in page.known_hands)]
        outcome = _outcome(model, asked, hands[len(asked) :])
        in_capitals = [hand for hand in hands if hand.capitals > model.segmenter.segmenting.capitals]
        return (
            outcome if outcome.finding.inconclusive else _undecided(outcome, _about(OTHER_CASE, in_capitals))
        )
    outcomes, shares = [_outcome(model, asked, group) for group in groups], shares_of(groups, pages)
    main = outcomes[shares.argmax()]
    if len(groups) == 1:
        return main
    if shares.max() >= model.calibration.deciding.main_hand and main.finding.same == any(
        outcome.finding.same for outcome in outcomes
    ):
        return replace(
            main, disagreeing=_names([hand for page in pages for hand in page if hand not in main.weighed])
        )
    everyone = [hand for page in pages for hand in page]
    if len({outcome.standing[:2] for outcome in outcomes}) == 1:
        return replace(
            min(outcomes, key=lambda outcome: abs(outcome.finding.log10_lr)), disagreeing=_names(everyone)
        )
    return replace(_undecided(main, _about(DISAGREE, everyone)), disagreeing=_names(everyone))


def _outcome(model: Model, asked: Group, known: Group) -> Outcome:
    outcome = Outcome(
        model.weigh(*([hand.embedding for hand in side] for side in (asked, known))), asked + known
    )
    if reason := outcome.finding.inconclusive:
        return _undecided(
            outcome, _about(reason, [hand for hand in asked + known if model.doubt(hand.embedding) == reason])
        )
    return outcome


def _undecided(outcome: Outcome, reason: str) -> Outcome:
    return replace(outcome, finding=Finding(outcome.finding.score, 0.0, False, reason))


def _unreadable(model: Model, pages: Sequence[Page]) -> Finding:
    """Return why nothing can be concluded from pages that have no hand."""
    reasons = [f"{page.name}: {page.refusal}" for page in pages if page.refusal]
    return Finding(0.0, 0.0, False, "; ".join(reasons) or _about(TOO_LITTLE, pages))


def _names(named: Sequence[Hand | Page]) -> list[str]:
    return list(dict.fromkeys(each.name for each in named))


def _about(reason: str, named: Sequence[Hand | Page]) -> str:
    return f"{reason} ({', '.join(_names(named))})" if named else reason


def _in_words(model: Model, finding: Finding, are_copies: bool) -> Answer:
    verdict, reason = (COPIES, ARE_COPIES) if are_copies else (INCONCLUSIVE, finding.inconclusive)
    verdict = verdict if reason else SAME if finding.same else DIFFERENT
    log10_lr = 0.0 if reason else round(finding.log10_lr, 2) + 0.0
    return {
        "same": verdict in (SAME, COPIES),
        "score": round(finding.score, DECIMALS),
        "log10_lr": log10_lr,
        "verdict": verdict,
        "verbal": verbal_scale.verbal(log10_lr),
        "calibrated": model.calibration.calibrated,
    } | ({"reason": reason} if reason else {})


def _by_hand(groups: Sequence[Group], answers: Sequence[Answer], best: int) -> Answer:
    each = [{"hand": number} | answer for number, answer in enumerate(answers, 1)]
    return {"hand": best + 1, "hands": len(groups), "regions": regions_of(groups), "by_hand": each}


def ranked(model: Model, known: Identifier, page: Page, top: int) -> Answer:
    """The answer is about the hand that wrote most, among those that are named if any is."""
    if not page.hands:
        return {"writer": None, "candidates": [], "verdict": INCONCLUSIVE, "reason": page.doubt(model)}
    answers = [candidates_for(model, known, hand.embedding, top) for hand in page.hands]
    for hand, answer in zip(page.hands, answers, strict=True):
        if answer["verdict"] == NONE_OF_THESE and hand.capitals > model.segmenter.segmenting.capitals:
            answer.update(verdict=INCONCLUSIVE, reason=IN_CAPITALS)
    if len(answers) == 1:
        return answers[0]

    def standing(at: int) -> tuple[int, bool, int]:
        verdict, hand = answers[at]["verdict"], page.hands[at]
        return [NONE_OF_THESE, INCONCLUSIVE, NAMED].index(verdict), not hand.is_marking, hand.signature.points

    best = max(range(len(answers)), key=standing)
    return answers[best] | _by_hand([[hand] for hand in page.hands], answers, best)


def candidates_for(model: Model, known: Identifier, embedding: Embedding, top: int) -> Answer:
    """The first is named, unless nothing can be concluded or the verifier finds too little similarity."""
    candidates: list[Answer] = []
    named, doubt = False, model.doubt(embedding)
    if len(known.writers):  # all may have been withdrawn
        responses = known(embedding.vector, model.identifier.shortlisting)
        scores, writers = responses.topk(min(max(top, 1), len(known.writers)))
        named = not doubt and model.is_named(known, embedding, responses)
        candidates = [
            {"writer": str(known.writers[writer]), "score": round(score, DECIMALS)}
            for writer, score in zip(writers.tolist(), scores.tolist(), strict=True)
        ]
    verdict = (
        {"verdict": INCONCLUSIVE, "reason": doubt}
        if doubt
        else {"verdict": NAMED if named else NONE_OF_THESE}
    )
    return {"writer": candidates[0]["writer"] if named else None, "candidates": candidates} | verdict
