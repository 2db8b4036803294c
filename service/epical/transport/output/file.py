"""The file behind `--output`. It is written whole or not at all."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from pathlib import Path

from epical.errors import EpicalError, UsageError
from epical.events.csv_rows import CsvTable
from epical.events.files import PACKED_SUFFIXES, format_suffix, open_table
from epical.events.table import FileTable
from epical.events.unpacking import is_pipe, naming
from epical.task.schema import Reading
from epical.transport.output.added import Added, added_columns
from epical.transport.output.cells import column_types
from epical.transport.output.text import converted_csv, copied_csv, json_array, json_objects
from epical.transport.row_labels import RowLabel
from epical.transport.scratch import draft_beside, put_in_place, scratch_folder

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TEXT_SUFFIXES = (*_DELIMITERS, ".json", ".jsonl", ".ndjson")


class TableOutput:
    """Making one checks what it can, so that a wrong call is refused before anyone is asked anything."""

    def __init__(self, path: Path, source: Path, task: Reading, other_files: Iterable[Path | None]):
        self.path, self.source, self.task, self._suffix = path, source, task, format_suffix(path)
        if self._suffix not in _TEXT_SUFFIXES and path.suffix.lower() not in (".xlsx", ".parquet"):
            raise UsageError(f"{path}: --output must end in .csv, .tsv, .xlsx, .parquet, .jsonl or .json")
        if is_pipe(source):
            raise UsageError("--output reads the input a second time, so that must be a file and not a pipe")
        if any(each and _is_same(each, path) for each in (source, *other_files)):
            raise UsageError(f"{path} is another of this command's files, and will not be written over")
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot write {path}: it is not a regular file")
        with self._draft(UsageError), naming(source), self._open() as table:
            self._check(table)

    def write(self, labels: Iterable[RowLabel]) -> None:
        with self._draft(EpicalError) as draft:
            with self._open() as table:
                self._write(draft, table, Added(self.task.form, labels))
            put_in_place(draft, self.path.resolve())

    def _check(self, table: FileTable) -> None:
        if isinstance(table, CsvTable) and self._copies_csv:
            try:
                "".join(self.task.labels).encode(table.exact_lines.encoding)
            except UnicodeEncodeError:
                raise UsageError("its encoding cannot hold the labels. Save it as UTF-8") from None
        rows = table.originals()
        first = list(islice(rows, 1))
        ours = added_columns(self.task.form)
        if taken := [name for name in column_types(table.columns, first) if name in ours]:
            raise UsageError(f"it has a column {taken[0]} already. Rename or remove that, to use --output")
        if self._suffix == ".xlsx" and not self._copies_workbook(table):
            from epical.transport.output.new_workbook import fitting

            deque(fitting(chain(first, rows), ours), maxlen=0)

    def _write(self, draft: Path, table: FileTable, added: Added) -> None:
        if self._suffix == ".xlsx":
            self._write_workbook(draft, table, added)
        elif self._suffix == ".parquet":
            self._write_parquet(draft, table, added)
        elif self._suffix not in _DELIMITERS:
            objects = json_objects(table, added)
            self._write_text(
                draft, json_array(objects) if self._suffix == ".json" else (f"{each}\n" for each in objects)
            )
        elif isinstance(table, CsvTable) and self._copies_csv:
            self._write_text(
                draft, copied_csv(table, added, self.task.input.decimal), table.exact_lines.encoding
            )
        else:
            lines = converted_csv(list(self._types()), table.originals(), added, _DELIMITERS[self._suffix])
            self._write_text(draft, lines, "utf-8-sig")  # The mark is what makes Excel read UTF-8.

    def _write_text(self, draft: Path, pieces: Iterable[str], encoding: str = "utf-8") -> None:
        if (suffix := self.path.suffix.lower()) in PACKED_SUFFIXES:
            import pyarrow

            file = pyarrow.output_stream(draft, compression="gzip" if suffix == ".gz" else "zstd")
        else:
            file = draft.open("wb")
        with io.TextIOWrapper(file, encoding, "surrogateescape", newline="") as text:
            text.writelines(pieces)

    def _write_workbook(self, draft: Path, table: FileTable, added: Added) -> None:
        from epical.events.workbook import SheetTable
        from epical.transport.output.new_workbook import convert_to_workbook, fitting
        from epical.transport.output.same_workbook import copy_workbook

        if isinstance(table, SheetTable) and self._copies_workbook(table):
            copy_workbook(draft, table, added)
        else:
            with scratch_folder() as folder:
                convert_to_workbook(
                    draft, folder, list(self._types()), fitting(table.originals(), added.columns), added
                )

    def _write_parquet(self, draft: Path, table: FileTable, added: Added) -> None:
        from epical.events.parquet import ParquetTable
        from epical.transport.output.parquet import convert_to_parquet, write_parquet

        if isinstance(table, ParquetTable):
            write_parquet(draft, table.schema, table.batches(), added)
        else:
            convert_to_parquet(draft, self._types(), table.originals(), added)

    @property
    def _copies_csv(self) -> bool:
        return self._suffix in _DELIMITERS and (self._suffix == ".tsv") == (
            format_suffix(self.source) == ".tsv"
        )

    def _copies_workbook(self, table: FileTable) -> bool:
        """Excel would not open one with macros under the name xlsx."""
        from epical.events.workbook import SheetTable

        return isinstance(table, SheetTable) and format_suffix(self.source) != ".xlsm"

    def _types(self) -> dict[str, set[type]]:
        with self._open() as table:
            return column_types(table.columns, table.originals())

    def _open(self) -> AbstractContextManager[FileTable]:
        return open_table(self.source, self.task.input, self.task.hidden_fields, exact=True)

    @contextmanager
    def _draft(self, failure: type[EpicalError]) -> Iterator[Path]:
        try:
            with draft_beside(self.path.resolve()) as draft:
                yield draft
        except OSError as error:
            raise failure(f"cannot write {self.path}: {error.strerror or error}") from None


def _is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
