"""Whether a small shelf shows one group for each subject. A subject is one of CLINC's 150 intents.

python -m benchmarks.subjects --data FOLDER
"""

from collections import Counter
from pathlib import Path
from random import Random
from typing import Annotated

import numpy as np
import typer

from benchmarks.grouping import views
from benchmarks.shelf_decisions import Json, read_requests
from epical.cli.figures import print_table
from epical.engine.shelf.grouping import group_events
from epical.engine.shelf.subjects import join_subjects

BACKGROUND = 200
SHELVES = {
    "14 of one intent": (1, 14, None),
    "7 each of two": (2, 7, None),
    "12 each of five": (5, 12, None),
    "10 each of three about credit cards": (3, 10, "credit_cards"),
}


def trial(requests: list[Json], random: Random, subjects: int, each: int, domain: str | None) -> list[float]:
    """The number of groups and their purity, before and after joining."""
    intents = random.sample(
        sorted({one["category"] for one in requests if domain in (None, one["group"])}), subjects
    )
    shelved = [
        request
        for intent in intents
        for request in random.sample([one for one in requests if one["category"] == intent], each)
    ]
    others = random.sample([one for one in requests if one["category"] not in intents], BACKGROUND)
    shelf, background = views(shelved), views(others)
    apart = group_events(shelf, background, with_static=True)
    figures: list[float] = []
    for groups in (apart, join_subjects(apart, shelf.static, background.static)):
        commonest = sum(max(Counter(shelved[row]["category"] for row in rows).values()) for rows in groups)
        figures += [len(groups), len(groups) == subjects, commonest / len(shelved)]
    return figures


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds clinc150.jsonl.")], trials: int = 100
) -> None:
    requests, random, rows = read_requests(data, seed=1, ten_labels=True), Random(1), []
    for name, shelf in SHELVES.items():
        means = np.mean([trial(requests, random, *shelf) for _ in range(trials)], axis=0).reshape(2, 3)
        rows.append([name, *(f"{count:.1f}, {exact:.0%}, {pure:.0%}" for count, exact, pure in means)])
    print_table("Groups, one for each intent, pure", ["", "before joining", "on the page"], rows)


if __name__ == "__main__":
    typer.run(main)
