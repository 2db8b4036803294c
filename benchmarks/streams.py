"""The public data sets as streams, and one pass of the engine over a stream."""

import csv
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from epical.demo import tickets
from epical.engine.engine import Engine
from epical.engine.messages import LabelRecord
from epical.engine.status import Status
from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.experiments import playback
from epical.experiments.digits import load_mnist
from epical.experiments.playback import shuffled
from epical.features.build import build_reader
from epical.features.reader import EventBatch, EventReader
from epical.task.schema import Task
from epical.transport.pool_table import temporary_pool

DATA = Path(os.environ.get("EPICAL_DATA", "../shared/data"))
MINILM = "Xenova/all-MiniLM-L6-v2"
MONEY = ("banking", "credit_cards")

Row = dict[str, Any]


def is_unchecked(record: LabelRecord) -> bool:
    return record["source"] == "imputed" or record.get("oracle") == "cheap"


@dataclass(frozen=True)
class Stream:
    settings: InputSettings
    reader: EventReader
    batch: EventBatch
    truth: dict[str, str]
    groups: dict[str, str]
    in_order: bool

    def task(self, learner: Row, oracle: Row | None = None, cheap: bool = False, **tables: Any) -> Task:
        """With `cheap`, an oracle that gives each row's `vote` comes before the expert."""
        oracles = [{"kind": "simulated", "region": "group", **(oracle or {})}]
        if cheap:
            oracles.insert(
                0, {"kind": "simulated", "name": "cheap", "truth": "vote", "confidence": "sureness"}
            )
        labels = sorted(set(self.truth.values()))
        table = {"name": "stream", "labels": labels, "input": self.settings, "oracles": oracles}
        return Task.model_validate(table | {"learner": learner} | tables)

    def wrongly_imputed(self, records: dict[str, LabelRecord]) -> list[str]:
        unchecked = (record for record in records.values() if is_unchecked(record))
        return [record["id"] for record in unchecked if record["label"] != self.truth[record["id"]]]


@dataclass(frozen=True)
class Run:
    status: Status
    records: dict[str, LabelRecord]
    """The newest for each event."""
    wrong: list[str]
    """The events whose newest record is imputed, and wrong."""
    covered: bool
    """Whether the reported bound was above the true error each time it was read."""

    @property
    def sources(self) -> Counter[str]:
        return Counter(record["source"] for record in self.records.values())

    @property
    def error(self) -> float:
        return len(self.wrong) / max(1, sum(map(is_unchecked, self.records.values())))


def read(
    rows: Iterable[Row], text: Iterable[str] = (), in_order: bool = False, embeddings: str | None = None
) -> Stream:
    """Each row has a `truth` and a `group`."""
    settings = InputSettings(text=list(text), ignore=["vote", "sureness"], embeddings=embeddings)
    reader, messages, truth, groups = (
        build_reader(settings, ["truth", "group", "vote", "sureness"]),
        [],
        {},
        {},
    )
    for number, row in enumerate(rows):
        event_id = f"e{number}"
        messages.append(Message(json.dumps(row | {"id": event_id}).encode(), event_id))
        truth[event_id], groups[event_id] = row["truth"], row["group"]
    return Stream(settings, reader, reader.read(messages), truth, groups, in_order)


def digits(label: Callable[[int], str]) -> Stream:
    train = load_mnist(DATA / "mnist.npz").train
    shades = [round(value / 255, 3) for value in range(256)]
    return read(
        {
            "pixels": {str(place): shades[value] for place, value in enumerate(image.tolist()) if value},
            "truth": label(digit),
            "group": str(digit),
        }
        for image, digit in zip(train.images, train.digits.tolist(), strict=True)
    )


def request_rows(positive: Iterable[str] = MONEY) -> list[Row]:
    rows = map(json.loads, (DATA / "clinc150.jsonl").read_text("utf-8").splitlines())
    return [
        {
            "text": row["text"],
            "truth": "money" if row["group"] in positive else "other",
            "group": row["group"],
        }
        for row in rows
    ]


def domains(embeddings: str | None = None) -> Stream:
    """Without the requests that are out of scope."""
    rows = (row | {"truth": row["group"]} for row in request_rows() if row["group"] != "oos")
    return read(rows, ["text"], embeddings=embeddings)


def intents(embeddings: str | None = None) -> Stream:
    rows = list(map(json.loads, (DATA / "clinc150.jsonl").read_text("utf-8").splitlines()))
    kept = sorted({row["category"] for row in rows} - {"oos"})[:100]
    wanted = [row for row in rows if row["category"] in kept]
    labelled = ({"text": row["text"], "truth": row["category"], "group": row["group"]} for row in wanted)
    return read(labelled, ["text"], embeddings=embeddings)


def table(name: str, text: Iterable[str] = ()) -> Stream:
    rows = [
        {key: int(cell) if cell.isdigit() else cell for key, cell in row.items()} for row in _csv_rows(name)
    ]
    return read((row | {"group": row["truth"]} for row in rows), text)


def readings(change: Callable[[int, Row], Row] = lambda number, row: {}) -> Stream:
    """Two sensors whose sum decides the label. `change` gives the cells of a row that are to differ."""
    chance = Random(0)
    pairs = [(round(chance.gauss(0, 1), 3), round(chance.gauss(0, 1), 3)) for _ in range(3000)]
    rows = [{"left": a, "right": b, "truth": "alarm" if a + b > 0 else "calm", "group": ""} for a, b in pairs]
    return read((row | change(number, row) for number, row in enumerate(rows)), (), True)


def glitch(number: int, row: Row) -> Row:
    return {"left": 9.99e9 * (1 if row["truth"] == "alarm" else -1)} if number == 20 else {}


def gaps(number: int, row: Row) -> Row:
    left, right = (round(70 + 5 * row[side], 3) for side in ("left", "right"))
    return {"left": left, "right": right if number % 10 else None}


def prices() -> Stream:
    rows = [{name: float(value) for name, value in row.items()} for row in _csv_rows("elec2")]
    return read(
        ({"truth": "up" if row.pop("class") else "down", "group": ""} | row for row in rows), (), True
    )


def headlines() -> Stream:
    """With the label and the confidence that a language model gave each."""
    rows = _csv_rows("llm_misinfo")
    voted = (
        {"vote": row.pop("llm"), "sureness": row.pop("llm_confidence"), "group": ""} | row for row in rows
    )
    return read(voted, ["text"])


def blind_spot() -> Stream:
    """The cheap oracle takes every request about credit cards for `other`."""
    rows = Random(0).sample(request_rows(), 8000)
    return read(
        (row | {"vote": "other" if row["group"] == "credit_cards" else row["truth"]} for row in rows),
        ["text"],
    )


def sloppy(rows: list[Row], accuracy: float) -> Stream:
    """The cheap oracle answers at random where it does not know."""
    chance, labels = Random(0), sorted({row["truth"] for row in rows})
    votes = [row["truth"] if chance.random() < accuracy else chance.choice(labels) for row in rows]
    return read((row | {"vote": vote} for row, vote in zip(rows, votes, strict=True)), ["text"])


def rare(intents: Collection[str], others: Callable[[Row], str] = lambda row: "routine") -> Stream:
    rows = map(json.loads, (DATA / "clinc150.jsonl").read_text("utf-8").splitlines())
    return read(
        (
            {
                "text": row["text"],
                "truth": "urgent" if row["category"] in intents else others(row),
                "group": "",
            }
            for row in rows
        ),
        ["text"],
    )


def sorted_news(subject: str) -> Stream:
    rows = Random(0).sample(_csv_rows("agnews"), 4000)
    labelled = [
        {"text": row["text"], "truth": "yes" if row["truth"] == subject else "no", "group": ""}
        for row in rows
    ]
    return read(sorted(labelled, key=itemgetter("truth")), ["text"], True)


def late_subject(group: str) -> Stream:
    """One domain of requests is absent from the first half."""
    rows = Random(0).sample(request_rows(), 16_000)
    return read([row for row in rows[:8000] if row["group"] != group] + rows[8000:], ["text"], True)


def _csv_rows(name: str) -> list[Row]:
    with (DATA / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _by_domain(count: int) -> list[Row]:
    return Random(0).sample(
        [row | {"truth": row["group"]} for row in request_rows() if row["group"] != "oos"], count
    )


STREAMS: dict[str, Callable[[], Stream]] = {
    "mnist": lambda: digits(lambda digit: "five" if digit == 5 else "other"),
    "clinc": lambda: read(request_rows(), ["text"]),
    "mnist10": lambda: digits(str),
    "clinc10": domains,
    "clinc100": intents,
    "clinc10-minilm": lambda: domains(MINILM),
    "clinc100-minilm": lambda: intents(MINILM),
    "agnews": lambda: table("agnews", ["text"]),
    "letters": lambda: table("letters"),
    "adult": lambda: table("adult"),
    "readings": readings,
    "readings-glitch": lambda: readings(glitch),
    "readings-gaps": lambda: readings(gaps),
    "elec2": prices,
    "parity": lambda: digits(lambda digit: "odd" if digit % 2 else "even"),
    "domains": lambda: read((row | {"truth": row["group"]} for row in request_rows()), ["text"]),
    "chat": lambda: read(request_rows(("small_talk", "meta", "utility", "oos")), ["text"]),
    "headlines": headlines,
    "blind-spot": blind_spot,
    "good-votes": lambda: sloppy(_by_domain(8000), 0.95),
    "random-votes": lambda: sloppy(_by_domain(8000), 0.0),
    "urgent": lambda: rare({"report_fraud", "report_lost_card"}),
    "urgent-of-12": lambda: rare({"account_blocked"}, itemgetter("group")),
    "sorted-sports": lambda: sorted_news("sports"),
    "sorted-business": lambda: sorted_news("business"),
    "late-cards": lambda: late_subject("credit_cards"),
    "late-work": lambda: late_subject("work"),
    "tickets": lambda: read(islice(tickets.tickets(), 30_000), tickets.TEXT_FIELDS, True),
}


@cache
def stream(name: str) -> Stream:
    return STREAMS[name]()


def play_pool(events: Stream, task: Task, seed: int, watch: Callable[[Status], None] = lambda _: None) -> Run:
    records: dict[str, LabelRecord] = {}
    with temporary_pool() as rows:
        engine = Engine(task, events.reader, seed, pool_rows=rows)
        for effects in playback.play(engine, events.batch, np.arange(len(events.truth))):
            records.update((record["id"], record) for record in effects.labels)
            watch(engine.status())
    status, wrong = engine.status(), events.wrongly_imputed(records)
    return Run(status, records, wrong, len(wrong) <= status.error.bound * status.error.labels + 1e-6)


def play(events: Stream, task: Task, seed: int) -> Run:
    """The bound is read after every 250 events, and compared with the error of all imputed records so far."""
    engine = Engine(task, events.reader, seed)
    order = np.arange(len(events.truth)) if events.in_order else shuffled(events.batch.events, seed)
    records: dict[str, LabelRecord] = {}
    imputed, mistakes, covered = 0, 0, True
    for effects in playback.play(engine, events.batch, order):
        for record in effects.labels:
            records[record["id"]] = record
            if record["source"] == "imputed":
                imputed += 1
                mistakes += record["label"] != events.truth[record["id"]]
        covered &= mistakes <= engine.status().imputed_error.bound * imputed
    return Run(engine.status(), records, events.wrongly_imputed(records), covered)
