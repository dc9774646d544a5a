"""The verbs that ask a model about pages. Some imports are late, so that `verify` starts quickly."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from idiograph.inference import answers
from idiograph.inference.answers import Document
from idiograph.inference.input_pages import InputPage
from idiograph.inference.report import report_of_comparison, report_of_hands
from idiograph.inference.weighing import Answer
from idiograph.io import outputs
from idiograph.io.scans import Scan
from idiograph.recognition.model import Model
from idiograph.registry.loading import load_model
from idiograph.utils.arguments import listed
from idiograph.utils.boxes import BOX
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.progress import progress


def identify(
    pages: Scan | Iterable[Scan],
    *,
    gallery: str | Path | None = None,
    top: int = 10,
    report: str | Path | None = None,
    model: Model | str | Path | int | None = None,
) -> list[Answer]:
    """Rank the writers of the model's own gallery, or of the given one, for each page."""
    from idiograph.inference.galleries.gallery import Gallery
    from idiograph.inference.galleries.searching import search

    scans, file, loaded = listed(pages), outputs.report_file(report), load_model(model)
    found, html = search(loaded, scans, Gallery(Path(gallery)) if gallery else None, top, bool(file))
    if file and html:
        outputs.save_report(file, html)
    return list(progress(found, "Identifying", len(scans)))


def enroll(
    pages: str | Path,
    *,
    gallery: str | Path,
    pattern: str | None = None,
    keep_similar: bool = False,
    keep_names: bool = False,
    model: Model | str | Path | int | None = None,
) -> dict[str, int]:
    """Add a manifest or folder of pages to a gallery, which is made if need be."""
    from idiograph.inference.galleries.gallery import Gallery

    return Gallery(Path(gallery)).enroll(load_model(model), pages, pattern, keep_similar, keep_names)


def verify(
    a: Scan,
    b: Scan | Iterable[Scan],
    *,
    region: Sequence[int] | None = None,
    report: str | Path | None = None,
    model: Model | str | Path | int | None = None,
) -> Answer:
    """Weigh the questioned page `a`, or a region of it, against all pages of a known writer's files."""
    file, given = outputs.report_file(report), [InputPage.of(a, region), *map(InputPage.of, listed(b))]
    answer, comparison = answers.verify_one(loaded := load_model(model), given)
    if file and comparison:
        outputs.save_report(file, report_of_comparison(loaded, answer, comparison))
    return answer


def verify_pairs(
    pairs: str | Path | Iterable[tuple[Scan, Scan]], *, model: Model | str | Path | int | None = None
) -> list[Answer]:
    """Verify each pair, given as tuples or as a table with the columns `a` and `b`."""
    from idiograph.io import tables

    if not isinstance(pairs, str | Path):
        table = list(pairs)
        return list(progress(answers.verify(load_model(model), table), "Verifying", len(table)))

    file = Path(pairs)
    rows = tables.read_table(file, ["a", "b"]).to_dict("records")
    found = verify_pairs(
        [(tables.resolve(file, row["a"]), tables.resolve(file, row["b"])) for row in rows], model=model
    )
    return [answer | row for answer, row in zip(found, rows, strict=True)]


HANDS_COLUMNS = ["page", "hands", "hand", "page_number", *BOX, "reason", "error"]


def hands(
    pages: Scan | Iterable[Scan],
    *,
    report: str | Path | None = None,
    csv: str | Path | None = None,
    model: Model | str | Path | int | None = None,
) -> list[Answer]:
    """Find the hands on each page, or across each file of several pages. A folder stands for its scans."""
    scans, file, table = (
        _in_folders(listed(pages)),
        outputs.report_file(report),
        outputs.table_file(csv, HANDS_COLUMNS),
    )
    loaded = load_model(model)
    documents: Iterable[Document] = progress(answers.hands(loaded, scans), "Finding hands", len(scans))
    if file:
        documents = list(documents)
        outputs.save_report(file, report_of_hands(loaded, documents))
    found = [answer for answer, *_ in documents]
    if table:
        outputs.save_table(
            table,
            HANDS_COLUMNS,
            [answer | region for answer in found for region in answer.get("regions") or [{}]],
        )
    return found


def embed(pages: Scan | Iterable[Scan], *, model: Model | str | Path | int | None = None) -> np.ndarray:
    """Return a unit vector for each page, in order. Raise `PageError` if one can't be judged."""
    scans = listed(pages)
    found = list(progress(answers.embed(load_model(model), scans), "Embedding", len(scans)))
    if errors := [answer["error"] for answer in found if "error" in answer]:
        raise PageError("\n".join(errors))
    return np.array([answer["vector"] for answer in found], np.float32)


def score(
    pages: Scan | Iterable[Scan],
    *,
    heatmaps: str | Path | None = None,
    model: Model | str | Path | int | None = None,
) -> list[Answer]:
    """Return the agent's patches for each page, and draw heat maps if given a folder."""
    scans, folder = listed(pages), Path(heatmaps) if heatmaps else None
    return list(progress(answers.score(load_model(model), scans, folder), "Scoring", len(scans)))


def _in_folders(given: Sequence[Scan]) -> list[Scan]:
    """Put the scans below each folder in its place, in the order of their names."""
    from idiograph.datasets.intake import folders

    found: list[Scan] = []
    for scan in given:
        if isinstance(scan, bytes) or (names := folders.files_under(folder := Path(scan))) is None:
            found.append(scan)
        elif inside := [
            folder / name
            for name in sorted(names)
            if not folders.is_clutter(name) and folders.is_scan(folder, name)
        ]:
            found += inside
        else:
            raise IdiographError(f"{scan}: there is no scan in this folder")
    return found
