"""The answers to examiners' questions, as the lines that `--json` prints. One bad page spoils no other."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from idiograph.inference.grouping import Group, grouped, regions_of
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import Page, judged, read_documents, read_each
from idiograph.inference.weighing import DECIMALS, Answer, Comparison, compare, ranked
from idiograph.io import pictures
from idiograph.io.scans import Scan
from idiograph.preprocessing.background import BLANK
from idiograph.recognition.identifier import TOP, Identifier
from idiograph.recognition.model import Model
from idiograph.utils.boxes import BOX
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import content_id, write_atomically
from idiograph.utils.threads import thread_map

Document = tuple[Answer, list[Page], list[Group]]  # what `hands` says of a file, and what that is about


def identify(
    model: Model, scans: Iterable[Scan | InputPage], gallery: Identifier | None = None, top: int = TOP
) -> Iterator[Answer]:
    input_pages = list(map(InputPage.of, scans))
    for input_page, page in zip(input_pages, read_each(model, input_pages), strict=True):
        if isinstance(page, PageError):
            yield {"page": input_page.name, "error": str(page)}
        else:
            yield {"page": input_page.name} | ranked(model, gallery or model.identifier, page, top)


def verify_one(model: Model, given: Sequence[InputPage]) -> tuple[Answer, Comparison | None]:
    """Weigh the first page against the others, which are known to be by one writer."""
    if len(given) < 2:
        raise IdiographError("give at least one known page")
    return _verified(
        model, given, list(read_documents(model, [(page, at > 0) for at, page in enumerate(given)]))
    )


def verify(model: Model, pairs: Iterable[tuple[Scan | InputPage, Scan | InputPage]]) -> Iterator[Answer]:
    """Each page is read once, however many pairs it is in, and is kept only until the last of them."""
    has_several = cache(lambda file: len(file.each_page()) > 1)  # every page of a known file counts
    table = [((InputPage.of(a), False), (known := InputPage.of(b), has_several(known))) for a, b in pairs]
    uses = Counter(document for pair in table for document in pair)
    arriving = zip(list(uses), read_documents(model, list(uses)), strict=True)
    held: dict[tuple[InputPage, bool], list[Page] | PageError] = {}
    for pair in table:
        while not held.keys() >= set(pair):
            held.update([next(arriving)])
        yield _verified(model, [file for file, _ in pair], [held[document] for document in pair])[0]
        for document in pair:
            uses[document] -= 1
            if not uses[document]:
                del held[document]


def _verified(
    model: Model, input_pages: Sequence[InputPage], read: Sequence[list[Page] | PageError]
) -> tuple[Answer, Comparison | None]:
    a, *known = (input_page.name for input_page in input_pages)
    names: Answer = {"a": a, "b": known[0]} | ({"known": known} if len(known) > 1 else {})
    if errors := dict.fromkeys(str(pages) for pages in read if isinstance(pages, PageError)):
        return names | {"error": "; ".join(errors)}, None
    questioned, *others = (pages for pages in read if isinstance(pages, list))
    comparison = compare(model, questioned, [page for pages in others for page in pages])
    return names | comparison.answer, comparison


def hands(model: Model, scans: Iterable[Scan | InputPage]) -> Iterator[Document]:
    files = list(map(InputPage.of, scans))
    for file, pages in zip(files, read_documents(model, [(file, True) for file in files]), strict=True):
        if isinstance(pages, PageError):
            yield {"page": file.name, "error": str(pages)}, [], []
            continue
        groups = grouped(model, [page.hands for page in pages])
        answer = {"page": file.name, "hands": len(groups), "regions": regions_of(groups)}
        answer["letters"] = [round(sum(hand.embedding.letters for hand in group)) for group in groups]
        answer["set_aside"] = list(dict.fromkeys(kind for page in pages for kind in page.set_aside))
        yield answer | ({} if groups else {"reason": pages[0].doubt(model)}), pages, groups


def embed(model: Model, scans: Iterable[Scan]) -> Iterator[Answer]:
    """The vector is of the hand that wrote most, as a gallery would keep it."""
    input_pages = list(map(InputPage.of, scans))
    for input_page, page in zip(input_pages, read_each(model, input_pages), strict=True):
        if isinstance(page, PageError):
            yield {"page": input_page.name, "error": str(page)}
        elif page.own:
            yield {"page": page.name, "vector": page.own.embedding.vector.tolist()}
        else:
            yield {"page": page.name, "error": f"{page.name}: {page.refusal or BLANK}"}


def score(model: Model, scans: Iterable[Scan], heatmaps: Path | None = None) -> Iterator[Answer]:
    """Return the agent's patches in pixels of the scan, and draw a heat map if given a folder."""

    def answer(scan: Scan) -> Answer:
        page = judged(model, InputPage.of(scan))
        grey, patch_scores = page.raster.grey, model.extractor.score_patches(page.segmentation.own.ink)
        boxes, picks, scores = patch_scores.boxes, patch_scores.picks, patch_scores.scores[patch_scores.picks]
        found: Answer = {
            "patches": [
                dict(zip(BOX, box.tolist(), strict=True)) | {"score": round(float(value), DECIMALS)}
                for box, value in zip(boxes[picks], scores, strict=True)
            ],
            "scores": model.extractor.taught_by,
        }
        if heatmaps:
            # Pages in different folders often share a name.
            digest = content_id(np.ascontiguousarray(grey).tobytes())[:6]
            file = heatmaps / f"{Path(InputPage.of(scan).name).stem}-{digest}.jpg"
            write_atomically(file, pictures.heat_map(grey, patch_scores))
            found["heatmap"] = str(file)
        return found

    def line(scan: Scan) -> Answer:
        name = InputPage.of(scan).name
        try:
            return {"page": name} | answer(scan)
        except PageError as error:
            return {"page": name, "error": f"{name}: {error}"}

    return thread_map(line, scans)
