"""Is the target kept when people answer more slowly than events come?

python -m benchmarks.backlog [ROW ...]      a row is STREAM:EVENTS:PACE, in events for each answer
"""

from functools import partial
from statistics import median
from typing import Annotated, NamedTuple

import typer

from benchmarks.data_sets import Row
from benchmarks.streams import stream
from benchmarks.team import Team
from epical.engine.engine import Engine
from epical.engine.messages import EndOfInput
from epical.experiments.parallel import parallel_map
from epical.experiments.playback import shuffled, take_events
from oracle_adapters import Answer

ROWS = ["clinc:8000:8000", "clinc:23700:40", "mnist:8000:8000", "mnist:23700:40"]
TARGET = 0.02
ANSWERS_AT_ONCE = 5


class Trial(NamedTuple):
    answers: int
    imputed: int
    error: float
    bound: float


def trial(name: str, count: int, pace: int, learner: Row, seed: int) -> Trial:
    events = stream(name)
    engine = Engine(events.task(learner, oracles=[{"kind": "human"}]), events.reader, seed)
    team, coming = Team(engine), shuffled(events.batch.events, seed)[:count]
    while len(coming) or team.queue:
        rows = coming[: min(engine.room, pace * ANSWERS_AT_ONCE)]
        coming = coming[len(rows) :]
        team.step([take_events(events.batch, rows)])
        answers = [Answer(query.id, events.truth[query.event_id]) for query in team.take(ANSWERS_AT_ONCE)]
        team.step(answers if len(coming) else [*answers, EndOfInput()])
    status, wrong = engine.status(), events.wrongly_imputed(team.records)
    imputed = status.current.get("imputed", 0)
    return Trial(status.answers, imputed, len(wrong) / max(1, imputed), status.error.bound)


def main(
    rows: Annotated[list[str] | None, typer.Argument()] = None,
    mellowness: Annotated[float | None, typer.Option(help="Instead of a 2% target.")] = None,
    seeds: int = 10,
    first_seed: int = 0,
    jobs: int = 2,
) -> None:
    learner = {"mellowness": mellowness} if mellowness else {"target_error": TARGET}
    print("| Stream | Events | Pace | Answers | Imputed | Within 2% | Error | Worst | Final bound |")
    for row in rows or ROWS:
        name, count, pace = row.split(":")
        run = partial(trial, name, int(count), int(pace), learner)
        trials = list(parallel_map(run, range(first_seed, first_seed + seeds), jobs))
        errors = [each.error for each in trials]
        cells = [
            name,
            f"{int(count):,}",
            f"{int(pace):,}",
            f"{median(each.answers for each in trials):,.0f}",
            f"{median(each.imputed for each in trials):,.0f}",
            f"{sum(error <= TARGET for error in errors)} of {seeds}",
            f"{median(errors):.1%}",
            f"{max(errors):.1%}",
            f"{median(each.bound for each in trials):.1%}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
