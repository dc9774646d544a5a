"""The default method's steps, in the order in which they run."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from idiograph import synthetic
from idiograph.augmentation.dropstroke import StrokeGraph
from idiograph.evaluation.sampling import fair_sample
from idiograph.evaluation.splits import CALIBRATION, RESERVED, TRAIN, needs_stand_ins
from idiograph.io import dataset
from idiograph.methods.default import local_features
from idiograph.methods.default.agent import Agent, Lesson, train_agent
from idiograph.methods.default.encoder import Encoder
from idiograph.methods.default.encoder_training import Crops, train_encoder
from idiograph.methods.default.fitting import measure_usual, train_verifier
from idiograph.methods.default.labels import distinctiveness, fit_scale, idiosyncrasy
from idiograph.methods.default.local_features import Codebook
from idiograph.methods.default.model import WCCN, PageExtractor, PairScorer, load
from idiograph.methods.default.page_map import CELL, read_page
from idiograph.methods.default.parameters import (
    AgentParams,
    AugmentParams,
    EmbedParams,
    EncoderParams,
    IdentifierParams,
    LabelParams,
    VerifierParams,
)
from idiograph.methods.default.views import (
    HELD_OUT,
    HELD_OUT_VECTORS,
    PEN,
    VIEW_FEATURES,
    VIEWS,
    WHOLE,
    Views,
    copies_in,
    read_held_out,
    read_vectors,
    richest,
    write_vectors,
)
from idiograph.methods.evaluate import evaluate_model
from idiograph.methods.job import Job
from idiograph.methods.parameters import EvaluateParams
from idiograph.nn.devices import device
from idiograph.nn.saved_module import require_finite
from idiograph.nn.training import Schedule
from idiograph.opinions.aggregation import MODEL, SIMULATED_PREFIX, true_scores
from idiograph.preprocessing.ink import Ink, extract_ink, ink_to_png, read_ink
from idiograph.recognition.identifier import Identifier
from idiograph.recognition.likelihood_ratios import calibrate
from idiograph.utils.boxes import BOX, matched_scores
from idiograph.utils.errors import IdiographError
from idiograph.utils.files import content_id
from idiograph.utils.progress import log, progress
from idiograph.utils.threads import thread_map
from idiograph.utils.words import counted

STAND_INS = range(1000, 1008)  # simulated writers that the demo does not use


def run_augment(job: Job[AugmentParams], out: Path, *, prepare: Path, split: Path) -> None:
    """Write each training page as `<page>-0`, and its DropStroke copies as `<page>-1` and so on."""
    everything = dataset.read_pages(split)
    pages = everything[everything["role"] == TRAIN]
    writers = dict(zip(pages["page"], pages["writer"], strict=True))
    stand_ins = {}
    if needs_stand_ins(everything):
        log.info("Too few training writers to tell apart, so simulated ones join them")
        for number in STAND_INS:
            for speed in synthetic.SPEEDS:
                page = f"{SIMULATED_PREFIX}{number}-{speed}"
                writers[page] = f"{SIMULATED_PREFIX}{number}"
                stand_ins[page] = extract_ink(synthetic.write_page(number, speed, lines=3).image)

    def augment(page: str) -> None:
        ink = stand_ins.get(page) or read_ink(prepare, page)
        original = ink_to_png(ink)
        (out / f"{page}-0.png").write_bytes(original)
        graph = cache(lambda: StrokeGraph(ink.mask))
        for copy in range(1, job.params.copies + 1):
            name = f"{content_id(original)}-{copy}"

            def dropped(name: str = name) -> bytes:
                rng = np.random.default_rng([job.seed, *name.encode()])
                return ink_to_png(Ink(graph().drop_strokes(job.params.drop_rate, rng), ink.frame))

            (out / f"{page}-{copy}.png").write_bytes(job.store.remember(f"{name}.png", dropped))

    list(thread_map(augment, job.share(list(writers)), "Dropping strokes"))
    samples = pd.DataFrame(writers.items(), columns=["page", "writer"]).assign(copies=job.params.copies)
    dataset.write_table(out / dataset.PAGES, samples.merge(pages[["page", "collection"]], how="left"))


AFRESH = "train it afresh with --set encoder.reuse="


def run_encoder(job: Job[EncoderParams], out: Path, *, augment: Path) -> None:
    """Train the encoder to name the writers of crops, or take that of a registered model."""
    params, pages = job.params, dataset.read_pages(augment)
    if params.reuse:
        _reused(job, params.reuse, set(pages["page"])).save(out)
        return
    pages = fair_sample(pages, params.max_pages)
    copies = 1 + pages["copies"].iloc[0]
    masks = (read_ink(augment, f"{page}-{copy}").mask for page in pages["page"] for copy in range(copies))
    crops = Crops(masks, np.repeat(pages["writer"].to_numpy(), copies), copies)
    steps = min(params.max_steps, int(np.ceil(params.epochs * crops.per_epoch / params.batch_size)))
    encoder = train_encoder(crops, Schedule(steps, params.batch_size, params.learning_rate, job.seed), job)
    encoder.settings["pages"] = sorted(pages["page"])
    encoder.save(out)


def _reused(job: Job[EncoderParams], uri: str, training: set[str]) -> Encoder:
    with tempfile.TemporaryDirectory() as scratch:
        parts = job.fetch_model(uri, scratch)
        if not Encoder.file(parts).exists():
            raise IdiographError(f"{uri} is a paper's model, and has no such encoder; {AFRESH}")
        encoder = Encoder.load(parts)
    seen = set(encoder.settings["pages"])
    # Such a page was withdrawn, or now belongs to a writer on whom models are tested.
    if gone := seen - training:
        raise IdiographError(
            f"{uri} learned from {counted(len(gone), 'page')} that may no longer train; {AFRESH}"
        )
    log.info(
        f"Reusing the encoder of {uri}, which has seen {len(seen)} of these {len(training)} training pages"
    )
    return encoder


WINDOW_STRIDE = 6 * CELL  # the paper's 96 px


def run_label(
    job: Job[LabelParams],
    out: Path,
    *,
    prepare: Path,
    split: Path,
    augment: Path,
    encoder: Path,
    opinions: Path,
) -> None:
    """Give patches a true score of idiosyncrasy: the raters' on a rated page, and a model label elsewhere."""
    network = Encoder.load(encoder)
    everything, rated = dataset.read_pages(split), dataset.read_scores(opinions)
    training, reserved = (
        fair_sample(pages, job.params.max_pages, first=rated["page"])
        for pages in (dataset.read_pages(augment), everything[everything["role"] == RESERVED])
    )
    pages = pd.concat([training, reserved])
    is_training = np.arange(len(pages)) < len(training)
    rated = rated[rated["page"].isin(pages["page"])]
    rated_on = dict(list(rated.groupby("page")))

    def windows_of(page: str, trains: bool) -> tuple[pd.DataFrame, torch.Tensor, torch.Tensor]:
        ink = read_ink(augment, f"{page}-0") if trains else read_ink(prepare, page)
        patches = read_page(network, ink).patches
        on_grid = ((patches.corners - patches.corners[0]) % WINDOW_STRIDE == 0).all(1)
        boxes, ratings = patches.boxes_in_scan[on_grid.cpu().numpy()], rated_on.get(page, rated[:0])
        rating = matched_scores(boxes, ratings[BOX].to_numpy(float), ratings["score"].to_numpy(float))
        windows = pd.DataFrame(boxes, columns=BOX).assign(page=page, trains=trains, rating=rating)
        return windows, network.style(patches.features[on_grid]).cpu(), patches.typicality[on_grid].cpu()

    found = thread_map(lambda row: windows_of(*row), zip(pages["page"], is_training, strict=True))
    windows, styles, typicalities = map(list, zip(*progress(found, "Labelling", len(pages)), strict=True))
    labels = pd.concat(windows, ignore_index=True)
    distinctive = distinctiveness(styles, pages["writer"].to_numpy(), is_training)
    raw = np.concatenate(list(map(idiosyncrasy, distinctive, typicalities)))
    require_finite("the encoder's features", raw)
    scale = fit_scale(raw[labels["trains"]], labels["rating"][labels["trains"]].to_numpy())
    modelled = labels.assign(score=scale(raw), weight=scale.weight, source=MODEL)
    modelled = modelled[~modelled["page"].isin(rated_on)]
    columns = ["page", *BOX, "score", "weight", "source"]
    dataset.write_table(
        out / dataset.SCORES, pd.concat([rated.assign(weight=1.0)[columns], modelled[columns]])
    )


def run_agent(job: Job[AgentParams], out: Path, *, augment: Path, encoder: Path, label: Path) -> None:
    """Train the agent to find the patches with the highest true scores."""
    network, labels = Encoder.load(encoder), dataset.read_scores(label)
    labels = labels[labels["page"].isin(dataset.read_pages(augment)["page"])]
    by_page = dict(list(labels.groupby("page")))

    def lesson(page: str) -> Lesson:
        ink = read_ink(augment, f"{page}-0")
        patches = read_page(network, ink).patches
        truth = true_scores(patches.boxes_in_scan, by_page[page])
        scores, weights = torch.tensor(np.nan_to_num(truth[["score", "weight"]].to_numpy(np.float32))).T
        return Lesson(patches.glimpses.half().cpu(), patches.corners.cpu(), scores, weights)

    lessons = list(progress(thread_map(lesson, by_page), "Encoding pages", len(by_page)))
    params = job.params
    torch.manual_seed(job.seed)
    agent = Agent(params.k, params.max_iou, taught_by=sorted(labels["source"].unique()))
    train_agent(
        agent,
        lessons,
        params.discount,
        Schedule(params.steps, params.batch_size, params.learning_rate, job.seed),
        job,
    )
    agent.save(out)


MAX_TRAINING_PAGES, MAX_CALIBRATION_PAGES = 600, 120  # fitting costs the cube of their number
CODEBOOK_FRAGMENTS = 60_000
FOLDS = 3  # of the training writers; the calibration writers make one more


def run_embed(
    job: Job[EmbedParams], out: Path, *, prepare: Path, split: Path, augment: Path, encoder: Path, agent: Path
) -> None:
    """Fit the codebook and the normalisation on views of some pages, and then embed every page."""
    params, pages = job.params, dataset.read_pages(split)
    # Simulated stand-ins are not among the pages, and so have no condition or collection.
    labels = ["page", "condition", "collection"]
    training = dataset.read_pages(augment).drop(columns="collection").merge(pages[labels], how="left")
    training = richest(training, MAX_TRAINING_PAGES).assign(trains=True)
    others = richest(pages[pages["role"] == CALIBRATION], MAX_CALIBRATION_PAGES).assign(trains=False)
    chosen = pd.concat([training, others[[*labels, "writer", "siblings", "trains"]]], ignore_index=True)

    wccn = WCCN(params.dimensions, params.boost, params.aggregation)
    codebook = _codebook(augment, training["page"].tolist(), job.seed)
    extractor = PageExtractor(Encoder.load(encoder), Agent.load(agent), codebook, wccn)
    views = Views(extractor, chosen, copies_in(prepare, augment), job.seed)
    views.fit(wccn, views.table, params.shrinkage).save(out)
    codebook.save(out)

    trained = views.table[views.table["trains"]]
    dataset.write_table(out / VIEWS, trained[["writer", "condition"]])
    leading = [
        embeddings.values[:, : params.dimensions].clone() for embeddings in views.project(wccn, trained)
    ]
    np.save(out / VIEW_FEATURES, torch.cat(leading).numpy())
    _cross_fit(out, views, wccn, params.shrinkage)

    wholes = views.table[views.table["kind"] == WHOLE]
    found = torch.cat([embeddings.vectors for embeddings in views.project(wccn, wholes)])
    known = dict(zip(wholes["page"], found, strict=True))

    def vector(page: str) -> torch.Tensor:
        return known[page] if page in known else extractor.embed(read_ink(prepare, page)).vector

    rows = progress(thread_map(vector, pages["page"]), "Embedding pages", len(pages))
    write_vectors(out, rows, (len(pages), found.shape[1]))


def _codebook(augment: Path, pages: list[str], seed: int) -> Codebook:
    """It is fitted on the CPU, whose sums are in a fixed order, and then joins the encoder."""
    each = CODEBOOK_FRAGMENTS // len(pages)
    shapes = thread_map(lambda page: local_features.fragments(read_ink(augment, f"{page}-0"), each)[1], pages)
    codebook = Codebook()
    codebook.fit(torch.from_numpy(np.concatenate(list(shapes))), seed)
    return codebook.to(device())


def _cross_fit(out: Path, views: Views, final: WCCN, shrinkage: float) -> None:
    """Calibration needs many new writers, so each is also embedded by a normalisation fitted without them."""
    table = views.table
    table = table.assign(fold=np.where(table["trains"], pd.factorize(table["writer"])[0] % FOLDS, FOLDS))
    held_out = table[(table["kind"] != PEN) & table["collection"].notna()].sort_values("fold", kind="stable")
    # It starts with no rows of the right width, since there may be no folds.
    found = [embeddings.vectors.half() for embeddings in views.project(final, held_out[:0])]
    for fold, rows in progress(held_out.groupby("fold"), "Cross-fitting"):
        without = views.fit(WCCN(**final.settings), table[table["fold"] != fold], shrinkage)
        found += [embeddings.vectors.half() for embeddings in views.project(without, rows, final)]
    columns = ["page", "writer", "condition", "collection", "fold"]
    dataset.write_table(out / HELD_OUT, held_out[columns])
    np.save(out / HELD_OUT_VECTORS, torch.cat(found).numpy())


def run_identifier(job: Job[IdentifierParams], out: Path, *, split: Path, embed: Path) -> None:
    pages = dataset.read_pages(split)
    writers, ids = pages["writer"].tolist(), pages["page"].tolist()
    Identifier.enrolled(read_vectors(embed), writers, job.params.penalty, ids).save(out)


def run_verifier(job: Job[VerifierParams], out: Path, *, embed: Path) -> None:
    params, views = job.params, dataset.read_table(embed / VIEWS)
    schedule = Schedule(params.steps, params.batch_size, params.learning_rate, job.seed)
    verifier = train_verifier(read_vectors(embed, VIEW_FEATURES), views, params.margin, schedule, job)
    vectors, pairs = read_held_out(embed)
    if len(vectors):
        measure_usual(verifier, vectors, pairs)
    verifier.save(out)


def run_calibrate(job: Job[None], out: Path, *, embed: Path, verifier: Path) -> None:
    vectors, pairs = read_held_out(embed)
    scores = PairScorer.load(verifier).compare(vectors, vectors)
    # Scores are built to part at 0. Calibration may ask for more, but a false match is too costly for less.
    calibrate(scores[pairs.a, pairs.b], pairs, usual_threshold=0, least_threshold=0).save(out)


def run_evaluate(job: Job[EvaluateParams], out: Path, **inputs: Path) -> None:
    evaluate_model(job, out, load, None, **inputs)
