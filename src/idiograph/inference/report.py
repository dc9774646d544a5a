"""An examination as one self-contained, printable HTML page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version

from idiograph.inference import answers, figures, training_set
from idiograph.inference import verbal_scale as scale
from idiograph.inference.grouping import Group
from idiograph.inference.hands import Hand
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import Page, read_each
from idiograph.inference.weighing import Answer, Comparison, compare, ranked
from idiograph.io.scans import Scan
from idiograph.recognition.identifier import TOP, Identifier
from idiograph.recognition.model import Model
from idiograph.utils.errors import PageError
from idiograph.utils.templates import render

MOST_PAGES_OF_HANDS = 50  # that are pictured of one document
MOST_KNOWN_PAGES = 8  # of a first candidate, who may have hundreds

ScansOf = Callable[[str], Sequence[Scan | InputPage]]


@dataclass(frozen=True)
class Question:
    """Who wrote these pages, with the comparison for each writer who was weighed."""

    name: str
    pages: Sequence[Page]  # none if the answer is an error
    answer: Answer
    comparisons: Mapping[str, Comparison] = field(default_factory=dict)
    notes: Sequence[str] = ()
    groups: Sequence[Group] = ()  # its hands

    @property
    def numbers(self) -> dict[Hand, int]:
        """Each hand's number, where there are several."""
        return {hand: at for at, group in enumerate(self.groups, 1) for hand in group if len(self.groups) > 1}

    @property
    def copies(self) -> list[tuple[str, ...]]:
        found = (comparison.answer.get("copies", []) for comparison in self.comparisons.values())
        return list(dict.fromkeys(tuple(pair) for pairs in found for pair in pairs))

    def why_not(self, page: Page) -> str | None:
        """Return why a page's writing was not weighed, if it has any."""
        if any(page.name in pair for pair in self.copies):
            return "it is a copy"
        if any(page.name in each.answer.get("disagreeing", ()) for each in self.comparisons.values()):
            return "it disagrees with other known writing"
        return "it is in another hand or letter case" if page.hands else None


def render_report(model: Model, kind: str, questions: Sequence[Question], title: str = "") -> str:
    """`kind` is verify, identify, case or hands."""

    @cache  # a suspect's pages serve every questioned document
    def figures_of(*pages: Page, are_known: bool = False) -> list[figures.PageFigure]:
        return figures.figures_of(
            model, pages, are_known, MOST_PAGES_OF_HANDS if kind == "hands" else figures.MOST_FIGURES
        )

    return render(
        __file__,
        kind=kind,
        title=title,
        questions=questions,
        model=model,
        calibration=model.calibration,
        figures_of=figures_of,
        telling=figures.telling,
        nearest=figures.nearest,
        trained_on=lambda page: training_set.trained_on_page(model, page),
        scale=scale,
        made=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        release=version("idiograph"),
    )


def verify_with_report(
    model: Model, questioned: Scan | InputPage, known: Sequence[Scan | InputPage]
) -> tuple[Answer, str | None]:
    """Return the answer and, unless that is an error, its report."""
    answer, comparison = answers.verify_one(model, [InputPage.of(scan) for scan in (questioned, *known)])
    return answer, report_of_comparison(model, answer, comparison) if comparison else None


def report_of_comparison(model: Model, answer: Answer, comparison: Comparison) -> str:
    return render_report(
        model,
        "verify",
        [Question(answer["a"], comparison.questioned, answer, {"": comparison}, (), comparison.groups)],
    )


def report_of_hands(model: Model, documents: Iterable[answers.Document]) -> str:
    questions = [
        Question(answer["page"], pages, answer, groups=groups) for answer, pages, groups in documents
    ]
    return render_report(model, "hands", questions)


def identify_with_report(
    model: Model,
    scans: Iterable[Scan | InputPage],
    gallery: Identifier | None = None,
    scans_of: ScansOf | None = None,
    top: int = TOP,
    left_out: Sequence[str] = (),
) -> tuple[list[Answer], str]:
    """Return an answer for each page, and one report of them all.

    `scans_of` gives the scans of a writer in `gallery`. Those of the model's own are sought in its workspace.
    """
    if gallery is None:
        gallery, scans_of = model.identifier, partial(training_set.scans_of_writer, model)
    input_pages, questions = list(map(InputPage.of, scans)), []
    for input_page, page in zip(input_pages, read_each(model, input_pages), strict=True):
        if isinstance(page, PageError):
            questions.append(Question(input_page.name, [], {"page": input_page.name, "error": str(page)}))
        else:
            answer = {"page": page.name} | ranked(model, gallery, page, top)
            question = _with_first_candidate(model, page, answer, scans_of, len(gallery.writers))
            questions.append(replace(question, groups=[[hand] for hand in page.hands]))
    if left_out:
        note = training_set.LEFT_OUT.format(", ".join(left_out))
        questions = [replace(question, notes=[*question.notes, note]) for question in questions]
    return [question.answer for question in questions], render_report(model, "identify", questions)


def _with_first_candidate(
    model: Model, page: Page, answer: Answer, scans_of: ScansOf | None, writers: int
) -> Question:
    if not answer["candidates"]:
        return Question(page.name, [page], answer)
    writer = answer["candidates"][0]["writer"]
    scans = scans_of(writer) if scans_of else []
    read = read_each(model, map(InputPage.of, scans[:MOST_KNOWN_PAGES]))
    known = [other for other in read if isinstance(other, Page)]
    if not known:
        missing = f"No scan by {writer} is at hand, so no ratio is given and no patch is matched."
        return Question(page.name, [page], answer, notes=[f"{missing} A model's gallery holds only vectors."])
    notes = [
        f"{writer} was picked as the most alike of {writers:,} writers, and the ratio does not allow for "
        "that search: the more writers, the likelier that one is alike by chance. Treat a name as a lead."
    ]
    if len(known) < len(scans):
        notes.append(f"The ratio rests on {len(known)} of the {len(scans)} pages by {writer}.")
    if training_set.trained_on_writer(model, writer):
        notes.append(training_set.TRAINED_ON.format(writer))
    return Question(page.name, [page], answer, {writer: compare(model, [page], known)}, notes)
