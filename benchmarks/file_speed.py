"""File to file: `epical label` beside the same job on river and on Vowpal Wabbit, start-up included.

python -m benchmarks.file_speed
"""

import resource
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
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


def write_job(name: str, count: int, folder: Path) -> tuple[Path, Path]:
    events, task, source = folder / "events.jsonl", folder / "task.toml", stream(name)
    task.write_text(TASK.format(positive=POSITIVE[name], text=source.settings.text))
    with events.open("wb") as file:
        for number, row in enumerate(islice(cycle(shuffled(source.batch.events, 0)), count)):
            file.write(
                orjson.dumps(orjson.loads(source.batch.events[row].payload) | {"id": f"e{number}"}) + b"\n"
            )
    return events, task


def run(command: list[str | Path], output: Path) -> tuple[float, int]:
    """Seconds of CPU, and queries."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with output.open("wb") as file:
        subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), output.read_bytes().count(b'"queried"')


def main(clinc_events: int = 500_000, mnist_events: int = 500_000) -> None:
    print("| Stream | Events | Program | Queries | Events a second of CPU | Epical's lead |")
    for name, count in filter(lambda job: job[1], {"clinc": clinc_events, "mnist": mnist_events}.items()):
        with TemporaryDirectory() as folder:
            events, task = write_job(name, count, Path(folder))
            commands = {"Epical": [Path(sys.executable).with_name("epical"), "label", events, "--task", task]}
            for peer in ("river", "vw"):
                commands[peer] = [
                    sys.executable,
                    "-m",
                    "benchmarks.peers.file_jobs",
                    peer,
                    POSITIVE[name],
                    events,
                ]
            results = {program: run(command, Path(folder, "out")) for program, command in commands.items()}
        for program, (seconds, queries) in results.items():
            lead = seconds / results["Epical"][0]
            print(
                f"| {name} | {count:,} | {program} | {queries:,} | {count / seconds:,.0f} | {lead:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
