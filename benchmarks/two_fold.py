"""The two-fold test: train on the odd ICDAR 2013 writers and test on the even ones, then the reverse.

python benchmarks/two_fold.py ICDAR/pages.csv WORK [--also OTHER/pages.csv]... [--unseen OTHER/pages.csv]
    [--set KEY=VALUE]... [--measure accuracy evidence strangers stress ablation]

Each half is trained in WORK once, so further measures are quick. Figures pool the writers of both halves.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import idiograph
from idiograph.augmentation.excerpts import excerpt
from idiograph.evaluation.metrics import Estimate, Roc, average_precisions, cllr_costs, mean_over_writers
from idiograph.evaluation.stress import first_candidates
from idiograph.io.scans import read_raster, read_scan
from idiograph.methods.default.local_features import LocalFeatures
from idiograph.methods.default.page_map import read_page
from idiograph.preprocessing.ink import Ink
from idiograph.recognition.features import Embedding
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.model import Model
from idiograph.recognition.pairs import page_pairs
from idiograph.segmentation.pages import training_ink
from idiograph.utils import environment
from idiograph.utils.boxes import iou
from idiograph.utils.threads import thread_map

RESAMPLES = 2000
TWO_LINES = 110  # as an amount of ink
RANDOM_DRAWS = 3
MEASURES = ("accuracy", "evidence", "strangers", "stress", "ablation")
Rows = Iterator[tuple[str, str, float]]  # a figure's name, a writer, and one outcome for them


@dataclass
class Unseen:
    """Pages by writers that a model never saw."""

    model: Model
    pages: pd.DataFrame

    @cached_property
    def writers(self) -> np.ndarray:
        return self.pages["writer"].to_numpy(str)

    @cached_property
    def inks(self) -> list[Ink]:
        return list(
            thread_map(lambda path: training_ink(read_raster(path), self.model.segment), self.pages["path"])
        )

    @cached_property
    def embeddings(self) -> list[Embedding]:
        return list(thread_map(self.model.extractor.embed, self.inks))

    @cached_property
    def vectors(self) -> torch.Tensor:
        return torch.stack([embedding.vector for embedding in self.embeddings])

    def gallery(self, vectors: torch.Tensor, rows: np.ndarray) -> Identifier:
        return Identifier.enrolled(vectors[rows], self.writers[rows], self.model.identifier.penalty)

    def rows(self, name: str, values: Iterable[float], rows: np.ndarray | slice = slice(None)) -> Rows:
        return zip(itertools.repeat(name), self.writers[rows], values)

    def weighed(self, name: str, asked: list[Embedding], kinds: list[np.ndarray]) -> Rows:
        """Each kind of pair counts the same. An inconclusive is a ratio of 1, and a miss."""
        rng, same = np.random.default_rng(0), self.writers[:, None] == self.writers
        for row, page in enumerate(asked):
            found: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
            for truth, kind in itertools.product(found, kinds):
                others = rng.permutation(np.flatnonzero(kind[row] & (same[row] == truth)))[:20]
                if findings := [self.model.weigh([page], [self.embeddings[other]]) for other in others]:
                    costs = cllr_costs(np.array([finding.log10_lr for finding in findings]), np.array(truth))
                    found[truth].append((np.mean([each.same != truth for each in findings]), costs.mean()))
            (negatives, same_cost), (positives, other_cost) = (
                np.mean(found[t] or np.nan * np.ones((1, 2)), 0) for t in found
            )
            figures = {
                "false positives": positives,
                "false negatives": negatives,
                "Cllr": (same_cost + other_cost) / 2,
            }
            yield from ((f"{figure}{name}", self.writers[row], value) for figure, value in figures.items())

    def collection(self) -> Rows:
        """Enrol each writer's first page, and ask about the others."""
        first = ~self.pages["writer"].duplicated().to_numpy()
        gallery = self.gallery(self.vectors, np.flatnonzero(first))
        named = gallery.writers[gallery(self.vectors[~first]).argmax(1)]
        yield from self.rows("Top-1, unseen collection", named == self.writers[~first], ~first)
        yield from self.weighed(", unseen collection", self.embeddings, [~np.eye(len(first), dtype=bool)])


class Half(Unseen):
    """Every identification is across scripts, both ways."""

    def ways(self) -> Iterator[tuple[np.ndarray, ...]]:
        return itertools.permutations(self.pages.groupby("condition").indices.values())

    @cached_property
    def two_lines(self) -> list[Embedding]:
        parts = (excerpt(ink, TWO_LINES, np.random.default_rng(row)) for row, ink in enumerate(self.inks))
        return list(thread_map(self.model.extractor.embed, parts))

    def named_first(self, enrolled: torch.Tensor, asked: torch.Tensor) -> np.ndarray:
        first = np.zeros(len(asked))
        for known, rows in self.ways():
            gallery = self.gallery(enrolled, known)
            first[rows] = gallery.writers[gallery(asked[rows]).argmax(1)] == self.writers[rows]
        return first

    def ranking(self, vectors: torch.Tensor) -> np.ndarray:
        precisions = average_precisions((vectors @ vectors.T).numpy(), self.writers)
        return np.stack([self.named_first(vectors, vectors), precisions])

    def accuracy(self) -> Rows:
        for name, values in zip(("Top-1", "mAP"), self.ranking(self.vectors), strict=True):
            yield from self.rows(name, values)
        short = torch.stack([embedding.vector for embedding in self.two_lines])
        yield from self.rows("Top-1, two lines asked about", self.named_first(self.vectors, short))

    def evidence(self) -> Rows:
        scripts, turn = self.pages["condition"].to_numpy(), self.pages.groupby("writer").cumcount().to_numpy()
        kinds = [scripts[:, None] != scripts, (scripts[:, None] == scripts) & (turn[:, None] != turn)]
        yield from self.weighed("", self.embeddings, kinds)
        yield from self.weighed(", two lines asked about", self.two_lines, kinds)

    def strangers(self) -> Rows:
        """Enrol some of the writers, so that each is left out of one of ten galleries, or in only one."""
        for (enrolled, asked), group in itertools.product(
            self.ways(), np.array_split(np.unique(self.writers), 10)
        ):
            for inside in (False, True):
                gallery = self.gallery(
                    self.vectors, enrolled[np.isin(self.writers[enrolled], group) == inside]
                )
                for row, responses in zip(asked, gallery(self.vectors[asked]), strict=True):
                    writer, named = (
                        self.writers[row],
                        self.model.is_named(gallery, self.embeddings[row], responses),
                    )
                    if writer in gallery.writers:
                        kind, right = "named", named and gallery.writers[responses.argmax()] == writer
                    else:
                        kind, right = "strangers refused", not named
                    yield f"{kind}, gallery of {len(gallery.writers)}", writer, right

    def stress(self) -> Rows:
        """Degrade one page of each writer, against their clean ones in the other script."""
        for turn, (enrolled, asked) in enumerate(self.ways()):
            gallery = self.gallery(self.vectors, enrolled)
            for row in asked[2 * turn :: 4]:
                scan, writer = read_scan(self.pages["path"].iloc[row]), self.writers[row]
                for name, named in first_candidates(self.model, gallery, scan, row).items():
                    yield f"Top-1, {name}", writer, named == writer

    def ablation(self) -> Rows:
        """Describe every page from some patches alone, or from all its ink, under the one normalisation."""
        views = pd.DataFrame(thread_map(self._views, range(len(self.inks))))
        found = pd.Series({name: self.ranking(torch.stack(list(views[name]))) for name in views})
        mean = {
            name: np.mean(list(draws), 0) for name, draws in found.groupby(lambda name: name.split("#")[0])
        }
        mean["all ink, weighted"] = self.ranking(self.vectors)
        mean["weighted less alike"] = mean["all ink, weighted"] - mean["all ink alike"]
        for count in (5, 10):
            mean[f"agent less random, {count}"] = mean[f"agent, {count}"] - mean[f"random, {count}"]
        for (row, metric), name in itertools.product(enumerate(("Top-1", "mAP")), mean):
            yield from self.rows(f"{metric}: {name}", mean[name][row])

    def _views(self, row: int) -> dict[str, torch.Tensor]:
        extractor, rng = self.model.extractor, np.random.default_rng(row)
        page = read_page(extractor.encoder, self.inks[row])
        patches, (picks, _) = page.patches, extractor.agent.pick(page.patches)
        ranked = {"exhaustive scan, {}": extractor.agent.scan(patches).argsort(descending=True).tolist()}
        ranked |= {
            f"random, {{}}#{draw}": rng.permutation(len(patches.ink)).tolist() for draw in range(RANDOM_DRAWS)
        }
        orders = {
            name: _apart(order, patches.boxes, extractor.agent.max_iou) for name, order in ranked.items()
        }
        weights = {"all ink alike": torch.ones(page.inked.shape)}
        for (name, order), count in itertools.product(
            (orders | {"agent, {}": picks.tolist()}).items(), (5, 10)
        ):
            chosen = torch.tensor(order[:count])
            weights[name.format(count)] = page.covered(chosen, torch.ones(len(chosen)))
        features = LocalFeatures(page, extractor.codebook, picks)
        described = torch.stack([features.describe(each, "mean") for each in weights.values()])
        return dict(zip(weights, extractor.wccn(described, torch.ones(len(weights))).vectors, strict=True))


def _apart(order: list[int], boxes: np.ndarray, max_iou: float) -> list[int]:
    chosen: list[int] = []
    while order and len(chosen) < 10:
        chosen.append(order[0])
        order = np.array(order)[iou(boxes[order[:1]], boxes[order])[0] <= max_iou].tolist()
    return chosen


def equal_error_rate(halves: list[Half]) -> Estimate:
    """Pool the halves' pairs across scripts, each scored by its own model."""
    pages = pd.concat([half.pages.assign(collection=number) for number, half in enumerate(halves)])
    each = [torch.from_numpy(half.model.verifier.compare(half.vectors, half.vectors)) for half in halves]
    pairs = page_pairs(pages, across_conditions=True)
    return Roc(torch.block_diag(*each).numpy()[pairs.a, pairs.b], pairs).summary(None, RESAMPLES // 4)["eer"]


def show(halves: list[Half], measures: list[str], unseen: pd.DataFrame | None) -> pd.DataFrame:
    """Print the figures in per cent, and return the outcomes behind them."""
    rows = [row for measure in measures for half in halves for row in getattr(half, measure)()]
    if unseen is not None:
        rows += [row for half in halves for row in Unseen(half.model, unseen).collection()]
    outcomes = pd.DataFrame(rows, columns=["name", "writer", "value"]).astype({"value": float}).dropna()
    figures = {"EER": equal_error_rate(halves)} | {
        name: mean_over_writers(group["value"].to_numpy(), group["writer"].to_numpy(), RESAMPLES)
        for name, group in outcomes.groupby("name", sort=False)
    }
    for name, found in figures.items():
        print(f"{name:44}{100 * found.value:6.1f} ({100 * found.low:.1f} to {100 * found.high:.1f})")
    return outcomes


def read_manifest(file: str) -> pd.DataFrame:
    pages = pd.read_csv(file, dtype=str).groupby("writer").head(4)
    return pages.assign(path=[str(Path(file).resolve().parent / path) for path in pages["path"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=read_manifest)
    parser.add_argument("work", type=Path)
    parser.add_argument("--also", type=Path, action="append", default=[], help="more pages to train on")
    parser.add_argument("--unseen", type=read_manifest, help="a further collection to test on")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--measure", nargs="+", default=["accuracy"], choices=MEASURES)
    options = parser.parse_args()

    pages, halves = options.manifest, []
    odd = pages["writer"].str.extract(r"(\d+)$")[0].astype(int) % 2 == 1
    for name, trains in {"odd": odd, "even": ~odd}.items():
        workspace = idiograph.init(options.work / name)
        pages[trains].to_csv(workspace / "half.csv", index=False)
        for manifest in (workspace / "half.csv", *options.also):
            idiograph.add(manifest, workspace=workspace)
        trained = idiograph.run("default", options.set, workspace=workspace)
        halves.append(Half(idiograph.load_model(trained["model"], workspace=workspace), pages[~trains]))
    show(halves, options.measure, options.unseen)


if __name__ == "__main__":
    environment.prepare()
    main()
