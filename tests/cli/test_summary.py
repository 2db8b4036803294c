from dataclasses import replace

from epical.cli.summary import summary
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
