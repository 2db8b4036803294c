"""The public data sets as rows. Each row has its label in `truth`, and its subject, if any, in `group`."""

import csv
import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from epical.experiments.digits import load_mnist

DATA = Path(os.environ.get("EPICAL_DATA", "../shared/data"))
MONEY = ("banking", "credit_cards")

Row = dict[str, Any]


def digit_rows(label: Callable[[int], str]) -> Iterator[Row]:
    train = load_mnist(DATA / "mnist.npz").train
    shades = [round(value / 255, 3) for value in range(256)]
    for image, digit in zip(train.images, train.digits.tolist(), strict=True):
        pixels = {str(place): shades[value] for place, value in enumerate(image.tolist()) if value}
        yield {"pixels": pixels, "truth": label(digit), "group": str(digit)}


def request_rows(positive: Collection[str] = MONEY) -> list[Row]:
    return _labelled_requests(lambda row: "money" if row["group"] in positive else "other")


def domain_rows() -> list[Row]:
    """Without the requests that are out of scope."""
    return [row | {"truth": row["group"]} for row in request_rows() if row["group"] != "oos"]


def intent_rows() -> list[Row]:
    rows = all_intent_rows()
    kept = set(sorted({row["truth"] for row in rows} - {"oos"})[:100])
    return [row for row in rows if row["truth"] in kept]


def all_intent_rows() -> list[Row]:
    return _labelled_requests(lambda row: row["category"])


def intent_tree_rows() -> list[Row]:
    return _labelled_requests(lambda row: f"{row['group']}/{row['category']}")


def two_question_rows() -> list[Row]:
    return _labelled_requests(lambda row: {"domain": row["group"], "intent": row["category"]})


def article_rows() -> list[Row]:
    """With tags."""
    rows = map(json.loads, (DATA / "reuters.jsonl").read_text("utf-8").splitlines())
    return [{"text": row["text"], "truth": sorted(set(row["truth"])), "group": ""} for row in rows]


def catalogue_rows(count: int = 100_000, labels: int = 1000) -> list[Row]:
    """Generated: each joins two requests, and its label is the pair of their intents."""
    chance, texts = Random(0), defaultdict(list)
    for row in all_intent_rows():
        texts[row["truth"]].append(row["text"])
    intents = chance.sample(sorted(texts.keys() - {"oos"}), 25 + labels // 25)
    pairs = chance.choices(list(product(intents[:25], intents[25:])), k=count)
    return [
        {"text": ". ".join(chance.choice(texts[each]) for each in pair), "truth": "/".join(pair), "group": ""}
        for pair in pairs
    ]


def urgent_rows(
    intents: Collection[str] = ("report_fraud", "report_lost_card"),
    others: Callable[[Row], str] = lambda row: "routine",
) -> list[Row]:
    rows = _labelled_requests(lambda row: "urgent" if row["category"] in intents else others(row))
    return [row | {"group": ""} for row in rows]


def table_rows(name: str) -> list[Row]:
    return [
        {key: int(cell) if cell.isdigit() else cell for key, cell in row.items()} | {"group": row["truth"]}
        for row in csv_rows(name)
    ]


def reading_rows() -> list[Row]:
    """Generated: two sensors whose sum decides the label."""
    chance = Random(0)
    pairs = [(round(chance.gauss(0, 1), 3), round(chance.gauss(0, 1), 3)) for _ in range(3000)]
    return [{"left": a, "right": b, "truth": "alarm" if a + b > 0 else "calm", "group": ""} for a, b in pairs]


def price_rows() -> list[Row]:
    rows = [{name: float(value) for name, value in row.items()} for row in csv_rows("elec2")]
    return [{"truth": "up" if row.pop("class") else "down", "group": ""} | row for row in rows]


def voted_rows(name: str) -> list[Row]:
    """With the label that a language model gave each as `vote`, and any confidence as `sureness`."""
    names = {"llm": "vote", "llm_confidence": "sureness"}
    return [
        {names.get(key, key): cell for key, cell in row.items()} | {"group": ""} for row in csv_rows(name)
    ]


def csv_rows(name: str) -> list[Row]:
    with (DATA / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _labelled_requests(label: Callable[[Row], Any]) -> list[Row]:
    rows = map(json.loads, (DATA / "clinc150.jsonl").read_text("utf-8").splitlines())
    return [{"text": row["text"], "truth": label(row), "group": row["group"]} for row in rows]
