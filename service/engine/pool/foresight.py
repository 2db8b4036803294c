"""About how many answers a pool still needs, if its model goes on learning as it has."""

from math import ceil, log

from service.control.forecast import halving_target
from service.control.plan import Plan
from service.control.target import Target
from service.engine.pool.planner import Planner
from service.engine.pool.progress import PoolProgress
from service.parameters import CONTROL, POOL

_GROWTHS = (1.25, 1.6, 2.2, 3, 4.5, 7)


def foresee(progress: PoolProgress, planner: Planner, plan: Plan, target: Target, answers: int) -> None:
    progress.unsettled = int(planner.size)
    if answers < CONTROL.min_answers or not len(planner.rest):
        return
    progress.expected_error, past = planner.expected_error, progress.past_errors
    if past and answers < 1.15 * past[-1][0]:
        progress.answers_to_confirm = min(
            progress.answers_to_confirm or ceil(plan.questions), ceil(plan.questions)
        )
        return
    past.append((answers, planner.expected_error))
    then, error_then = min(past, key=lambda point: abs(log(2.5 * point[0] / answers)))
    pace = POOL.usual_pace
    if then < answers:
        pace = (pace + log(error_then / planner.expected_error) / log(answers / then)) / 2
    costs = [
        (growth - 1) * answers + planner.plan(progress.attempts, scale=growth ** -max(0.0, pace)).questions
        for growth in _GROWTHS
    ]
    progress.answers_to_confirm = ceil(min(plan.questions, *costs))
    asked = (answers + progress.answers_to_confirm) / (answers + planner.size)
    if answers >= CONTROL.min_answers_to_foresee:
        progress.halving_target = halving_target(planner.outlook.rows, planner.outlook.chances, asked, target)
