"""Train the segmenter that comes with the package. docs/method/segmentation.md says on what."""

import argparse
import multiprocessing
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch
from matplotlib.ft2font import FT2Font
from torch import nn
from torch.nn import functional

from idiograph.nn.devices import mixed_precision
from idiograph.nn.training import Schedule, train
from idiograph.segmentation.segmenter import BLOCK, CELL, POSES, Kind, Segmenter, cells_of, posed
from idiograph.segmentation.training import handwriting, pictures, typefaces
from idiograph.segmentation.training.composing import NO_ANSWER, SIDE, Materials, Square
from idiograph.segmentation.training.handwriting import UNKNOWN, Writing
from idiograph.segmentation.training.signatures import fit_projection
from idiograph.segmentation.training.typefaces import Rng, Typeface, any_face
from idiograph.utils import memory
from idiograph.utils.errors import PageError
from idiograph.utils.progress import progress
from idiograph.utils.threads import thread_map

CLEAN_SETS = {"csafe": 0.45, "bengali": 0.1, "ahawp": 0.12}  # with their shares of the handwriting
IN_CAPITALS = {f"csafe-w{number:04}" for number in (4, 444, 666, 713)}
SQUARES = 90_000
POSE_SHARES = np.array([7, 1, 1, 1, 1.5, 1, 1, 1]) / 14.5


def is_held_out(writer: str) -> bool:
    """A quarter of the writers are kept for `benchmarks.documents`."""
    return zlib.crc32(writer.encode()) % 4 == 0 and writer not in IN_CAPITALS


def gather(data: Path, alto: Path, fonts: Path, squares: int) -> Materials:
    """The numbers of simulated tiles are for the usual number of squares, and follow it."""

    def many(make: Callable[[Rng], Any], count: int, doing: str) -> list[Any]:
        seeds = [[zlib.crc32(doing.encode()), number] for number in range(-(-count * squares // SQUARES))]
        return list(thread_map(lambda seed: make(np.random.default_rng(seed)), seeds, doing))

    def pages(name: str, read: Callable[[Path, str], Any]) -> list[Any]:
        def attempt(row: Any) -> Any:
            with suppress(PageError):
                return read(data / name / row.path, row.writer)

        table = pd.read_csv(data / name / "pages.csv").groupby("writer").head(3)
        rows = list(table[~table["writer"].map(is_held_out)].itertuples())
        return [page for page in thread_map(attempt, rows, name) if page is not None]

    real = {
        name: pages(name, lambda file, writer: Writing(handwriting.lifted(file), writer in IN_CAPITALS))
        for name in CLEAN_SETS
    }
    everyone = [writing for source in real.values() for writing in source]
    faces, scripts = typefaces.typefaces(fonts / "print"), typefaces.typefaces(fonts / "script")
    symbols = [
        Typeface(
            file, "", [chr(code) for code in FT2Font(str(file)).get_charmap() if chr(code).isprintable()]
        )
        for file in sorted((fonts / "symbols").glob("*"))
    ]

    def on_a_tablet(rng: Rng) -> Writing:
        writing = everyone[rng.integers(len(everyone))]
        return Writing(typefaces.redrawn(writing.ink[:700, :1200] > 90, rng), writing.capitals)

    def lettered(rng: Rng) -> Writing:
        face = any_face(scripts, rng, 1) if rng.random() < 0.35 else any_face(faces, rng, 0.2)
        capitals = face.script in typefaces.CASED and rng.random() < 0.5
        return Writing(typefaces.penned(face, rng, capitals), capitals)

    def in_print(rng: Rng) -> np.ndarray:
        if rng.random() < 0.2:
            return typefaces.printed(any_face(scripts, rng, 1), rng, int(rng.integers(30, 75)))
        return typefaces.printed(any_face(faces, rng), rng, int(20 + 110 * rng.random() ** 2.6))

    writing = [(share, real[name]) for name, share in CLEAN_SETS.items()] + [
        (0.04, [writing for writing in everyone if writing.capitals]),
        (0.08, many(on_a_tablet, 200, "Tablets")),
        (0.14, many(lettered, 700, "Lettering")),
        (0.05, many(lambda rng: handwriting.simulated(int(rng.integers(9999)), rng, False), 100, "Hands")),
        (0.07, many(lambda rng: handwriting.simulated(int(rng.integers(9999)), rng, True), 200, "Capitals")),
    ]
    tiles = {
        "print": many(in_print, 3000, "Print"),
        "photograph": many(pictures.photograph, 700, "Photographs"),
        "drawing": many(lambda rng: pictures.drawing(rng, symbols), 1500, "Drawings"),
        "stamp": many(lambda rng: pictures.stamp(rng, any_face(faces, rng, 1)), 400, "Stamps"),
        "rules": many(pictures.rules, 1500, "Rules"),
        "edge": many(pictures.edge, 400, "Edges"),
    }
    archive = pages(
        "poilus", lambda file, _: handwriting.archive_page(file, next(alto.rglob(f"{file.stem}.xml")))
    )
    return Materials(writing, archive, tiles)


_materials: list[Materials] = []  # a forked process finds them here, and need not be sent them


def _square(seed: int) -> tuple[np.ndarray, int]:
    square = Square(_materials[0], np.random.default_rng(seed))
    return square.compose(), square.capitals


def compose(materials: Materials, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return squares, and whether each one's writing is in capitals."""
    squares, capitals = np.empty((count, 3, SIDE, SIDE), np.uint8), np.empty(count, np.int64)
    _materials[:] = [materials]
    cv2.setNumThreads(0)  # its threads don't survive a fork
    with multiprocessing.get_context("fork").Pool() as pool:
        for row, square in enumerate(progress(pool.imap(_square, range(count), 50), "Composing", count)):
            squares[row], capitals[row] = square
    return squares, capitals


class Objective(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter()

    def forward(
        self, squares: torch.Tensor, poses: torch.Tensor, capitals: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        with mixed_precision():
            logits = self.segmenter(squares[:, :2])
        darkness, labels = (cells_of(squares[:, [plane]]) for plane in (0, 2))
        # A pixel matters as far as it is dark, so that blank paper teaches little.
        weights = (darkness / 255 + 0.01) * (labels != UNKNOWN)
        is_written = (labels == Kind.HANDWRITING).float()
        kinds = torch.zeros(logits.kinds.shape, device=labels.device)
        kinds.scatter_add_(1, labels.clamp(max=len(Kind) - 1).long(), weights)
        written = functional.avg_pool2d(kinds[:, [Kind.HANDWRITING]], BLOCK // CELL)
        amounts = written.sum((2, 3))
        pose, case = ((block.float() * written).sum((2, 3)) / (amounts + 1e-3) for block in logits[2:])
        ample = (amounts[:, 0] / 60).clamp(max=1)
        answered = ample * (capitals != NO_ANSWER)
        losses = {
            "pixels": functional.binary_cross_entropy_with_logits(
                logits.handwriting.float(), is_written, weights, reduction="sum"
            )
            / weights.sum(),
            "kinds": -(kinds * logits.kinds.float().log_softmax(1)).sum() / weights.sum(),
            "poses": functional.cross_entropy(pose, poses, reduction="none") @ ample / (ample.sum() + 1),
            "capitals": functional.binary_cross_entropy_with_logits(
                case[:, 0], capitals.clamp(min=0).float(), answered, reduction="sum"
            )
            / (answered.sum() + 1),
        }
        whole = 2 * losses["pixels"] + losses["kinds"] + 0.5 * losses["poses"] + 0.25 * losses["capitals"]
        return {"loss": whole, **losses}


class Console:
    """A monitor that prints the losses, and keeps no checkpoint."""

    checkpoint_seconds = float("inf")

    def log(self, step: int, signals: dict[str, float]) -> None:
        print(step, *(f"{name} {value:.3f}" for name, value in signals.items()), flush=True)

    def progress(self, steps: range) -> Iterable[int]:
        return steps

    def save_checkpoint(self, checkpoint: bytes) -> None: ...

    def load_checkpoint(self) -> None: ...


def fit(squares: np.ndarray, capitals: np.ndarray, steps: int) -> Segmenter:
    def draw_batch(rng: Rng, size: int) -> tuple[torch.Tensor, ...]:
        rows, poses = rng.integers(len(squares), size=size), rng.choice(POSES, size, p=POSE_SHARES)
        batch = np.stack([posed(squares[row], pose) for row, pose in zip(rows, poses, strict=True)])
        return tuple(map(torch.from_numpy, (batch, poses, capitals[rows])))

    torch.manual_seed(0)
    objective = Objective()
    train(objective, draw_batch, Schedule(steps, 32, learning_rate=4e-3, seed=0, muon=True), Console())
    return objective.segmenter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds csafe, bengali, ahawp and poilus")
    parser.add_argument("--alto", type=Path, required=True, help="holds the ALTO files of poilus")
    parser.add_argument(
        "--fonts", type=Path, required=True, help="holds the folders print, script and symbols"
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("--squares", type=int, default=SQUARES)
    parser.add_argument("--steps", type=int, default=18_000)
    given = parser.parse_args()
    memory.reuse_freed_arrays()
    materials = gather(given.data, given.alto, given.fonts, given.squares)
    projection = fit_projection(
        {name: pages for name, (_, pages) in zip(CLEAN_SETS, materials.writing, strict=False)}
    )
    segmenter = fit(*compose(materials, given.squares), given.steps)
    segmenter.projection.copy_(torch.from_numpy(projection))
    segmenter.save(given.out)


if __name__ == "__main__":
    main()
