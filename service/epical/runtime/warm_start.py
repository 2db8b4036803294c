"""Reads labels that the user already has."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple, Self

import orjson
from xxhash import xxh3_64, xxh3_64_digest

from epical.compact_json import pack
from epical.engine.messages import KnownLabels
from epical.errors import UsageError
from epical.events.annotations import Annotation, columns_for, unwrapped
from epical.events.event import Event, Message, Rejection
from epical.events.files import read_messages
from epical.events.opinions import Opinion, Opinions
from epical.events.parsing import BadEventError, parse_object
from epical.events.table import OWN_PREFIX, Row
from epical.events.table_rows import CsvRow, NotDataRow
from epical.events.unpacking import can_reread
from epical.features.reader import EventBatch, EventReader
from epical.runtime.answer_export import with_room_for_record
from epical.task.schema import Task
from oracle_adapters.field_paths import find, remove, select
from oracle_adapters.label_reader import LabelField, paths_of
from oracle_adapters.questions import Label

_UNNAMED = "\0row "
_ROWS_TO_SHOW_FIELDS = 1000

log = logging.getLogger(__name__)


class WarmStart(NamedTuple):
    labels: KnownLabels
    digest: bytes
    """Kept in the state, so that a restart with the same file does not learn it twice."""
    input_rows: Sequence[Message] = ()
    """The labelled rows, if the file is also the one that is being labelled."""
    read_as_input: Callable[[Sequence[Message]], EventBatch] | None = None

    def named(self) -> Self:
        """The input's own rows must have the ids that it gives them, which only an open state can tell."""
        if not (self.input_rows and self.read_as_input):
            return self
        batch = self.read_as_input(self.input_rows)
        digest = xxh3_64_digest(self.digest + orjson.dumps([event.id for event in batch.events]))
        return self._replace(labels=replace(self.labels, batch=batch), digest=digest)


class _Row(NamedTuple):
    whole: Message
    event: Message
    """Without its label, and without what a tool or `--output` has added."""
    opinions: list[Opinion]

    @property
    def said(self) -> Annotation:
        """For what is the same for every question, such as the tool."""
        return self.opinions[0].said


_Labelled = list[tuple[_Row, Label]]


def read_warm_start(
    source: Path | Iterable[Row],
    field: str,
    task: Task,
    reader: EventReader,
    input_file: Path | None = None,
    *,
    is_trusted: bool = False,
) -> WarmStart:
    """Events with their label in `field`, which is kept from the learner. Rows without one are left out.

    Unless the file `is_trusted`, only the labels that Epical has exported as the reference's count as such.
    """
    reference = None if is_trusted else task.reference_oracle.name
    input_file = input_file if input_file and can_reread(input_file) else None
    path = source if isinstance(source, Path) else "known"
    is_input = bool(input_file and isinstance(path, Path) and path.is_file() and path.samefile(input_file))
    wanted = task.input.learned or _fields_of(input_file, task, reader)
    opinions = Opinions(task.form, task.renamed_labels, field)
    messages = _messages(source, field, task, opinions, is_input=is_input)
    rows = list(_read(messages, path, opinions, task, wanted, is_input=is_input))
    _require_labels(path, field, task, rows, labelled := _settled(rows, opinions, keeps_repeats=is_input))
    if is_input and not _is_seen(labelled[0][0], reader):
        return _of_input(labelled, reader, reference)
    if is_input:
        log.warning("Add %r to input.ignore, or the rows of %s are asked about all the same.", field, path)

    batch = reader.read([row.event for row, _ in labelled])
    if refused := {each.origin: each.detail for each in batch.rejections}:
        row = next(row for row, _ in labelled if row.event.origin in refused)
        raise _bad_row(path, row.whole.origin, refused[row.event.origin])
    _require_fields(path, batch.events, wanted, reader, labelled[0][0].said)
    events = batch.events
    if task.input.id_from == "key":  # an exported answer is named by its key, whatever its id field holds
        events = [
            event._replace(id=row.said.id or event.id)
            for event, (row, _) in zip(events, labelled, strict=True)
        ]
    batch = replace(batch, views=batch.views.renamed(_named(events, reader)))
    return _warm_start(batch, labelled, reference)


def read_own_labels(source: Path | Iterable[Row], task: Task, reader: EventReader) -> WarmStart | None:
    """Those that the input's rows have in the reference's `known_field`. A pipe cannot be read ahead."""
    if not (field := task.reference_oracle.known_field) or (
        isinstance(source, Path) and not can_reread(source)
    ):
        return None
    name = source if isinstance(source, Path) else "the input"
    opinions = Opinions(task.form, task.renamed_labels, field)
    messages = _messages(source, field, task, opinions, is_input=True)
    rows = list(_read(messages, name, opinions, task, (), is_input=True))
    labelled = _settled(rows, opinions, keeps_repeats=True)
    return _of_input(labelled, reader, reference=None) if labelled else None


def _of_input(labelled: _Labelled, reader: EventReader, reference: str | None) -> WarmStart:
    batch = reader.read([row.whole for row, _ in labelled])
    refused = {each.origin for each in batch.rejections}
    labelled = [(row, label) for row, label in labelled if row.whole.origin not in refused]
    start = _warm_start(replace(batch, rejections=[]), labelled, reference)
    return start._replace(input_rows=[row.whole for row, _ in labelled])


def _warm_start(batch: EventBatch, labelled: _Labelled, reference: str | None) -> WarmStart:
    """Without the name of a `reference`, it gave them all."""
    unchecked = {at for at, (row, _) in enumerate(labelled) if reference not in (None, row.said.oracle)}
    digest = xxh3_64()
    for row, label in labelled:
        digest.update(row.event.payload + (label.encode() if isinstance(label, str) else orjson.dumps(label)))
    return WarmStart(KnownLabels(batch, [label for _, label in labelled], unchecked), digest.digest())


def _messages(
    path: Path | Iterable[Row], field: LabelField, task: Task, opinions: Opinions, *, is_input: bool
) -> Iterable[Row]:
    if not isinstance(path, Path):
        return path
    settings, verbatim = (
        with_room_for_record(task.input),
        [*task.input.text, *task.hidden_fields, *paths_of(field)],
    )
    if isinstance(field, str):
        verbatim += [column for each in task.questions for column in columns_for(field, each.name)]
    if is_input:
        return read_messages(path, settings, verbatim)
    settings = settings.model_copy(update={"text": []})  # an export has them inside its `event` column
    # Another file may have fewer header rows than the input. A row that holds a label is none of them.
    for height in range(1, settings.header_rows or 0) if path.is_file() else ():
        lower = settings.model_copy(update={"header_rows": height})
        for first in islice(read_messages(path, lower, verbatim), 1):
            if isinstance(first, CsvRow) and _holds_label(first, opinions):
                return read_messages(path, lower, verbatim)
    return read_messages(path, settings, verbatim)


def _holds_label(row: CsvRow, opinions: Opinions) -> bool:
    try:
        return any(each.chosen for each in opinions.of(orjson.loads(row.payload)))
    except ValueError:
        return False


def _read(
    rows: Iterable[Row],
    path: Path | str,
    opinions: Opinions,
    task: Task,
    wanted: Collection[str],
    *,
    is_input: bool,
) -> Iterator[_Row]:
    """The input's own broken rows are passed over, since the run rejects them."""
    settings = with_room_for_record(task.input)
    for row in rows:
        if isinstance(row, NotDataRow):
            continue
        try:
            if isinstance(row, Rejection):
                raise BadEventError(row.reason, row.detail)
            fields, _ = parse_object(row.payload, settings)
        except BadEventError as error:
            if is_input:
                continue
            raise _bad_row(path, row.origin, error.detail) from None
        try:
            found = opinions.of(fields)
        except ValueError as error:
            raise _bad_row(path, row.origin, str(error)) from None
        if (said := found[0].said).tool or any(each.chosen for each in found):
            event = _event(fields, opinions.paths(found), said, wanted)
            yield _Row(row, Message(pack(event), said.id or _UNNAMED + row.origin), found)


def _event(
    fields: dict[str, Any], label_paths: Sequence[str], said: Annotation, wanted: Collection[str]
) -> dict[str, Any]:
    """A task that names its fields through the wrapper, as `data.text` does, keeps the wrapper."""
    if said.id:
        return unwrapped(fields, said.body)
    for path in label_paths:
        remove(fields, path)
    if said.body and not select(fields, list(wanted)).keys() & {said.body}:
        fields = unwrapped(fields, said.body)
        for path in label_paths:
            remove(fields, path)
        return fields
    left_out = set(said.bookkeeping).difference(wanted)
    return {
        name: value for name, value in fields.items() if not (name in left_out or name.startswith(OWN_PREFIX))
    }


def _settled(rows: list[_Row], opinions: Opinions, *, keeps_repeats: bool) -> _Labelled:
    """The rows that have a label, once all the opinions on each event are counted."""
    subjects: dict[Hashable, list[_Row]] = defaultdict(list)
    for place, row in enumerate(rows):
        own = subjects[place if row.said.subject is None else row.said.subject]
        own[:] = [row] if row.said.id else [*own, row]
    labelled, unsettled = [], 0
    for own in subjects.values():
        if (label := opinions.settle([row.opinions for row in own])) is not None:
            labelled += [(row, label) for row in (own if keeps_repeats else own[:1])]
        unsettled += label is None
    if unsettled and labelled:
        why = "nobody's answer, or answers that settle no label"
        log.warning(
            "Epical learns %d of %d events as known. The others have %s.",
            len(subjects) - unsettled,
            len(subjects),
            why,
        )
    return labelled


def _require_labels(path: Path | str, field: str, task: Task, rows: list[_Row], labelled: _Labelled) -> None:
    """In a tool's export, a wrong field would otherwise read as "no tags" in every row."""
    tool, advice = rows[0].said.tool if rows else "", "name the field with --known-field"
    for at, question in enumerate(task.form.questions):
        votes = [vote for row in rows for vote in row.opinions[at].chosen]
        if question.name and not (any(votes) if tool else votes):
            raise UsageError(
                f"{path}: no row answers {question.name!r}, in {field!r} or in a field of that name; {advice}"
            )
    if not any(label or not tool for _, label in labelled):
        where = f"that a person gave in this export of {tool}" if tool else f"in {field!r}"
        raise UsageError(f"{path}: no row has a label {where}; {advice}")


def _is_seen(row: _Row, reader: EventReader) -> bool:
    content = reader.content(Event("", row.whole.payload, 0))
    return any(find(content, each.said.field) is not None for each in row.opinions)


def _fields_of(input_file: Path | None, task: Task, reader: EventReader) -> list[str]:
    """A task that names no fields has those of its input."""
    rows = read_messages(input_file, task.input, task.hidden_fields) if input_file else ()
    messages = [row for row in islice(rows, _ROWS_TO_SHOW_FIELDS) if isinstance(row, Message)]
    return list({name: None for event in reader.read(messages).events for name in reader.content(event)})


def _require_fields(
    path: Path | str, events: Sequence[Event], wanted: list[str], reader: EventReader, said: Annotation
) -> None:
    if any(select(reader.content(event), wanted or None) for event in events):
        return
    named = f" ({shorten(', '.join(wanted), 200, placeholder=' ...')})" if wanted else ""
    found = shorten(", ".join(orjson.loads(events[0].payload)), 200, placeholder=" ...") or "no other"
    advice = "Export with --format answers" if said.id and found == "no other" else f"Its first has: {found}"
    raise UsageError(f"{path}: no labelled row has any of the task's fields{named}. {advice}")


def _named(events: Sequence[Event], reader: EventReader) -> list[Event]:
    """A row without an id is named by its content, which holds across files and as rows move."""
    copies: Counter[int] = Counter()
    named = []
    for event in reader.redigested(
        [each._replace(id="") if each.id.startswith(_UNNAMED) else each for each in events]
    ):
        if not event.id:
            copies[event.digest] += 1
            event = event._replace(id=f"known-{event.digest:016x}-{copies[event.digest]}")
        named.append(event)
    return named


def _bad_row(path: Path | str, row: str, problem: str) -> UsageError:
    return UsageError(f"{path}, row {row}: {problem}")
