"""Commands that ask a model about pages."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import idiograph
from idiograph.cli.output import AsJson, KeepNames, Line, example, show
from idiograph.server import serving
from idiograph.utils.progress import log, progress
from idiograph.utils.words import counted

commands = typer.Typer()

CAVEAT = "The ratio assumes natural writing, not forgery or disguise."
SCALE = "A candidate score runs from about 0 (no likeness) to 1 (their own page). It is not a probability."

Pages = Annotated[list[str], typer.Argument(metavar="PAGE...", help="Scans, one page in each.")]
Model = Annotated[
    str | None,
    typer.Option(help="A model version's number, an MLflow URI or a folder.", show_default="the champion"),
]
Pattern = Annotated[str | None, typer.Option(help="How a folder's files are named, as in {writer}_*.png.")]
KeepSimilar = Annotated[
    bool, typer.Option("--keep-similar", help="Take pages that look like copies of others.")
]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a printable report.")]
Region = Annotated[
    str | None, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="Read only this part of the page, in pixels.")
]


@commands.command(epilog=example("identify letter.png --top 3"))
def identify(
    pages: Pages,
    gallery: Annotated[Path | None, typer.Option(help="Rank this gallery's writers instead.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many candidates to list.")] = 10,
    report: Report = None,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Say who wrote each page, among the writers that the model or a gallery knows."""
    show(idiograph.identify(pages, gallery=gallery, top=top, report=report, model=model), as_json, ranking)
    if not as_json:
        log.info(SCALE)


@commands.command(epilog=example("enroll suspects.csv --gallery suspects"))
def enroll(
    pages: Annotated[str, typer.Argument(help="A manifest, a folder or a ZIP file, here or on S3.")],
    gallery: Annotated[Path, typer.Option(help="The gallery's folder, made if need be.")],
    pattern: Pattern = None,
    keep_similar: KeepSimilar = False,
    keep_names: KeepNames = False,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Add writers to a gallery, without a training run."""
    counts = idiograph.enroll(
        pages, gallery=gallery, pattern=pattern, keep_similar=keep_similar, keep_names=keep_names, model=model
    )
    show([counts], as_json, _enrolled)


@commands.command(
    epilog=example("verify letter.png known.png --report report.html", "verify --pairs pairs.csv --json")
)
def verify(
    a: Annotated[str | None, typer.Argument(help="The questioned page.")] = None,
    b: Annotated[list[str] | None, typer.Argument(help="One or more pages by a known writer.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="A CSV table with the columns a and b.")] = None,
    region: Region = None,
    report: Report = None,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Weigh the evidence that pages have the same writer."""
    if a and b and not pairs:
        show([idiograph.verify(a, b, region=numbers(region), report=report, model=model)], as_json, _verdict)
    elif not pairs or a:
        raise typer.BadParameter("give a questioned page and at least one known page, or --pairs")
    elif region or report:
        raise typer.BadParameter("--region and --report are for one questioned page, not for --pairs")
    else:
        show(idiograph.verify_pairs(pairs, model=model), as_json, _verdict)
    if not as_json:
        log.info(CAVEAT)


@commands.command(epilog=example("hands will.pdf --report hands.html"))
def hands(
    pages: Annotated[list[str], typer.Argument(metavar="PAGE...", help="Scans, documents or folders.")],
    report: Report = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write a row for each region.")] = None,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Find how many people wrote a page or a document, and where."""
    show(idiograph.hands(pages, report=report, csv=csv, model=model), as_json, _hands)


@commands.command(epilog=example("embed letter.png known.png --out vectors.npy"))
def embed(
    pages: Pages,
    out: Annotated[Path, typer.Option(help="The .npy file to write.")],
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Write a vector for each page, in order. A page that can't be judged gets a row of NaN."""
    import io

    import numpy as np

    from idiograph.inference import answers
    from idiograph.io import outputs
    from idiograph.utils.files import write_atomically

    outputs.replaceable(out, outputs.is_embeddings)
    loaded = idiograph.load_model(model)
    rows, lines = np.full((len(pages), loaded.identifier.vectors.shape[1]), np.nan, np.float32), []
    for row, answer in enumerate(progress(answers.embed(loaded, pages), "Embedding", len(pages))):
        rows[row] = answer.pop("vector", np.nan)
        lines.append(answer | {"row": row})
    np.save(stored := io.BytesIO(), rows)
    write_atomically(out, stored.getvalue())
    show(lines, as_json, "row {row}: {page}".format_map)


@commands.command(epilog=example("score letter.png --out heatmaps"))
def score(
    pages: Pages,
    out: Annotated[Path, typer.Option(help="The folder for heat maps.")] = Path("heatmaps"),
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Show a page's most idiosyncratic patches, and draw a heat map."""
    show(idiograph.score(pages, heatmaps=out, model=model), as_json, _patches)


def ranking(line: Line) -> str:
    rows = [
        f"  {rank:>4}  {candidate['score']:15.3f}  {candidate['writer']}"
        for rank, candidate in enumerate(line["candidates"], 1)
    ]
    heading = ["  rank  candidate score  writer"] if rows else []
    return "\n".join(
        [f"{line['page']}: {naming(line)}", *heading, *rows, *_other_hands(line, naming), *left_out(line)]
    )


def pages_by_writers(line: Line) -> str:
    return f"{counted(line['pages'], 'page')} by {counted(line['writers'], 'writer')}"


def left_out(line: Line) -> list[str]:
    return [f"  left out as withdrawn: pages by {', '.join(line['left_out'])}"] if "left_out" in line else []


def naming(line: Line) -> str:
    said = f"{line['verdict']}: {line['reason']}" if "reason" in line else line["verdict"]
    return _which_hand(line) + (line["writer"] or said)


def finding(line: Line) -> str:
    if "reason" in line:
        said = f"{line['verdict']}: {line['reason']}"
    elif line["calibrated"]:
        said = f"{line['verbal']} (log10 LR {line['log10_lr']:+.2f}, pair score {line['score']:.3f})"
    else:
        said = f"{line['verdict']} (pair score {line['score']:.3f}, a guess: this model is not calibrated)"
    copies = [] if line["verdict"] == "copies" else line.get("copies", [])
    remarks = [
        *(f"{a} and {b} are copies of one sheet, which counts once" for a, b in copies),
        *map("{page} was not weighed: {reason}".format_map, line.get("not_weighed", [])),
    ]
    if "disagreeing" in line:
        remarks.append(f"the known writing disagrees, and was not pooled: {', '.join(line['disagreeing'])}")
    return "\n".join(
        [_which_hand(line) + said, *_other_hands(line, finding), *(f"    {remark}" for remark in remarks)]
    )


def _which_hand(line: Line) -> str:
    return f"hand {line['hand']} of {line['hands']}: " if "hands" in line else ""


def _other_hands(line: Line, in_words: Callable[[Line], str]) -> list[str]:
    return [
        f"    hand {row['hand']}: {in_words(row)}"
        for row in line.get("by_hand", [])
        if row["hand"] != line["hand"]
    ]


def _hands(line: Line) -> str:
    title = f"{line['page']}: {counted(line['hands'], 'hand') if line['hands'] else line['reason']}"
    rows = map(
        "  hand {hand}: page {page_number}, --region {x},{y},{width},{height}".format_map, line["regions"]
    )
    set_aside = [f"  set aside: {', '.join(line['set_aside'])}"] if line["set_aside"] else []
    return "\n".join([title, *rows, *set_aside])


def numbers(region: str | None) -> list[int] | None:
    if region is None:
        return None
    if not re.fullmatch(r"\d{1,9}([, ]+\d{1,9}){3}", region.strip()):
        raise typer.BadParameter(
            "give X,Y,WIDTH,HEIGHT in whole pixels, as in 0,300,1700,800", param_hint="--region"
        )
    return list(map(int, re.findall(r"\d+", region)))


def _enrolled(line: Line) -> str:
    return f"Enrolled {counted(line['new_pages'], 'page')}. The gallery has {pages_by_writers(line)}."


def _verdict(line: Line) -> str:
    return f"{line['a']} and {', '.join(line.get('known', [line['b']]))}: {finding(line)}"


def _patches(line: Line) -> str:
    patches = (
        "  idiosyncrasy {score:.2f}  {width}x{height} at x={x} y={y}".format_map(patch)
        for patch in line["patches"]
    )
    title = (
        f"{line['page']}: learned from {' and '.join(line['scores'])} scores; heat map in {line['heatmap']}"
    )
    return "\n".join([title, *patches])


@commands.command(epilog=example("serve --gallery suspects"))
def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs IDIOGRAPH_TOKEN.")] = serving.HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = serving.PORT,
    gallery: Annotated[
        Path | None, typer.Option(help="A gallery to search and add to, made if need be.")
    ] = None,
    model: Model = None,
    upload_mb: Annotated[int, typer.Option(min=1, help="The largest request.")] = serving.UPLOAD_MB,
    requests: Annotated[int, typer.Option(min=1, help="How many may be in at once.")] = serving.REQUESTS,
    poll_seconds: Annotated[
        float, typer.Option(min=0.1, help="How often to check the alias and withdrawals.")
    ] = serving.POLL_SECONDS,
) -> None:
    """Serve the HTTP API and a page for examiners."""
    serving.serve(
        host=host,
        port=port,
        gallery=gallery,
        model=model,
        upload_mb=upload_mb,
        requests=requests,
        poll_seconds=poll_seconds,
    )
