"""The conditions. Each changes the trial of a perfect oracle in one way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from random import Random

from benchmarks.conditions.oracles import LANGUAGE_MODEL, TEAM, another_label
from benchmarks.conditions.streams import Stream
from benchmarks.conditions.trial import Trial
from benchmarks.data_sets import Row

FILE_ROWS, OLD_LABELS, QUIET_EVENTS = 5000, 2000, 50
ABSTAINED_SHARE, EPIPHANY_CHANCE = 0.03, 0.01
GAP_SHARE, GLITCH_SHARE, GLITCH = 0.1, 0.001, 9.99e9


@dataclass(frozen=True)
class Condition:
    change: Callable[[Trial, Stream, Random], Trial]
    suits: Callable[[Stream], object] = lambda stream: True
    suits_pool: bool = True


def _setting(**values: object) -> Callable[[Trial, Stream, Random], Trial]:
    return lambda trial, stream, random: replace(trial, **values)


def _slips(share: float) -> Condition:
    return Condition(_setting(reference={"kind": "simulated", "noise": share}))


def _unknown(trial: Trial, group: str, beta: float) -> Trial:
    return replace(
        trial, reference={"kind": "simulated", "region": "group", "unknown": [group], "beta": beta}
    )


def _abstentions(trial: Trial, stream: Stream, random: Random) -> Trial:
    """Nobody can label some rows, and nothing in them tells which."""
    rows = [row | {"group": "unclear"} if random.random() < ABSTAINED_SHARE else row for row in trial.rows]
    return _unknown(replace(trial, rows=rows), "unclear", beta=0)


def _undecided(trial: Trial, stream: Stream, random: Random) -> Trial:
    return _unknown(trial, stream.subject, EPIPHANY_CHANCE)


def _votes(trial: Trial, stream: Stream, random: Random) -> Trial:
    return replace(trial, first_oracle={"kind": "simulated", "truth": "vote", "confidence": "sureness"})


def _random_votes(trial: Trial, stream: Stream, random: Random) -> Trial:
    rows = [row | {"vote": random.choice(trial.labels)} for row in trial.rows]
    return _votes(replace(trial, rows=rows), stream, random)


def _file_of(count: int) -> Condition:
    return Condition(
        lambda trial, stream, random: replace(trial, rows=trial.rows[:count]),
        lambda stream: stream.size > 1.5 * count,
    )


def _old_labels(first: int, wrong_share: float, trial: Trial, stream: Stream, random: Random) -> Trial:
    """Old labels for the rows from `first` on, which may lie beyond the end of the file."""

    def old_label(truth: str) -> str:
        return another_label(truth, trial.labels, random) if random.random() < wrong_share else truth

    known = [row | {"label": old_label(row["truth"])} for row in trial.rows[first : first + OLD_LABELS]]
    return replace(trial, rows=trial.rows[:FILE_ROWS], known=known)


def _drift(trial: Trial, stream: Stream, random: Random) -> Trial:
    """From half-way on, each row of the subject has the next label of the list."""
    following = dict(zip(trial.labels, trial.labels[1:] + trial.labels[:1], strict=True))
    early, late = _halves(trial.rows)
    late = [
        row | {"truth": following[row["truth"]]} if row["group"] == stream.subject else row for row in late
    ]
    return replace(trial, rows=early + late)


def _late_subject(trial: Trial, stream: Stream, random: Random) -> Trial:
    early, late = _halves(trial.rows)
    return replace(trial, rows=[row for row in early if row["group"] != stream.subject] + late)


def _rare_label(count: int, trial: Trial, stream: Stream, random: Random) -> Trial:
    own = [row["id"] for row in trial.rows if row["truth"] == trial.labels[0]]
    dropped = set(own) - set(random.sample(own, count))
    return replace(trial, rows=[row for row in trial.rows if row["id"] not in dropped])


def _without_rows(count: int, *, stay_listed: bool) -> Condition:
    """Of so many labels, drawn at random."""

    def change(trial: Trial, stream: Stream, random: Random) -> Trial:
        present = sorted(random.sample(trial.labels, len(trial.labels) - count))
        rows = [row for row in trial.rows if row["truth"] in present]
        return replace(trial, rows=rows, labels=trial.labels if stay_listed else present)

    return Condition(change, lambda stream: stream.labels >= count + 2)


def _renamed(names: Callable[[list[str]], list[str]]) -> Condition:
    def change(trial: Trial, stream: Stream, random: Random) -> Trial:
        called = dict(zip(trial.labels, names(trial.labels), strict=True))
        rows = [row | {"truth": called[row["truth"]]} for row in trial.rows]
        return replace(trial, rows=rows, labels=[*called.values()])

    return Condition(change, lambda stream: not stream.has_numbers)


def _copies(trial: Trial, stream: Stream, random: Random) -> Trial:
    """A quarter of the rows are copies of one, and the reference slips."""
    copies = [trial.rows[0] | {"id": f"copy{number}"} for number in range(len(trial.rows) // 3)]
    rows = random.sample([*trial.rows, *copies], len(trial.rows) + len(copies))
    return replace(trial, rows=rows, reference={"kind": "simulated", "noise": 0.05})


def _sorted(trial: Trial, stream: Stream, random: Random) -> Trial:
    return replace(trial, rows=sorted(trial.rows, key=itemgetter("truth")))


def _spoilt(share: float, value: float | None, trial: Trial, stream: Stream, random: Random) -> Trial:
    """In that share of the rows, `value` takes the place of one number."""
    numbers = [name for name, cell in trial.rows[0].items() if isinstance(cell, int | float)]
    rows = [row | {random.choice(numbers): value} if random.random() < share else row for row in trial.rows]
    return replace(trial, rows=rows)


def _halves(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def _has_spare_rows(stream: Stream) -> bool:
    return stream.size >= FILE_ROWS + OLD_LABELS


CONDITIONS = {
    "perfect": Condition(_setting()),
    "team": Condition(_setting(reference=TEAM)),
    "burst": Condition(_setting(reference=TEAM, burst_after=QUIET_EVENTS), suits_pool=False),
    "slips-1": _slips(0.01),
    "slips-5": _slips(0.05),
    "team-slips-5": Condition(_setting(reference=TEAM, team_slips=0.05)),
    "copies-slips-5": Condition(_copies),
    "abstentions": Condition(_abstentions),
    "undecided": Condition(_undecided, lambda stream: stream.subject),
    "votes": Condition(_votes, lambda stream: stream.has_votes),
    "random-votes": Condition(_random_votes, lambda stream: stream.has_votes),
    "llm": Condition(_setting(first_oracle=LANGUAGE_MODEL, reference=TEAM), lambda stream: stream.has_votes),
    "llm-quick-expert": Condition(_setting(first_oracle=LANGUAGE_MODEL), lambda stream: stream.has_votes),
    "budget-100": Condition(_setting(budget=100)),
    "budget-300": Condition(_setting(budget=300)),
    **{f"rows-{count}": _file_of(count) for count in (300, 1000, 3000, FILE_ROWS)},
    "old-labels": Condition(partial(_old_labels, FILE_ROWS, 0.08), _has_spare_rows),
    "old-labels-same": Condition(partial(_old_labels, 0, 0.2), _has_spare_rows),
    "drift": Condition(_drift, lambda stream: stream.subject, suits_pool=False),
    "rare-label": Condition(partial(_rare_label, 30)),
    "rare-dozen": Condition(partial(_rare_label, 12)),
    **{f"absent-{count}": _without_rows(count, stay_listed=True) for count in (1, 60)},
    **{f"unlisted-{count}": _without_rows(count, stay_listed=False) for count in (1, 60)},
    "numbered-names": _renamed(lambda labels: [f"L{number}" for number in range(len(labels))]),
    "swapped-names": _renamed(lambda labels: labels[1:] + labels[:1]),
    "sorted": Condition(_sorted),
    "late-subject": Condition(_late_subject, lambda stream: stream.subject),
    "gaps": Condition(partial(_spoilt, GAP_SHARE, None), lambda stream: stream.has_numbers),
    "glitches": Condition(partial(_spoilt, GLITCH_SHARE, GLITCH), lambda stream: stream.has_numbers),
}
FOR_ANY_LABELS = {
    *("perfect", "team", "burst", "slips-1", "slips-5", "abstentions", "undecided"),
    *(name for name in CONDITIONS if name.startswith(("budget-", "rows-"))),
}
"""The others change labels, and know only single ones."""
