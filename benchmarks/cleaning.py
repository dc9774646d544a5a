"""The share of ink that `adak2018` removes: of real pages, and of simulated doodles and strikings-out.

python benchmarks/cleaning.py PAGES.csv...

It reads one page of every second writer. The rules' limits were chosen on the other writers.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from idiograph.augmentation import clutter
from idiograph.io.scans import read_scan
from idiograph.methods.adak2018.cleaning import CLEANING, cleaned, components_of
from idiograph.preprocessing.ink import extract_ink
from idiograph.utils import environment

WRITERS, WORDS, HEIGHT = 30, 5, 200


def removed_below(page: np.ndarray, piece: np.ndarray) -> float:
    """Return the share that goes of a piece of ink, when it is put under the top of a page."""
    top = page[:600, : clutter.TILE[0]]
    both = np.zeros((len(top) + 20 + len(piece), max(top.shape[1], piece.shape[1])), bool)
    both[: len(top), : top.shape[1]], both[-len(piece) :, : piece.shape[1]] = top, piece
    return 1 - cleaned(both)[-len(piece) :].sum() / piece.sum()


def struck(word: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    above = HEIGHT // 2 - int(np.nonzero(word)[0].mean())
    word = np.pad(word, ((above, HEIGHT - above - len(word)), (8, 8)))
    lines = np.zeros(np.array(word.shape) // 2, np.uint8)
    clutter.strike_out(lines, 3, lines.shape[1] - 3, rng)
    return word | (cv2.resize(lines, word.shape[::-1]) > 127)


def main(*manifests: str) -> None:
    rng, rows = np.random.default_rng(1), []
    for manifest in map(Path, manifests):
        for path in pd.read_csv(manifest).groupby("writer")["path"].first()[1::2][:WRITERS]:
            page = extract_ink(read_scan(manifest.parent / path)).mask
            words = [
                m
                for _, m in components_of(page)
                if m.shape[1] >= CLEANING.narrowest_word and len(m) <= HEIGHT / 2
            ]
            shares = [
                ("writing", 1 - cleaned(page).sum() / page.sum()),
                ("doodles", removed_below(page, clutter.doodled_tiles(rng, 1)[0])),
                *(("struck-out words", removed_below(page, struck(word, rng))) for word in words[:WORDS]),
            ]
            rows += [(manifest.parent.name, *share) for share in shares]
    table = pd.DataFrame(rows, columns=["pages", "ink", "removed"])
    print((100 * table.pivot_table("removed", "pages", "ink")).round(1))


if __name__ == "__main__":
    environment.prepare()
    main(*sys.argv[1:])
