"""One pass with an unknown region: what the guard prevents, and what is left after an epiphany.

python -m benchmarks.guard
"""

from statistics import median
from typing import Any

import typer

from benchmarks.streams import play, stream

UNKNOWN = {"clinc": "credit_cards", "mnist": "3"}
RULES: dict[str, dict[str, Any]] = {"mellowness 0.001": {"mellowness": 0.001}, "target 2%": {}}


def trial(name: str, learner: dict[str, Any], beta: float, seed: int) -> dict[str, float]:
    events, region = stream(name), UNKNOWN[name]
    run = play(events, events.task(learner, {"unknown": [region], "beta": beta}), seed)
    outside = [record for event_id, record in run.records.items() if events.groups[event_id] != region]
    return {
        "asked": run.status.queries / run.status.events,
        "imputed": run.sources["imputed"] / run.status.events,
        "error": run.error,
        "provisional": sum(record["source"] == "provisional" for record in outside) / len(outside),
        "wrong": sum(events.groups[event_id] == region for event_id in run.wrong),
        "abstained": run.sources["abstained"],
    }


def main(seeds: int = 5, first_seed: int = 0, only: str = "") -> None:
    print("| Stream | Rule | beta | Guard | Asked | Imputed | Error | Held outside | Wrong in | Abstained |")
    for name in filter(lambda name: only in name, UNKNOWN):
        for rule, learner in RULES.items():
            for beta, guard in ((0, False), (0, True), (0.01, True)):
                runs = [
                    trial(name, learner | {"guard": guard}, beta, first_seed + seed) for seed in range(seeds)
                ]
                middle = {key: median(run[key] for run in runs) for key in runs[0]}
                cells = [name, rule, str(beta), "on" if guard else "off"]
                cells += [f"{middle[key]:.1%}" for key in ("asked", "imputed", "error", "provisional")]
                cells += [f"{middle['wrong']:,.0f}", f"{max(run['abstained'] for run in runs):,.0f}"]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
