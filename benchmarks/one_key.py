"""How often the page's shortlist holds the right label, and how long the next item takes with many labels.

python -m benchmarks.one_key
"""

import json
import os
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Annotated

import numpy as np
import typer

from benchmarks.data_sets import Row, intent_rows
from epical.cli.figures import print_table
from tests.support.commands import eventually
from tests.support.labelling import Client, PageService

FIRST_ANSWERS = 200
HELD = 3
"""As on the page, where an item's shortlist is therefore made an answer or two before it is shown."""


@dataclass
class Labeller:
    """It knows every label. Unless it looks further, it takes the first of a shortlist that is wrong."""

    api: Client
    truths: dict[str, str]
    looks: float
    seconds: float
    chance: Random
    listed: list[bool] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)

    def work(self, most_answers: int) -> str:
        """Return the verdict, if the run has ended."""
        ahead = None
        while not (result := self.api.call("run?page=script")["result"]) and len(self.listed) < most_answers:
            started = time.perf_counter()
            if items := self.api.post("oracles/human/lease", json={"count": HELD}).json().get("items", []):
                self.waits.append(time.perf_counter() - started)
                self._answer(ahead if ahead and ahead["id"] == items[0]["id"] else items[0])
            ahead = items[1] if len(items) > 1 else None
            time.sleep(self.seconds)
        return result["error"]["verdict"] if result else "-"

    def _answer(self, item: Row) -> None:
        truth, (shortlist,) = self.truths[item["fields"]["text"]], item.get("shortlist", [[]])
        self.listed.append(truth in shortlist)
        is_led = shortlist and truth not in shortlist and self.chance.random() >= self.looks
        answer = {"item_id": item["id"], "label": shortlist[0] if is_led else truth, "seat": "script"}
        self.api.call("oracles/human/answer", **answer)


def measure(rows: list[Row], seed: int, answers: int, looks: float, seconds: float, web: str) -> list[str]:
    Random(seed).shuffle(rows := list(rows))
    truths = {row["text"]: row["truth"] for row in rows}
    with tempfile.TemporaryDirectory() as folder:
        events = Path(folder, "events.jsonl")
        events.write_text("".join(json.dumps({"id": text, "text": text}) + "\n" for text in truths))
        target = "[learner]\ntarget_error = 0.05"
        service = PageService(Path(folder), labels=sorted(set(truths.values())), web=web, tables=target)
        service.start("label", events)
        try:
            labeller = Labeller(service.hire("script"), truths, looks, seconds, Random(seed))
            eventually(labeller.api.lease, 900)
            verdict = labeller.work(answers)
            imputed = [each for each in service.current().values() if each["source"] == "imputed"]
        finally:
            service.kill()
    listed, wrong = labeller.listed, [each["label"] != truths[each["id"]] for each in imputed]
    shares = listed[:FIRST_ANSWERS], listed[FIRST_ANSWERS : 2 * FIRST_ANSWERS], listed[FIRST_ANSWERS:], wrong
    return [
        str(seed),
        str(len(listed)),
        *(f"{np.mean(each):.1%}" if each else "-" for each in shares),
        verdict,
        *(f"{1000 * each:.0f} ms" for each in np.percentile(labeller.waits, [50, 95])),
    ]


def main(
    seed: int = 0,
    answers: Annotated[int, typer.Option(help="Stop after so many.")] = 10_000,
    looks: Annotated[float, typer.Option(help="The chance of looking beyond the shortlist.")] = 1.0,
    seconds: Annotated[float, typer.Option(help="The pause between answers.")] = 0.1,
    split: Annotated[
        int, typer.Option(help="Split each label into so many, which no model can tell apart.")
    ] = 1,
    shortlist: int = 5,
) -> None:
    rows = intent_rows()
    if split > 1:
        rows = [row | {"truth": f"{row['truth']}/{place % split}"} for place, row in enumerate(rows)]
    web = f"requests_per_second = 1000\nshortlist = {shortlist}"
    results = [measure(rows, seed, answers, looks, seconds, web)]
    columns = "seed", "answers", "first 200", "next 200", "after 200", "wrong", "verdict", "median", "p95"
    print_table(f"Answers that take one key; load average {os.getloadavg()[0]:.1f}", list(columns), results)


if __name__ == "__main__":
    typer.run(main)
