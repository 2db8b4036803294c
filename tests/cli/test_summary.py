from dataclasses import replace
from typing import get_args

from epical.cli.summary import summary
from epical.engine.status import ErrorStatus, Obstacle, PeriodStatus, Proof
from epical.task.schema import Task
from tests.support.core import HUMAN, Driver


def test_withdrawn_questions_are_told_from_answered_ones():
    driver = Driver(HUMAN)
    task, idle = Task.model_validate(driver.table), driver.status

    def told(**counts):
        human = replace(idle.oracles["human"], **counts)
        return summary(replace(idle, oracles={"human": human}), task)

    counts = {"answers": 20, "abstentions": 5, "declines": 2, "timeouts": 1, "open_queries": 2}
    assert "answered 25 questions, and was spared 70 " in told(withdrawn=70, **counts)
    assert "spared" not in told(withdrawn=0, **counts)


def test_a_stream_tells_what_is_proved_and_why_a_proof_failed_or_waits():
    driver = Driver(HUMAN)
    task, first = Task.model_validate(driver.table), Proof(1, 9000, 400, 0.019, "confirmed", None, 0, 0.0, 7)
    status = replace(
        driver.status,
        error=ErrorStatus(12_000, 460, 0.01, 0.05, "confirmed"),
        period=PeriodStatus("open", 9000, 3000, 0.019, None, None),
        proofs=(first,),
    )
    assert summary(status, task).splitlines()[1:4] == [
        "Of the 12,000 labels that oracle human did not give, audits say that it would change 1.0%, "
        "at most 5.0%. The target of 2% is confirmed for the proved labels.",
        "After 1 proof, at most 1.9% of 9,000 labels are wrong.",
        "No proof covers the newest 3,000 labels yet.",
    ]
    for obstacle in get_args(Obstacle):
        failed = replace(first, verdict="unproven", obstacle=obstacle)
        told = summary(
            replace(status, proofs=(failed,), period=replace(status.period, obstacle="budget")), task
        )
        assert "Proof 1 did not confirm the target: " in told
        assert "cannot go on for now: the budget is spent." in told
