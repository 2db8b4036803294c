"""File to file: `epical label` beside the same job on river and on Vowpal Wabbit, start-up included.

python -m benchmarks.file_speed [--clinc-events 500000] [--mnist-events 500000] [--rounds 3]
"""

import os
import signal
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson
import typer

from benchmarks.streams import stream
from service.experiments.playback import shuffled

POSITIVE = {"clinc": "money", "mnist": "five"}
TASK = """name = "speed"
labels = ["{positive}", "other"]
input = {{ text = {text}, ignore = ["group"] }}
learner = {{ mellowness = 0.001 }}
oracles = [{{ kind = "simulated" }}]
"""
TURN_SECONDS = 0.5
WARM_UP_EVENTS = 2000

Command = list[str | Path]


def write_job(name: str, count: int, folder: Path) -> dict[str, Command]:
    """Return each program's command for it."""
    events, task, source = folder / "events.jsonl", folder / "task.toml", stream(name)
    task.write_text(TASK.format(positive=POSITIVE[name], text=source.settings.text))
    with events.open("wb") as file:
        for number, row in enumerate(islice(cycle(shuffled(source.batch.events, 0)), count)):
            event = orjson.loads(source.batch.events[row].payload) | {"id": f"e{number}"}
            file.write(orjson.dumps(event) + b"\n")
    peers = [sys.executable, "-m", "benchmarks.peers.file_jobs"]
    return {
        "Epical": [Path(sys.executable).with_name("epical"), "label", events, "--task", task],
        "river": [*peers, "river", POSITIVE[name], events],
        "vw": [*peers, "vw", POSITIVE[name], events],
        "No model": [*peers, "none", POSITIVE[name], events],
    }


def race(commands: dict[str, Command], folder: Path) -> dict[str, float]:
    """Seconds of CPU. The programs run in turns, so that all meet the same load from other work."""
    # Each has buffered output, cached bytecode and no idle threads, whatever the shell has set.
    settings = {"PYTHONUNBUFFERED": "", "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | settings | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    running, seconds = {}, {}
    try:
        for program, command in commands.items():
            with (folder / program).open("wb") as output, (folder / f"{program}.log").open("wb") as log:
                process = subprocess.Popen(command, stdout=output, stderr=log, env=environment)
            running[program] = process
            os.kill(process.pid, signal.SIGSTOP)
        while running:
            for program, process in list(running.items()):
                os.kill(process.pid, signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                os.kill(process.pid, signal.SIGSTOP)
                ended, status, usage = os.wait4(process.pid, os.WNOHANG)
                if ended:
                    running.pop(program).returncode = status
                    assert status == 0, (program, status, (folder / f"{program}.log").read_text())
                    seconds[program] = usage.ru_utime + usage.ru_stime
    finally:
        for process in running.values():
            process.kill()
    return seconds


def compare(name: str, count: int, rounds: int, folder: Path) -> None:
    race(write_job(name, WARM_UP_EVENTS, folder), folder)
    commands = write_job(name, count, folder)
    races = [race(commands, folder) for _ in range(rounds)]
    for program in commands:
        output = (folder / program).read_bytes()
        assert output.count(b"\n") == count
        queries, rate = output.count(b'"queried"'), count / median(each[program] for each in races)
        leads = ", ".join(f"{each[program] / each['Epical']:.2f}" for each in races)
        print(f"| {name} | {count:,} | {program} | {queries:,} | {rate:,.0f} | {leads} |", flush=True)


def main(clinc_events: int = 500_000, mnist_events: int = 500_000, rounds: int = 3) -> None:
    print("| Stream | Events | Program | Queries | Events a second of CPU | Epical's lead, each round |")
    with TemporaryDirectory() as folder:
        for name, count in {"clinc": clinc_events, "mnist": mnist_events}.items():
            if count:
                compare(name, count, rounds, Path(folder))


if __name__ == "__main__":
    typer.run(main)
