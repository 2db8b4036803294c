"""A file's run with a crowd of three, of whom one never comes."""

import pytest

from tests.support.commands import epical, eventually, records_of
from tests.support.labelling import PageService, join

INVITATIONS = [f"invitation-number-{number}" for number in range(3)]
CROWD = 'kind = "crowd"\ninvitations_file = "invitations.txt"\nvote_cost = 1'


@pytest.mark.parametrize("options", [[], ["--in-order"]], ids=["pool", "stream"])
def test_a_time_out_fails_the_run_until_the_votes_that_it_keeps_are_enough(tmp_path, options):
    (tmp_path / "invitations.txt").write_text("\n".join(INVITATIONS))
    (tmp_path / "events.jsonl").write_text('{"text": "a fee"}\n{"text": "a loan"}\n')
    service, label = PageService(tmp_path), ["label", tmp_path / "events.jsonl", *options]
    service.task_file.write_text(service.task_file.read_text().replace('kind = "human"', CROWD))

    def vote_and_then_time_out(invitation, status):
        try:
            worker = join(service.start(*label).url, invitation)
            for _ in range(2):
                (item,) = eventually(lambda: worker.call("oracles/crowd/lease", count=1)["items"])
                worker.call("oracles/crowd/answer", item_id=item["id"], label="money")
        finally:
            service.kill()
        place = ["--task", service.task_file, "--state", tmp_path / "state"]
        return epical(
            *label, *place, status=status, environment={"EPICAL_ORACLES__0__TIMEOUT_SECONDS": "0.001"}
        )

    one_vote = vote_and_then_time_out(INVITATIONS[0], status=1)
    assert "2 questions timed out, and the model has only guesses for 2 rows" in one_vote.stderr
    two_votes = vote_and_then_time_out(INVITATIONS[1], status=0)
    newest = {record["id"]: (record["source"], record["label"]) for record in records_of(two_votes.stdout)}
    assert list(newest.values()) == [("queried", "money")] * 2
    assert "Oracle crowd cost 4.00" in two_votes.stderr
