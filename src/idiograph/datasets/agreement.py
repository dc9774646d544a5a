"""How far the experts agree, as figures and as one self-contained HTML page."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from idiograph.datasets.scored_boxes import rescale, size_of, stored_size
from idiograph.io import dataset, outputs
from idiograph.io.dataset import read_checked_pages, read_checked_scores
from idiograph.io.pictures import patch_picture
from idiograph.io.scans import read_scan
from idiograph.methods.parameters import OpinionsParams
from idiograph.opinions.aggregation import EXPERT, SIMULATED, SIMULATED_PREFIX, Opinions
from idiograph.utils.boxes import BOX
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import write_atomically
from idiograph.utils.templates import render
from idiograph.workspace.folder import Workspace

REPORT = "agreement.html"
DISPUTED = 12
BLUE, GREY = "#2b62a8", "#b9c2cd"


def assess(
    ratings: pd.DataFrame, pages: pd.DataFrame, scans: Path, params: OpinionsParams, report: Path
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Write the report. Return the patches that have enough raters, and the report's figures."""
    opinions = Opinions.of(ratings)
    patches = opinions.aggregate(params.method)
    enough = patches["count"] >= params.min_raters
    pages = pages.set_index("page")
    is_simulated = np.asarray(opinions.experts.str.startswith(SIMULATED_PREFIX), bool)
    figures = {
        **params.model_dump(),
        "sources": sorted({SIMULATED if simulated else EXPERT for simulated in is_simulated}),
        "ratings": len(ratings),
        "patches": len(patches),
        "left_out": int((~enough).sum()),
        "alpha": _plain(opinions.panel.alpha),
        "experts": _experts(opinions),
        "disputed": _disputed(opinions, patches, pages["name"]),
    }
    pictures = [_picture(scans, pages.loc[patch["page"]], patch) for patch in figures["disputed"]]
    charts = _charts(patches, enough) if len(patches) else None
    page = render(__file__, **figures, pictures=pictures, charts=charts, largest_panel=patches["count"].max())
    write_atomically(report, page.encode())
    return patches[enough], figures


def agreement(
    *,
    method: str | None = None,
    min_raters: int | None = None,
    out: str | Path | None = None,
    workspace: str | Path = ".",
) -> dict[str, Any]:
    """Write the report on the raters' agreement, and return its figures. No parameter is changed."""
    found, given = Workspace.find(workspace), {"method": method, "min_raters": min_raters}
    settings = [f"opinions.{key}={value}" for key, value in given.items() if value is not None]
    params = found.recipe.with_settings(settings).opinions
    report = outputs.replaceable(Path(out) if out else found.build / REPORT, outputs.is_report)
    pages = read_checked_pages(found.data)
    if (ratings := read_checked_scores(found.data, pages)).empty:
        raise IdiographError("there are no scores yet; add some with `idiograph add --scores FILE`")
    return assess(ratings, pages, found.data / dataset.SCANS, params, report)[1] | {"report": str(report)}


def _experts(opinions: Opinions) -> list[dict[str, Any]]:
    panel, model = opinions.panel, opinions.panel.model
    margins = 1.96 * model.inconsistency / np.sqrt(panel.shared.per_expert().clip(1))
    return [
        {
            "expert": name,
            "ratings": int(count),
            "bias": _plain(model.bias[expert]),
            "bias_margin": _plain(margins[expert]),
            "inconsistency": _plain(model.inconsistency[expert]),
            "correlation": _plain(panel.correlations[expert]),
            "rejected": bool(panel.rejected[expert]),
        }
        for expert, (name, count) in enumerate(zip(opinions.experts, panel.per_expert(), strict=True))
    ]


def _disputed(opinions: Opinions, patches: pd.DataFrame, names: pd.Series) -> list[dict[str, Any]]:
    panel = opinions.panel
    worst = patches[patches["spread"] > 1e-9].nlargest(DISPUTED, "spread")
    theirs = panel.only(np.isin(panel.patch, worst.index))
    given = pd.Series(theirs.score.round(4), opinions.experts[theirs.expert])
    return [
        {
            **{name: patch[name] for name in ("page", *BOX)},
            "name": names[patch["page"]],
            "score": _plain(patch["score"]),
            "spread": _plain(patch["spread"]),
            "given": given[theirs.patch == number].sort_values(kind="stable").to_dict(),
        }
        for number, patch in worst.to_dict("index").items()
    ]


def _picture(scans: Path, page: pd.Series, patch: dict[str, Any]) -> bytes | None:
    try:
        scan = read_scan(scans / page["file"])
    except PageError:
        return None  # a clone may hold the tables before it has pulled the scans
    box = np.array([patch[name] for name in BOX])
    return patch_picture(scan, rescale(box, stored_size(page), size_of(scan)).tolist())


def _charts(patches: pd.DataFrame, enough: pd.Series) -> bytes:
    figure = Figure(figsize=(10, 2.6))
    figure.subplots_adjust(0.07, 0.18, 0.99, 0.97, wspace=0.25)
    most = patches["count"].max()
    for axes, (column, label, bins) in zip(
        figure.subplots(1, 3),
        [
            ("score", "Score", np.linspace(0, 1, 21)),
            ("spread", "Standard deviation between raters", np.linspace(0, 0.72, 37)),
            ("count", "Raters", np.linspace(0.5, most + 0.5, min(max(most, 1), 40) + 1)),
        ],
        strict=True,
    ):
        parts = [patches[column][rows].dropna() for rows in (enough, ~enough)]
        axes.hist(parts, bins, stacked=True, color=[BLUE, GREY], rwidth=0.9)
        axes.set(xlabel=label, ylabel="Patches" if column == "score" else None)
        axes.locator_params("both" if column == "count" else "y", integer=True, min_n_ticks=1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(png := io.BytesIO(), format="png", dpi=130)
    return png.getvalue()


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
