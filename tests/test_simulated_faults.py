"""The short form of benchmarks/simulated_faults, and proof that its checks can fail."""

import pytest

from benchmarks.simulated_faults.ledger import ViolationError
from benchmarks.simulated_faults.simulation import Simulation
from epical.engine.labels.event_table import EventTable
from epical.runtime.session import Session

TOPIC, POOL, POOL_OF_QUESTIONS = 0, 1, 26


@pytest.mark.parametrize(("seed", "cached_answers"), [(TOPIC, 30), (POOL, None)])
def test_nothing_is_lost_or_doubled(seed, cached_answers):
    """Replay a failure with `python -m benchmarks.simulated_faults --seed SEED`."""
    simulation = Simulation(seed, cached_answers)
    simulation.run()
    assert simulation.tally["faults"] >= 10


def test_labels_change_on_the_page_of_a_task_with_questions_and_tags(monkeypatch):
    monkeypatch.setattr("benchmarks.simulated_faults.label_changes.PROBABILITY", 0.1)
    simulation = Simulation(POOL_OF_QUESTIONS)
    simulation.run()
    assert simulation.tally["faults with questions"] >= 10
    assert any(count for what, count in simulation.tally.items() if what.endswith("on the page"))


def test_it_notices_ids_that_are_not_stored(monkeypatch):
    monkeypatch.setattr(EventTable, "save", lambda self: None)
    with pytest.raises(ViolationError, match=r"follows|status counts"):
        Simulation(TOPIC).run()


def test_it_notices_answers_that_are_acknowledged_before_their_commit(monkeypatch):
    commit = Session.commit

    def hasty_commit(session, submissions, *inputs):
        submissions = list(submissions)
        session.inbox.acknowledge()
        return commit(session, submissions, *inputs)

    monkeypatch.setattr(Session, "commit", hasty_commit)
    with pytest.raises(ViolationError, match="acknowledged before it was durable"):
        Simulation(TOPIC).run()
