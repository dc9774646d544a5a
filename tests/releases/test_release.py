import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import idiograph
from batches import batch, clone, scan, writers, written
from idiograph import IdiographError
from idiograph.evaluation.documents import any_face, typed
from idiograph.inference.galleries.gallery import Gallery
from idiograph.io import dataset
from idiograph.promotion.policy import read_policy
from support import QUICK, cli, holding

PRECISION = "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
SLACK = 0.011  # one step of a rounded ratio; processors differ in their last digits


def assert_still_says(found, recorded):
    """A later release may say more."""
    if isinstance(recorded, dict):
        for key in recorded:
            assert_still_says(found[key], recorded[key])
    elif isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_still_says(*pair)
    else:
        assert found == (pytest.approx(recorded, abs=SLACK) if isinstance(recorded, float) else recorded)


def test_every_recorded_call_gives_the_same_answer(release):
    recorded = json.loads(Path("answers.json").read_text())
    assert len(recorded["calls"]) == 26
    for call in recorded["calls"]:
        if call["verb"] == "list_promotions":
            call[PRECISION][-1]["tested_on"] = None  # the release listed its rollback as tested, wrongly
        assert_still_says(
            getattr(idiograph, call["verb"])(*call["arguments"], **call["options"]), call[PRECISION]
        )
    champion = recorded["champion"][PRECISION]
    model = idiograph.load_model(workspace="workspace")
    assert_still_says(idiograph.identify([line["page"] for line in champion], top=20, model=model), champion)


@pytest.mark.parametrize("recipe", ["default", "adak2020", "adak2018"])
def test_a_model_gives_the_same_vector(release, recipe):
    (vector,) = idiograph.embed("pages/w000_a.png", model=f"models/{recipe}")
    assert vector @ np.load("vectors.npz")[f"{recipe}-{PRECISION}"] > 0.9999


def test_the_policy_and_the_gates_records_open(release):
    assert read_policy(Path("workspace/promotion.yaml")).max_pages == 120
    assert "the first was good enough" in cli("promotions", cwd="workspace").stdout
    assert "The gate's last decision" in idiograph.model_card(2, workspace="workspace")["card"]
    assert idiograph.promote(2, dry_run=True, override="to see it", workspace="workspace")["version"] == 2


def test_every_version_can_be_restored_shared_and_added_to(release, tmp_path):
    root, now = release / "workspace", writers(release / "workspace")
    assert {"=1+1", "'=1+1", "Ann Lee", "ann lee"} < set(now.values())
    *older, latest = idiograph.list_versions(workspace=root)
    for version in older:
        assert idiograph.restore(version["version"], workspace=root)["pages"] >= 30
        assert {"w007", "Jane Roe"}.isdisjoint(writers(root).values())
    idiograph.restore(latest["version"], workspace=root)
    assert writers(root) == now
    idiograph.add(batch(tmp_path / "new", new=("w090", scan(90))), workspace=root)
    idiograph.push(workspace=root)
    idiograph.pull(workspace=(other := clone(tmp_path / "other", release / "remote")))
    assert writers(other) == now | {"new": "w090"}
    assert len(dataset.read_scores(other / "data")) == latest["ratings"]


def test_its_withdrawals_still_hold(release):
    for page, writer in {"w007_b.png": "w007", "w047_a.png": "other", "letter.pdf": "other"}.items():
        Path("pages/again.csv").write_text(f"path,writer\n{page},{writer}\n")
        with pytest.raises(IdiographError, match="withdrawn"):
            idiograph.add("pages/again.csv", workspace="workspace")


def test_a_further_purge_finishes_what_the_release_left(release):
    assert {file.name for file in holding(release / "workspace", b"Jane Roe")} > {"history.jsonl"}
    assert idiograph.remove(purge=True, workspace="workspace")["not_reached"] == []
    assert holding(release / "workspace", b"Jane Roe") == holding(release / "remote", b"Jane Roe") == []
    Image.open("pages/w047_a.png").save("pages/again.tif")
    for page, writer in {"again.tif": "other", "w040_a.png": "W007"}.items():
        Path("pages/again.csv").write_text(f"path,writer\n{page},{writer}\n")
        with pytest.raises(IdiographError, match="withdrawn"):
            idiograph.add("pages/again.csv", workspace="workspace")


@pytest.mark.slow
def test_its_workspace_trains_again(release):
    assert idiograph.run(settings=[*QUICK, "encoder.max_steps=5"], workspace="workspace")["version"] == 3
    assert "=1+1" in idiograph.load_model("models:/idiograph/3", workspace="workspace").identifier.writers


def test_a_fax_that_it_misread_is_read_again_where_it_was_stored(release):
    (found,) = idiograph.identify("pages/fax.tif", gallery="fax-gallery", model="models/default")
    afresh = written(
        release / "pages/faxes.csv", "path,writer\nfax.tif,w049\nw040_a.png,w040\nw041_a.png,w041\n"
    )
    idiograph.enroll(afresh, gallery="afresh", model="models/default")
    assert [found] == idiograph.identify("pages/fax.tif", gallery="afresh", model="models/default")

    whole = idiograph.verify("pages/fax.tif", "pages/w049_a.png", model="models/default")["score"]
    for _ in range(2):  # before and after the case is written in the new format
        assert idiograph.weigh_case("fax-case")[0]["suspects"][0]["score"] == pytest.approx(whole, abs=0.2)
        idiograph.add_to_case("fax-case", "pages/w049_a.png", suspect="w049")


def test_a_typed_page_that_it_enrolled_names_nobody_and_spoils_nothing(release, caplog):
    """The release took any page. Here one of its gallery's scans is made a typed one."""
    rng, gallery = np.random.default_rng(0), Gallery(Path("gallery"))
    odd = next(gallery.pages().itertuples())
    Image.fromarray(typed(any_face(rng), rng, 1700, 8)).save(f"gallery/scans/{odd.file}", "PNG")
    (found,) = idiograph.identify("pages/w040_a.png", gallery="gallery", model="models/default")
    assert len(found["candidates"]) == gallery.pages()["writer"][1:].nunique()
    assert f"are not searched: {odd.name}" in caplog.text and len(gallery.pages()) == 3


def test_its_gallery_is_searched_even_if_it_is_read_only(release, monkeypatch):
    shutil.copytree("gallery", "archive")
    before = sorted(Path("archive").rglob("*"))
    expected = idiograph.identify("pages/w040_a.png", gallery="gallery", model="models/default")
    monkeypatch.setattr(
        os, "access", lambda path, mode: "archive" not in str(path)
    )  # root can write anywhere
    assert idiograph.identify("pages/w040_a.png", gallery="archive", model="models/default") == expected
    assert sorted(Path("archive").rglob("*")) == before
