"""People who come with no name of their own: a crowd worker, and a visitor to the demo."""

import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.commands import EPICAL, epical
from tests.support.labelling import Client

INVITATION = "an-invitation-for-the-test"
CROWD = '[[oracles]]\nkind = "crowd"\ninvitations_file = "invitations.txt"'


@pytest.mark.browser
def test_a_crowd_worker_joins_labels_and_can_do_nothing_else(start, visit, tmp_path):
    (tmp_path / "invitations.txt").write_text(INVITATION)
    service = start(tables=CROWD)
    service.ask("what is the fee")
    service.hire("first").abstain(1)
    page = visit(f"{service.url}/join/crowd#invitation=wrong")
    expect(page.locator("main")).to_contain_text("not valid")

    page.goto(f"{service.url}/join/crowd#invitation={INVITATION}")
    expect(page.locator(".stage")).to_contain_text("what is the fee")
    expect(page.get_by_role("link")).to_have_count(0)
    page.keyboard.press("1")
    expect(page.locator(".saving")).to_have_text("1 saved")
    # Prolific can only use the query string.
    by_query = visit(f"{service.url}/join/crowd?invitation={INVITATION}")
    expect(by_query.locator(".stage")).to_contain_text("No question needs your vote")

    admission = httpx.post(f"{service.url}/api/join/crowd", json={"params": {"invitation": INVITATION}})
    worker = Client(service.url, admission.json()["token"])
    assert worker.post("oracles/human/lease", json={}).status_code == 403
    assert {worker.get(path).status_code for path in ("groups", "events", "overview", "decisions")} == {403}


@pytest.mark.browser
def test_undo_is_off_once_a_vote_has_been_counted(start, visit, tmp_path):
    (tmp_path / "invitations.txt").write_text(f"{INVITATION}-1\n{INVITATION}-2")
    service = start(tables=CROWD)
    service.ask("what is the fee")
    service.hire("first").abstain(1)
    first, second = (visit(f"{service.url}/join/crowd#invitation={INVITATION}-{n}") for n in (1, 2))
    for page in (first, second):
        expect(page.locator(".stage")).to_contain_text("what is the fee")
        page.keyboard.press("1")
        expect(page.locator(".saving")).to_have_text("1 saved")
        expect(page.get_by_role("button", name="Undo")).to_be_enabled(enabled=page is first)
    expect(first.get_by_role("button", name="Undo")).to_be_disabled()
    assert service.current()["e0"]["oracle"] == "crowd"


@pytest.mark.browser
def test_the_demos_visitor_is_the_oracle_and_is_not_shown_the_truth(visit):
    command = [EPICAL, "demo", "--human", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            page = visit(re.fullmatch(r"Labelling page: (\S+)\n", demo.stderr.readline())[1])
            expect(page.locator(".stage dt")).to_have_text(["channel", "plan", "earlier_tickets"])
            page.keyboard.press("1")
            expect(page.locator(".saving")).to_have_text("1 saved")
            page.get_by_role("link", name="Overview").click()
            expect(page.locator(".plots .series").first).to_be_attached()
        finally:
            demo.terminate()
    assert demo.returncode == 0


def test_a_port_in_use_is_named(start, tmp_path):
    service = start()
    second = epical("label", "-", "--task", service.task_file, "--state", tmp_path / "second", status=1)
    assert f"127.0.0.1:{service.port}: Address already in use" in second.stderr
