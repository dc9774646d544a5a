"""How well `verify` tells near-duplicates from a writer's other pages, on real scans.

python benchmarks/tracings.py PAGES.csv...
"""

import sys
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

import pandas as pd
from copies import COPIES, copy_of, scaled

from idiograph.io.scans import read_scan
from idiograph.preprocessing.ink import extract_ink
from idiograph.preprocessing.near_duplicates import NearDuplicateMatcher
from idiograph.utils import environment
from idiograph.utils.errors import PageError

WRITERS, PAGES_EACH, COPIED_PAGES = 8, 6, 8


def part(image, left, top, right, bottom):
    return image.crop((left * image.width, top * image.height, right * image.width, bottom * image.height))


CROPS = {
    "upside down": lambda image: (image.rotate(180), "BMP", 0),
    "edges cut by a tenth": lambda image: (part(image, 0.1, 0.1, 0.9, 0.9), "BMP", 0),
    "top half": lambda image: (part(image, 0, 0, 1, 0.5), "BMP", 0),
    "left half at 70%, JPEG 60": lambda image: (scaled(part(image, 0, 0, 0.5, 1), 0.7), "JPEG", 60),
}


def matcher_of(scan):
    return NearDuplicateMatcher(extract_ink(read_scan(scan)).mask)


def measure(manifest):
    listed = pd.read_csv(manifest, dtype=str)
    fullest = listed["writer"].value_counts(sort=False).nlargest(WRITERS).index
    pages = listed[listed["writer"].isin(fullest)].groupby("writer").head(PAGES_EACH)
    matchers = {path: matcher_of(manifest.parent / path) for path in pages["path"]}
    pairs, start = list(combinations(matchers, 2)), time.process_time()
    alarms = [(a, b) for a, b in pairs if matchers[a].repeats(matchers[b])]
    cost = 1000 * (time.process_time() - start) / len(pairs)
    print(f"{manifest}: {len(pairs)} pairs at {cost:.1f} ms of CPU each; called copies: {alarms}")

    found = Counter()
    for path in pages["path"].sample(COPIED_PAGES, random_state=0):
        for kind, make in (COPIES | CROPS).items():
            try:
                found[kind] += matcher_of(copy_of(manifest.parent / path, make)).repeats(matchers[path])
            except PageError:
                found["refused as unreadable"] += 1
    print(f"  copies found, of {COPIED_PAGES}: {dict(found)}")


if __name__ == "__main__":
    environment.prepare()
    for name in sys.argv[1:]:
        measure(Path(name))
