"""The labelling view, in Chromium against the real command."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import pick

pytestmark = pytest.mark.browser

TEXTS = [f"request about {thing}" for thing in ("fees", "rain", "loans", "music", "taxes", "trains", "cats")]
DOT = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def shown(page):
    """The id of the event on the screen."""
    return f"e{TEXTS.index(page.locator('.stage .passage').inner_text())}"


def press(page, key):
    event_id = shown(page)
    page.keyboard.press(key)
    return event_id


def saved(page, count):
    expect(page.locator(".saving")).to_have_text(f"{count} saved")


def test_labelling_by_keyboard(start, visit):
    service = start()
    page = visit(service.link)
    expect(page.locator(".stage")).to_contain_text("No question is open")
    expect(page.locator(".guidelines")).to_contain_text("Fees are about money.")
    assert "token" not in page.url
    service.ask(*TEXTS[:4])
    money, other, unsure, skipped = (press(page, key) for key in "12is")
    saved(page, 3)
    expect(page.locator(".stage")).to_contain_text("You skipped all that is left (1)")
    outcomes = {key: (record["source"], record["label"]) for key, record in service.current().items()}
    assert outcomes[money] == ("queried", "money")
    assert outcomes[other] == ("queried", "other")
    assert outcomes[unsure] == ("abstained", None)
    assert outcomes[skipped][0] == "provisional"


def test_undo_publishes_a_revision_and_shows_the_event_again(start, visit):
    service = start()
    service.ask(*TEXTS)
    page = visit(service.link)
    event_id = press(page, "1")
    page.keyboard.press("u")
    expect(page.locator(".recent")).to_be_empty()
    assert press(page, "2") == event_id
    saved(page, 1)
    records = [record for record in service.records() if record["id"] == event_id]
    assert [record["source"] for record in records] == ["provisional", "queried", "provisional", "queried"]
    assert [(record["revision"], record["label"]) for record in records[1::2]] == [(1, "money"), (3, "other")]


def test_the_next_item_is_there_while_the_service_is_away_and_the_answer_follows(start, visit):
    service = start()
    service.ask(*TEXTS)
    page = visit(service.link)
    first = shown(page)
    service.kill()
    page.keyboard.press("2")
    assert shown(page) != first
    expect(page.locator(".saving")).to_contain_text("1 not saved yet")
    service.start()
    saved(page, 1)
    assert service.current()[first]["label"] == "other"


def test_two_labellers_never_see_the_same_event(start, visit):
    service = start()
    service.ask(*TEXTS[:6])
    pages = [visit(service.hire(name).link) for name in ("first", "second")]
    assert shown(pages[0]) != shown(pages[1])
    given = {
        press(page, key): label
        for page, key, label in zip(pages * 3, "12" * 3, ["money", "other"] * 3, strict=True)
    }
    for page in pages:
        saved(page, 3)
    assert {key: record["label"] for key, record in service.current().items()} == given


def test_an_expired_lease_passes_on_and_the_late_answer_does_not_replace_the_colleagues(start, visit):
    service = start(oracle="lease_seconds = 2")
    service.ask(TEXTS[0])
    away = visit(service.hire("first").link)
    assert shown(away) == "e0"
    present = visit(service.hire("second").link)
    assert press(present, "2") == "e0"
    saved(present, 1)
    press(away, "1")
    expect(away.locator(".notice")).to_contain_text("Not saved. That event has since been labelled")
    assert service.current()["e0"]["label"] == "other"


def test_markup_stays_text_in_every_view(start, visit):
    markup = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script><u>&amp;</u>"
    service = start(labels=[markup, "other"])
    service.send([{"id": markup, "text": markup, markup: "<u>", "photo": DOT, "account": 2**63 - 1}])
    page = visit(service.link)

    def stays_text(selector):
        expect(page.locator(selector).first).to_contain_text(markup)
        assert page.locator("main :is(script, u, img:not([alt=photo]))").count() == 0
        assert page.title() != "run"

    stays_text(".stage")
    expect(page.locator(".stage")).to_contain_text(str(2**63 - 1))
    expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 1)
    page.keyboard.press("i")
    saved(page, 1)
    page.get_by_role("link", name="Shelf").click()
    stays_text(".examples")
    pick(page, "Label…", markup)
    page.get_by_label("Reason").fill(markup)
    page.get_by_role("button", name="Decide").click()
    stays_text(".decisions .reason")
    page.get_by_role("link", name="History").click()
    stays_text(".results .record")
    page.get_by_role("link", name="Label", exact=True).click()
    stays_text(".guidelines")


def test_no_token_or_a_revoked_one_shows_nothing(start, visit):
    service = start()
    service.ask(*TEXTS)
    expect(visit(service.url).locator("main")).to_contain_text("Open your own link")
    page = visit(service.hire("first").link)
    shown(page)
    (service.folder / "labellers.json").unlink()
    page.keyboard.press("1")
    expect(page.locator("main")).to_contain_text("Open your own link")
    assert {record["source"] for record in service.records()} == {"provisional"}
