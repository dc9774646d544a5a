"""The steps that every method shares. Each imports the slow tool that it alone needs."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from idiograph.datasets import withdrawals
from idiograph.datasets.scored_boxes import in_scan_pixels
from idiograph.evaluation.splits import RESERVED, with_roles
from idiograph.io import dataset
from idiograph.io.scans import read_raster
from idiograph.io.tables import refuse
from idiograph.methods.default.parameters import Recipe
from idiograph.methods.job import Job
from idiograph.methods.parameters import OpinionsParams, RegisterParams
from idiograph.pipeline.fingerprints import code_version
from idiograph.preprocessing.ink import ink_to_png
from idiograph.registry import cards, tracking
from idiograph.registry.versions import CHALLENGER, Registry
from idiograph.segmentation.pages import training_ink
from idiograph.segmentation.segmenter import packaged
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.files import content_id, read_json, write_json
from idiograph.utils.progress import log
from idiograph.utils.threads import thread_map


def run_validate(job: Job[None], out: Path, *, data: Path) -> None:
    from idiograph.datasets.intake import checks

    pages, scores = dataset.read_pages(data), dataset.read_scores(data)
    if pages.empty:
        raise IdiographError("there are no pages to train on; add some with `idiograph add`")
    for table in (pages, scores):
        table.index += 2  # rows as a spreadsheet numbers them
    docs = out / "checks"
    refuse(data / dataset.PAGES, checks.page_faults(pages, data / dataset.SCANS, docs))
    refuse(data / dataset.SCORES, checks.score_faults(scores, pages, docs))

    for name in (dataset.PAGES, dataset.SCORES):
        shutil.copyfile(data / name, out / name)
    write_json(out / "data.json", {"hash": dataset.data_hash(data), **dataset.counts(pages, scores)})


def run_prepare(job: Job[None], out: Path, *, data: Path, validate: Path) -> None:
    def prepare(page: Any) -> None:
        scan = data / dataset.SCANS / page.file
        try:
            png = job.store.remember(f"{page.page}.png", lambda: ink_to_png(training_ink(read_raster(scan))))
        except PageError as error:
            raise IdiographError(f"{scan} (added as {page.name}): {error}") from None
        (out / f"{page.page}.png").write_bytes(png)

    list(thread_map(prepare, job.share(list(dataset.read_pages(validate).itertuples())), "Preparing pages"))


def run_split(job: Job[None], out: Path, *, validate: Path) -> None:
    dataset.write_table(out / dataset.PAGES, with_roles(dataset.read_pages(validate)))


def run_opinions(job: Job[OpinionsParams], out: Path, *, data: Path, validate: Path) -> None:
    from idiograph.datasets import agreement

    ratings, pages = dataset.read_scores(validate), dataset.read_pages(validate)
    patches, figures = agreement.assess(
        ratings, pages, data / dataset.SCANS, job.params, out / agreement.REPORT
    )
    if figures["left_out"]:
        log.info(
            "Left out {left_out} of {patches} patches, with under {min_raters} raters "
            "(opinions.min_raters)".format_map(figures)
        )
    dataset.write_table(out / dataset.SCORES, in_scan_pixels(patches, pages, data / dataset.SCANS))


def run_register(
    job: Job[RegisterParams],
    out: Path,
    *,
    recipe: Recipe,
    run_id: str | None,
    validate: Path,
    split: Path,
    evaluate: Path,
    **parts: Path,
) -> None:
    from idiograph.registry import publishing

    data, notes = read_json(validate / "data.json"), read_json(evaluate / "notes.json")
    registry, metrics = Registry(tracking.client(), job.params.name), read_json(evaluate / "metrics.json")
    # The same model gets the same key, so a retry finds the version that its first try made.
    key = content_id(f"{job.key()} {recipe!r}".encode())
    tags = {
        "data_hash": data["hash"],
        "code_version": code_version(),
        "recipe": recipe.recipe,
        "scores": ", ".join(notes["scores"]),
        "key": key,
    }
    with tracking.pipeline_run(recipe, run_id) as run_id, tempfile.TemporaryDirectory() as folder:
        publishing.log_results(run_id, metrics, tags, evaluate)
        version = registry.find(key)
        if version is None:
            model = Path(folder, "model")
            model.mkdir()
            for part in parts.values():
                for file in part.glob("*.safetensors"):
                    shutil.copyfile(file, model / file.name)
            packaged().save(model)  # it prepared the pages
            pages = dataset.read_pages(split)
            facts = {
                **tags,
                "data": data,
                "parameters": recipe.flat(),
                "metrics": metrics,
                "counts": cards.counts(pages),
                "caveats": notes["caveats"],
                "fitted_on": _fitted_on(pages),
            }
            write_json(model / "model.json", facts)
            (model / cards.FILE).write_text(cards.render(facts), "utf-8")
            version = publishing.publish(registry, model, run_id, recipe, metrics, tags)
        if job.params.challenge:
            registry.point(CHALLENGER, version)
    write_json(out / "receipt.json", {"name": registry.name, "version": version, "key": key})


def _fitted_on(pages: pd.DataFrame) -> dict[str, list[str]]:
    """Return ids, not names, for the writers and pages that may have trained or calibrated the weights."""
    used = pages[pages["role"] != RESERVED]
    return {"writers": sorted(set(map(withdrawals.writer_id, used["writer"]))), "pages": sorted(used["page"])}
