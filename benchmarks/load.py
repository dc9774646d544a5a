"""Mixed requests from many clients, with a promotion and a rollback in the middle, and every answer checked.

python -m benchmarks.load WORKSPACE [REQUESTS [CLIENTS]]

It works on a copy of the workspace, which needs a champion in its local registry, and its data.
"""

import io
import json
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import psutil
import torch
from PIL import Image

import idiograph
from benchmarks.served import Served, register_variant, scan, served, until
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import read_each
from idiograph.inference.weighing import compare, ranked
from idiograph.recognition.identifier import Identifier
from idiograph.registry import tracking
from idiograph.registry.versions import CHAMPION, Registry
from idiograph.utils.errors import PageError
from idiograph.workspace.folder import Workspace

MIX = {"model": 30, "gallery": 30, "verify": 22, "broken": 15, "enroll": 3}
WITH_REPORT = 0.05
ENROLLED_FIRST, EVERY_WRITER = 3, 1000
TOLERANCE = 2e-4  # scores are rounded to four decimals
ASKED = (0, 1, 2, 900, 901, 903, 905, 999)

Upload = tuple[str, bytes]


@dataclass
class Exchange:
    kind: str
    files: list[Upload]
    report: bool
    enrolled: range = range(0)  # how many writers the gallery may have had meanwhile
    status: int = 0
    answer: Any = None
    seconds: float = 0
    memory: int = 0


@cache
def enrolment(number: int) -> Upload:
    return scan(900 + number, "slow")


def broken(page: Upload, rng: random.Random) -> Upload:
    """Return a file in one of several formats: cut short, empty, blank or with some bytes changed."""
    form, fault = rng.choice(["PNG", "JPEG", "TIFF", "PDF", "WEBP"]), rng.randrange(4)
    image = Image.open(io.BytesIO(page[1])) if fault else Image.new("L", (900, 600), 255)
    image.save(file := io.BytesIO(), form)
    content = bytearray(file.getvalue())
    for _ in range(4 if fault == 1 else 0):
        content[rng.randrange(300)] = rng.randrange(256)
    kept = {2: rng.randrange(len(content)), 3: rng.randrange(2)}.get(fault)
    return f"broken.{form.lower()}", bytes(content[:kept])


class Clients:
    def __init__(self, server: Served) -> None:
        self.server, self.pages = server, [scan(writer) for writer in ASKED]
        self.done: list[Exchange] = []
        self.stopping, self.enrolling = threading.Event(), threading.Lock()
        self.begun = self.enrolled = 0

    def run(self, seed: int) -> None:
        rng = random.Random(seed)
        while not self.stopping.is_set():
            (kind,) = rng.choices(list(MIX), list(MIX.values()))
            files = rng.choices(self.pages, k=2 if kind == "verify" else 1)
            if kind == "enroll":
                self.enroll()
            else:
                files = [broken(files[0], rng)] if kind == "broken" else files
                self.send(Exchange(kind, files, rng.random() < WITH_REPORT))

    def enroll(self) -> None:
        with self.enrolling:  # one at a time, so that the gallery's states are known
            self.begun += 1
            self.send(Exchange("enroll", [enrolment(self.enrolled)], False))
            self.enrolled += 1

    def send(self, sent: Exchange) -> None:
        if sent.kind == "enroll":
            path, fields, data = "enroll", ["pages"], {"writer": sent.files[0][0]}
        elif sent.kind == "verify":
            path, fields, data = "verify", ["questioned", "known"], {"report": sent.report}
        else:
            among = "gallery" if sent.kind == "gallery" else "model"
            path, fields, data = (
                "identify",
                ["page"],
                {"among": among, "top": EVERY_WRITER, "report": sent.report},
            )
        before, started = self.enrolled, time.perf_counter()
        reply = self.server.http.post(path, data=data, files=list(zip(fields, sent.files, strict=True)))
        sent.seconds, sent.enrolled = time.perf_counter() - started, range(before, self.begun + 1)
        sent.status, sent.memory = (
            reply.status_code,
            psutil.Process(self.server.process.pid).memory_info().rss,
        )
        sent.answer = reply.json() if reply.status_code < 500 else {}
        if "report" in sent.answer:
            sent.answer["report"] = f"version {sent.answer['version']}" in sent.answer["report"]
        self.done.append(sent)


class Oracle:
    """One version's answers, worked out here with no server and no stored gallery."""

    def __init__(self, workspace: Path, uri: str) -> None:
        self.model = model = idiograph.load_model(uri, workspace=workspace)
        self.page = cache(lambda file: next(read_each(model, [InputPage(file[1], file[0])])))
        self.gallery = cache(self._gallery)

    def _gallery(self, count: int) -> Identifier:
        files = list(map(enrolment, range(count)))
        vectors = torch.stack([self.page(file).own.embedding.vector for file in files])
        return Identifier.enrolled(vectors, [name for name, _ in files], self.model.identifier.penalty)

    def agrees(self, sent: Exchange) -> bool:
        first, *others = pages = list(map(self.page, sent.files))
        if isinstance(first, PageError):
            return (sent.status, sent.answer) == (422, {"error": str(first)})
        if sent.kind == "enroll":
            expected = [{"new_pages": 1, "pages": sent.enrolled[-1], "writers": sent.enrolled[-1]}]
        elif sent.kind == "verify":
            expected = [{"a": first.name, "b": pages[1].name} | compare(self.model, [first], others).answer]
        else:
            galleries = (
                map(self.gallery, sent.enrolled) if sent.kind == "gallery" else [self.model.identifier]
            )
            expected = [
                {"page": first.name} | ranked(self.model, known, first, EVERY_WRITER) for known in galleries
            ]
        extra = {"version": self.model.version} | ({"report": True} if sent.report else {})
        return any(alike(sent.answer, answer | extra) for answer in expected)


def alike(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(alike(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(alike, a, b))
    return abs(a - b) <= TOLERANCE if isinstance(a, float) and isinstance(b, float) else a == b


def drive(clients: Clients, count: int, requests: int, moves: list[tuple[int, Callable[[], object]]]) -> None:
    """Make each move after its share of the requests, and go on until the last has shown."""
    with ThreadPoolExecutor(count) as pool:
        running = [pool.submit(clients.run, seed) for seed in range(count)]

        def reached(total: int, version: int) -> bool:
            for client in filter(lambda client: client.done(), running):
                client.result()
            return len(clients.done) >= total and clients.done[-1].answer.get("version") == version

        try:
            for stage, (version, move) in enumerate(moves, 1):
                move()
                until(partial(reached, requests * stage // len(moves), version), 120 + requests)
        finally:
            clients.stopping.set()
    for client in running:
        client.result()


def measure(workspace: Path, requests: int = 2000, count: int = 16, gate: bool = True) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(workspace, Path(scratch, "workspace"))
        with Workspace.find(root).activated():
            registry = Registry(tracking.client(), Workspace.find(root).recipe.registry.name)
            old, uri = registry.aliases()[CHAMPION], f"models:/{registry.name}"
            new = register_variant(tracking.download(f"{uri}/{old}", f"{scratch}/old"), registry.name)
        promote = partial(idiograph.promote, new, override="a trial of the server", workspace=root)
        roll_back = partial(idiograph.rollback, workspace=root)
        if not gate:
            promote, roll_back = (partial(registry.point, CHAMPION, version) for version in (new, old))
        options = "--gallery", "gallery", "--poll-seconds", 1, "--requests", 2 * count
        with served(*options, cwd=root) as server:
            clients, started = Clients(server), time.perf_counter()
            for _ in range(ENROLLED_FIRST):
                clients.enroll()
            drive(clients, count, requests, [(old, lambda: None), (new, promote), (old, roll_back)])
            done, seconds = clients.done, time.perf_counter() - started
        oracles = {version: Oracle(root, f"{uri}/{version}") for version in (old, new)}
    wrong = [sent for sent in done if not oracles[sent.answer.get("version", old)].agrees(sent)]
    tenths = groupby(enumerate(done), lambda pair: 10 * pair[0] // len(done))
    asked = [oracle.page(clients.pages[0]).own.embedding.vector for oracle in oracles.values()]
    return {
        "requests": len(done),
        "seconds": round(seconds),
        "kinds": Counter(sent.kind for sent in done),
        "reports": sum("report" in sent.answer for sent in done),
        "statuses": Counter(sent.status for sent in done),
        "answers by version": Counter(sent.answer["version"] for sent in done if sent.status == 200),
        "distance between the versions' vectors of a page": round(float(torch.dist(*asked)), 3),
        "wrong": [(sent.kind, sent.status, sent.answer) for sent in wrong],
        "median seconds": round(statistics.median(sent.seconds for sent in done), 2),
        "most MB in each tenth": [max(sent.memory for _, sent in tenth) >> 20 for _, tenth in tenths],
    }


if __name__ == "__main__":
    found = measure(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    print("\n".join(f"{name}: {json.dumps(value)}" for name, value in found.items()))
    sys.exit(bool(found["wrong"]))
