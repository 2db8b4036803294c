"""Replicas that differ from the others are named."""

from contextlib import closing

import pytest

from epical.doctor.replicas import check_replicas
from epical.task.file import load_task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.replicas import Replica, disagreements, read_replicas
from epical.transport.kafka.transport import state_lease
from tests.support.commands import eventually

USUAL = Replica("learner", "0.3.0+a", "a", "1", "first")


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ({"role": "single"}, "runs without --role, but first (process 1) with --role learner"),
        ({"release": "0.3.0+b", "task": "b"}, "runs release 0.3.0+b, but first (process 1) runs 0.3.0+a"),
        ({"task": "b"}, "runs another task than first (process 1)"),
    ],
)
def test_the_one_that_differs_is_named_even_if_it_is_the_oldest(odd, words):
    alike = [USUAL, USUAL._replace(role="scorer", host="second")]
    assert list(disagreements(alike)) == []
    assert list(disagreements([USUAL._replace(host="odd", **odd), *alike])) == [f"odd (process 1) {words}"]


@pytest.mark.kafka
def test_the_log_and_the_doctor_name_a_standby_in_its_old_role_and_one_of_an_old_release(
    make_service, admin, first_release
):
    single = make_service().start()
    task, named = load_task(single.task_file), f"(process {single.process.pid})"
    learner = make_service(single.task_file).launch("--role", "learner")
    scorer = make_service(single.task_file).launch("--role", "scorer")
    scorer.until(lambda: f"{named} runs without --role" in scorer.log)
    for service in (single, learner):
        service.until(lambda service=service: "Replicas differ" in service.log)
    (finding,) = check_replicas(admin, clients := Clients(task.kafka), task)
    assert (finding.level, f"{named} without --role" in finding.seen) == ("problem", True)

    scorer.stop()
    learner.stop()
    with closing(state_lease(clients, task)) as command:
        eventually(lambda: command.partitions() is not None)
        assert [each.process for each in read_replicas(clients, admin, task)] == [str(single.process.pid)]
    make_service(single.task_file, first_release).launch()
    single.until(lambda: "runs release 0.2.0 or earlier" in single.log)
