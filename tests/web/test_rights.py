"""The page offers each person only what the API lets them do, and access ends when it is taken away."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from epical.web.labellers import editing_labellers
from tests.support.browsing import check_accessible, use
from tests.support.commands import eventually
from tests.support.labelling import join

SPECIALIST = '[[oracles]]\nkind = "human"\nname = "specialist"\n[learner]\npassive = true'
CROWD = '[[oracles]]\nkind = "crowd"\ninvitations_file = "invitations.txt"'
INVITATIONS = [f"invitation-number-{number}" for number in range(3)]


@pytest.mark.browser
def test_only_someone_who_decides_is_offered_or_allowed_anothers_label(start, visit):
    service = start(tables=SPECIALIST)
    service.ask("own", "colleagues", "corrected", "open")
    labeller, colleague = (service.hire(name, oracles=["human"]) for name in ("labeller", "colleague"))
    lead = service.hire("lead", decides=True, oracles=["specialist"])
    items = {}
    for person in (labeller, colleague, labeller):
        (item,) = eventually(person.lease)
        person.answer(item, "money")
        items[item["fields"]["text"]] = item
    ids = {each["fields"]["text"]: each["id"] for each in lead.call("events")}
    own, colleagues, corrected = items
    lead.call("corrections", event_id=ids[corrected], label="other")
    assert service.current()[ids[corrected]]["oracle"] == "specialist"

    page = visit(labeller.link)
    expect(page.locator(".recent .gist")).to_have_text([own])  # What Undo reaches.
    use(page, "button", "See all, or change one")
    expect(page.locator("dialog li")).to_have_count(2)
    expect(page.locator("dialog li:has(button) .passage p")).to_have_text([own])
    page.keyboard.press("Escape")
    use(page, "link", "History")
    expect(page.locator(".results li:has(.locked) .passage p")).to_have_text([corrected, colleagues])
    expect(page.locator(".results .actions")).to_have_count(2)
    check_accessible(page)

    before = service.records()
    for text in (colleagues, corrected):
        assert labeller.post("corrections", json={"event_id": ids[text], "label": "other"}).status_code == 403
    item_id = items[corrected]["id"]
    assert labeller.post("oracles/human/undo", json={"item_id": item_id}).status_code == 409
    assert labeller.post("oracles/human/answer", json={"item_id": item_id, "label": None}).status_code == 409
    assert service.records() == before
    labeller.call("corrections", event_id=ids[own], label="other")
    assert service.current()[ids[own]]["oracle"] == "human"
    assert all(each["may_correct"] for each in lead.call("events"))


def test_a_labeller_who_is_revoked_while_the_service_is_stopped_loses_their_items(start):
    service = start()
    service.ask("what is the fee")
    leaver, colleague = service.hire("leaver"), service.hire("colleague")
    (held,) = eventually(leaver.lease)
    service.kill()
    with editing_labellers(service.folder / "labellers.json") as labellers:
        del labellers["leaver"]
    service.start()
    assert [item["fields"] for item in colleague.lease()] == [held["fields"]]


@pytest.mark.browser
def test_a_deleted_invitation_ends_all_access_until_it_is_back_and_the_lead_sees_who_is_missing(
    start, visit, tmp_path
):
    file = tmp_path / "invitations.txt"
    file.write_text("\n".join(INVITATIONS))
    service = start(tables=CROWD)
    service.ask("what is the fee")
    (lead := service.hire("lead")).abstain(1)
    page = visit(f"{service.url}/join/crowd#invitation={INVITATIONS[0]}")
    expect(page.locator(".stage")).to_contain_text("what is the fee")
    worker = join(service.url, INVITATIONS[0])

    file.write_text("\n".join(INVITATIONS[1:]))
    for path, methods in httpx.get(f"{service.url}/openapi.json").json()["paths"].items():
        for method in methods if "/join/" not in path else ():
            url = service.url + re.sub(r"\{\w+\}", "crowd", path)
            assert worker.request(method, url, json={}).status_code == 401, path
    expect(page.locator("main")).to_contain_text("Your invitation is not valid")
    expect(page.get_by_role("button")).to_have_count(0)

    file.write_text("\n".join(INVITATIONS))
    expect(page.locator(".stage")).to_contain_text("what is the fee")
    page.keyboard.press("1")
    expect(page.locator(".saving")).to_have_text("1 saved")
    second = join(service.url, INVITATIONS[1])
    (item,) = second.call("oracles/crowd/lease", count=1)["items"]
    second.call("oracles/crowd/answer", item_id=item["id"], label="money")
    overview = visit(lead.link)
    use(overview, "link", "Overview")
    expect(overview.locator(".stuck")).to_contain_text("not here: line 3 of the invitations file")
    expect(overview.locator(".todo")).to_contain_text("Waiting for others to answer: 1 question.")
    check_accessible(overview)
