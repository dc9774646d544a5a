import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
from PIL import Image

import idiograph
from idiograph.datasets.withdrawals import enforced, writer_id
from idiograph.inference import answers
from idiograph.inference.galleries.gallery import Gallery, _last_fit
from idiograph.inference.input_pages import decoded
from idiograph.recognition.features import FeatureExtractor
from idiograph.recognition.identifier import Identifier, coarse_keys
from idiograph.utils.errors import IdiographError, PageError
from support import holding, new_page


@dataclass
class Negated:
    extractor: FeatureExtractor
    identity = "negated"

    def __getattr__(self, name):
        return getattr(self.extractor, name)

    def embed(self, ink):
        embedding = self.extractor.embed(ink)
        return replace(embedding, vector=-embedding.vector)


def vector_of(model, scan):
    return torch.from_numpy(idiograph.embed(scan, model=model)[0])


def with_another_reader(model):
    return replace(model, extractor=Negated(model.extractor))


def enrolled(folder, model, writers, speeds=("slow", "fast")):
    folder.mkdir(exist_ok=True)
    rows = [f"{new_page(folder, n, speed).name},{name}" for name, n in writers.items() for speed in speeds]
    (folder / "pages.csv").write_text("\n".join(["path,writer", *rows]))
    gallery = Gallery(folder / "gallery")
    gallery.enroll(model, folder / "pages.csv")
    return gallery


def test_a_writers_vectors_are_those_of_their_scans(model, tmp_path):
    gallery = enrolled(tmp_path, model, {"a": 90, "b": 91})
    scans = [input_page.scan for input_page in gallery.input_pages("b")]
    assert [scan.read_bytes() for scan in scans] == [
        (tmp_path / f"w091_{speed}_1.png").read_bytes() for speed in ("slow", "fast")
    ]
    for stored, scan in zip(gallery.identifier(model).pages_of(1), scans, strict=True):
        assert torch.allclose(stored, vector_of(model, scan), atol=5e-4)
    assert gallery.input_pages("nobody") == []


def fitted_afresh(gallery, model):
    pages = gallery.pages(model)
    vectors = [vector_of(model, gallery.folder / "scans" / file) for file in pages["file"]]
    return Identifier.enrolled(torch.stack(vectors), pages["writer"].tolist(), model.identifier.penalty)


def assert_fits_its_pages(gallery, model):
    found, expected = gallery.identifier(model), fitted_afresh(gallery, model)
    assert found.page_writers == expected.page_writers
    torch.testing.assert_close(found(expected.vectors), expected(expected.vectors), atol=1e-4, rtol=0)


@pytest.fixture(params=["whole", "shortlisted"])
def either_size(request, monkeypatch):
    if request.param == "shortlisted":
        for module in ("recognition.identifier", "inference.galleries.gallery"):
            monkeypatch.setattr(f"idiograph.{module}.MOST_FITTED_WHOLE", 1)


def test_every_change_shows_in_the_next_search(model, tmp_path, monkeypatch, either_size):
    monkeypatch.setattr("idiograph.inference.galleries.vectors.ROWS_IN_A_FILE", 3)
    monkeypatch.setattr("idiograph.inference.galleries.gallery.PAGES_AT_ONCE", 3)
    gallery = enrolled(tmp_path, model, {"a": 90, "b": 91})
    assert_fits_its_pages(gallery, model)
    assert Gallery(gallery.folder).identifier(model) is gallery.identifier(model)
    enrolled(tmp_path, model, {"b": 91, "c": 92}, ["medium"])
    assert_fits_its_pages(gallery, model)
    without = enforced(model, frozenset([writer_id("a")]))
    assert_fits_its_pages(gallery, without)
    assert (
        gallery.identifier(without).writers.tolist() == ["b", "c"] and gallery.input_pages("a", without) == []
    )

    vector = gallery.identifier(without).pages_of(0)[0]
    traces = [values.numpy().tobytes() for values in (vector.half(), coarse_keys(vector))]
    assert all(holding(gallery.folder, trace) for trace in traces)
    gallery.remove([], ["b"], dry_run=False)
    assert not any(holding(gallery.folder, trace) for trace in traces)
    assert_fits_its_pages(gallery, model)


def test_a_search_that_an_erasure_overtakes_still_answers(model, tmp_path, either_size):
    gallery = enrolled(tmp_path, model, {"a": 90, "b": 91})
    known = gallery.identifier(model)
    gallery.remove([], ["a"], dry_run=False)
    pages = [new_page(tmp_path, number, "medium") for number in (90, 91)]
    lines = list(answers.identify(model, pages, known))
    assert json.dumps(lines, allow_nan=False) and lines[1]["candidates"][0]["writer"] == "b"


@pytest.mark.parametrize("spoil", [Path.unlink, lambda file: file.write_bytes(b"short")])
def test_a_lost_vector_is_explained_and_made_again(model, tmp_path, either_size, spoil):
    gallery = enrolled(tmp_path, model, {"a": 90})
    spoil(next(gallery.folder.rglob("*.f16")))
    with pytest.raises(IdiographError, match=r"000000.safetensors is damaged .*f16 is missing.* delete it"):
        gallery.identifier(model).pages_of(0)
    next(gallery.folder.rglob("000000.safetensors")).unlink()
    assert_fits_its_pages(gallery, model)


def test_copies_of_enrolled_pages_are_refused_and_nothing_is_added(model, tmp_path):
    gallery = enrolled(tmp_path, model, {"a": 90})
    original, new = tmp_path / "w090_slow_1.png", ("new.png", new_page(tmp_path, 91).read_bytes())
    Image.open(original).save(tmp_path / "again.jpg", quality=90)
    for file, cause in [(original, "same scan"), (tmp_path / "again.jpg", "same sheet")]:
        with pytest.raises(PageError, match=f"{file.name}: the {cause} as w090_slow_1.png"):
            gallery.enroll_writer(model, "b", [new, (file.name, file.read_bytes())])
    assert len(gallery.pages()) == len(list(gallery.folder.glob("scans/*"))) == 2


def test_a_writers_files_may_have_any_name_and_several_pages(model, tmp_path):
    first, second, third = (Image.open(new_page(tmp_path, 90, number=n)) for n in range(3))
    first.save(tmp_path / "two.tif", save_all=True, append_images=[second])
    files = [
        ("../.two#1", (tmp_path / "two.tif").read_bytes()),
        ("ü" * 300, Path(third.filename).read_bytes()),
    ]
    gallery = Gallery(tmp_path / "gallery")
    assert gallery.enroll_writer(model, ' 01, "x" ', files) == {"new_pages": 3, "pages": 3, "writers": 1}
    assert gallery.pages(writer='01, "x"')["name"].tolist() == ["../.two#1#1", "../.two#1#2", "ü" * 300]


def test_replicas_encode_each_page_once_and_see_the_whole_gallery(model, tmp_path, monkeypatch):
    gallery, other, read = enrolled(tmp_path, model, {"a": 90, "b": 91}), with_another_reader(model), []
    monkeypatch.setattr("idiograph.inference.pages.decoded", lambda page: read.append(page) or decoded(page))
    monkeypatch.setattr("idiograph.inference.galleries.gallery.PAGES_AT_ONCE", 1)
    monkeypatch.setattr(
        "idiograph.inference.galleries.gallery._last_fit", _last_fit.__wrapped__
    )  # as in two processes
    with ThreadPoolExecutor(2) as replicas:
        first, second = replicas.map(gallery.identifier, [other, other])
    assert len(read) == 4 and torch.equal(first.vectors, second.vectors)
    assert_fits_its_pages(gallery, other)


def test_an_interrupted_encoding_carries_on_and_spoils_nothing(model, tmp_path, monkeypatch):
    gallery, other = enrolled(tmp_path, model, {"a": 90, "b": 91}), with_another_reader(model)
    monkeypatch.setattr("idiograph.inference.galleries.gallery.PAGES_AT_ONCE", 2)
    first, last = gallery.input_pages("a")[0].scan, gallery.input_pages("b")[1].scan
    last.rename(tmp_path / "aside")
    with pytest.raises(IdiographError, match=r"enrolled as w091_fast_1.png: no such file"):
        gallery.identifier(other)
    assert len(gallery.identifier(model).pages) == 4
    (tmp_path / "aside").rename(last)
    first.unlink()  # it was read before the interruption
    assert len(gallery.identifier(other).pages) == 4


def test_a_newer_or_damaged_gallery_is_explained(model, tmp_path):
    gallery = enrolled(tmp_path, model, {"a": 90}, ["slow"])
    (vectors,) = gallery.folder.rglob("0*.safetensors")
    vectors.write_bytes(vectors.read_bytes()[:-9])
    with pytest.raises(IdiographError, match=r"is damaged .* delete it"):
        gallery.identifier(model)
    vectors.unlink()
    assert gallery.identifier(model).page_writers == ["a"]
    for file, content, cause in [
        ("pages.arrow", "cut short, it would seem", "pages.arrow is damaged"),
        ("gallery.json", '{"format": 4}', "newer release"),
    ]:
        (gallery.folder / file).write_text(content)
        with pytest.raises(IdiographError, match=cause):
            gallery.identifier(model)
