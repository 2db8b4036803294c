"""Labels rows that are in memory, as `epical label` does those of a file."""

import logging
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from epical.api.attendant import Attendant
from epical.api.chain import build_chain
from epical.api.columns import columns_to_read
from epical.api.display import result_as_html, verdict_in_words
from epical.api.folder import lasting_folder, state_folder
from epical.api.frames import with_labels
from epical.api.in_turn import InTurnOracle
from epical.api.known import Known, read_known
from epical.api.model import Model
from epical.api.predicting import Predicting
from epical.api.result import Result, TimedOutError
from epical.api.rows import InputTable
from epical.api.settings import Description
from epical.api.tables import Rows
from epical.api.wording import in_keywords
from epical.cli.labelling import Stated, check_can_label, labelling
from epical.cli.page import asks_people, wants_page
from epical.cli.summary import report
from epical.cores import one_blas_thread
from epical.engine.messages import Correction
from epical.engine.status import Status
from epical.errors import UsageError
from epical.events.event import Event
from epical.events.repeated_ids import preview, refuse_repeated_ids
from epical.features.build import build_reader
from epical.runtime.stored import StoredTask, open_stored
from epical.transport.file_cursor import OtherInputError
from epical.transport.placing import UnclearInputError
from epical.transport.row_labels import RowLabel, unlabelled
from epical.transport.rows import HeldRows

_UNUSED = ("rejected", "replaced", "unanswered")

log = logging.getLogger(__name__)


class Run:
    def __init__(self, rows: Rows, description: Description, oracle: object, concurrency: int | None):
        self._table, self._task_file = InputTable(rows), description.task_file
        self._attendant = Attendant(self._table)
        self._task = description.task(build_chain(oracle, concurrency, self._attendant))
        self._in_keywords = partial(in_keywords, has_task_file=bool(self._task_file))

    def finish(
        self, state: Path | None, known: Known | None, stated: Stated, *, seed: int, progress: bool
    ) -> Result:
        table, task, attendant = self._table, self._task, self._attendant
        with self._in_keywords():
            table.require_named_fields(task.input, task.oracles)
            state = state or (lasting_folder(table, task) if asks_people(task) else None)
            check_can_label(task, state, stated)
        with state_folder(state, lambda: attendant.has_answers) as folder:
            columns = columns_to_read(table, task, folder)
            with one_blas_thread(), attendant.attending(folder, columns, progress=progress):
                result = self._label(folder, known, stated, seed=seed)
            _warn_of_unused(result)  # Inside the folder's block, as a filter may make it an error.
        if result.report["provisional"]:  # In a list of labels they look like any other.
            log.warning("%s", result.summary)
        return result

    def _label(
        self,
        folder: Path,
        known: Known | None,
        stated: Stated,
        leftovers: Sequence[Correction] = (),
        *,
        seed: int,
    ) -> Result:
        """It runs a second time if the journal is left with answers that no query has called for."""
        task, attendant, usher = self._task, self._attendant, None
        with self._in_keywords():
            reader, source = (
                build_reader(task.input, task.hidden_fields, task.web.image_origins),
                self._source(stated),
            )
            warm_start, own = read_known(known, task, reader, attendant.columns, attendant.messages)
        if wants_page(task):
            from epical.api import page  # The web framework is slow to load.

            task, usher = page.on_a_free_port(task), page.usher(folder)
        with (
            self._in_keywords(UnclearInputError),
            labelling(
                task,
                reader,
                source,
                folder,
                seed=seed,
                stated=stated,
                warm_start=warm_start,
                own_labels=own,
                task_file=self._task_file,
                usher=usher,
            ) as job,
        ):
            job.runtime.first_inputs = list(leftovers)
            try:
                status = attendant.run(job.runtime)
            except OtherInputError:
                raise UsageError(
                    f"{folder} has labelled other rows. For new ones, add new_input=True"
                ) from None
        with open_stored(task, folder) as stored:
            result = self._result(stored, status, source)
            leftovers = self._leftovers(stored, result.records)
        if timeouts := job.timeouts():
            raise TimedOutError(f"{timeouts} The same call with the same state asks again.", result)
        if not leftovers:
            return result
        used = task.reference_oracle.model_copy(update={"are_leftovers_used": True})
        oracles = [used if each is task.reference_oracle else each for each in task.oracles]
        self._task = task.model_copy(update={"oracles": oracles})
        return self._label(folder, known, stated, leftovers, seed=seed)

    def _source(self, stated: Stated) -> HeldRows:
        messages, task = self._attendant.messages, self._task
        source = HeldRows(messages)
        source.preview = preview(messages, task.input)
        if not stated.edited:
            refuse_repeated_ids(lambda: HeldRows(messages).batches(), task.input, task.hidden_fields)
        return source

    def _result(self, stored: StoredTask, status: Status, source: HeldRows) -> Result:
        task, attendant, events = stored.engine.task, self._attendant, source.events
        if len(events) < len(attendant.messages):  # An earlier call has read the others.
            events = list(stored.events(partial(HeldRows, attendant.messages)))
        records = list(stored.labels_of(events))
        if task.oracles[-1].kind == "function" and status.current.get("provisional"):
            records = list(map(_without_guess, records))
        has_model = bool(stored.engine.learner.log)
        return Result(
            records,
            report(status, task),
            verdict_in_words(status, task, len(records)),
            Model(Predicting.of(stored.model(), task, attendant.columns)) if has_model else None,
            partial(with_labels, self._table.original, records, task.form),
            partial(result_as_html, records, status, task, attendant.journal.errors()),
        )

    def _leftovers(self, stored: StoredTask, records: list[RowLabel]) -> list[Correction]:
        name = self._task.reference_oracle.name
        if not isinstance(oracle := stored.engine.router.simulated.get(name), InTurnOracle):
            return []
        return [
            Correction(record["id"], label, "", name, event=Event(record["id"], message.payload, 0))
            for place, message, label in oracle.leftovers(self._attendant.messages)
            if (record := records[place])["source"] not in ("replaced", "rejected")
            and (record["source"] != "queried" or record.get("oracle") in self._task.voters)
        ]


def _without_guess(record: RowLabel) -> RowLabel:
    """In a plain list of labels, the model's guess would pass for what the function meant."""
    if record.get("reason") != "expired":
        return record
    return unlabelled("unanswered", "the oracle's replies named no label", record["id"])


def _warn_of_unused(result: Result) -> None:
    records = result.records
    if unused := [number for number, each in enumerate(records, 1) if each["source"] in _UNUSED]:
        first = f"row {unused[0]}: {records[unused[0] - 1]['reason']}"
        warnings.warn(f"{len(unused):,} of the rows got no label; {first}", stacklevel=5)
