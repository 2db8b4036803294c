"""What a group decision or its reversal may cost in answers, for whoever is about to make one."""

from math import ceil, sqrt

from pydantic import BaseModel, Field

from epical.control.forecast import usual_draws
from epical.engine.engine import Engine
from epical.engine.queries.cases import Stage
from epical.parameters import RELABEL


class Cost(BaseModel):
    held: int = Field(
        description="Events that wait for being like shelved ones. A decision may make each a question."
    )
    checks: int = Field(
        description="About the most answers that it takes to check the model's labels again, if any change."
    )


def cost_of_change(engine: Engine) -> Cost:
    """No pass is run for this. A new proof is taken to cost as much as the dearest so far."""
    pool, target = engine.state.pool, engine.task.learner.target
    imputed = engine.counts.current["imputed"] + (pool.unsettled if pool.is_frozen else 0)
    of_pass = 2 * RELABEL.audit_factor * sqrt(imputed)
    of_proofs = [each.audits for each in engine.state.periods.proofs]
    checks = max(of_pass, usual_draws(target) if target else 0, *of_proofs)
    held = sum(case.reason == "undecided_region" for case in engine.book.stages[Stage.WAITING].values())
    return Cost(held=held + engine.held_rows(), checks=min(imputed, ceil(checks)))
