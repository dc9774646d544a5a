"""A model answers by the constants that it stores, and never by the code's present defaults."""

import hashlib
import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import idiograph
from idiograph import IdiographError
from idiograph.io.scans import read_scan
from idiograph.methods.adak2018 import segmentation
from idiograph.methods.adak2020 import patches
from idiograph.methods.default import model as default
from idiograph.methods.default import page_map
from idiograph.methods.registry import load_parts
from idiograph.nn.format_2 import FORMAT_2
from idiograph.nn.saved_module import SavedModule
from idiograph.preprocessing.ink import extract_ink
from idiograph.promotion import trial
from idiograph.promotion.reserved import Data
from idiograph.recognition import identifier
from idiograph.segmentation.segmenter import packaged

RECIPES = ("default", "adak2020", "adak2018")
PAGE, OTHER = "pages/w000_a.png", "pages/w040_a.png"


def parts_of(model):
    held = *vars(model).values(), *vars(model.extractor).values()
    return [part for part in held if isinstance(part, SavedModule)]


def saved_again(recipe, folder, **changes):
    """Return the release's model in the present format, with new values for some groups of constants."""
    shutil.copytree(f"models/{recipe}", folder)
    packaged().save(folder)
    for part in parts_of(load_parts(folder)):
        for name in changes.keys() & part.constants.keys():
            setattr(part, name, replace(getattr(part, name), **changes[name]))
        part.save(folder)
    return load_parts(folder)


QUESTIONS = {
    "vector": lambda model: idiograph.embed(PAGE, model=model).tolist(),
    "picks": lambda model: idiograph.score(PAGE, model=model),
    "patches": lambda model: all_patches(model.extractor),
    "identify": lambda model: idiograph.identify(PAGE, model=model),
    "verify": lambda model: idiograph.verify(PAGE, OTHER, model=model),
    "copies": lambda model: idiograph.verify(PAGE, as_jpeg(PAGE), model=model),
}


def as_jpeg(page):
    Image.open(page).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def all_patches(extractor):
    return extractor.score_patches(extract_ink(read_scan(PAGE), extractor.preparation)).boxes.tolist()


def answers(model):
    return {name: ask(model) for name, ask in QUESTIONS.items()}


def spoil_every_default(monkeypatch, model):
    """Arithmetic on None fails, so a default can't be used unnoticed."""
    kinds = {type(getattr(part, name)) for part in parts_of(model) for name in part.constants}
    modules = [module for name, module in sys.modules.items() if name.startswith("idiograph.")]
    for defaults in [each for module in modules for each in vars(module).values() if type(each) in kinds]:
        kind = type(defaults)
        monkeypatch.setattr(kind.__init__, "__defaults__", (None,) * len(vars(defaults)))
        for field in list(vars(defaults)):
            monkeypatch.setitem(vars(defaults), field, None)
            monkeypatch.setattr(kind, field, None)


@pytest.mark.parametrize("recipe", RECIPES)
def test_no_default_reaches_the_answers_of_a_released_or_a_saved_model(release, monkeypatch, recipe):
    saved_again(recipe, release / "saved")
    released = load_parts(Path("models", recipe))
    before, identity = answers(released), released.extractor.identity
    spoil_every_default(monkeypatch, released)
    for folder in (Path("models", recipe), release / "saved"):
        model = load_parts(folder)
        assert answers(model) == before and model.extractor.identity == identity


@pytest.mark.parametrize(
    ("recipe", "group", "values", "changed"),
    [
        ("default", "preparation", {"stroke_spacing": 24}, "vector"),
        ("default", "preparation", {"runs_in_a_letter": 60}, "verify"),
        ("default", "encoding", {"inked": 0.2}, "vector"),
        ("default", "locating", {"spread": 50}, "picks"),
        ("default", "pooling", {"sharpness": 10}, "vector"),
        ("default", "scoring", {"cut": 0.2}, "verify"),
        ("default", "deciding", {"fewest_letters": 9000}, "identify"),
        ("default", "matching", {"min_shared_ink": 1}, "copies"),
        ("adak2020", "preparation", {"ink_darkness": 0.7}, "vector"),
        ("adak2020", "windowing", {"stride": 200}, "patches"),
        ("adak2020", "voting", {"least_weighed_score": 1}, "vector"),
        ("adak2020", "normalising", {"least_spread": 0.5}, "verify"),
        ("adak2018", "preparation", {"smoothing": 2}, "vector"),
        ("adak2018", "cleaning", {"speck": 150}, "patches"),
        ("adak2018", "cutting", {"narrowest": 90}, "vector"),
    ],
)
def test_a_stored_constant_changes_the_answers(release, recipe, group, values, changed):
    old, new = load_parts(Path("models", recipe)), saved_again(recipe, release / "new", **{group: values})
    assert QUESTIONS[changed](new) != QUESTIONS[changed](old)
    keeps_its_galleries = group in ("scoring", "deciding", "matching", "normalising")
    assert (new.extractor.identity == old.extractor.identity) == keeps_its_galleries


@pytest.mark.parametrize(
    ("group", "values"),
    [
        ("segmenting", {"maybe_mirrored": -99, "mirrored": -99}),
        ("parting", {"maybe_two": -99, "surely_two": -99, "fewest_points": 500}),
    ],
)
def test_a_model_judges_pages_by_its_own_segmenter(release, group, values):
    old, new = load_parts(Path("models/default")), saved_again("default", release / "new", **{group: values})
    assert idiograph.hands(PAGE, model=new)[0]["hands"] != idiograph.hands(PAGE, model=old)[0]["hands"] == 1
    assert new.identity != old.identity


def test_the_gate_prepares_the_pages_for_each_model_in_its_own_way(release):
    models = [
        load_parts(Path("models/default")),
        saved_again("default", release / "other", preparation={"stroke_spacing": 24}),
        saved_again("default", release / "fussy", preparation={"min_contrast": 255}),
    ]
    pages = pd.DataFrame({"page": ["0a", "0b"], "file": [PAGE, OTHER], "writer": ["a", "b"]})
    tried = trial.Trial.on(pages.assign(collection="", condition=""), 0)
    *able, fussy = trial.answers(tried, Data(pages, lambda page: Path(page.file), None, ""), models)
    for model, found in zip(models, able, strict=False):
        assert np.array_equal(found.system.vectors, idiograph.embed([PAGE, OTHER], model=model))
    assert fussy.findings == [trial.UNREAD]


def test_a_part_that_lacks_a_constant_is_refused(tmp_path):
    default.PairScorer(4, 1).save(tmp_path)
    with safe_open(file := default.PairScorer.file(tmp_path), "pt") as stored:
        header = json.loads(stored.metadata()["idiograph"])
    del header["constants"]["scoring"]["cut"]
    save_file(load_file(file), file, {"idiograph": json.dumps(header)})
    with pytest.raises(IdiographError, match="constants of scoring"):
        default.PairScorer.load(tmp_path)


def test_what_is_part_of_a_format_is_never_edited():
    """Stored models rest on these. Changing one needs a new format, and a way to read the older ones."""
    assert (
        hashlib.sha256(json.dumps(FORMAT_2, sort_keys=True).encode()).hexdigest()[:16] == "0b7e362f49eb6e8b"
    )
    assert default.FAINT.tolist() == pytest.approx([1e-3, 1e-3, 1e-6]) and default.RELIABILITY == (0.05, 0.95)
    assert (page_map.CELL, page_map.PATCH, page_map.PATCH_STRIDE_CELLS) == (16, 224, 2)
    assert (patches.GLIMPSE, patches.PATCH, segmentation.PATCH) == (224, 299, 116)
    assert (identifier.MOST_FITTED_WHOLE, identifier.KEY_LENGTH, identifier.LONGEST_WHOLE_KEY) == (
        2000,
        512,
        4096,
    )
