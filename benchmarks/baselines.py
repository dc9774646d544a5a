"""The two hand-crafted baselines on pages with conditions: one is enrolled, and another asked about.

python benchmarks/baselines.py PAGES.csv

SIFT's codebook is fitted on every second writer, and both baselines are tested on the others.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from idiograph.evaluation.protocols import identify_by_condition
from idiograph.io.scans import read_scan
from idiograph.methods.baselines import sift
from idiograph.methods.baselines.hinge import Hinge, baseline_descriptor
from idiograph.methods.baselines.sift import Sift
from idiograph.preprocessing.ink import extract_ink
from idiograph.utils import environment


def main(manifest: str) -> None:
    pages = pd.read_csv(manifest, dtype=str)
    masks = [extract_ink(read_scan(Path(manifest).parent / path)).mask for path in pages["path"]]
    fitted, keypoints = pages["writer"].factorize(sort=True)[0] % 2 == 0, list(map(sift.keypoints, masks))
    codebook = sift.fit_codebook([keypoints[row] for row in np.flatnonzero(fitted)])
    for name, system in {
        "Hinge": Hinge(np.array(list(map(baseline_descriptor, masks)))),
        "SIFT": Sift(np.array([sift.describe(page, codebook) for page in keypoints])),
    }.items():
        for (enrolled, asked), outcome in identify_by_condition(system, pages[~fitted]).items():
            print(
                f"{name}, {enrolled} to {asked}: Top-1 {(outcome['rank'] == 1).mean():.1%} of {len(outcome)}"
            )


if __name__ == "__main__":
    environment.prepare()
    main(*sys.argv[1:])
