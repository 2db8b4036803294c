"""How often is a stream `confirmed` although the error of its labels is just over the target?

python -m benchmarks.stream_proof [--runs 1000] [--broken]

Each run starts from the same trained state with a secret of its own, and labels a short stream. The oracle is
that of benchmarks.proof: it disagrees with one label more than the target allows, abstains and answers late,
while the process is restarted at random moments. In half of the runs it slips as often as there, and in the
others a tenth as often. When a proof goes badly, the run is given up, or the period is mended. Then the
oracle picks its labels anew, so that the next attempt is just over the target too.

A planner that saw those mistakes would give the proof up, so this one always expects few.
With --broken, the proof does not make up for the slips.
"""

from functools import cache
from random import Random
from unittest.mock import patch

import numpy as np
import typer

from benchmarks.proof import RESTARTING, SLIPPING, TARGET, TASK, erratic_answer, hopeful, plain_values
from epical.engine.messages import Erasure
from epical.engine.periods.planning import Mend, PeriodPlanner
from epical.parameters import PERIOD
from oracle_adapters import Answer, Query
from tests.support.core import HUMAN
from tests.support.relabel import Mender

EVENTS, TRAINING_EVENTS = 400, 160
DISCOURAGING_MISTAKES, MENDING = 8, 0.3
_UNSURPRISED = PERIOD._replace(prior_mistakes=1e9, drift_attempts=0)


def trial(seed: int, *, broken: bool = False) -> tuple[bool, int]:
    """Whether it was confirmed, and the attempts that it made."""
    with (
        hopeful(broken=broken),
        patch("epical.engine.periods.planning.PERIOD", _UNSURPRISED),
        patch.object(PeriodPlanner, "mend", lambda _: Mend(0 if run.wants_mending else np.inf, 0.0)),
    ):
        run = _Run(seed)
        return run.is_confirmed(), run.attempts


class _Run:
    def __init__(self, seed: int):
        self._random, self._driver = Random(seed), _driver().tamper(_trained())
        self._driver.engine.conceal_audits(1 + seed)
        self._driver.feed(_events(self._random, EVENTS, "e"))
        self._wrong, self._mistakes, self.attempts = set[str](), 0, 0
        self._max_attempts = 1 + (self._random.random() < MENDING)
        self._slipping = self._random.choice([SLIPPING / 10, SLIPPING])
        self._truth = {each: TASK.labels.index(label) for each, label in self._driver.truth.items()}

    @property
    def wants_mending(self) -> bool:
        return self._is_discouraged and self.attempts < self._max_attempts

    @property
    def _is_discouraged(self) -> bool:
        return self._mistakes >= DISCOURAGING_MISTAKES

    def is_confirmed(self) -> bool:
        random, driver = self._random, self._driver
        self._pick_mistakes()
        while self._wrong and not driver.finish().proofs and (self.wants_mending or not self._is_discouraged):
            if random.random() < RESTARTING:
                driver.restart()
            if driver.rereading.has_work:
                self._mend()
            asked = [query for query in driver.engine.open_queries() if random.random() < 0.8]
            driver.step(*map(self._answer, asked))
        # A pass for a drift may have had every label asked about, which leaves none to be wrong.
        return bool(self._wrong) and driver.status.error.verdict == "confirmed"

    def _answer(self, query: Query) -> Answer:
        label = self._truth[query.event_id]
        answer = erratic_answer(self._random, query, label, self._slipping)
        self._mistakes += (
            query.event_id in self._wrong and not query.avoid and answer.label == TASK.labels[label]
        )
        return answer

    def _mend(self) -> None:
        self._mistakes = 0
        while self._driver.rereading.has_work:
            self._driver.step(*self._driver.rereading.take())
        self._pick_mistakes()

    def _pick_mistakes(self) -> None:
        """Among the labels that the proof began with. Those that it has drawn by now show a guess."""
        records = self._driver.current
        labels = {each: record["label"] for each, record in records.items() if record["source"] == "imputed"}
        if closed := self._driver.engine.state.periods.closed:
            book = self._driver.engine.book
            labels |= {book[draw.case].event_id: TASK.labels[draw.label] for draw in closed.draws}
        self._wrong = set(
            self._random.sample(sorted(labels), min(len(labels), int(TARGET * len(labels)) + 1))
        )
        self._truth |= {each: TASK.labels.index(own) ^ (each in self._wrong) for each, own in labels.items()}
        self.attempts += 1


def _driver() -> Mender:
    learner = TASK.learner.model_dump(exclude_unset=True)
    return Mender(HUMAN, labels=TASK.labels, learner=learner, input={"ignore": ["truth"]})


def _events(random: Random, count: int, prefix: str) -> list[dict[str, object]]:
    values = plain_values(random, count, prefix)
    return [{"id": each, "x": x, "truth": TASK.labels[x > 0]} for each, x in values.items()]


@cache
def _trained() -> dict[str, bytes]:
    """A state with answers, and with no label that needs a proof."""
    driver = _driver().work_through(_events(Random(0), TRAINING_EVENTS, "t"))
    driver.step(*map(Erasure, driver.having("imputed")))
    driver.commit()
    return driver.stored


def main(runs: int = 1000, broken: bool = False) -> None:
    confirmed, attempts = np.array([trial(seed, broken=broken) for seed in range(runs)]).T
    again = attempts > 1
    print(f"{confirmed.sum()} of {runs} runs were confirmed.", end=" ")
    print(f"{again.sum()} were mended and proved again, and {confirmed[again].sum()} of those confirmed.")


if __name__ == "__main__":
    typer.run(main)
