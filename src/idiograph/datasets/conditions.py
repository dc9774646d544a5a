"""Proposing conditions for pages that have none, as a table for a person to review."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from idiograph.augmentation.dropstroke import stroke_length
from idiograph.datasets.corrections import read_page_table
from idiograph.io import dataset, tables
from idiograph.io.scans import read_raster
from idiograph.preprocessing import contours
from idiograph.preprocessing.ink import Ink
from idiograph.segmentation.pages import training_ink
from idiograph.utils.errors import IdiographError
from idiograph.utils.files import write_atomically
from idiograph.utils.threads import thread_map
from idiograph.workspace.folder import Workspace

MOST_GROUPS = 9
DOUBTFUL = 0.7
SPEEDS = {2: ("slow", "fast"), 3: ("slow", "medium", "fast")}


def propose_conditions(
    out: str | Path = "conditions.csv",
    *,
    times: str | Path | None = None,
    groups: int = 3,
    everything: bool = False,
    workspace: str | Path = ".",
) -> dict[str, Any]:
    """Write a table of conditions to review: speeds, given a table of `times`, or else clusters."""
    data, out = Workspace.find(workspace).data, Path(out)
    most = max(SPEEDS) if times else MOST_GROUPS
    if not 2 <= groups <= most:
        raise IdiographError(f"--groups {groups}: give a number from 2 to {most}")
    if out.suffix.lower() != ".csv":
        raise IdiographError(f"--out {out}: name a .csv file")
    if out.exists():
        raise IdiographError(f"{out} exists, and may hold a review; move it away, or name another with --out")
    pages = dataset.read_pages(data)
    pages["to_label"] = everything | (pages["condition"] == "")
    if not (to_label := int(pages["to_label"].sum())):
        raise IdiographError("every page has a condition; --all proposes one for each anyway")
    if times:
        pages = pages.merge(_read_times(Path(times), pages), on="page")
    # A writer's other pages are the measure, even those that need no condition themselves.
    pages = pages[
        pages.duplicated("writer", keep=False) & pages.groupby("writer")["to_label"].transform("any")
    ]
    if pages.empty:
        raise IdiographError(f"no writer who needs conditions has two {'timed ' * bool(times)}pages")

    pages, measure = pages.reset_index(drop=True), _length_in_scan if times else _style
    scans = [data.resolve() / dataset.SCANS / file for file in pages["file"]]
    measured = np.array(
        list(thread_map(lambda scan: measure(training_ink(read_raster(scan))), scans, "Measuring"))
    )
    table = pd.DataFrame({"path": [os.path.relpath(scan, out.resolve().parent) for scan in scans]})
    table = table.join(pages[["name", "writer"]].apply(dataset.as_text))
    if times:
        speeds = measured / pages["seconds"].to_numpy()
        table = table.join(by_speed(speeds, pages["writer"].to_numpy(), groups))
        table = table.assign(seconds=pages["seconds"], stroke_length=measured.round(), speed=speeds.round(1))
    else:
        table = table.join(by_style(measured, pages["writer"].to_numpy(), groups))
    table = table[pages["to_label"]].sort_values("doubt", ascending=False, kind="stable").round({"doubt": 2})
    # The byte order mark tells Excel that it is UTF-8.
    write_atomically(out, table.to_csv(index=False, lineterminator="\n").encode("utf-8-sig"))
    return {
        "file": str(out),
        "conditions": table["condition"].value_counts().sort_index().to_dict(),
        "doubtful": int((table["doubt"] >= DOUBTFUL).sum()),
        "left_out": to_label - len(table),
    }


def _read_times(file: Path, pages: pd.DataFrame) -> pd.DataFrame:
    table = read_page_table(file, "seconds", pages)
    seconds = tables.numbers(file, table["seconds"])
    tables.refuse(file, tables.faults_of(table["seconds"][seconds <= 0], "`seconds` is {}, not above 0"))
    return table.assign(seconds=seconds)


def _length_in_scan(ink: Ink) -> Any:
    return stroke_length(ink.mask) * abs(ink.frame.step)


def _style(ink: Ink) -> Any:
    return style(ink.mask)


def by_speed(speeds: np.ndarray, writers: np.ndarray, groups: int) -> pd.DataFrame:
    """Return each page's `condition` and `doubt`. The thresholds lie halfway between clusters of speeds."""
    return _clustered(_relative(np.log(speeds)[:, None], writers), SPEEDS[groups])


LEGS = 3, 6, 12, 20  # of the contour hinges
DIRECTIONS_KEPT = 8


def by_style(styles: np.ndarray, writers: np.ndarray, groups: int) -> pd.DataFrame:
    """Return each page's `condition` and `doubt`. Clusters can't tell which is fast, so they get numbers."""
    changes = _relative(styles, writers)
    main = PCA(min(DIRECTIONS_KEPT, *changes.shape), random_state=0).fit_transform(changes)
    return _clustered(main, tuple(f"group-{number + 1}" for number in range(groups)))


def style(mask: np.ndarray) -> np.ndarray:
    """Describe ink without a model, which would have learned to ignore how a writer's pages differ."""
    return np.sqrt(contours.histograms(mask, LEGS), dtype=np.float32).ravel()


def _relative(values: np.ndarray, writers: np.ndarray) -> np.ndarray:
    return values - pd.DataFrame(values).groupby(writers).transform("mean").to_numpy()


def _clustered(points: np.ndarray, names: tuple[str, ...]) -> pd.DataFrame:
    """Name the clusters in their order along the first axis.

    The doubt is 0 at a cluster's centre, and 1 halfway to the next.
    """
    if len(np.unique(points.round(6), axis=0)) < len(names):
        raise IdiographError(f"too few of the pages differ to sort them into {len(names)} groups")
    centres = KMeans(len(names), n_init=10, random_state=0).fit(points).cluster_centers_
    distances = cdist(points, centres[centres[:, 0].argsort()])
    nearest, next_nearest = np.sort(distances, 1)[:, :2].T
    return pd.DataFrame({"condition": np.array(names)[distances.argmin(1)], "doubt": nearest / next_nearest})
