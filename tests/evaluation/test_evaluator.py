from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from lir.data.models import LLRData
from lir.metrics import cllr
from torch.nn import functional

from idiograph import synthetic
from idiograph.augmentation import degradations
from idiograph.evaluation import stress
from idiograph.evaluation.evaluator import Evaluation
from idiograph.evaluation.protocols import Trained
from idiograph.evaluation.report import render_report
from idiograph.evaluation.splits import CALIBRATION, RESERVED
from idiograph.methods.baselines.hinge import Hinge
from idiograph.recognition.features import Embedding
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.likelihood_ratios import Calibration
from idiograph.recognition.pairs import page_pairs
from idiograph.recognition.verifier import untrained_verifier
from idiograph.segmentation.pages import segment
from idiograph.utils.errors import IdiographError


def verification_of_hinge(scale):
    """Twenty writers, whose histograms are plainly their own. Distances grow with `scale`."""
    rng, writers = np.random.default_rng(0), np.repeat(range(20), 3)
    histograms = rng.dirichlet(np.full(50, 20), 20)[writers] * rng.uniform(0.85, 1.15, (60, 50))
    roles = np.where(writers < 10, CALIBRATION, RESERVED)
    pages = pd.DataFrame({"writer": writers.astype(str), "role": roles, "collection": "", "condition": ""})
    evaluation = Evaluation(resamples=5)
    evaluation.test_system("hinge", Hinge(scale * histograms), pages)
    return {name: each.value for name, each in evaluation.figures["verification"]["hinge"].items()}


def test_a_baseline_gets_a_threshold_on_its_own_scale():
    figures = verification_of_hinge(1)
    assert figures["false_negatives"] < 0.1 and figures["false_positives"] < 0.1
    assert verification_of_hinge(1e-4) == verification_of_hinge(1e4) == figures


@pytest.mark.parametrize("calibration", [Calibration(2.5, 1, -2, 2), Calibration(2.5)])
def test_a_model_is_reported_with_the_cllr_of_its_ratios(calibration):
    torch.manual_seed(0)
    writers = np.repeat(range(12), 2)
    vectors = functional.normalize(torch.randn(12, 30)[writers] + torch.randn(24, 30))
    system = Trained(
        vectors, 0.1, untrained_verifier(functional.normalize(torch.randn(40, 30)), np.arange(40))
    )
    pages = pd.DataFrame({"page": range(24), "writer": writers.astype(str), "role": RESERVED})
    pages, evaluation = pages.assign(collection="", condition=""), Evaluation(resamples=20)
    evaluation.test_system("model", system, pages, calibration)
    pairs = page_pairs(pages)
    ratios = np.array(
        [calibration.log10_lr(float(score)) for score in system.pair_scores(pages)[pairs.a, pairs.b]]
    )
    expected = cllr(LLRData(features=ratios, labels=pairs.same.astype(int)))
    assert evaluation.flat()["verification.model.cllr"] == pytest.approx(expected, abs=1e-5)
    assert f"<b>{expected:.2f}</b>" in render_report(evaluation, pages, [], calibration, [], [])


def test_a_page_that_reads_as_nan_names_nobody_under_stress(monkeypatch):
    monkeypatch.setattr(stress, "STRESSES", {"clean": degradations.DEGRADATIONS["clean"]})
    extractor = SimpleNamespace(embed=lambda ink: Embedding(torch.full([2], torch.nan), 100))
    gallery, scan = (
        Identifier.enrolled(torch.eye(2), ["a", "b"], 0.1),
        synthetic.write_page(0, "slow", lines=1),
    )
    assert stress.first_candidates(
        SimpleNamespace(extractor=extractor, segment=segment), gallery, scan.image, 0
    ) == {"clean": None}


def test_a_figure_that_is_nan_is_not_reported():
    patches = pd.DataFrame({"writer": "a", "score": [0.2, 0.8], "source": "expert", "picked": True})
    with pytest.raises(IdiographError, match="NaN or infinity in the figures of agent"):
        Evaluation(resamples=5).test_agent(patches.assign(predicted=np.nan))
