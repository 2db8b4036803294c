"""An undo brings the event back or says why not, and "saved" always means that the answer stands."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, use
from tests.support.commands import eventually
from tests.support.labelling import PageService

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"tables": "[learner]\npassive = true", "web": "requests_per_second = 1000"}
    with PageService(tmp_path_factory.mktemp("undo"), **settings) as running:
        yield running


def ask_one(service):
    event_id = f"e{len(service.current())}"
    service.ask(event_id)
    return event_id


def answers(page, event_id, key):
    expect(page.locator(".stage .passage")).to_contain_text(event_id)
    page.keyboard.press(key)


def test_an_answer_that_no_longer_stands_is_never_called_saved(service, visit, size):
    event_id = ask_one(service)
    labeller = service.hire(f"of {event_id}")
    first = visit(labeller.link, **size)
    answers(first, event_id, "1")
    expect(first.locator(".saving")).to_have_text("1 saved")
    (stale,) = labeller.call("oracles/human/answers")
    second = visit(labeller.link, **size)
    expect(second.locator(".recent li")).to_have_count(1)
    second.keyboard.type("u2")
    expect(second.locator(".saving")).to_have_text("1 saved")

    first.keyboard.type("u1")
    expect(first.locator(".notice")).to_contain_text("labelled by someone else or on another page")
    expect(first.locator(".recent li")).to_have_count(0)
    again = labeller.post("oracles/human/answer", json={"item_id": stale["item"]["id"], "label": "money"})
    assert (again.status_code, service.current()[event_id]["label"]) == (409, "other")

    service.hire("lead", decides=True).call("corrections", event_id=event_id, label="money")
    use(second, "button", "See all, or change one")
    expect(second.locator("dialog")).to_contain_text("It has been labelled again since")
    second.keyboard.press("Escape")
    second.keyboard.type("u2")
    expect(second.locator(".notice")).to_contain_text("corrected")
    (stale,) = labeller.call("oracles/human/answers")
    again = labeller.post("oracles/human/answer", json={"item_id": stale["item"]["id"], "label": "other"})
    assert (again.status_code, service.current()[event_id]["label"]) == (409, "money")


def test_a_skipped_item_that_a_colleague_holds_stays_theirs(service, visit, size):
    event_id = ask_one(service)
    page, colleague = visit(service.hire(f"of {event_id}").link, **size), service.hire("colleague")
    answers(page, event_id, "s")
    (item,) = eventually(colleague.lease)
    page.keyboard.type("u1")
    expect(page.locator(".notice")).to_contain_text("has since gone to someone else")
    expect(page.locator(".stage")).to_contain_text("Other labellers")
    expect(page.locator(".saving")).to_be_empty()
    assert service.current()[event_id]["source"] == "provisional"
    check_accessible(page)
    colleague.answer(item, "other")
