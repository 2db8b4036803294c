"""Slips of the hand, second devices and signing out, at both sizes. Each test has a labeller of its own."""

import uuid

import pytest
from playwright.sync_api import expect

from epical.web.labellers import editing_labellers
from tests.support.browsing import check_accessible, pick, tab_to, use
from tests.support.commands import eventually
from tests.support.labelling import PageService

pytestmark = pytest.mark.browser

LABELS = [f"topic {number}" for number in range(30)]
WEB = "requests_per_second = 1000\nshortlist = 0"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"labels": LABELS, "tables": "[learner]\npassive = true", "web": WEB}
    with PageService(tmp_path_factory.mktemp("answering"), **settings) as running:
        running.ask(*(f"e{number}" for number in range(80)))
        yield running


@pytest.fixture
def labeller(service):
    client = service.hire(name := uuid.uuid4().hex[:8])
    client.name = name
    yield client
    client.post("oracles/human/release", json={})


def shown(page):
    return page.locator(".stage .passage").inner_text()


def saved(page, count):
    expect(page.locator(".saving")).to_have_text(f"{count} saved")


def given(labeller):
    return [
        (each["item"]["fields"]["text"], each["label"]) for each in labeller.call("oracles/human/answers")
    ]


def is_free(service, event_id):
    """Whether a colleague who asks for everything is dealt this event."""
    colleague, dealt = service.hire("colleague"), []
    while items := colleague.call("oracles/human/lease", count=10, seat=f"s{len(dealt)}")["items"]:
        dealt += (item["fields"]["text"] for item in items)
    colleague.post("oracles/human/release", json={})
    return event_id in dealt


def test_a_double_tap_and_a_space_after_it_give_one_answer(labeller, visit, size):
    page = visit(labeller.link, **size)
    first = shown(page)
    page.clock.set_fixed_time(1e9)  # However slow this machine, the two taps are quick ones.
    button = page.get_by_role("button", name="topic 1", exact=True)
    if size.get("has_touch"):
        button.tap()
        button.tap()
    else:
        button.dblclick()
    page.clock.set_fixed_time(1e9 + 5)
    second = shown(page)
    page.keyboard.press("Space")
    page.keyboard.press("3")
    saved(page, 2)
    assert given(labeller) == [(second, "topic 2"), (first, "topic 1")]


def test_a_key_straight_after_undo_labels_the_event_that_came_back_also_after_a_reload(labeller, visit, size):
    page = visit(labeller.link, **size)
    first, held_back = shown(page), []
    page.route("**/undo", lambda route: held_back.append(route))
    page.keyboard.type("1<2")
    eventually(lambda: shown(page) and held_back)[0].continue_()
    page.unroute("**/undo")
    eventually(lambda: shown(page) and given(labeller) == [(first, "topic 1")])
    saved(page, 1)

    page.reload()
    expect(page.locator(".recent li")).to_have_text([f"{first}topic 1"])
    page.keyboard.type("<3")
    saved(page, 1)
    assert given(labeller) == [(first, "topic 2")]
    use(page, "button", "See all, or change one")
    pick(page, "Change…", "topic 7")
    expect(page.locator("dialog .tag")).to_have_text("topic 7")
    assert given(labeller) == [(first, "topic 7")]
    check_accessible(page)


def test_escape_brings_the_whole_list_of_labels_back(labeller, visit, size):
    page = visit(labeller.link, **size)
    first = shown(page)
    page.keyboard.type("/topic 29")
    expect(page.locator(".choice:visible")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.locator(".choice:visible")).to_have_count(30)
    check_accessible(page)
    tab_to(page.locator(".all .choice").first)
    for key in ["ArrowRight"] * 12 + ["Enter"]:
        page.keyboard.press(key)
    saved(page, 1)
    assert given(labeller) == [(first, "topic 12")]


def test_two_devices_get_different_items_which_pass_on_at_sign_out_and_revocation(
    service, labeller, visit, size
):
    page, device = visit(labeller.link, **size), visit(labeller.link, **size)
    tab = page.context.new_page()
    tab.goto(f"{service.url}/#token={labeller.token[:-2]}")
    expect(tab.locator(".notice")).to_contain_text(f"still signed in as {labeller.name}")
    held = [shown(each) for each in (page, tab, device)]
    assert len(set(held)) == 3
    assert not is_free(service, held[0])
    use(device, "link", "Overview")
    eventually(lambda: is_free(service, held[2]), seconds=30)
    use(device, "link", "Label")

    use(page, "button", "Sign out")
    for each in (page, tab):
        expect(each.locator("main")).to_contain_text("Open your own link")
    eventually(lambda: is_free(service, held[0]) and is_free(service, held[1]), seconds=30)

    device.reload()
    last = shown(device)
    assert not is_free(service, last)
    with editing_labellers(service.folder / "labellers.json") as labellers:
        del labellers[labeller.name]
    assert is_free(service, last)
    expect(device.locator("main")).to_contain_text("Open your own link")
