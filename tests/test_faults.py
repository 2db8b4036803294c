"""The short form of benchmarks/faults.py: one broker, two learners and two scorers, and no upgrade."""

import orjson
import pytest

from benchmarks.cluster import cluster
from benchmarks.faults import SETTINGS, FaultRun
from epical.demo.stream import ticket_messages
from tests.support.kafka import missing_programs

pytestmark = [
    pytest.mark.long,
    pytest.mark.kafka,
    pytest.mark.skipif(bool(missing_programs()), reason="needs Java and Maven"),
]

FAULTS = [
    "kill -9 a scorer",
    "SIGTERM a broker",
    "SIGSTOP a learner",
    "kill -9 a broker",
    "compaction, then kill -9 a learner",
]


def test_nothing_is_lost_or_doubled():
    tickets = (orjson.loads(message.payload) for message in ticket_messages(0))
    with cluster() as on:
        task_file = on.task(
            *SETTINGS,
            "learner.target_error = 0.1",
            oracle='{ kind = "topic" }',
            labels=["billing", "technical", "account", "shipping"],
        )
        run = FaultRun(on, task_file, 2, tickets, rate=100)
        run.start()
        for fault in FAULTS:
            run.suffer(fault)
        held, wrong = run.finish(4000)
    assert {kind: amount for kind, amount in wrong.items() if amount} == {}
    assert min(held["answers"], held["sent again"], held["bad messages"], held["events revisited"]) > 20
