"""The command line. Each command calls a verb, which is imported only then, so that `--help` is quick."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from idiograph.cli import (
    cases,
    conditions,
    data,
    examining,
    promotion,
    scores,
    training,
    versions,
)
from idiograph.cli.haste import hastened
from idiograph.utils import environment
from idiograph.utils.errors import explanation

JOBS = {
    "Get started": ("demo", "init"),
    "Ask about pages": ("identify", "verify", "hands", "enroll", "case", "score", "embed", "serve"),
    "Add and correct data": ("add", "relabel", "merge", "remove", "conditions"),
    "Track and share data versions": ("versions", "diff", "restore", "push", "pull"),
    "Collect experts' ratings": ("tasks", "agreement"),
    "Train models": ("run", "submit", "sweep"),
    "Choose the model that answers": ("models", "promote", "rollback", "promotions", "card"),
}


class GroupedByJob(TyperGroup):
    """Lists the commands as `JOBS` does, whichever module defines them."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        listed = {}
        for job, names in JOBS.items():
            for name in names:
                command: Any = self.commands[name]
                command.rich_help_panel = job
                listed[name] = command
        self.commands = {**listed, **self.commands}


app = typer.Typer(
    cls=GroupedByJob,
    help="Tell who wrote a scanned page.",
    epilog="Each command has its own help, with an example: idiograph identify --help",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(data.commands)
app.add_typer(versions.commands)
app.add_typer(scores.commands)
app.add_typer(conditions.commands)
app.add_typer(training.commands)
app.add_typer(promotion.commands)
app.add_typer(examining.commands)
app.add_typer(cases.commands, name="case")


def _print_release(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"idiograph {version('idiograph')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_release, is_eager=True, help="Print Idiograph's release."),
    ] = False,
) -> None:
    """Declare the options that come before any command."""


def main() -> None:
    environment.prepare()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a name need not be UTF-8
    with hastened():
        try:
            app(prog_name="idiograph")
        except Exception as error:
            if (cause := explanation(error)) is None:
                raise
            sys.exit(f"error: {cause}")
