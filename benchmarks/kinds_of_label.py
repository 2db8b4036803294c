"""What tags, several questions and a thousand labels cost in time and memory.

python -m benchmarks.kinds_of_label times [--events 2000] [--kind tags] [--way python]
python -m benchmarks.kinds_of_label page [--events 100000] [--known 3000] [--in-order]
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
import typer
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from benchmarks.cluster import Cluster, cluster, cpu_seconds
from benchmarks.conditions.truth import flat_names, task_keys
from benchmarks.data_sets import MONEY, Row, catalogue_rows
from benchmarks.encoder import answer_one
from benchmarks.file_speed import never_repeating
from epical.cli.task_text import toml
from tests.support.commands import EPICAL, eventually
from tests.support.labelling import PageService

PYTHON = """
import sys, tomllib, orjson, epical
task = tomllib.load(open(sys.argv[2], "rb"))
keys = {key: task[key] for key in ("labels", "multiple", "questions") if key in task}
rows = list(map(orjson.loads, open(sys.argv[1], "rb")))
truth = {row["text"]: row.pop("truth") for row in rows}
epical.label(rows, text=["text"], oracle=lambda row: truth[row["text"]], target_error=0.05, **keys)
"""
KINDS: dict[str, Callable[[str], Any]] = {
    "single": lambda domain: domain,
    "tags": lambda domain: [domain, "money"] if domain in MONEY else [domain],
    "questions": lambda domain: {"domain": domain, "money": "yes" if domain in MONEY else "no"},
}

app = typer.Typer()


def rows_of(kind: str, count: int) -> list[Row]:
    """Requests by their domain, or for `thousand` the catalogue."""
    if kind == "thousand":
        rows = catalogue_rows(count)
    else:
        rows = [
            row | {"truth": KINDS[kind](row["truth"])} for row in islice(never_repeating("clinc10"), count)
        ]
    return [{"id": f"e{at}", "text": row["text"], "truth": row["truth"]} for at, row in enumerate(rows)]


@app.command()
def times(events: int = 2000, kind: list[str] | None = None, way: list[str] | None = None) -> None:
    """Processor seconds of the whole process, without the sentence encoder, at a target of 5%."""
    ways = way or ["command", "python", "kafka"]
    print(f"| {events:,} events |", " | ".join(ways), "|")
    with cluster() as on:
        for name in kind or [*KINDS, "thousand"]:
            rows, topic = rows_of(name, events), f"{name}{events}"
            file = _written(on.folder / "events.jsonl", rows)
            task = _task(on.folder / "task.toml", topic, rows, on.broker.address)
            commands = {
                "command": [EPICAL, "label", file, "-t", task],
                "python": [sys.executable, "-c", PYTHON, file, task],
            }
            seconds = [
                _run(commands[each]) if each in commands else _serve(on, task, topic, rows) for each in ways
            ]
            print(f"| {name} |", *(f"{each:.1f} |" for each in seconds), flush=True)


@app.command()
def page(events: int = 100_000, known: int = 3000, answers: int = 150, in_order: bool = False) -> None:
    """A script answers on the page, with a thousand labels. The `known` ones give the model some size."""
    rows = rows_of("thousand", known + events)
    truth = {row["text"]: row["truth"] for row in rows}
    with TemporaryDirectory() as temporary:
        folder, labels = Path(temporary), sorted(set(truth.values()))
        options = ["--known", _written(folder / "known.jsonl", rows[:known]), "--known-field", "truth"]
        options += ["--trust-known", *["--in-order"] * in_order]
        tables = "[learner]\ntarget_error = 0.05"
        service = PageService(folder, labels=labels, web="requests_per_second = 1000", tables=tables)
        api = service.hire("script")
        service.start("label", _written(folder / "events.jsonl", rows[known:]), *options, seconds=900)
        try:
            eventually(lambda: api.post("oracles/human/lease", json={"count": 1}).json().get("items"), 900)
            waits = [answer_one(api, truth) for _ in range(answers)]
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())
        finally:
            service.kill()
    print(f"Peak memory: {int(peak[0]) * 1024 / 1e6:.0f} MB. Load average: {os.getloadavg()[0]:.1f}.")
    print("| Milliseconds | Median | 95% | Longest |")
    for name, seconds in zip(("Next item", "Answer confirmed", "Overview"), np.transpose(waits), strict=True):
        print(f"| {name} |", *(f"{1000 * each:.0f} |" for each in np.quantile(seconds, [0.5, 0.95, 1])))


def _written(path: Path, rows: list[Row]) -> Path:
    path.write_bytes(b"\n".join(map(orjson.dumps, rows)))
    return path


def _task(path: Path, name: str, rows: list[Row], address: str) -> Path:
    names = sorted({each for row in rows for each in flat_names(row["truth"])})
    keys = {"name": name, **task_keys(names, rows[0]["truth"]), "oracles": [{"kind": "simulated"}]}
    keys |= {"input": {"text": ["text"]}, "learner": {"target_error": 0.05}, "monitoring": {"port": 0}}
    keys |= {"kafka": {"bootstrap_servers": address}}
    for key, value in keys.items():
        keys[key] = f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else toml(value)
    path.write_text("".join(f"{key} = {text}\n" for key, text in keys.items()))
    return path


def _run(command: list[Any]) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode, command
    return usage.ru_utime + usage.ru_stime


def _serve(on: Cluster, task: Path, name: str, rows: list[Row]) -> float:
    """Until every event has its first record."""
    group, events = f"epical.{name}", TopicPartition(f"{name}.events", 0)
    with KafkaAdminClient(bootstrap_servers=on.broker.address) as admin:
        admin.create_topics([events.topic], wait_for_metadata=True)
        on.send(events.topic, rows)
        with KafkaConsumer(bootstrap_servers=on.broker.address, group_id=name) as consumer:
            consumer.committed(events)  # waits for the group coordinator to come up
        with subprocess.Popen([EPICAL, "serve", "-t", task], stderr=subprocess.DEVNULL) as process:
            try:
                while not (mark := admin.list_group_offsets(group)[group].get(events)) or mark.offset < len(
                    rows
                ):
                    assert process.poll() is None
                    time.sleep(0.2)
                return cpu_seconds(process.pid)
            finally:
                process.kill()


if __name__ == "__main__":
    app()
