"""About how many answers a pool still needs, if its model goes on learning as it has."""

from collections.abc import Callable
from functools import cache, partial
from math import ceil, log

from epical.control.forecast import halving_target
from epical.control.plan import Plan
from epical.engine.pool.planner import Planner
from epical.engine.pool_progress import PoolProgress
from epical.parameters import CONTROL, POOL

_GROWTHS = (1, 1.25, 1.6, 2.2, 3, 4.5, 7, 12, 20)
_INTERVAL, _LOOK_BACK = 1.15, 2.5


def foresee(progress: PoolProgress, planner: Planner, plan: Plan, answers: int, for_recall: int) -> None:
    """While it learns. The total is forecast anew each time that the answers have grown by a little."""
    progress.unsettled, past = planner.size, progress.past_errors
    if not (answers and len(planner.rest)):
        return
    progress.expected_error, progress.error_range = planner.expected_error, planner.error_range
    if not past or answers >= _INTERVAL * past[-1][0]:
        past.append((answers, planner.expected_error))
        cost = cache(partial(_cost_with_learning, progress, planner, answers))
        total = answers + cost(1.0)
        # One forecast rests on few random answers, so it is blended with the last.
        progress.foreseen = (total * (progress.foreseen or total)) ** 0.5
        progress.answers_range = _range(planner, cost)
        if answers >= CONTROL.min_answers_to_foresee:
            progress.halving_target = _halving_target(planner, progress.foreseen - answers)
    left = min(plan.questions, max(progress.foreseen - answers, plan.draws / 2))
    progress.answers_to_confirm = min(
        planner.size, ceil(max(left, for_recall, CONTROL.min_answers - answers))
    )


def foresee_proof(
    progress: PoolProgress, planner: Planner, left: float, cost: Callable[[float], float]
) -> None:
    """`cost` gives the questions that are left, were the error so many times the expected one."""
    progress.unsettled, progress.answers_to_confirm = planner.size, ceil(left)
    progress.expected_error, progress.error_range = planner.expected_error, planner.error_range
    progress.answers_range = _range(planner, cost)


def _range(planner: Planner, cost: Callable[[float], float]) -> tuple[float, float]:
    low, high = (1 + cost(error / planner.expected_error) for error in planner.error_range)
    expected = 1 + cost(1.0)
    return min(1, low / expected) / POOL.luck, max(1, high / expected) * POOL.luck


def _halving_target(planner: Planner, to_come: float) -> float | None:
    """Only the pool's own rows count as asked: known labels and earlier files have answers too."""
    spent, (_, rows, chances, _) = 1 - planner.size / planner.labels, planner.outlook
    asked = spent + min(to_come, planner.size) / planner.labels
    return halving_target(rows, chances, asked, planner.target, spent)


def _cost_with_learning(progress: PoolProgress, planner: Planner, answers: int, scale: float) -> float:
    """The error falls as a power of the answers: the mean of the usual power and this pool's own."""
    then, error_then = min(progress.past_errors, key=lambda point: abs(log(_LOOK_BACK * point[0] / answers)))
    own = (
        log(error_then / planner.expected_error) / log(answers / then) if then < answers else POOL.usual_pace
    )
    pace = max(0.0, (POOL.usual_pace + own) / 2)
    start, cheapest = max(answers, CONTROL.min_answers), float(planner.size)
    for growth in _GROWTHS:
        if (learning := growth * start - answers) < cheapest:
            plan = planner.plan(
                progress.attempts, scale=POOL.lag * scale * (growth * start / answers) ** -pace
            )
            cheapest = min(cheapest, learning + plan.questions)
    return cheapest
