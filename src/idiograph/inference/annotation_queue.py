"""What to score next: the windows where one more score would help most, as Label Studio tasks."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from idiograph.datasets.intake.ratings import respelled
from idiograph.datasets.scored_boxes import rescale, size_of, stored_size
from idiograph.evaluation import splits
from idiograph.io import dataset, label_studio, outputs
from idiograph.io.dataset import read_checked_pages, read_checked_scores
from idiograph.io.pictures import patch_picture
from idiograph.io.raster import Raster
from idiograph.io.scans import read_raster
from idiograph.opinions.aggregation import SIMULATED_PREFIX, Opinions
from idiograph.opinions.matching import SAME_PATCH
from idiograph.preprocessing.ink import Ink
from idiograph.preprocessing.windows import sliding_windows
from idiograph.segmentation.pages import Judge, segment, training_ink
from idiograph.utils.boxes import BOX, iou
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import write_atomically, write_json
from idiograph.utils.progress import progress
from idiograph.utils.threads import thread_map
from idiograph.workspace.folder import Workspace

if TYPE_CHECKING:
    from idiograph.recognition.model import Model

TASKS, CONFIG = "tasks.json", "config.xml"
MAX_TASKS = 10_000
SHORT, DISPUTED, UNSCORED = "too few raters", "disputed", "not scored yet"
UNSURE = 0.15  # the standard error of a patch's mean, on a scale of 0 to 1, above which it counts as disputed
WINDOWS_PER_PAGE = 8  # about: few, so that the tasks span many writers
# Training pages teach the agent, and reserved ones test it. Scores on the rest are not used.
WORTH = {splits.TRAIN: 1.0, splits.RESERVED: 0.5}
LEAST_WORTH = 1e-4

Appeal = Callable[[Ink, np.ndarray], np.ndarray]


def tasks(
    *,
    limit: int = 200,
    expert: str | None = None,
    model: "Model | str | Path | int | None" = None,
    out: str | Path | None = None,
    workspace: str | Path = ".",
) -> dict[str, Any]:
    """Write Label Studio tasks and their labelling config, with the most useful windows first.

    Tasks for an `expert` carry that name, and omit what they have scored. Without a `model`, none is used.
    """
    found = Workspace.find(workspace)
    folder, appeal = Path(out) if out else found.build / "tasks", None
    judge: Judge = segment
    outputs.replaceable(folder / TASKS, outputs.is_tasks)
    outputs.replaceable(folder / CONFIG, outputs.is_labelling_config)
    if model is not None:
        from idiograph.recognition.features import expected_scores
        from idiograph.registry.loading import load_model

        loaded = load_model(model, workspace=workspace)
        appeal, judge = partial(expected_scores, loaded.extractor), loaded.segment
    return export_tasks(found.data, folder, limit, found.recipe.opinions.min_raters, expert, appeal, judge)


def export_tasks(
    data: Path,
    out: Path,
    limit: int,
    min_raters: int,
    expert: str | None = None,
    appeal: Appeal | None = None,
    judge: Judge = segment,
) -> dict[str, Any]:
    """Write the tasks and their config. `appeal` ranks a page's windows, in place of their share of ink."""
    if not 1 <= limit <= MAX_TASKS:
        raise IdiographError(f"--limit {limit}: give a number from 1 to {MAX_TASKS:,}")
    if expert and expert != expert.encode(errors="replace").decode():
        raise IdiographError("--expert: the name is not UTF-8 text; set the terminal to UTF-8")
    pages = read_checked_pages(data)
    ratings = read_checked_scores(data, pages)
    pages = splits.with_roles(pages).set_index("page")
    pages = pages.assign(worth=pages["role"].map(WORTH).fillna(LEAST_WORTH))
    # A simulated score is no reason to spare a person the patch.
    opinions = Opinions.of(ratings[~ratings["expert"].str.startswith(SIMULATED_PREFIX)])
    scored = opinions.aggregate()
    expert = expert and respelled(pd.Series([expert]), opinions.experts)[0]

    def scan_of(page: str) -> Raster:
        try:
            return read_raster(data / dataset.SCANS / pages.at[page, "file"])
        except PageError as error:
            raise IdiographError(
                f"{pages.at[page, 'name']}: {error}; fetch the scans with `idiograph pull`"
            ) from None

    wanted = _wanted_again(opinions, scored, min_raters, expert)[:limit]
    if room := limit - len(wanted):
        wanted = pd.concat(
            [wanted, _unscored(pages, scored, room, scan_of, appeal, judge)], ignore_index=True
        )
    if wanted.empty:
        raise IdiographError("there is nothing to score: every window has enough raters, and they agree")

    def tasks_of(group: tuple[str, pd.DataFrame]) -> dict[int, dict[str, Any]]:
        page, windows = group
        scan = scan_of(page).grey
        # A task's own box stays in the stored pixels, since it comes back as a score.
        shown = rescale(windows[BOX].to_numpy(int), stored_size(pages.loc[page]), size_of(scan)).tolist()
        return {
            rank: label_studio.task(window, patch_picture(scan, box), expert)
            for (rank, window), box in zip(windows.to_dict("index").items(), shown, strict=True)
        }

    tasks: dict[int, dict[str, Any]] = {}
    for found in thread_map(tasks_of, list(wanted.groupby("page")), "Cutting out windows"):
        tasks |= found
    write_json(out / TASKS, [tasks[rank] for rank in wanted.index])
    write_atomically(out / CONFIG, label_studio.CONFIG.encode())
    return {
        "tasks": str(out / TASKS),
        "config": str(out / CONFIG),
        "count": len(wanted),
        "pages": wanted["page"].nunique(),
        "reasons": wanted["reason"].value_counts(sort=False).to_dict(),
    }


def _wanted_again(
    opinions: Opinions, scored: pd.DataFrame, min_raters: int, expert: str | None
) -> pd.DataFrame:
    """Patches that are lost for want of raters, the nearest to enough first; then those least settled."""
    if expert is not None:
        panel = opinions.panel
        scored = scored[panel.per_patch(np.asarray(opinions.experts == expert)[panel.expert]) == 0]
    scored = scored.assign(error=scored["spread"] / np.sqrt(scored["count"]))
    is_short = scored["count"] < min_raters
    short = scored[is_short].sort_values("count", ascending=False, kind="stable")
    disputed = scored[~is_short & (scored["error"] > UNSURE)].sort_values(
        "error", ascending=False, kind="stable"
    )
    both = [short.assign(reason=SHORT), disputed.assign(reason=DISPUTED)]
    return pd.concat(both, ignore_index=True)[["page", *BOX, "reason"]]


def _unscored(
    pages: pd.DataFrame,
    scored: pd.DataFrame,
    count: int,
    scan_of: Callable[[str], Raster],
    appeal: Appeal | None,
    judge: Judge,
) -> pd.DataFrame:
    """A window is worth less the more patches its writer has, so those with none come first, by turns."""
    on_page = scored["page"].value_counts().reindex(pages.index, fill_value=0)
    pages = pages.assign(scored=on_page).sort_values("scored", kind="stable")
    by_writer = pages.groupby("writer")
    had = by_writer["scored"].transform("sum") + WINDOWS_PER_PAGE * by_writer.cumcount()
    neediest = (pages["worth"] / (1 + had)).sort_values(ascending=False, kind="stable").index
    boxes, rows_of = scored[BOX].to_numpy(), scored.groupby("page").indices

    # Only as many pages are read as the tasks need, however many there are.
    found: list[dict[str, Any]] = []
    read, enough_pages = 0, math.ceil(count / WINDOWS_PER_PAGE)
    for page in progress(neediest, "Finding windows"):
        ink = training_ink(scan := scan_of(page), judge)
        windows, inked = sliding_windows(ink)
        placed = rescale(windows, size_of(scan.grey), stored_size(pages.loc[page]))
        ranked = list(
            _by_turns(placed, appeal(ink, windows) if appeal else inked, boxes[rows_of.get(page, [])])
        )
        found += [
            {
                "page": page,
                **dict(zip(BOX, box, strict=True)),
                "worth": pages.at[page, "worth"] / (1 + had[page] + turn),
            }
            for turn, box in enumerate(ranked)
        ]
        read += bool(ranked)
        if read >= enough_pages and len(found) >= count:
            break
    windows = pd.DataFrame(found, columns=["page", *BOX, "worth"]).astype(dict.fromkeys(BOX, int))
    return windows.sort_values("worth", ascending=False, kind="stable")[:count].assign(reason=UNSCORED)


def _by_turns(windows: np.ndarray, appeal: np.ndarray, scored: np.ndarray) -> Iterator[list[int]]:
    """Yield the windows that are no patch yet: the most appealing first, unless it overlaps one before it."""
    covered = iou(windows, scored).max(1, initial=0)
    waiting = covered <= SAME_PATCH
    while waiting.any():
        best = np.lexsort((-appeal, covered.round(1), ~waiting))[0]
        waiting[best] = False
        covered = np.maximum(covered, iou(windows, windows[best, None])[:, 0])
        yield windows[best].tolist()
