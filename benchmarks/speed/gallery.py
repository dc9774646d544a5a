"""The rows for searching a large gallery and enrolling in it.

Its vectors are random. If there is room, their files lie in shared memory, as if they were in the page cache:
some disks take minutes to delete so many. The roster, the index and the scans are on the disk.
"""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

import idiograph
from benchmarks import timing
from benchmarks.speed.plan import Plan
from benchmarks.speed.table import Row
from idiograph.inference.galleries.gallery import Gallery
from idiograph.inference.galleries.vectors import ROWS_IN_A_FILE, keys_of
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import read_all
from idiograph.recognition import identifier
from idiograph.recognition.features import Embedding

TARGET_PAGES, PAGES_A_WRITER, LETTERS, SEARCHES = 100_000, 2, 200, 21
MEMORY, MOST_BYTES_A_PAGE = Path("/dev/shm"), 40_000


def rows(plan: Plan) -> Iterator[Row]:
    for size in plan.sizes if plan.wants("gallery", "python") else ():
        count = plan.gallery_pages * size // plan.times
        fits = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > count * MOST_BYTES_A_PAGE
        with tempfile.TemporaryDirectory(dir=MEMORY if fits else plan.scratch) as vector_files:
            timing.apart(_fill, plan, gallery := Gallery(plan.new()), count, vector_files)
            yield from timing.apart(_rows, plan, gallery)


def _rows(plan: Plan, large: Gallery) -> list[Row]:
    model, empty, keys = idiograph.load_model(plan.model), Gallery(plan.new()), keys_of(large.pages())
    encodings, count, dimensions = large._encodings(model), len(keys), model.identifier.vectors.shape[1]
    asked = read_all(model, [InputPage.of(plan.pages[0])])[0].own.embedding
    uploads = [(page.name, page.read_bytes()) for page in plan.pages[:PAGES_A_WRITER]]

    def search(page: Embedding) -> str:
        known = large.identifier(model)
        responses = known(page.vector)
        model.is_named(known, page, responses)
        return str(known.writers[responses.topk(min(identifier.TOP, len(responses))).indices[0]])

    def scan_all() -> None:
        for some in np.array_split(keys, range(ROWS_IN_A_FILE, count, ROWS_IN_A_FILE)):
            encodings.vectors(some, dimensions) @ asked.vector.half()

    def enrolment(gallery: Gallery) -> timing.Cost:
        costs = []
        for _ in range(plan.repeats):
            if costs:
                gallery.remove([], ["new"], dry_run=False)
            costs.append(timing.call(partial(gallery.enroll_writer, model, "new", uploads))[1])
        return min(costs)

    alone, enrolling = enrolment(empty), enrolment(large)
    found, first = timing.call(partial(search, asked))
    assert found == "new"
    others = [Embedding(vector, LETTERS) for vector in _random(SEARCHES, dimensions)]
    usual = statistics.median_low(timing.call(partial(search, page))[1] for page in others)
    baseline = "read every vector", timing.quickest(scan_all, 1).seconds

    row = partial(Row, "gallery", "python")
    searched = row(f"search {count:,} pages", usual, *baseline)
    enrolled = row(f"enrol {len(uploads)} in {count:,} pages", enrolling, "an empty gallery", alone.seconds)
    if count >= TARGET_PAGES:
        searched.aim("50 ms", usual.seconds <= 0.05)
        enrolled.aim("1 s", enrolling.seconds <= 1)
    return [searched, row(f"open and search {count:,} pages", first, *baseline), enrolled]


def _fill(plan: Plan, gallery: Gallery, count: int, vector_files: str) -> None:
    model = idiograph.load_model(plan.model)
    encodings, dimensions = gallery._encodings(model), model.identifier.vectors.shape[1]
    encodings.folder.mkdir(parents=True)
    (encodings.folder / "pages").symlink_to(vector_files)
    rng = np.random.default_rng(0)
    pages = pd.DataFrame({"page": [rng.bytes(8).hex() for _ in range(count)]})
    pages = pages.assign(file=pages["page"] + ".png", name="scans/" + pages["page"] + ".png", condition="")
    pages = pages.assign(writer=[f"w{row // PAGES_A_WRITER}" for row in range(count)], collection="random")
    gallery.manifest.create()
    gallery.manifest.write(
        pages.assign(width=2480, height=3508, layout=[rng.bytes(32).hex() for _ in range(count)])
    )
    with patch("os.fsync", lambda _: None):  # it would take minutes
        for keys in np.array_split(keys_of(pages), range(ROWS_IN_A_FILE, count, ROWS_IN_A_FILE)):
            encodings.add(keys, _random(len(keys), dimensions))


def _random(count: int, dimensions: int) -> torch.Tensor:
    return functional.normalize(torch.rand(count, dimensions).sub_(0.5))
