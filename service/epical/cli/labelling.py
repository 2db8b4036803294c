"""Labels rows to their end. `epical label` and the Python package both go through this."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from epical.cli.page import asks_people, page_if_wanted
from epical.cli.summary import timed_out_in_words
from epical.errors import UsageError
from epical.events.absent import absent_fields
from epical.events.repeated_ids import Parts, RepeatedIds
from epical.features.reader import EventReader
from epical.runtime.memory import recall
from epical.runtime.runtime import Runtime
from epical.runtime.spare_cores import SpareCores
from epical.runtime.warm_start import WarmStart
from epical.task.schema import Task
from epical.transport.comparison import Relation
from epical.transport.file_transport import Destination, FileTransport
from epical.transport.placing import Placer
from epical.transport.rows import Rows
from epical.transport.sqlite_store import SqliteStore

if TYPE_CHECKING:
    from epical.web.usher import Usher


@dataclass(frozen=True, slots=True)
class Labelling:
    runtime: Runtime
    transport: FileTransport
    folder: Path | SqliteStore | None
    """Where the state is, until the `with` block ends."""

    def remarks(self) -> list[str]:
        """On what the first events have shown to be amiss."""
        task, sample = self.runtime.task, self.transport.first.events
        events = (orjson.loads(each.payload) for each in sample)
        repeats = RepeatedIds(task.input, events, task.hidden_fields)
        return absent_fields(task.input, sample, task.oracles) + repeats.remarks()

    def timeouts(self) -> str | None:
        """In words, if this run's time-outs have left rows with only a guess."""
        first, last = self.runtime.first_status, self.runtime.last_status
        if first and last and (queries := last.timed_out_since(first, self.runtime.task.oracles[-1].name)):
            return timed_out_in_words(queries, last)
        return None


class Stated(NamedTuple):
    """What the user says of an input that the state has not met."""

    new_input: bool = False
    edited: bool = False
    unrelated: bool = False

    @property
    def relation(self) -> Relation | None:
        """Beside `unrelated`, `edited` speaks only of ids that repeat within the input."""
        return Relation.UNRELATED if self.unrelated else Relation.EDIT if self.edited else None


_NOTHING_STATED = Stated()


def check_can_label(task: Task, state: Path | None, stated: Stated = _NOTHING_STATED) -> None:
    if any(oracle.kind == "topic" for oracle in task.oracles):
        raise UsageError("a `topic` oracle answers over Kafka, so it needs `epical serve`")
    if any(getattr(oracle, "prolific", None) for oracle in task.oracles):
        raise UsageError("Prolific needs `epical serve`: this command would end before its workers are paid")
    if state:
        return
    if asks_people(task) or any(oracle.kind == "label_studio" for oracle in task.oracles):
        raise UsageError("this task asks people, so add --state DIR: their answers must outlast the run")
    for oracle in task.oracles:
        if not oracle.pure and getattr(oracle, "max_cost", None) is not None:
            raise UsageError(
                f"oracle {oracle.name} has a max_cost, so add --state DIR to keep what it spends"
            )
    if stated.new_input or stated.unrelated:
        raise UsageError(f"{'--new-input' if stated.new_input else '--unrelated'} needs --state")


@contextmanager
def labelling(
    task: Task,
    reader: EventReader,
    rows: Rows,
    state: Path | None,
    *,
    destinations: Sequence[Destination] = (),
    seed: int = 0,
    stated: Stated = _NOTHING_STATED,
    in_order: bool = False,
    warm_start: WarmStart | None = None,
    own_labels: WarmStart | None = None,
    reads_back: bool = False,
    task_file: Path | None = None,
    usher: "Usher | None" = None,
) -> Iterator[Labelling]:
    """Ready to run. A caller that `reads_back` the state gets a temporary one if it names no folder."""
    if own_labels:  # What is left in that field settles nothing, as where two annotators' rows disagree.
        unknown = task.reference_oracle.model_copy(update={"known_field": None})
        task = task.with_oracles(
            [unknown if each is task.reference_oracle else each for each in task.oracles]
        )
    reader.keep_vectors_in(state)
    with ExitStack() as stack:
        temporary = placer = None
        if state:
            parts = Parts(task.input, task.hidden_fields)
            placer = Placer(reader, parts, partial(recall, task, state), any(stated), stated.relation)
        if reads_back and not state:
            temporary = stack.enter_context(closing(SqliteStore(None, task.name, writing=True)))
        transport = FileTransport(
            rows,
            reader,
            destinations,
            state,
            task_name=task.name,
            placer=placer,
            in_order=in_order,
            temporary_store=temporary,
        )
        known = [
            each._replace(read_as_input=transport.read_ahead) for each in (warm_start, own_labels) if each
        ]
        runtime = Runtime(task, reader, transport, seed=seed, warm_starts=known)
        runtime.waits_for_shelf = bool(task.human_oracles) and sys.stderr.isatty()
        runtime.spare_cores = stack.enter_context(closing(SpareCores(task, reader)))
        if state:
            stack.enter_context(page_if_wanted(task, runtime, task_file, state, usher=usher))
        yield Labelling(runtime, transport, state or temporary)
