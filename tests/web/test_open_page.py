"""A labelling view that stays open while the task and the service change."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, use
from tests.support.commands import eventually
from tests.support.core import requests
from tests.support.labelling import PageService
from tests.web.conftest import SIZES

pytestmark = pytest.mark.browser


def test_it_explains_itself_shows_progress_and_follows_new_labels(start, visit):
    service = start(tables='[descriptions]\nother = "Anything else"\n[learner]\ntarget_error = 0.05')
    service.send(requests(8))
    pages = [visit(service.link, **size) for size in SIZES.values()]
    for page in pages:
        progress = page.locator(".progress")
        expect(progress).to_contain_text("Answers given0Questions waiting8Labelled by the model0")
        expect(progress).to_contain_text("The model starts once")
        expect(progress).to_contain_text("Some events come twice")
        assert page.locator(".intro p").inner_text().count(".") == 3
        use(page, "button", "Got it")
        page.reload()
        expect(page.locator(".choice")).to_have_text(["1money", "2otherAnything else"])
        expect(page.locator(".intro")).to_have_count(0)

    service.kill()
    task = service.task_file.read_text().replace('"money", "other"', '"money", "travel", "other"')
    service.task_file.write_text(task.replace("[descriptions]", '[descriptions]\ntravel = "Trips"'))
    service.start()
    expect(pages[0].locator(".notice")).to_contain_text("The labels have changed")
    for count, page in enumerate(pages, 1):
        expect(page.locator(".choice")).to_have_text(["1money", "2travelTrips", "3otherAnything else"])
        page.keyboard.press("2")
        expect(page.locator(".progress")).to_contain_text(f"Answers given{count}")
    answered = [each["label"] for each in service.current().values() if each["source"] == "queried"]
    assert answered == ["travel"] * len(pages)


def test_a_labeller_in_a_task_with_only_a_crowd_may_browse(tmp_path, visit):
    (tmp_path / "invitations").write_text("the-first-invitation\nthe-second-invitation")
    service = PageService(tmp_path, oracle='invitations_file = "invitations"')
    service.task_file.write_text(service.task_file.read_text().replace('"human"', '"crowd"'))
    with service:
        for size in SIZES.values():
            page = visit(service.hire("first").link, **size)
            expect(page.locator("#views a")).to_have_text(["Shelf", "History", "Overview"])
            use(page, "link", "Shelf")
            check_accessible(page)


@pytest.mark.kafka
def test_keys_that_are_pressed_around_a_failover_count_once(start, visit, broker):
    """The new process has the address of the old, as behind the stack's proxy, and none of its files."""
    labels = ["money", "weather", *(f"topic {number}" for number in range(20))]
    service = start(labels=labels, broker=broker, tables="[learner]\npassive = true")
    service.ask(*(f"e{number}" for number in range(8)))
    page, lost = visit(service.hire("first").link), []
    first = page.locator(".stage .passage").inner_text()
    page.keyboard.type("money\n")
    expect(page.locator(".saving")).to_have_text("1 saved")

    # The undo is committed, and the process dies before the page hears so.
    page.route("**/undo", lambda route: lost.append((route, route.fetch())), times=1)
    page.keyboard.press("<")
    route, reply = eventually(lambda: page.title() and lost)[0]
    assert reply.ok
    service.kill()
    route.abort()
    page.keyboard.type("weather\n")
    second = page.locator(".stage .passage").inner_text()
    page.keyboard.type("topic 12\n")
    expect(page.locator(".saving")).to_contain_text("2 not saved yet")
    for file in service.folder.glob("*.sqlite*"):
        file.unlink()

    service.start()
    expect(page.locator(".saving")).to_have_text("2 saved")
    answered = [(each["id"], each["label"]) for each in service.records() if each["source"] == "queried"]
    assert answered == [(first, "money"), (first, "weather"), (second, "topic 12")]
    page.reload()
    expect(page.locator(".front .choice")).to_have_count(5)
