"""The proofs topic: what a consumer downstream can tell from it."""

import pytest

from tests.support.commands import epical
from tests.support.tickets import ticket_lines

pytestmark = pytest.mark.kafka

LEARNER = 'model = "linear"\ntarget_error = 0.15'
ORACLE = 'kind = "simulated"'


def covered(service, proof):
    """By the manual's rule."""
    newest = {record["id"]: record for record in service.records("labels")}.values()
    return sum(
        each["source"] == "imputed" and each["model_version"] < proof["before_version"] for each in newest
    )


def keys(service):
    return [key for key, _ in service.broker.read(service.topics.proofs)]


def test_each_proof_is_written_once_across_a_kill_and_goes_with_a_restored_state(make_service, tmp_path):
    lines, backup = ticket_lines(2400), tmp_path / "backup.jsonl"
    service = make_service(learner=f"{LEARNER}\nprove_after = 1000", oracle=ORACLE).start()
    task = "--task", service.task_file
    service.send("events", lines[:1100])
    service.reaches("proofs_total", 1)
    service.reaches("events_total", 1100)
    (first,) = service.records("proofs")
    assert (first["number"], first["verdict"], first["events"]) == (1, "confirmed", covered(service, first))
    assert service.metric("target_verdict", window="all", verdict="confirmed") == 1
    backup.write_bytes(epical("export", *task, "--format", "state").stdout)

    service.send("events", lines[1100:])
    service.reaches("events_total", 1101)
    service.kill()
    service.start().reaches("proofs_total", 2)
    assert keys(service) == [b"1", b"2"]
    proofs = service.records("proofs")
    assert covered(service, proofs[1]) == sum(proof["events"] for proof in proofs)

    service.stop()
    epical("restore", backup, *task, "--replace")
    service.start().reaches("proofs_total", 2)
    assert keys(service) == [b"1", b"2", b"2", b"2"]
    assert service.records("proofs")[2] is None


def test_a_learner_proves_the_labels_of_a_scorer(make_service):
    lines, table = ticket_lines(1500), f"{LEARNER}\nprove_after = 1500"
    learner = make_service(learner=table, oracle=ORACLE).start("--role", "learner")
    make_service(learner.task_file).start("--role", "scorer")
    learner.send("events", lines[:400])
    learner.reaches("current_labels", 1, source="imputed")
    learner.send("events", lines[400:])
    learner.reaches("proofs_total", 1)
    (proof,) = learner.records("proofs")
    assert (proof["verdict"], proof["events"]) == ("confirmed", covered(learner, proof))
    assert learner.metrics("proved_labels", "unproved_labels") == [proof["events"], 0]
    assert learner.metric("target_verdict", window="all", verdict="confirmed") == 1
