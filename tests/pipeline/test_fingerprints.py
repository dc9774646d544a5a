import shutil

import pytest

from idiograph.pipeline import fingerprints
from idiograph.pipeline.graph import OWN_STEPS, STEPS, steps_of
from idiograph.workspace.build import STAGES

TRAINING = {"encoder", "agent", "verifier"}


def forget():
    for function in vars(fingerprints).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


@pytest.fixture
def changed_by(tmp_path, monkeypatch):
    """Give the steps whose fingerprint an edit of the source changes."""
    package = shutil.copytree(
        fingerprints.PACKAGE, tmp_path / "idiograph", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(fingerprints, "PACKAGE", package)

    def changed_by(file, old, new, paper=None):
        forget()
        before, source = {name: step.fingerprint for name, step in steps_of(paper).items()}, package / file
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))
        forget()
        return {name for name, step in steps_of(paper).items() if step.fingerprint != before[name]}

    yield changed_by
    forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "steps"),
    [
        ("augmentation/dropstroke.py", "def drop_strokes(self,", "def drop_strokes(self, /,", {"augment"}),
        ("evaluation/report.html", "<head>", "<head >", {"evaluate"}),
        ("datasets/intake/checks.html", "<head>", "<head >", {"validate"}),
        ("methods/default/steps.py", "least_threshold=0", "least_threshold=1", {"calibrate"}),
        ("methods/default/encoder_training.py", "SHARPNESS = 16", "SHARPNESS = 17", {"encoder"}),
        ("nn/training.py", "5.0)", "6.0)", TRAINING),
        ("nn/training.py", "import torch\n", "import numpy as torch\n", TRAINING),
        ("methods/default/encoder.py", "# channels", "# of each map", set()),
        ("methods/default/encoder.py", '"""Return ink as', '"""Give ink as', set()),
        ("promotion/policy.py", "default=0.6", "default=0.7", set()),
        ("methods/adak2020/agent.py", "def train_agent(", "def train_agent(x, ", set()),
    ],
)
def test_an_edit_reaches_only_the_steps_whose_result_it_can_change(changed_by, file, old, new, steps):
    assert changed_by(file, old, new) == steps


def test_code_is_followed_through_a_packages_exports_and_into_a_paper(changed_by):
    assert changed_by("synthetic/page.py", "def write_page(", "def write_page(x, ") == {"augment", "evaluate"}
    assert changed_by("methods/adak2020/agent.py", "def train_agent(", "def train_agent(x, ", "adak2020") == {
        "agent"
    }


@pytest.mark.parametrize("paper", OWN_STEPS)
def test_every_recipe_has_a_function_for_each_stage(paper):
    assert tuple(steps_of(paper)) == tuple(STEPS) == STAGES
    assert all(callable(step.function) for step in steps_of(paper).values())
