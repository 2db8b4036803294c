"""What reading an event costs, beside parsing it with the standard library.

python -m benchmarks.reader FOLDER...    (each holds events.jsonl and task.toml)
"""

import gc
import json
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from epical.events.event import Message
from epical.events.files import read_messages
from epical.features.build import build_reader
from epical.task.file import load_task

EVENTS = 20_000
BATCH = 1000
REPEATS = 5


def least_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def measure(folder: Path) -> str:
    task = load_task(folder / "task.toml")
    reader = build_reader(task.input, task.hidden_fields)

    def from_file() -> list[Message]:
        rows = read_messages(folder / "events.jsonl", task.input, task.hidden_fields)
        return [row for row in islice(rows, EVENTS) if isinstance(row, Message)]

    messages = from_file()
    batches = [messages[first : first + BATCH] for first in range(0, len(messages), BATCH)]
    features = sum(reader.read(batch).views.sparse(18).nnz for batch in batches) / len(messages)
    file, vectors, parse = (
        least_seconds(work) / len(messages) * 1e6
        for work in (
            from_file,
            lambda: sum(reader.read(batch).views.sparse(18).nnz for batch in batches),
            lambda: sum(len(json.loads(message.payload)) for message in messages),
        )
    )
    figures = " | ".join(f"{figure:.1f}" for figure in (file, vectors, parse, vectors / parse))
    return f"| {folder.name} | {features:.0f} | {figures} |"


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command does
    print("| Stream | Features | File (us) | Reader (us) | `json.loads` (us) | Reader / `json.loads` |")
    print("|---|---|---|---|---|---|")
    for name in sys.argv[1:]:
        print(measure(Path(name)))
