"""How often clustering, as `idiograph conditions propose` does it, finds conditions that are known.

python benchmarks/conditions.py PAGES.csv...
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from idiograph.datasets import conditions
from idiograph.io.scans import read_scan
from idiograph.preprocessing.ink import extract_ink
from idiograph.utils import environment


def main(*manifests: str) -> None:
    for manifest in map(Path, manifests):
        pages = pd.read_csv(manifest, dtype=str)
        masks = (extract_ink(read_scan(manifest.parent / path)).mask for path in pages["path"])
        styles, groups = np.array(list(map(conditions.style, masks))), pages["condition"].nunique()
        found = conditions.by_style(styles, pages["writer"].to_numpy(), groups)
        counts = pd.crosstab(found["condition"], pages["condition"]).to_numpy()
        right = counts[linear_sum_assignment(counts, maximize=True)].sum()
        print(f"{manifest.parent.name}: {right} of {len(pages)} pages, in {groups} conditions")


if __name__ == "__main__":
    environment.prepare()
    main(*sys.argv[1:])
