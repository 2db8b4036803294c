"""The user's own table with its current labels, for a download. Without a file, the history stands in."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from epical.events.event import Event
from epical.events.files import format_suffix
from epical.history.lookup import Lookup
from epical.label_space import label_of
from epical.runtime.last_output import outdated_output
from epical.runtime.stored import open_stored
from epical.task.schema import Task
from epical.transport.file_position import read_position
from epical.transport.output.added import Added
from epical.transport.output.cells import column_types
from epical.transport.output.file import TableOutput
from epical.transport.output.text import converted_csv
from epical.transport.rows import open_rows
from epical.transport.sqlite_store import glance
from epical.transport.table import defused
from oracle_adapters import Form

_KEPT_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".json")
_EVENTS_AT_ONCE = 2000


class TableOffer(BaseModel):
    name: str = Field(description="Of the file that `GET table` gives.")
    is_own: bool = Field(
        description="Whether it is the input file with labels added, or else the events of the history."
    )
    command: str | None = Field(description="Writes the labels without this page.")
    outdated: str | None = Field(description="The file that `--output` last wrote, if it lacks newer labels.")


def own_file(state: Path | None) -> Path | None:
    """The last input, unless it was a pipe or is gone."""
    file = read_position(glance(state).position).last_file if state else None
    return file if file and file.exists() else None


def offer_of(task: Task, state: Path | None, source: Path | None, export: str | None) -> TableOffer:
    """`export` is the command, without the options that say what to write."""
    name, earlier = table_name(task, source), outdated_output(state) if state else None
    outdated = _as_text(str(earlier)) if earlier else None
    options = f"--output {shlex.quote(outdated or name)}" if source else "--format csv > labels.csv"
    command = export and f"{export} {options}"
    return TableOffer(name=name, is_own=bool(source), command=command, outdated=outdated)


def table_name(task: Task, source: Path | None) -> str:
    if not source:
        return f"{task.name}-labelled.csv"
    suffix = format_suffix(source)
    stem = source.name[: source.name.lower().rindex(suffix)] if suffix else source.name
    return _as_text(f"{stem}-labelled{suffix if suffix in _KEPT_FORMATS else '.csv'}")


def write_own_table(path: Path, task_file: Task, state: Path, source: Path) -> None:
    with open_stored(task_file, state) as stored:
        task = stored.task
        TableOutput(path, source, task, []).write(stored.row_labels(partial(open_rows, source, task)))


def write_history(
    path: Path, form: Form, history: Lookup, fields_of: Callable[[Event], dict[str, Any]]
) -> None:
    """As CSV, the newest event first. Its text may be a stranger's, so none of it can run as a formula."""

    def rows() -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        hits = history.search("", None, _EVENTS_AT_ONCE)
        while hits:
            for _, event, newest in hits:
                cells = {"epical_id": event.id} | fields_of(event)
                record = newest._asdict() | {"label": label_of(newest.label)}
                yield {defused(name): defused(value) for name, value in cells.items()}, record
            hits = history.search("", None, _EVENTS_AT_ONCE, before=hits[-1].number)

    columns = list(column_types(["epical_id"], (fields for fields, _ in rows())))
    of_fields, of_labels = tee(rows())
    added = Added(form, (label for _, label in of_labels))
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        file.writelines(converted_csv(columns, (fields for fields, _ in of_fields), added, ","))


def _as_text(name: str) -> str:
    """A file's name may have bytes that are not UTF-8."""
    return name.encode(errors="replace").decode()
