"""The demo: simulated writers, a whole run, a promotion and one question, in a workspace of its own."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from idiograph import synthetic
from idiograph.datasets.intake import adding
from idiograph.inference import answers
from idiograph.io.outputs import replaceable
from idiograph.io.scans import read_scan
from idiograph.pipeline import running
from idiograph.pipeline.initialising import init
from idiograph.promotion import commands, wording
from idiograph.registry import loading
from idiograph.utils.errors import IdiographError
from idiograph.utils.progress import log
from idiograph.workspace.folder import Workspace

WRITERS = range(60)
SETTINGS = ("encoder.max_steps=1200", "evaluate.stress_pages=5")
QUESTIONED = 7


def demo(folder: str | Path = "demo") -> dict[str, Any]:
    """Run everything on simulated writers, in a workspace that ignores every server setting."""
    folder = Path(folder)
    existing = Workspace.enclosing(folder)
    is_demo = existing is not None and existing.root == folder.resolve() and existing.isolated
    if folder.exists() and any(folder.iterdir()) and not is_demo:
        raise IdiographError(f"{folder} is not empty; give the demo a folder of its own")
    workspace = Workspace.find(init(folder, isolated=True))

    log.info(f"Simulating {len(WRITERS)} writers at three speeds, and a panel of raters")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "simulated")
        synthetic.write_dataset(made, WRITERS)
        adding.add(made / "pages.csv", scores=made / "scores.csv", workspace=folder)
    result = running.run(settings=SETTINGS, workspace=folder)
    decision = commands.promote(result["version"], workspace=folder)
    log.info(wording.in_words(decision))

    page = workspace.root / "questioned.png"
    image = synthetic.write_page(QUESTIONED, "fast", number=1).image
    replaceable(page, lambda file: np.array_equal(read_scan(file), image))
    Image.fromarray(image).save(page)
    model = loading.load_model(None, workspace=workspace.root)
    return result | {
        "promotion": decision,
        "true_writer": f"w{QUESTIONED:03}",
        "answer": next(answers.identify(model, [page], top=3)),
        "heatmap": next(answers.score(model, [page], workspace.root / "heatmaps"))["heatmap"],
    }
