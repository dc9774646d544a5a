"""`adak2020` on a GPU: its speed beside a plain timm loop, its peak memory, and its row beside `default`.

python benchmarks/gpu.py PAGES.csv WORKSPACE [--tiny] [--only speed|memory|row] [--set KEY=VALUE]...
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler

import idiograph
from idiograph.io.scans import read_scan
from idiograph.methods import registry
from idiograph.methods.adak2020.agent import GlimpseAgent, Reward, Truth, train_agent
from idiograph.methods.adak2020.identification import WriterClassifier, train_classifier
from idiograph.methods.adak2020.patches import GLIMPSE, PATCH, every_window, places_on
from idiograph.methods.adak2020.samples import schedule_of
from idiograph.methods.adak2020.verification import MetricNetwork, MetricObjective, train_metric_network
from idiograph.nn.devices import device
from idiograph.nn.patch_sampler import PatchSampler
from idiograph.nn.training import warm_then_cool
from idiograph.preprocessing.ink import Frame, extract_ink
from idiograph.utils import environment
from idiograph.utils.threads import thread_map

ON_GPU = device().type == "cuda"
TARGET = 3
# The paper's 1,000 epochs would take days.
LIMITS = ["identifier.max_steps=20000", "verifier.max_steps=2000"]
TINY_DEFAULT = ["encoder.max_steps=40", "agent.steps=20", "evaluate.stress_pages=1"]
ROW = {
    "Top-1": "reserved_writers.model.top1",
    "Top-1 across conditions": "across_conditions.model.top1",
    "mAP": "retrieval.model.map",
    "EER": "verification.model.eer",
    "the paper's Top-1": "paper_identification.model.top1",
    "eq. 14": "paper_verification.model.best_balanced_accuracy",
}


class Stopwatch:
    """A monitor that times training from its first quarter on, when plans are made and code is compiled."""

    checkpoint_seconds = float("inf")

    def progress(self, steps: range) -> Iterator[int]:
        for step in steps:
            if step == len(steps) // 4:
                start = now()
            yield step
        self.steps_per_second = (len(steps) - len(steps) // 4) / (now() - start)

    def log(self, step: int, signals: dict[str, float]) -> None: ...

    def save_checkpoint(self, checkpoint: bytes) -> None: ...

    def load_checkpoint(self) -> None: ...


def now() -> float:
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


class Pages:
    def __init__(self, table: pd.DataFrame) -> None:
        self.masks = list(
            thread_map(lambda path: extract_ink(read_scan(path)).mask, [*table["path"]], "Reading")
        )
        self.writers, self.windows = table["writer"].to_numpy(), list(map(every_window, self.masks))


class PlainPatches(Dataset):
    """Patches cut and normalised on the CPU, from pages that are already in memory."""

    def __init__(self, pages: Pages, config: dict, side: int) -> None:
        self.pages, self.side = [np.pad(mask, PATCH) for mask in pages.masks], side
        self.writers = pages.writers
        self.places = [(page, *centre) for page, each in enumerate(pages.windows) for centre in each.centres]
        self.mean, self.std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
        page, x, y = self.places[row]
        left, top = x + PATCH - PATCH // 2, y + PATCH - PATCH // 2
        image = torch.from_numpy(~self.pages[page][top : top + PATCH, left : left + PATCH]).float()[
            None, None
        ]
        if self.side != PATCH:
            image = torch.nn.functional.interpolate(image, self.side, mode="bilinear", antialias=True)
        return (image[0] - self.mean) / self.std, self.writers[page]


def plain_loop(params, fitted: Pages, tested: Pages) -> tuple[float, float]:
    """Return steps a second and patch accuracy, in fp32 with torch's defaults, on the same schedule."""
    torch.manual_seed(0)
    classes = int(fitted.writers.max()) + 1
    network = timm.create_model(
        params.backbone, params.pretrained, num_classes=classes, drop_rate=params.dropout
    )
    network.to(device()).train()
    train, test = (
        PlainPatches(each, network.pretrained_cfg, PATCH // params.shrink) for each in (fitted, tested)
    )
    options = {"batch_size": params.batch_size, "num_workers": 4 if ON_GPU else 0, "pin_memory": ON_GPU}
    batches = iter(
        DataLoader(train, sampler=RandomSampler(train, True, params.max_steps * params.batch_size), **options)
    )
    optimiser = (
        torch.optim.SGD(network.parameters(), momentum=params.momentum, weight_decay=params.weight_decay)
        if params.optimiser == "sgd"
        else torch.optim.AdamW(network.parameters(), weight_decay=params.weight_decay)
    )
    for step in (watch := Stopwatch()).progress(range(params.max_steps)):
        images, writers = (tensor.to(device(), non_blocking=True) for tensor in next(batches))
        optimiser.param_groups[0]["lr"] = params.learning_rate * warm_then_cool(
            (step + 0.5) / params.max_steps
        )
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(images), writers).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
    network.eval()
    return watch.steps_per_second, accuracy(
        (network(x.to(device())), y) for x, y in DataLoader(test, **options)
    )


def our_loop(params, fitted: Pages, tested: Pages, compile: bool) -> tuple[float, float]:
    torch.manual_seed(0)
    classifier = WriterClassifier(
        params.backbone, params.shrink, int(fitted.writers.max()) + 1, params.dropout, params.vote_scale
    )
    classifier.backbone.prepare_training(params.pretrained, params.chunk, compile)
    schedule = schedule_of(params, 10**9, 0)
    train_classifier(
        classifier, PatchSampler(fitted.masks), fitted.windows, fitted.writers, schedule, watch := Stopwatch()
    )
    sampler = PatchSampler(tested.masks)
    logits = (
        classifier.head(classifier.backbone(sampler, places_on(page, each.centres)))
        for page, each in enumerate(tested.windows)
    )
    return watch.steps_per_second, accuracy(zip(logits, torch.tensor(tested.writers), strict=True))


@torch.no_grad()
def accuracy(batches: Iterable[tuple[torch.Tensor, torch.Tensor]]) -> float:
    return torch.cat([logits.argmax(1).cpu() == writers for logits, writers in batches]).float().mean().item()


def speed(recipe, fitted: Pages, tested: Pages, steps: int) -> None:
    params = recipe.identifier.model_copy(update={"max_steps": steps})
    print(f"WI with {params.backbone}, {steps} steps of {params.batch_size}; the target is {TARGET} times")
    plain = plain_loop(params, fitted, tested)  # first, before cuDNN is told to search for its fastest plans
    for name, compile in (("plain fp32 loop", None), ("adak2020", False), ("adak2020, compiled", True)):
        rate, right = plain if compile is None else our_loop(params, fitted, tested, compile)
        print(
            f"  {name:<20}{rate * params.batch_size:7.0f} patches/s  {rate / plain[0]:5.2f} times  "
            f"{right:6.1%} of unseen pages' patches named",
            flush=True,
        )


def memory(recipe, pages: Pages) -> None:
    """Take a few steps on the recipe's batches. The scores are arbitrary, as only memory counts."""
    agent, verifier, sampler = recipe.agent, recipe.verifier, PatchSampler(pages.masks)
    rng = np.random.default_rng(0)
    picks = [each[rng.integers(len(each.scores), size=agent.k)] for each in pages.windows]

    def of_agent() -> None:
        glimpse_agent = GlimpseAgent(
            agent.backbone, agent.shrink, agent.hidden, agent.k, agent.spread, True, []
        )
        glimpse_agent.backbone.prepare_training(False, agent.chunk, False)
        boxes = (
            np.pad(each.centres - GLIMPSE // 2, ((0, 0), (0, 2)), constant_values=GLIMPSE) for each in picks
        )
        truths = [
            Truth(Frame(0, 1, *mask.shape[::-1]), each, rng.random(agent.k), 1)
            for mask, each in zip(pages.masks, boxes, strict=True)
        ]
        reward = Reward(agent.least_rise, agent.least_score, agent.discount)
        train_agent(
            glimpse_agent,
            sampler,
            truths,
            [each.centres for each in picks],
            reward,
            few_steps(agent),
            Stopwatch(),
        )

    def of_verifier() -> None:
        metric_network = MetricNetwork(verifier.backbone, verifier.shrink, verifier.aggregation)
        metric_network.backbone.prepare_training(False, verifier.chunk, False)
        objective = MetricObjective(metric_network, sampler, verifier.loss, verifier.margin)
        train_metric_network(objective, picks, pages.writers, few_steps(verifier), Stopwatch())

    for name, work in (("agent", of_agent), ("WV", of_verifier)):
        if ON_GPU:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        work()
        peak = f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if ON_GPU else "not measured without a GPU"
        print(f"Peak memory of the {name}, with k = {agent.k}: {peak}", flush=True)


def few_steps(params):
    return schedule_of(params.model_copy(update={"max_steps": 3}), 10**9, 0)


def row(manifest: Path, folder: Path, runs: dict[str, list[str]]) -> None:
    idiograph.add(manifest, workspace=(root := idiograph.init(folder)))
    rows = {}
    for name, settings in runs.items():
        start = time.perf_counter()
        metrics = idiograph.run(name, [*settings, "registry.challenge=false"], workspace=root)["metrics"]
        rows[name] = {title: 100 * metrics.get(key, np.nan) for title, key in ROW.items()}
        rows[name]["minutes"] = (time.perf_counter() - start) / 60
    print(pd.DataFrame(rows).T.to_string(float_format="%.1f", na_rep="-"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path)
    parser.add_argument("workspace", type=Path, help="made if it is missing; a second run carries on in it")
    parser.add_argument("--tiny", action="store_true", help="try the command out with adak2020-small")
    parser.add_argument("--only", choices=["speed", "memory", "row"])
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="for the paper's recipe"
    )
    asked = parser.parse_args()
    if not ON_GPU and not asked.tiny:
        parser.error("there is no GPU; --tiny tries the command on a CPU")
    name, settings = ("adak2020-small", asked.set) if asked.tiny else ("adak2020", [*LIMITS, *asked.set])
    recipe = registry.named(name).with_settings(settings)
    print(torch.cuda.get_device_name() if ON_GPU else "A CPU: these are not the GPU's figures")

    if asked.only != "row":
        table = pd.read_csv(asked.pages, dtype=str)
        table = table[table.duplicated("writer", keep=False)]
        table = table.assign(
            path=asked.pages.parent / table["path"], writer=table["writer"].factorize(sort=True)[0]
        )
        is_fitted = table.duplicated("writer", keep="last")
        fitted = Pages(table[is_fitted])
        if asked.only != "memory":
            speed(recipe, fitted, Pages(table[~is_fitted]), 200 if asked.tiny else 3000)
        if asked.only != "speed":
            memory(recipe, fitted)
    if asked.only in (None, "row"):
        row(asked.pages, asked.workspace, {"default": TINY_DEFAULT if asked.tiny else [], name: settings})


if __name__ == "__main__":
    environment.prepare()
    main()
