"""At ten times the events, is time linear, and do memory, state and restore time level off?

python -m benchmarks.levelling

The core and the reader run on CLINC150, repeated, and their state is collected after every batch.
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from random import Random
from time import process_time

import orjson
import typer

from benchmarks.streams import request_rows
from service.engine.engine import Engine
from service.features.events import Message
from service.features.reader import EventReader
from service.task import Task

BATCH_EVENTS = 2000
ORACLES = {"answers": "simulated", "never answers": "human"}


def measure(oracle: str, events: int) -> list[str]:
    table = {"labels": ["money", "other"], "input": {"text": ["text"], "ignore": ["truth", "group"]}}
    learner, oracles = {"mellowness": 0.001}, [{"kind": ORACLES[oracle]}]
    task = Task.model_validate({"name": "long", "learner": learner, "oracles": oracles} | table)
    rows, reader = request_rows(), EventReader(task.input)
    Random(0).shuffle(rows)
    messages = (Message(orjson.dumps(row), str(number)) for number, row in enumerate(cycle(rows)))
    engine, stored, lines, started = Engine(task, reader), {}, [], process_time()
    for batches in range(1, 10 * events // BATCH_EVENTS + 1):
        engine.step([reader.read(list(islice(messages, BATCH_EVENTS)))], 0.0)
        for key, value in engine.changes().items():
            stored.pop(key, None) if value is None else stored.update({key: value})
        if batches * BATCH_EVENTS in (events, 10 * events):
            seconds, megabytes = (
                process_time() - started,
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            )
            Engine(task, reader, stored=stored)
            restore_seconds = process_time() - started - seconds
            started += restore_seconds
            lines.append(
                f"| {oracle} | {batches * BATCH_EVENTS:,} | {seconds:.1f} | {megabytes:.0f}"
                f" | {sum(map(len, stored.values())) / 1e6:.1f} | {restore_seconds:.2f} |"
            )
    return lines


def main(events: int = 200_000) -> None:
    print("| Oracle | Events | CPU seconds | Peak resident MB | State MB | Restore seconds |")
    for oracle in ORACLES:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
            print(*fresh_process.submit(measure, oracle, events).result(), sep="\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
