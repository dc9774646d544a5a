"""How a model answers on real documents, on things that are not handwriting, and on pages by two people.

python -m benchmarks.documents MODEL PAGES.csv... [--fonts DIR] [--others DIR...] [--measure ...]

The manifests list clean pages by writers that neither the model nor the segmenter learned from. Each is
measured apart. `--fonts` holds typefaces to print in, and each of `--others` holds images or typefaces of
one kind that should get no verdict.
"""

import argparse
import inspect
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import idiograph
from idiograph.evaluation.documents import DOCUMENTS, stacked, typed
from idiograph.evaluation.stress import STRESSES
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import Page, read_each
from idiograph.inference.weighing import DIFFERENT, INCONCLUSIVE, SAME, compare
from idiograph.io.raster import Raster
from idiograph.io.scans import read_scan
from idiograph.recognition.model import Model
from idiograph.segmentation.hands import Shapes
from idiograph.segmentation.pages import training_ink
from idiograph.utils import environment
from idiograph.utils.threads import thread_map

MEASURES = ("clean", "mirrored", "documents", "hands")
MOST_STRANGERS = 600  # pairs
Figures = Iterator[tuple[str, list[bool]]]


def read(model: Model, make, items) -> list[Page | None]:
    """Read images as users' files are, without keeping them all."""

    def one(item) -> Page | None:
        image = make(item)
        file = cv2.imencode(".bmp", image[..., ::-1] if image.ndim == 3 else image)[1].tobytes()
        (page,) = read_each(model, [InputPage(file, "page")])
        return page if isinstance(page, Page) else None

    return list(thread_map(one, items))


def verdict(model: Model, a: Page | None, b: Page | None) -> str:
    return compare(model, [a], [b]).answer["verdict"] if a and b else INCONCLUSIVE


def is_judged(model: Model, page: Page | None) -> bool:
    return page is not None and not page.doubt(model)


def clean(model: Model, pages: pd.DataFrame, fonts: list[Path]) -> Figures:
    found = [
        page if isinstance(page, Page) else None
        for page in read_each(model, map(InputPage.of, pages["path"]))
    ]
    yield "refused", [not (page and page.hands) for page in found]
    yield "not judged, for any reason", [not is_judged(model, page) for page in found]
    yield "called several hands", [bool(page) and len(page.hands) > 1 for page in found]


def mirrored(model: Model, pages: pd.DataFrame, fonts: list[Path]) -> Figures:
    found = read(model, lambda path: read_scan(path)[:, ::-1], pages.drop_duplicates("writer")["path"])
    yield "mirrored, and judged", [is_judged(model, page) for page in found]


def documents(model: Model, pages: pd.DataFrame, fonts: list[Path], kinds=("clean", *DOCUMENTS)) -> Figures:
    """Both pages of a pair get the same typeface, form, stamp or teacher, which is the worst case."""
    pages = pages[pages.duplicated("writer", keep=False)].groupby("writer").head(2).sort_values("writer")
    paths, count = pages["path"].tolist(), len(pages) // 2
    faces = [fonts[at] for at in np.random.default_rng(0).permutation(len(fonts))[:5]]
    strangers = [(a, b) for a, b in combinations(range(count), 2) if a % 5 == b % 5][:MOST_STRANGERS]
    for kind in kinds:

        def make(row: int, change=STRESSES[kind]) -> np.ndarray:
            batch = row // 2 % 5
            face = {"face": faces[batch]} if faces and "face" in inspect.signature(change).parameters else {}
            return change(read_scan(paths[row]), np.random.default_rng(batch), **face)

        found = read(model, make, range(len(paths)))
        if kind == "clean":
            plain = found
        yield (
            f"{kind}: true pairs right",
            [verdict(model, *found[2 * w : 2 * w + 2]) == SAME for w in range(count)],
        )
        yield (
            f"{kind}: the same against a clean page",
            [verdict(model, found[row], plain[row ^ 1]) == SAME for row in range(len(paths))],
        )
        both_ways = [
            verdict(model, found[2 * a + side], found[2 * b + 1 - side])
            for a, b in strangers
            for side in (0, 1)
        ]
        yield f"{kind}: false matches", [each == SAME for each in both_ways]


def lines_of(model: Model, path: str, count: int | None) -> np.ndarray:
    """Return some lines from the middle of a page, or all, cut out along the ink so that none is sliced."""
    ink = training_ink(Raster(scan := read_scan(path)), model.segment)
    shapes = Shapes(ink.contours)
    line = shapes.bands(shapes.rows, 1, model.segmenter.parting)
    sizes = np.bincount(line)
    full = np.flatnonzero(sizes > 0.5 * np.median(sizes[line]))
    full = full[max(0, (len(full) - count) // 2) :][:count] if count else full
    chosen = (full[0] <= line) & (line <= full[-1])
    near = np.zeros(scan.shape, np.uint8)
    x, y = (
        ink.frame.points_in_scan(shapes.points[chosen])
        .astype(int)
        .clip(0, np.subtract(scan.shape[::-1], 1))
        .T
    )
    near[y, x] = 1
    cut = np.where(cv2.dilate(near, np.ones((15, 15), np.uint8)), scan, np.uint8(np.median(scan)))
    return cut[max(y.min() - 15, 0) : y.max() + 15]


def hands(model: Model, pages: pd.DataFrame, fonts: list[Path]) -> Figures:
    """Three lines by one writer go above or below three lines, or the whole page, of the next."""
    first, last = (
        pages.drop_duplicates("writer", keep=keep).set_index("writer")["path"] for keep in ("first", "last")
    )
    writers = first.index.tolist()

    def both(row: int) -> np.ndarray:
        parts = [
            lines_of(model, first[writers[row]], 3),
            lines_of(model, first[writers[row - 1]], 3 if row % 2 else None),
        ]
        return stacked(parts[0], *parts[:: 1 if row % 4 < 2 else -1])

    found = read(model, both, range(len(writers)))
    yield "two hands found", [bool(page) and len(page.hands) == 2 for page in found]
    rows = [row for row, writer in enumerate(writers) if first[writer] != last[writer]]
    known = read(model, lambda row: read_scan(last[writers[row]]), rows)
    for name, asked in {
        "on a page with another hand": [found[row] for row in rows],
        "alone": read(model, lambda row: lines_of(model, first[writers[row]], 3), rows),
    }.items():
        yield (
            f"the writer of three lines excluded, {name}",
            [verdict(model, *pair) == DIFFERENT for pair in zip(asked, known, strict=True)],
        )
    whole = read(model, lambda row: read_scan(first[writers[row]]), rows)
    yield (
        "the writer of a whole clean page excluded",
        [verdict(model, *pair) == DIFFERENT for pair in zip(whole, known, strict=True)],
    )


def others(model: Model, folder: Path) -> Figures:
    def make(file: Path) -> np.ndarray:
        if file.suffix not in (".ttf", ".otf"):
            return read_scan(file)
        rng = np.random.default_rng(list(file.name.encode()))
        return typed(file, rng, 2400, 9, int(rng.integers(40, 72)))

    yield "judged", [is_judged(model, page) for page in read(model, make, sorted(folder.iterdir()))]


def show(title: object, figures: Figures) -> None:
    for name, outcomes in figures:
        if outcomes:
            print(
                f"{title!s:14}{name:64}{np.mean(outcomes):7.1%}  {sum(outcomes)} of {len(outcomes)}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("manifests", type=Path, nargs="*")
    parser.add_argument("--fonts", type=Path)
    parser.add_argument("--others", type=Path, nargs="+", default=[])
    parser.add_argument("--measure", nargs="+", default=MEASURES, choices=MEASURES)
    options = parser.parse_args()
    model, fonts = (
        idiograph.load_model(options.model),
        sorted(options.fonts.iterdir()) if options.fonts else [],
    )
    for manifest in options.manifests:
        pages = pd.read_csv(manifest, dtype=str)
        pages["path"] = [str(manifest.parent / path) for path in pages["path"]]
        for measure in options.measure:
            show(manifest.stem, globals()[measure](model, pages, fonts))
    for folder in options.others:
        show(folder.name, others(model, folder))


if __name__ == "__main__":
    environment.prepare()
    main()
