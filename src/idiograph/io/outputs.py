"""Writing where the user says. A file there is replaced only if it is an earlier output of the same kind."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from idiograph.utils.errors import IdiographError
from idiograph.utils.files import write_atomically

HEAD_BYTES = 1024
TASK_FIELDS = {"image", "page", "x", "y", "width", "height"}

Kind = Callable[[Path], bool]


def is_report(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"<title>Idiograph: " in stream.read(HEAD_BYTES)


def is_embeddings(file: Path) -> bool:
    """NumPy's format has no room for a mark, so they are told by their rows: unit vectors, or NaN."""
    import numpy as np

    rows = np.lib.format.open_memmap(file, "r")
    if rows.ndim != 2 or rows.dtype != np.float32:
        return False
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return bool((np.isnan(lengths) | np.isclose(lengths, 1, atol=1e-3)).all())


def is_tasks(file: Path) -> bool:
    """Label Studio's export has the same tasks, but with the experts' work beside `data`."""
    tasks = json.loads(file.read_bytes())
    return bool(tasks) and all(
        task.keys() == {"data"} and task["data"].keys() - {"expert"} == TASK_FIELDS for task in tasks
    )


def is_labelling_config(file: Path) -> bool:
    from idiograph.io.label_studio import CONFIG

    return file.read_bytes() == CONFIG.encode()


def is_sweep_tables(file: Path) -> bool:
    return json.loads(file.read_bytes()).keys() >= {"format", "run_id", "tables"}


def is_of_kind(file: Path, kind: Kind) -> bool:
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        return file.is_file() and kind(file)
    return False


def replaceable(file: Path, kind: Kind) -> Path:
    """Call this before any work. An empty file, such as `mktemp` leaves, has nothing to lose."""
    if file.exists() and not (file.is_file() and file.stat().st_size == 0) and not is_of_kind(file, kind):
        raise IdiographError(
            f"{file} exists and is not an earlier output of this command, so it is not overwritten; "
            "write somewhere else, or move it away"
        )
    return file


def report_file(name: str | Path | None) -> Path | None:
    """After `--report scans/*`, the name would be a scan's."""
    if name is None:
        return None
    if (file := Path(name)).suffix.lower() not in (".html", ".htm") or file.is_dir():
        raise IdiographError(f"{name}: a report needs the name of a file that ends in .html")
    return replaceable(file, is_report)


def save_report(file: Path, html: str) -> None:
    write_atomically(file, html.encode(errors="replace"))  # a file's name need not be valid Unicode


def table_file(name: str | Path | None, columns: Sequence[str]) -> Path | None:
    def has_these_columns(file: Path) -> bool:
        with file.open(encoding="utf-8-sig") as stream:
            return stream.readline(HEAD_BYTES).strip() == ",".join(columns)

    return None if name is None else replaceable(Path(name), has_these_columns)


def save_table(file: Path, columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Its byte order mark tells Excel that it is UTF-8."""
    import pandas as pd

    from idiograph.io.dataset import as_text

    cells = pd.DataFrame(
        [{name: str(row.get(name, "")) for name in columns} for row in rows], columns=columns, dtype=str
    )
    write_atomically(
        file, cells.apply(as_text).to_csv(index=False, lineterminator="\n").encode("utf-8-sig", "replace")
    )
