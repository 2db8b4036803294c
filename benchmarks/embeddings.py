"""What text embeddings save in queries, and cost in time, on a sample of CLINC150 with two labels and ten.

python -m benchmarks.embeddings --data FOLDER
"""

import json
import time
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import Annotated

import typer

from service.cli.figures import print_table
from service.engine.engine import Engine
from service.events.event import Message
from service.events.settings import InputSettings
from service.experiments.playback import play, shuffled
from service.features.build import build_reader
from service.features.reader import EventBatch, EventReader
from service.task.schema import Task

TRUTHS = ("money", "domain")


def requests(data: Path, size: int) -> list[dict[str, str]]:
    """Those that are in scope, each with its true label for both tasks."""
    rows = map(json.loads, (data / "clinc150.jsonl").read_text("utf-8").splitlines())
    return [
        {
            "id": row["id"],
            "text": row["text"],
            "money": "money" if row["group"] in ("banking", "credit_cards") else "other",
            "domain": row["group"],
        }
        for row in Random(0).sample([row for row in rows if row["group"] != "oos"], size)
    ]


def trial(
    task: Task, reader: EventReader, batch: EventBatch, truth: dict[str, str], seed: int
) -> list[float]:
    """The shares of events asked about, of imputed labels that are wrong, and of all labels that are."""
    queries, records = 0, {}
    for effects in play(Engine(task, reader, seed), batch, shuffled(batch.events, seed)):
        queries += len(effects.queries)
        records |= {record["id"]: record for record in effects.labels}
    wrong = {name: record["label"] != truth[name] for name, record in records.items()}
    imputed = [wrong[name] for name, record in records.items() if record["source"] == "imputed"]
    return [queries / len(truth), fmean(imputed or [0]), fmean(wrong.values())]


def main(
    data: Annotated[Path, typer.Option(help="The folder with clinc150.jsonl.")],
    model: str = "Xenova/all-MiniLM-L6-v2",
    events: int = 8000,
    trials: int = 3,
) -> None:
    sample = requests(data, events)
    messages = [Message(json.dumps(request).encode(), request["id"]) for request in sample]
    rows = []
    for name, embeddings in (("words", None), ("words and embeddings", model)):
        settings = InputSettings(text=["text"], embeddings=embeddings)
        reader = build_reader(settings, TRUTHS)
        start = time.process_time()
        batch = reader.read(messages)
        microseconds = (time.process_time() - start) / events * 1e6
        for field in TRUTHS:
            truth = {request["id"]: request[field] for request in sample}
            oracle = {"kind": "simulated", "truth": field}
            task = Task(name=field, labels=sorted(set(truth.values())), input=settings, oracles=[oracle])
            results = [trial(task, reader, batch, truth, seed) for seed in range(trials)]
            shares = [f"{median(column):.1%}" for column in zip(*results, strict=True)]
            rows.append([str(len(task.labels)), name, *shares, f"{microseconds:,.0f}"])
            typer.echo("  ".join(rows[-1]), err=True)  # the whole run takes minutes
    header = ["labels", "features", "asked", "imputed wrong", "all wrong", "reading (us an event)"]
    print_table(
        f"Medians of {trials} trials on {events:,} requests",
        header,
        sorted(rows, key=lambda row: int(row[0])),
    )


if __name__ == "__main__":
    typer.run(main)
