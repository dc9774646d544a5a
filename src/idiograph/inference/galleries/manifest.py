"""Which pages a gallery holds: one table, replaced whole, so that a change shows all at once."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from filelock import FileLock

from idiograph.io.dataset import PAGE_COLUMNS
from idiograph.utils.errors import IdiographError
from idiograph.utils.files import is_named_by_content, read_stamped, write_atomically, write_json

FORMAT = 3
STAMP, TABLE = "gallery.json", "pages.arrow"
COLUMNS = [*PAGE_COLUMNS, "layout"]


@dataclass(frozen=True)
class GalleryManifest:
    folder: Path

    def lock(self) -> FileLock:
        """Whoever changes any file of the gallery holds this."""
        return FileLock(self.folder / ".lock")

    def create(self) -> None:
        if not (self.folder / STAMP).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.lock():
                if not (self.folder / STAMP).exists():
                    self._refuse_taken_names()
                    self.write(pd.DataFrame(columns=COLUMNS))
                    write_json(self.folder / STAMP, {"format": FORMAT})

    def revision(self) -> bytes:
        """Return what differs after every change, however coarse the file system's clock is."""
        with self._opened() as table:
            return table.schema.metadata[b"revision"]

    def read(self) -> pd.DataFrame:
        with self._opened() as table:
            return table.read_pandas()

    def write(self, pages: pd.DataFrame) -> None:
        types = [(name, pa.int64() if name in ("width", "height") else pa.large_string()) for name in COLUMNS]
        table = pa.Table.from_pandas(pages, pa.schema(types), preserve_index=False).combine_chunks()
        table = table.replace_schema_metadata({"revision": uuid.uuid4().hex})
        with pa.ipc.new_file(content := pa.BufferOutputStream(), table.schema) as file:
            file.write_table(table)
        write_atomically(self.folder / TABLE, content.getvalue())

    def _refuse_taken_names(self) -> None:
        """A gallery may share a folder with other files, if they can't be taken for its own."""
        taken = list(islice(filter(is_named_by_content, self.folder.glob("scans/*")), 1))
        if (table := self.folder / TABLE).exists():
            try:  # a killed `enroll` may have left it, empty
                with pa.OSFile(str(table)) as file:
                    stored = pa.ipc.open_file(file).read_all()
                taken += [table] * bool(stored.num_rows or stored.column_names != COLUMNS)
            except pa.ArrowInvalid:
                taken.append(table)
        if taken:
            raise IdiographError(f"{taken[0]} would pass for the gallery's own file; choose another folder")

    @contextmanager
    def _opened(self) -> Iterator[pa.ipc.RecordBatchFileReader]:
        if not (self.folder / STAMP).is_file():
            raise IdiographError(f"{self.folder} is not a gallery; make one with `idiograph enroll`")
        if read_stamped(self.folder / STAMP, FORMAT)["format"] < FORMAT:
            raise IdiographError(f"{self.folder / STAMP}: no release made this format; enrol the pages again")
        try:
            with pa.OSFile(str(self.folder / TABLE)) as file:
                yield pa.ipc.open_file(file)
        except (pa.ArrowInvalid, FileNotFoundError) as error:
            raise IdiographError(f"{self.folder / TABLE} is damaged ({error})") from None
