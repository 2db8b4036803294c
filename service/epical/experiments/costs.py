"""What each of several targets would cost on labelled history, as a stream and as a pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.engine.messages import Erasure, LabelRecord
from epical.engine.status import Verdict
from epical.experiments.history import LabelledEvents
from epical.experiments.playback import Rows, play
from epical.state.database import Database
from epical.task.schema import Task
from epical.transport.pool_table import PoolTable

_FACTORS = (0.5, 1, 2)
_MAX_TARGET = 0.4


@dataclass(frozen=True, slots=True)
class Cost:
    target: float
    as_pool: bool
    queries: int
    cost: float
    error: float | None
    """The true one, of the labels that the target speaks of."""
    verdict: Verdict | None


def trials(task: Task, targets: list[float]) -> Iterator[tuple[Task, bool]]:
    """The task with each target, and whether to take it as a pool. By default: half its own to twice it."""
    if not (own := task.learner.target):
        return
    key = "overall_error" if own.of_all else "target_error"
    usual = {
        min(max(_MAX_TARGET, own.strictest), factor * (own.of_all or own.strictest)) for factor in _FACTORS
    }
    for target in sorted(set(targets) or usual):
        changed = task.model_copy(update={"learner": task.learner.model_copy(update={key: target})})
        yield from ((changed, as_pool) for as_pool in ((False, True) if task.suits_pool else (False,)))


def measure(task: Task, history: LabelledEvents, rows: Rows, seed: int, *, as_pool: bool) -> Cost:
    records: dict[str, LabelRecord] = {}
    engine = Engine(
        task, history.reader, seed, host=Host(pool_rows=PoolTable(Database(":memory:")) if as_pool else None)
    )
    for effects in play(engine, history.batch, rows):
        records.update((each["id"], each) for each in effects.labels if not isinstance(each, Erasure))
    status, target = engine.status(), task.learner.target
    assert target
    counted = [
        record
        for record in records.values()
        if record["source"] in ("imputed", "queried")
        and (target.of_all or record.get("oracle") != status.reference_oracle)
    ]
    return Cost(
        target.of_all or target.strictest,
        as_pool,
        status.queries,
        sum(oracle.cost for oracle in status.oracles.values()),
        fmean(history.errors(task, counted)) if counted else None,
        status.error.verdict,
    )
