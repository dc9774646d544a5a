"""Adding documents to a case: all of them or, if one is at fault, none."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idiograph.datasets.names import cleaned, near_twins, refuse_twins
from idiograph.inference import training_set
from idiograph.inference.cases.case import Case, Entry
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import Page, read_documents
from idiograph.io import scans, tables
from idiograph.io.scans import Scan
from idiograph.recognition.model import Model
from idiograph.utils.arguments import listed
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.progress import log, progress


@dataclass(frozen=True)
class Submission:
    input_page: InputPage
    suspect: str | None = None  # None if it is questioned
    document: str | None = None  # joins questioned files; by default each is a document of its own


def add_to_case(
    case: str | Path,
    files: Scan | Iterable[Scan],
    *,
    suspect: str | None = None,
    questioned: bool = False,
    document: str | None = None,
    region: Sequence[int] | None = None,
    keep_names: bool = False,
) -> dict[str, Any]:
    """Add a suspect's known writing, or questioned writing or, given neither, manifests of suspects' pages.

    Each questioned file is a document of its own, unless `document` names one that they make up.
    """
    given, questioned = listed(files), questioned or document is not None
    if questioned and suspect is not None:
        raise IdiographError("writing is either questioned or a suspect's, not both")
    if questioned or suspect is not None:
        submissions = [Submission(InputPage.of(file, region), suspect, document) for file in given]
    elif region or any(isinstance(file, bytes) for file in given):
        raise IdiographError("say whose writing it is, with --suspect NAME or --questioned")
    else:
        submissions = [row for file in given for row in listed_suspects(Path(str(file)))]
    _add(Case(Path(case)), submissions, keep_names)
    return Case(Path(case)).summary()


def listed_suspects(manifest: Path) -> list[Submission]:
    if manifest.suffix.lower() in scans.SUFFIXES:
        raise IdiographError(f"{manifest}: say whose it is, with --suspect NAME or --questioned")
    rows = tables.read_table(manifest, ["path", "writer"]).to_dict("records")
    return [
        Submission(InputPage(tables.resolve(manifest, row["path"]), row["path"]), row["writer"])
        for row in rows
    ]


def _add(case: Case, submissions: Sequence[Submission], keep_names: bool = False) -> None:
    model = case.model()
    with case.changing() as entries:
        if not keep_names:
            suspects = [cleaned(given.suspect) for given in submissions if given.suspect is not None]
            refuse_twins(
                "suspect", near_twins(suspects, {entry.suspect for entry in entries if entry.suspect})
            )
        contents = {}
        for submission in progress(submissions, "Reading documents"):
            file, content, pages = _read(model, submission.input_page)
            for page, entry in zip(pages, _entries(model, submission, file, pages), strict=True):
                if entry.is_withdrawn(model) or page.source.pixels_id in model.withdrawn:
                    raise IdiographError(f"{entry.name}: this page or its writer was withdrawn; leave it out")
                if _is_new(entry, entries):
                    entries.append(entry)
                    contents[file] = content
        for file, content in contents.items():
            case.keep(file, content)


def _read(model: Model, given: InputPage) -> tuple[str, bytes, list[Page]]:
    """Return the name to keep the file under, its bytes, and those of its pages that have handwriting."""
    try:
        content, path, picked = given.content()
    except PageError as error:
        raise PageError(f"{given.name}: {error}") from None
    whole = InputPage(content, _label(given), picked, given.region)
    if given.region and len(whole.each_page()) > 1:
        raise IdiographError(f"{given.name}: a region is on one page; name it, as in {given.name}#1")
    (pages,) = read_documents(model, [(whole, True)])
    if isinstance(pages, PageError):
        raise pages
    refusals = [f"{page.name}: {page.refusal}" for page in pages if page.refusal]
    if not (written := [page for page in pages if not page.refusal]):
        raise PageError("; ".join(refusals))
    for refusal in refusals:
        log.info(f"{refusal}; it is left out")
    if blank := sorted(set(range(1, pages[0].source.pages + 1)) - {page.source.page for page in pages}) * (
        picked is None
    ):
        log.info(f"{given.name}: left out blank pages ({', '.join(map(str, blank))})")
    suffix = path.suffix.lower() if path and path.suffix.lower() in scans.SUFFIXES else ""
    return hashlib.sha256(content).hexdigest() + suffix, content, written


def _entries(model: Model, submission: Submission, file: str, pages: Sequence[Page]) -> Iterator[Entry]:
    suspect = None if submission.suspect is None else cleaned(submission.suspect)
    document = None if suspect else _storable(submission.document or _label(submission.input_page))
    for page in pages:
        trained_on = training_set.trained_on_page(model, page) or training_set.trained_on_copy(model, page)
        place = page.source.page, page.source.page_id, page.input_page.region
        yield Entry(_storable(page.name), suspect and _storable(suspect), document, file, *place, trained_on)


def _is_new(entry: Entry, entries: Sequence[Entry]) -> bool:
    for other in entries:
        if (other.page_id, other.region) == (entry.page_id, entry.region):
            if other.owner != entry.owner:
                raise IdiographError(f"{entry.name}: the same scan as {other.name} ({other.owner})")
            return False
    # Files of one name from two folders must not merge into one questioned document.
    if entry.document and any(other.document and other.name == entry.name for other in entries):
        raise IdiographError(f"{entry.name}: another questioned page has this name; rename the file")
    return True


def _label(input_page: InputPage) -> str:
    return input_page.name + (f" at {','.join(map(str, input_page.region))}" if input_page.region else "")


def _storable(name: str) -> str:
    return name.encode(errors="replace").decode()  # a file's name need not be valid Unicode
