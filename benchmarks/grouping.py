"""How well the shelf's grouping keeps subjects apart, for every pair of CLINC domains.

python -m benchmarks.grouping --data FOLDER
"""

from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import orjson
import typer

from benchmarks.shelf_decisions import DECISIONS, SHELVED, Json, read_requests
from epical.cli.figures import print_table
from epical.engine.shelf.grouping import group_events
from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.features.reader import EventReader
from epical.features.views import Views

BACKGROUND = 500


def views(requests: list[Json]) -> Views:
    messages = [Message(orjson.dumps({"text": request["text"]}), "row") for request in requests]
    return EventReader(InputSettings(text=["text"])).read(messages).views


def held_and_pure(requests: list[Json], domains: tuple[str, str], with_static: bool) -> tuple[float, float]:
    shelved = [request for request in requests if request["group"] in domains][:SHELVED]
    others = [request for request in requests if request["group"] not in domains][:BACKGROUND]
    groups = group_events(views(shelved), views(others), with_static)[:DECISIONS]
    held = sum(map(len, groups))
    commonest = sum(max(Counter(shelved[row]["group"] for row in rows).values()) for rows in groups)
    return held / SHELVED, commonest / held


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds clinc150.jsonl.")],
    seeds: int = 3,
    linear: Annotated[bool, typer.Option(help="Group by words alone, as with that model.")] = False,
) -> None:
    streams = [read_requests(data, seed, ten_labels=True) for seed in range(seeds)]
    pairs = list(combinations(sorted({request["group"] for request in streams[0]}), 2))
    held, pure = np.array(
        [np.mean([held_and_pure(each, pair, not linear) for each in streams], axis=0) for pair in pairs]
    ).T
    rows = [
        [name, *(f"{figure:.1%}" for figure in np.percentile(shares, [0, 50, 100]))]
        for name, shares in (("held", held), ("pure", pure))
    ]
    title = f"{len(pairs)} pairs; the least pure is {' and '.join(pairs[pure.argmin()])}"
    print_table(title, ["", "worst", "median", "best"], rows)


if __name__ == "__main__":
    typer.run(main)
