import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import idiograph
from idiograph.inference import verbal_scale
from idiograph.inference.input_pages import InputPage, decoded
from idiograph.inference.report import identify_with_report, verify_with_report
from idiograph.registry import local_registry, tracking
from idiograph.registry.versions import Registry
from idiograph.utils.threads import WORKERS, thread_map
from idiograph.workspace.folder import Workspace
from support import blank_page, cli, lines, new_page

FINDING = ("same", "score", "log10_lr", "verdict")


def finding(answer):
    return [answer[key] for key in FINDING]


def cropped(page, box):
    Image.open(page).crop(box).save(file := page.with_name(f"{box[2]}-{page.name}"))
    return file


@pytest.mark.parametrize(
    ("log10_lr", "words", "times"),
    [
        (0, "no support either way", "1"),
        (1, "weak support for the same writer", "10"),
        (-1.01, "moderate support for different writers", "10.2"),
        (2.5, "moderately strong support for the same writer", "320"),
        (4, "strong support for the same writer", "10,000"),
        (-6, "very strong support for different writers", "1,000,000"),
    ],
)
def test_the_verbal_scale(log10_lr, words, times):
    assert (verbal_scale.verbal(log10_lr), verbal_scale.times(log10_lr)) == (words, times)


def test_several_known_pages_are_weighed_together_in_any_order(trained, model, tmp_path):
    asked, *known = (new_page(tmp_path, 90, speed) for speed in ("medium", "slow", "fast"))
    (answer,) = lines(cli("verify", asked, *known, "--json", cwd=trained))
    assert (answer["a"], answer["b"], answer["known"]) == (str(asked), str(known[0]), list(map(str, known)))
    assert answer["verbal"] == verbal_scale.verbal(answer["log10_lr"]) and "copies" not in answer
    assert answer["score"] == pytest.approx(
        idiograph.verify(asked, known[::-1], model=model)["score"], abs=2e-4
    )
    assert answer["score"] not in [idiograph.verify(asked, page, model=model)["score"] for page in known]
    assert "absent.png: no such" in idiograph.verify(asked, [*known, "absent.png"], model=model)["error"]
    with pytest.raises(idiograph.IdiographError, match="at least one known page"):
        idiograph.verify(asked, [], model=model)


@pytest.mark.parametrize("width", [170, 500], ids=["a few strokes", "two words"])
def test_too_little_writing_is_inconclusive_and_a_blank_page_an_error(model, tmp_path, width):
    known = new_page(tmp_path, 5)
    scrap = cropped(new_page(tmp_path, 5, number=2), (0, 0, width, 200))
    answer = idiograph.verify(scrap, known, model=model, report=tmp_path / "report.html")
    assert (answer["verdict"], answer["same"], answer["log10_lr"]) == ("inconclusive", False, 0)
    assert "too little writing" in answer["reason"] and scrap.name in answer["reason"]
    assert "<h2>Inconclusive</h2>" in (tmp_path / "report.html").read_text()
    (found,) = idiograph.identify(scrap, model=model, report=tmp_path / "report.html")
    assert (found["verdict"], found["writer"]) == ("inconclusive", None)
    assert "blank" in idiograph.verify(blank_page(tmp_path), known, model=model)["error"]


def test_none_of_these_is_not_inconclusive(model, tmp_path, monkeypatch):
    monkeypatch.setattr(type(model), "is_named", lambda *_: False)
    (answer,) = idiograph.identify(new_page(tmp_path, 90, lines=5), model=model)
    assert (answer["verdict"], answer["writer"]) == ("none of these", None) and "reason" not in answer


def test_copies_are_pointed_out_and_count_once(model, tmp_path):
    asked, known = new_page(tmp_path, 90, lines=5), new_page(tmp_path, 90, "slow", lines=5)
    Image.open(known).reduce(2).save(smaller := tmp_path / "smaller.jpg", quality=60)
    part, alone = cropped(known, (300, 0, 1400, 600)), idiograph.verify(asked, known, model=model)
    for copy in (known, smaller, part):
        answer = idiograph.verify(copy, known, model=model)
        assert (answer["verdict"], answer["log10_lr"]) == ("copies", 0)
        assert answer["copies"] == [[str(copy), str(known)]]
    for given_pages in ([known, smaller], [part, known], [asked, known]):
        answer = idiograph.verify(asked, given_pages, model=model)
        assert finding(answer) == finding(alone) and len(answer["copies"]) == 1


def test_a_region_is_read_as_if_it_were_cut_out(trained, model, tmp_path):
    asked, known = new_page(tmp_path, 90, lines=6), new_page(tmp_path, 90, "slow")
    (answer,) = lines(cli("verify", asked, known, "--region", "20, 10, 1600, 560", "--json", cwd=trained))
    assert finding(answer) == finding(
        idiograph.verify(cropped(asked, (20, 10, 1620, 570)), known, model=model)
    )
    assert "1700 by" in idiograph.verify(asked, known, region=(0, 0, 1701, 10), model=model)["error"]
    assert "whole pixels" in cli("verify", asked, known, "--region", "1,2,3", cwd=trained, status=2).stderr


def test_pairs_read_each_page_once(model, tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr("idiograph.inference.pages.decoded", lambda page: read.append(page) or decoded(page))
    pages = [new_page(tmp_path, writer) for writer in range(90, 94)]
    pairs = [(a, str(b)) for a, b in itertools.product(pages, repeat=2)]
    answers = idiograph.verify_pairs(pairs, model=model)
    assert len(read) == len(set(read)) == 4
    assert answers[6] == idiograph.verify(*pairs[6], model=model)


@given(st.lists(st.floats(0, 0.002), max_size=40))
def test_workers_keep_the_order(pauses):
    assert list(thread_map(lambda pause: time.sleep(pause) or pause, pauses)) == pauses


def test_workers_stay_near_the_caller_and_leave_its_threads_alone():
    source, threads = itertools.count(), torch.get_num_threads()
    assert next(thread_map(lambda _: torch.get_num_threads(), source)) == 1
    assert next(source) <= 5 * WORKERS and torch.get_num_threads() == threads
    assert list(thread_map(lambda n: sum(thread_map(abs, [-n, n])), range(20))) == [*range(0, 40, 2)]


def test_a_local_registry_is_read_as_mlflow_reads_it(workspace):
    with Workspace.find(workspace).activated():
        registry = Registry(tracking.client(), "idiograph")
        registry.withdraw(frozenset({"a1", "b2"}))
        source = registry.client.get_model_version_download_uri("idiograph", "1")
        for uri in ("models:/idiograph@champion", "models:/idiograph/1"):
            folder, version, withdrawn = local_registry.look_up(uri)
            assert (folder.as_uri(), version, withdrawn) == (source, 1, registry.withdrawn())
        registry.client.delete_model_version("idiograph", "1")
        assert local_registry.look_up("models:/idiograph/1") is None


def test_verify_imports_none_of_the_slow_tools(trained, tmp_path):
    pages = new_page(tmp_path, 90), new_page(tmp_path, 91)
    done = cli("verify", *pages, cwd=trained, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported and not imported & {"mlflow", "dvc", "sklearn", "matplotlib", "jinja2"}
    assert "log10 LR" in done.stdout and "not forgery or disguise" in done.stderr


def test_a_hasty_exit_loses_no_output_and_no_status():
    code = "from idiograph.cli.haste import hastened\nwith hastened(): print('kept'); "
    for ending, status in {"pass": 0, "exit(2)": 2, "exit('why')": 1, "1 / 0": 1}.items():
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        done = subprocess.run([sys.executable, "-c", code + ending], capture_output=True, env=buffered)
        assert (done.stdout, done.returncode) == (b"kept\n", status)


def test_a_report_never_overwrites_a_scan(model, tmp_path):
    page = new_page(tmp_path, 90)
    with pytest.raises(idiograph.IdiographError, match=r"ends in \.html"):
        idiograph.identify(page, report=page, model=model)


def test_an_identify_report_says_when_no_scan_is_at_hand(model, tmp_path):
    pages = [new_page(tmp_path, 3), tmp_path / "absent.png"]
    answers, html = identify_with_report(model, pages)
    assert answers == idiograph.identify(pages, model=model)
    assert "Nearest match" in html and "_slow_0.png" in html and "absent.png: no such file" in html
    html = identify_with_report(replace(model, workspace=None), pages)[1]
    assert "Nearest match" not in html and "is at hand" in html


def test_an_identify_report_shows_a_gallerys_scans(model, tmp_path):
    known = new_page(tmp_path, 90, "slow")
    (tmp_path / "pages.csv").write_text(f"path,writer\n{known.name},Ann")
    idiograph.enroll(tmp_path / "pages.csv", gallery=tmp_path / "gallery", model=model)
    report = tmp_path / "report.html"
    idiograph.identify(new_page(tmp_path, 90), gallery=tmp_path / "gallery", report=report, model=model)
    assert hashlib.sha256(known.read_bytes()).hexdigest() in report.read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_report_stands_alone_in_a_browser(model, tmp_path):
    from playwright.sync_api import sync_playwright

    name = "<script>document.title = 'run'</script> & {{ 6 * 7 }}.png"
    asked, known = (new_page(tmp_path, 90, speed, lines=5).read_bytes() for speed in ("fast", "slow"))
    answer, html = verify_with_report(model, InputPage(asked, name), [InputPage(known, "known.png")])
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.set_content(html)
        text = page.inner_text("body")
        assert page.inner_text("h2").lower() == answer["verbal"] and not page.locator("script").count()
        for fact in (
            name,
            "model version 1",
            "not forgery or disguise",
            "simulated scores",
            "moderately strong",
        ):
            assert fact in text
        assert all(hashlib.sha256(scan).hexdigest() in text for scan in (asked, known))
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 6 and all(widths) and page.locator("rect.picked").count() >= 6
        assert page.locator(".tippett polyline").count() == 2
        assert page.text_content(".tippett text.case") == "this case"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert all(url.startswith("data:") for url in requests)


def test_identify_and_enroll_judge_unfamiliar_writing_as_verify_does(release):
    model = idiograph.load_model("models/default")
    model.verifier.settings["prominence"] /= 100  # as if it had learned from quite another script
    page = "pages/w000_a.png"
    for answer in (
        *idiograph.identify(page, model=model),
        idiograph.verify(page, "pages/w000_b.png", model=model),
    ):
        assert answer["verdict"] == "inconclusive" and "unlike any writing" in answer["reason"]
    (release / "new.csv").write_text(f"path,writer\n{page},Ann\n")
    with pytest.raises(idiograph.IdiographError, match=r"row 2: pages/w000_a\.png: .* unlike any writing"):
        idiograph.enroll("new.csv", gallery="gallery", model=model)
    assert len(list(release.glob("gallery/scans/*"))) == 3
