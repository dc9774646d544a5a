"""evaluate: the model beside a Hinge baseline, as metrics, plots and one HTML report."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from idiograph.evaluation.evaluator import Evaluation, tested_pages
from idiograph.evaluation.protocols import Trained
from idiograph.evaluation.report import render_report
from idiograph.evaluation.splits import RESERVED, needs_stand_ins
from idiograph.evaluation.stress import stress_test
from idiograph.io import dataset, pictures
from idiograph.io.scans import read_scan
from idiograph.methods.baselines.hinge import hinge_baseline
from idiograph.methods.job import Job
from idiograph.methods.parameters import EvaluateParams
from idiograph.opinions.aggregation import true_scores
from idiograph.preprocessing.ink import read_ink
from idiograph.recognition.features import FeatureExtractor
from idiograph.recognition.model import Model
from idiograph.utils.files import write_json
from idiograph.utils.progress import progress
from idiograph.utils.threads import thread_map

AGENT_PAGES = 300
PICTURED_PAGES = 3


def evaluate_model(
    job: Job[EvaluateParams],
    out: Path,
    load: Callable[[Path], Model],
    evaluation: Evaluation | None,
    *,
    data: Path,
    prepare: Path,
    split: Path,
    label: Path,
    **parts: Path,
) -> None:
    """Test any recipe's model as it will answer. A paper's step passes the `evaluation` that it began."""
    pages, model, scans = dataset.read_pages(split), _assembled(load, parts.values()), data / dataset.SCANS
    extractor, gallery, calibration = model.extractor, model.identifier, model.calibration
    evaluation = evaluation or Evaluation(job.params.resamples)
    tested = tested_pages(pages)
    system = Trained(gallery.vectors[tested.index.tolist()], gallery.penalty, model.verifier)
    tested = tested.reset_index(drop=True)
    evaluation.test_system("model", system, tested, calibration)
    evaluation.test_system("hinge", hinge_baseline(prepare, tested["page"].tolist()), tested)
    evaluation.test_stress(stress_test(model, pages, scans, job.params.stress_pages))

    samples = _test_agent(evaluation, extractor, pages, prepare, scans, dataset.read_scores(label))

    caveats = [f"Not measured. {reason}" for reason in evaluation.not_measured.values()] + evaluation.caveats
    if needs_stand_ins(pages):
        caveats.append(
            "There were too few training writers, so the networks also learned from simulated ones."
        )
    if not calibration.calibrated:
        caveats.append(
            "The verifier is not calibrated: that needs more writers with two pages each. "
            "Its threshold is a guess, and every likelihood ratio is 1."
        )
    write_json(out / "metrics.json", evaluation.flat())
    write_json(out / "notes.json", {"scores": extractor.taught_by, "caveats": caveats})
    tables = {
        "roc": evaluation.roc,
        "cmc": evaluation.cmc,
        "conditions": evaluation.matrix,
        "cells": evaluation.cells,
    }
    for name, rows in tables.items():
        write_json(out / f"{name}.json", rows)
    (out / "report.html").write_text(
        render_report(evaluation, pages, extractor.taught_by, calibration, caveats, samples), "utf-8"
    )


def _test_agent(
    evaluation: Evaluation,
    extractor: FeatureExtractor,
    pages: pd.DataFrame,
    prepare: Path,
    scans: Path,
    labels: pd.DataFrame,
) -> list[tuple[str, bytes]]:
    """Judge its picks on the reserved pages that have labels, and return the first few as named pictures."""
    reserved = pages[(pages["role"] == RESERVED) & pages["page"].isin(labels["page"])]
    reserved, by_page = reserved.sort_values("page").head(AGENT_PAGES), labels.groupby("page")
    all_scores = thread_map(lambda page: extractor.score_patches(read_ink(prepare, page)), reserved["page"])
    judged, samples = [], list[tuple[str, bytes]]()
    for page, patch_scores in progress(
        zip(reserved.itertuples(), all_scores, strict=True), "Testing the agent", len(reserved)
    ):
        truth = true_scores(patch_scores.boxes, by_page.get_group(page.page))
        judged.append(
            truth.assign(
                writer=page.writer, predicted=patch_scores.scores, picked=truth.index.isin(patch_scores.picks)
            )
        )
        if len(samples) < PICTURED_PAGES:
            samples.append((page.name, pictures.heat_map(read_scan(scans / page.file), patch_scores)))
    if judged:
        evaluation.test_agent(pd.concat(judged))
    return samples


def _assembled(load: Callable[[Path], Model], parts: Iterable[Path]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            for file in part.glob("*.safetensors"):
                Path(folder, file.name).symlink_to(file.resolve())
        return load(Path(folder))
