"""What do a long stream's proofs cost, and do they hold through a drift?

python -m benchmarks.long_stream [--events 1000000] [--drift-at 0.5] [--seeds 3]

CLINC150's requests come again and again with other words around them, as a file taken in order, with a 2%
target. From the drift on, the requests about travel are "money".
"""

from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
import typer

from benchmarks.file_speed import never_repeating
from benchmarks.vectors import remembered_vectors
from epical.cli.labelling import labelling
from epical.cores import one_blas_thread
from epical.engine.status import Status
from epical.features.build import build_reader
from epical.task.schema import Task
from epical.transport.rows import open_rows

TASK = Task.model_validate(
    {
        "name": "long",
        "labels": ["other", "money"],
        "input": {"text": ["text"], "ignore": ["truth", "group"]},
        "oracles": [{"kind": "simulated"}],
    }
)
NOT_IMPUTED = -1


class Records:
    """Stands in for standard output. Of each event it keeps whether its imputed label is wrong."""

    def __init__(self, is_money: np.ndarray):
        self._is_money = is_money
        self.first_wrong, self.wrong = np.zeros((2, len(is_money)), np.bool_)
        self.versions = np.full(len(is_money), NOT_IMPUTED, np.int32)

    def resume(self) -> bytes:
        return b""

    def write(self, lines: bytes) -> None:
        for record in map(orjson.loads, lines.splitlines()):
            place, is_imputed = int(record["id"]), record["source"] == "imputed"
            self.versions[place] = record["model_version"] if is_imputed else NOT_IMPUTED
            self.wrong[place] = is_imputed and (record["label"] == "money") != self._is_money[place]
            if not record["revision"]:
                self.first_wrong[place] = self.wrong[place]


def write_events(path: Path, count: int, drift: int) -> np.ndarray:
    is_money = np.zeros(count, np.bool_)
    rounds = chain.from_iterable(map(never_repeating, repeat("clinc")))
    with path.open("wb") as file:
        for place, event in enumerate(islice(rounds, count)):
            event["id"] = str(place)
            if place >= drift and event["group"] == "travel":
                event["truth"] = "money"
            is_money[place] = event["truth"] == "money"
            file.write(orjson.dumps(event) + b"\n")
    return is_money


def run(path: Path, records: Records, seed: int, drift: int) -> dict[str, Any]:
    reader, alarms = build_reader(TASK.input, TASK.hidden_fields), []

    def watch(status: Status) -> None:
        if status.events > drift and "drift" in status.relabelling.queued:
            alarms.append(status.events)

    options = {"seed": seed, "in_order": True, "destinations": [records]}
    with labelling(TASK, reader, open_rows(path, TASK), None, **options) as job:
        job.runtime.spare_cores = None
        status = job.runtime.run(watch)
    assert status
    periods = np.searchsorted([proof.before_version for proof in status.proofs], records.versions, "right")
    is_imputed = records.versions != NOT_IMPUTED
    errors = np.bincount(periods, records.wrong) / np.bincount(periods, is_imputed).clip(1)
    return {
        "answers": status.answers,
        "draws": [proof.audits for proof in status.proofs],
        "verdict": status.error.verdict,
        "confirmed": sum(proof.verdict == "confirmed" for proof in status.proofs),
        "errors": errors.round(4).tolist(),
        "first_error": round(float(records.first_wrong.mean()), 4),
        "audit_bound": round(status.audit_bound, 4),
        "unseen": alarms[0] - drift if alarms else None,
    }


def main(events: int = 1_000_000, drift_at: float = 1.0, seeds: int = 3, first_seed: int = 0) -> None:
    with TemporaryDirectory() as folder, one_blas_thread(), remembered_vectors():
        is_money = write_events(path := Path(folder, "events.jsonl"), events, drift := int(drift_at * events))
        for seed in range(first_seed, first_seed + seeds):
            print(seed, orjson.dumps(run(path, Records(is_money), seed, drift)).decode(), flush=True)


if __name__ == "__main__":
    typer.run(main)
