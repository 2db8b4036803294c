"""The Python package: concurrent calls of a slow function, a large data frame, and the import.

python -m benchmarks.from_python votes
python -m benchmarks.from_python frame [--rows 1000000]
python -m benchmarks.from_python importing
"""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import typer

import epical
from benchmarks.file_speed import JOBS, start
from benchmarks.formats import FRAME, FRAME_PROGRAM, write_formats
from benchmarks.streams import stream
from epical.experiments.playback import shuffled

VOTE_SECONDS, VOTE_ERROR = 0.2, 0.1
IMPORT_PROGRAM = "import time; at = time.process_time(); import epical; print(time.process_time() - at)"

app = typer.Typer()


class SlowVoter:
    """It stands in for a language model, and adds up the time during which any call is under way."""

    def __init__(self, labels: list[str]):
        self._labels, self._open, self._since = labels, 0, 0.0
        self.calls, self.busy_seconds = 0, 0.0

    async def __call__(self, row: dict[str, Any]) -> str:
        self._since = self._since if self._open else time.monotonic()
        self.calls, self._open = self.calls + 1, self._open + 1
        try:
            await asyncio.sleep(VOTE_SECONDS)
        finally:
            self._open -= 1
            self.busy_seconds += 0 if self._open else time.monotonic() - self._since
        chance = Random(row["text"])
        return chance.choice(self._labels) if chance.random() < VOTE_ERROR else row["truth"]


@app.command()
def votes(rows: int = 5000, concurrency: int = 50, embeddings: str = "none") -> None:
    """By the clock, so nothing else may run. The reference answers at once."""
    events = stream("clinc10").batch.events
    some = [orjson.loads(events[row].payload) for row in shuffled(events, 0)[:rows]]
    some = [{"text": each["text"], "truth": each["truth"]} for each in some]
    voter = SlowVoter(labels := sorted({each["truth"] for each in some}))
    started, worked = time.monotonic(), time.process_time()
    epical.label(
        some,
        labels=labels,
        text="text",
        ignore="truth",
        oracle=[voter, lambda row: row["truth"]],
        concurrency=concurrency,
        embeddings=embeddings,
    )
    whole, processor = time.monotonic() - started, time.process_time() - worked
    in_turn, busy = voter.calls * VOTE_SECONDS, voter.busy_seconds
    print("| Votes | One at a time | Getting the votes | The whole call | Its processor time |")
    print(
        f"| {voter.calls:,} |", " | ".join(f"{each:.1f} s" for each in (in_turn, busy, whole, processor)), "|"
    )


@app.command()
def frame(rows: int = 1_000_000) -> None:
    """Processor time, without the loading of the frame. The programs share one core, and so any load."""
    with TemporaryDirectory() as temporary:
        commands = write_formats(JOBS["text"], rows, folder := Path(temporary))
        commands[FRAME][2] = FRAME_PROGRAM.replace(".labels", ".frame")  # as --output gives the whole table
        names = "parquet", "parquet-output", FRAME
        running = {name: start(name, commands[name], folder, cores=1) for name in names}
        seconds = {}
        for name, process in running.items():
            _, process.returncode, usage = os.wait4(process.pid, 0)
            assert not process.returncode, (folder / f"{name}.log").read_text()
            seconds[name] = usage.ru_utime + usage.ru_stime
        seconds[FRAME] -= float((folder / FRAME).read_text())
    print("| Rows |", " | ".join(seconds), "|")
    print(f"| {rows:,} |", " | ".join(f"{each:.1f} s" for each in seconds.values()), "|")


@app.command()
def importing(rounds: int = 9) -> None:
    """The median processor time of `import epical`."""
    seconds = (float(subprocess.check_output([sys.executable, "-c", IMPORT_PROGRAM])) for _ in range(rounds))
    print(f"{median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    app()
