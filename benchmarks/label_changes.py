"""What a change of the labels on the page takes: the pause, the time until all is settled, and the answers.

python -m benchmarks.label_changes [--events 3000 --events 20000]
"""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar

import orjson
import typer

from benchmarks.cluster import Cluster, Event, cluster, distinct_requests
from epical.features.build import build_reader
from epical.runtime.label_cost import cost_of
from epical.runtime.labels import Request
from epical.runtime.runtime import Runtime
from epical.runtime.stored import open_stored
from epical.task.file import load_task
from epical.task.labels_in_force import LabelEdit
from epical.task.schema import Task
from epical.transport.file_transport import FileTransport
from epical.transport.rows import open_rows
from oracle_adapters import Answer, OracleContext, OracleSettings, PureOracle, Query
from tests.support.topics import serving

LABELS = "banking", "credit_cards", "home", "work", "other"
EDITS = (
    LabelEdit("rename", "banking", "finance"),
    LabelEdit("add", "travel"),
    LabelEdit("merge", "credit_cards", "finance"),
    LabelEdit("retire", "work"),
)
_QUIET_SECONDS = 3
_WORTH_A_PROOF = 2000
"""With fewer labels, a stream's period may stay open."""


def label_of(group: str, labels: Sequence[str], renamed: dict[str, str]) -> str:
    return group if group in labels else renamed.get(group) or "other"


class Team(PureOracle):
    """It answers with the labels that it was built with."""

    def __init__(self, context: OracleContext):
        self._labels, self._renamed = context.labels, dict(context.renamed_labels)

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer:
        return Answer(query.id, label_of(event["group"], self._labels, self._renamed))


class TeamSettings(OracleSettings):
    pure: ClassVar[bool] = True

    def build(self, context: OracleContext) -> PureOracle:
        return Team(context)


@contextmanager
def _running(on: Cluster, task: Task, events: list[Event], folder: Path | None) -> Iterator[Runtime]:
    if not folder:
        with serving(task) as (runtime, _):
            on.send(task.topics.events, events)
            yield runtime
        return
    (file := folder.with_suffix(".jsonl")).write_bytes(
        b"".join(orjson.dumps(each) + b"\n" for each in events)
    )
    reader = build_reader(task.input, task.hidden_fields)
    runtime = Runtime(
        task, reader, FileTransport(open_rows(file, task), reader, (), folder, task_name=task.name)
    )
    runtime.stays_open = True
    (thread := threading.Thread(target=runtime.run)).start()
    try:
        yield runtime
    finally:
        runtime.stop()
        thread.join()


def _settle(runtime: Runtime, events: int) -> float:
    """Return when it last had anything to do."""
    busy_at = time.monotonic()
    while time.monotonic() < busy_at + _QUIET_SECONDS:
        time.sleep(0.05)
        status = runtime.last_status
        passes = status and (status.relabelling.running or status.relabelling.queued)
        is_open = status and (status.open_queries or status.fitting or (status.pool and not runtime.settled))
        awaits_proof = status and status.period and status.period.unproved > _WORTH_A_PROOF
        if not status or status.events < events or passes or is_open or awaits_proof:
            busy_at = time.monotonic()
    return busy_at


def _change(runtime: Runtime, edit: LabelEdit, groups: dict[str, str], folder: Path | None) -> str:
    cost, before = runtime.inspect(lambda engine: (cost_of(edit, engine), engine.counts.answers))
    told, began = cost.rechecks + cost.lessons + cost.draws, time.monotonic()
    worked = time.process_time()
    runtime.change_labels(Request(edit, "lead", runtime.labels.version))
    pause, worked = time.monotonic() - began, time.process_time() - worked
    settled = _settle(runtime, len(groups)) - began
    status, task = runtime.inspect(lambda engine: (engine.status(), engine.task))
    with open_stored(runtime.task_file, folder) as stored:
        records = list(map(orjson.loads, stored.newest_labels()))
    wrong = sum(
        each["label"] != label_of(groups[each["id"]], task.labels, task.renamed_labels) for each in records
    )
    return (
        f"{edit.kind} | {cost.answers:,} | {pause:.1f} | {worked:.1f} | {settled:.1f} | {told:,} "
        f"| {status.answers - before:,} | {wrong / len(records):.1%} | {status.error.verdict}"
    )


def main(
    events: Annotated[list[int] | None, typer.Option()] = None,
    seed: int = 0,
    file: bool = True,
    kafka: bool = True,
) -> None:
    print("| On | Events | Change | Answers | Pause | Its CPU | Settled | Told | Taken | Wrong | Verdict |")
    with cluster() as on:
        for count in events or (3000, 20_000):
            sent = list(islice(distinct_requests(seed), count))
            groups = {event["id"]: event["group"] for event in sent}
            for place in ["A file"] * file + ["Kafka"] * kafka:
                path = on.task("learner.target_error = 0.05", oracle='{ kind = "human" }', labels=LABELS)
                task = load_task(path).with_oracles([TeamSettings(kind="team")])
                folder = None if place == "Kafka" else path.with_suffix("")
                with _running(on, task, sent, folder) as runtime:
                    _settle(runtime, count)
                    for edit in EDITS:
                        print(
                            f"| {place} | {count:,} | {_change(runtime, edit, groups, folder)} |", flush=True
                        )


if __name__ == "__main__":
    typer.run(main)
