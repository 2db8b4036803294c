"""What the overview says of a stream's proofs."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible
from tests.support.commands import eventually
from tests.support.core import requests
from tests.support.labelling import PageService

pytestmark = pytest.mark.browser

LEARNER = '[learner]\nmodel = "linear"\ntarget_error = 0.2\nprove_after = 800'
REFERENCE = '[[oracles]]\nkind = "simulated"\ntruth = "truth"\naudits = true'
NARROW = {"width": 360, "height": 740}


def test_it_tells_what_is_proved_what_waits_and_why(tmp_path, visit):
    service, events = PageService(tmp_path, tables=LEARNER), requests(1000)
    task = service.task_file.read_text()
    service.task_file.write_text(task.replace("[[oracles]]", f"{REFERENCE}\n[[oracles]]"))
    with service:
        lead = service.hire("lead", decides=True)
        service.send(events[:900])
        eventually(lambda: lead.call("overview")["proofs"])
        service.send(events[900:])
        eventually(lambda: lead.call("overview")["events"] == 1000)
        overview, page = lead.call("overview"), visit(lead.link, viewport=NARROW)
        (proof,), period = overview["proofs"], overview["period"]
        page.get_by_role("link", name="Overview").click()
        headline, card = page.locator(".trust h2"), page.locator(".proofs")
        expect(headline).to_have_text("The labels proved so far meet the target of at most 20% wrong.")
        expect(card).to_contain_text(f"Of the {proof['events']} labels proved so far")
        expect(card).to_contain_text(f"Still to be proved: {period['unproved']} labels. They are too few")
        expect(card.locator("tbody .tag")).to_have_text("proved")
        expect(page.locator(".span").first).to_contain_text(f"Of {proof['events']} unchecked labels")
        check_accessible(page)

        def show():
            for view in ("Shelf", "Overview"):
                page.get_by_role("link", name=view, exact=True).click()

        page.route("**/api/overview", lambda route: route.fulfill(json=overview))
        proof |= {"verdict": "unproven", "obstacle": "events_gone"}
        show()
        expect(headline).to_contain_text("Proof 1 did not reach the target: its labels needed correcting")
        period |= {"phase": "proving", "obstacle": "budget"}
        show()
        expect(headline).to_have_text("A proof cannot go on for now: the budget is spent.")
        expect(card).to_contain_text("Proof 1 did not reach")
