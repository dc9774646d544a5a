"""A case's findings: for each questioned document, a ratio for each suspect."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from idiograph.inference import training_set
from idiograph.inference.cases.case import Case, Entry
from idiograph.inference.pages import Page
from idiograph.inference.report import Question, render_report
from idiograph.inference.weighing import DIFFERENT, INCONCLUSIVE, NAMED, NONE_OF_THESE, SAME, Answer, compare
from idiograph.io import outputs
from idiograph.recognition.model import Model
from idiograph.utils.errors import IdiographError

CLEAR_LEAD = 1  # in log10 of the ratio, over another suspect whom the evidence also supports


def weigh_case(case: str | Path, *, report: str | Path | None = None) -> list[Answer]:
    """Return, for each questioned document, a ratio for each suspect and what follows from them."""
    file, model = outputs.report_file(report), Case(Path(case)).model()
    questions = _weigh(Case(Path(case)), model)
    if file:
        outputs.save_report(file, render_report(model, "case", questions, Path(case).resolve().name))
    return [question.answer for question in questions]


def _weigh(case: Case, model: Model) -> list[Question]:
    everything = case.entries()
    entries = [entry for entry in everything if not entry.is_withdrawn(model)]
    read = zip(entries, case.read(model, entries), strict=True)
    pages_of = {entry: page for entry, page in read if page.source.pixels_id not in model.withdrawn}
    documents: dict[str, list[Page]] = defaultdict(list)
    suspects: dict[str, list[Page]] = defaultdict(list)
    for entry, page in pages_of.items():
        (suspects if entry.suspect else documents)[str(entry.suspect or entry.document)].append(page)
    remarks, notes = _withdrawals(case, model, [entry for entry in everything if entry not in pages_of])
    if not documents or not suspects:
        lacking = "--suspect NAME" if documents else "--questioned"
        advice = f"{case.folder} has nothing to compare; see `idiograph case add {lacking}`"
        raise IdiographError("\n".join([advice, *notes]))
    questions = (_question(model, name, pages, suspects) for name, pages in documents.items())
    return [replace(one, answer=one.answer | remarks, notes=[*one.notes, *notes]) for one in questions]


def conclusion(rows: Sequence[Answer]) -> Answer:
    """Given each suspect's answer, the best first, name one only if the evidence singles that one out."""
    supported = [row for row in rows if row["verdict"] == SAME]
    unweighed = [row for row in rows if row["verdict"] not in (SAME, DIFFERENT)]
    # Suspects who are supported for different hands are no rivals.
    rivals = [row for row in supported if row.get("hand") == supported[0].get("hand")]
    close = [row for row in rivals if round(rivals[0]["log10_lr"] - row["log10_lr"], 2) < CLEAR_LEAD]
    if not all(row["calibrated"] for row in rows):
        reason = "the model is not calibrated"
    elif len(close) == 1:
        return {"writer": close[0]["suspect"], "verdict": NAMED}
    elif close:
        reason = f"the evidence supports more than one suspect ({_listed(close)})"
    elif len(unweighed) == len(rows) and len({row["reason"] for row in rows}) == 1:
        reason = rows[0]["reason"]
    elif unweighed:
        reason = f"no suspect is supported, but not all could be weighed ({_listed(unweighed)})"
    else:
        return {"writer": None, "verdict": NONE_OF_THESE}
    return {"writer": None, "verdict": INCONCLUSIVE, "reason": reason}


def _withdrawals(case: Case, model: Model, left_out: Sequence[Entry]) -> tuple[Answer, list[str]]:
    """Return what each answer says about withdrawals, and the same in words for the report."""
    remarks: Answer = {}
    notes = []
    if left_out:
        remarks["withdrawn_pages"] = len(left_out)
        notes.append(f"Pages that were withdrawn are left out: {len(left_out)}.")
    if suspects := sorted({entry.suspect for entry in left_out if entry.suspect}):
        remarks["left_out"] = suspects
        notes.append(training_set.LEFT_OUT.format(", ".join(suspects)))
    if model.workspace is None and case.index.read()["model"]["workspace"]:
        remarks["workspace_missing"] = True
        notes.append("The case's workspace was not found, so its latest withdrawals could not be checked.")
    return remarks, notes


def _question(
    model: Model, name: str, pages: Sequence[Page], suspects: Mapping[str, Sequence[Page]]
) -> Question:
    comparisons = {suspect: compare(model, pages, known) for suspect, known in suspects.items()}
    rows: list[Answer] = [
        {"suspect": suspect}
        | comparisons[suspect].answer
        | {"in_training_data": _trained_on(model, suspect, known)}
        for suspect, known in suspects.items()
    ]
    rows.sort(key=lambda row: (-row["log10_lr"], -row["score"]))
    answer = {"document": name} | conclusion(rows) | {"suspects": rows}
    if named := [row for row in rows if row["suspect"] == answer["writer"]]:
        answer |= {key: named[0][key] for key in ("hand", "hands") if key in named[0]}
    notes = [training_set.TRAINED_ON.format(row["suspect"]) for row in rows if row["in_training_data"]]
    ordered = {row["suspect"]: comparisons[row["suspect"]] for row in rows}
    return Question(name, pages, answer, ordered, notes, ordered[rows[0]["suspect"]].groups)


def _trained_on(model: Model, suspect: str, known: Sequence[Page]) -> bool:
    return training_set.trained_on_writer(model, suspect) or any(page.trained_on for page in known)


def _listed(rows: Sequence[Answer]) -> str:
    return ", ".join(row["suspect"] for row in rows)
