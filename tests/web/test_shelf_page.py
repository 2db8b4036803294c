"""The shelf and the overview, in Chromium against the real command."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, fill_in, pick, tab_to, use
from tests.web.conftest import SIZES

pytestmark = pytest.mark.browser

VOUCHERS = [f"my gift voucher will not redeem, attempt {number}x" for number in range(9)]
FLIGHTS = [f"flight delayed by {number}h" for number in range(4)]


@pytest.fixture
def service(start):
    """Thirteen events on the shelf, in two groups."""
    service = start()
    service.ask(*VOUCHERS, *FLIGHTS)
    service.hire("first").abstain(13)
    return service


def events_with(service, source):
    return {key: record["label"] for key, record in service.current().items() if record["source"] == source}


def decide(page, button):
    pick(page, "Label…", "money")
    page.get_by_label("Reason").fill("Vouchers are money.")
    page.get_by_role("button", name=button).click()


def test_a_group_decision_and_its_reversal(service, visit):
    page = visit(service.hire("second", decides=True).link)
    page.get_by_role("link", name="Shelf").click()
    expect(page.locator(".groups .size")).to_have_text(["9", "4"])
    expect(page.locator(".group .words")).to_contain_text("gift")
    page.get_by_label(VOUCHERS[0]).uncheck()
    decide(page, "Decide 8 events")
    expect(page.locator(".decisions li")).to_contain_text("8 events · second")
    assert events_with(service, "queried") == {f"e{number}": "money" for number in range(1, 9)}

    colleague = visit(service.hire("third").link)
    expect(colleague.locator(".guidelines")).to_contain_text("Vouchers are money.")

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Reverse").click()
    expect(page.locator(".decisions li")).to_contain_text("Reversed by second")
    assert events_with(service, "queried") == {}
    assert len(events_with(service, "abstained")) == 13
    expect(page.locator(".groups .size")).to_have_text(["9", "4"])
    expect(colleague.locator(".guidelines")).not_to_contain_text("Vouchers are money.")


def test_an_open_group_follows_the_shelf_and_a_draft_never_passes_to_another(service, visit):
    lead = service.hire("second", decides=True)
    pages = [visit(lead.link, **size) for size in SIZES.values()]
    for page in pages:
        use(page, "link", "Shelf")
        pick(page, "Label…", "money")
        fill_in(page, "Reason", "Vouchers are money.")
        tab_to(page.locator(".groups button").last).press("Enter")
        expect(page.locator(".group h2")).to_have_text("4 similar events")
        expect(page.get_by_label("Reason")).to_have_value("")
        use(page, "button", "Decide 4 events")
        expect(page.get_by_role("alert")).to_have_text("Choose a label.")

        tab_to(page.locator(".groups button").first).press("Enter")
        pick(page, "Label…", "money")
        fill_in(page, "Reason", "   \n")
        expect(page.get_by_role("alert")).to_contain_text("Give a reason.")
        expect(page.locator(".decide")).to_contain_text("This costs no answers.")
        fill_in(page, "Reason", "Vouchers.")
        tab_to(page.get_by_label(VOUCHERS[0])).press("Space")
    refused = lead.post("decisions", json={"id": "a", "event_ids": ["e1"], "label": "other", "reason": " "})
    assert refused.json() == {"detail": "The reason is blank."}

    lead.call("decisions", id="a", event_ids=["e1", "e2"], label="other", reason="Spam.")
    service.ask(*(f"my gift voucher will not redeem, attempt {number}y" for number in range(3)))
    lead.abstain(3)
    for page in pages:
        expect(page.get_by_role("button", name="Decide 9 events")).to_be_visible()
        expect(page.locator(".examples li")).to_have_count(10)
        expect(page.locator(".examples")).not_to_contain_text(VOUCHERS[1])
        expect(page.get_by_label(VOUCHERS[0])).to_be_focused()
        check_accessible(page)

    use(pages[0], "button", "Decide 9 events")
    expect(pages[0].locator(".decisions li").first).to_contain_text("moneyVouchers.9 events")
    lead.call("decisions", id="b", event_ids=["e0"], label="other", reason="Spam too.")
    expect(pages[1].locator(".group h2")).to_have_text("4 similar events")
    expect(pages[1].get_by_label("Reason")).to_have_value("")


def test_several_groups_are_decided_as_one_unseen_events_included(service, visit):
    page = visit(service.hire("second", decides=True).link)
    page.get_by_role("link", name="Shelf").click()
    page.locator(".groups input:not(:checked)").click()
    expect(page.locator(".more")).to_have_text("Show 1 more, ticked too")
    decide(page, "Decide 13 events")
    expect(page.locator(".shelf")).to_contain_text("The shelf is empty")
    assert len(events_with(service, "queried")) == 13


def test_the_labelling_view_offers_a_pile_and_only_a_decider_gets_the_form(service, visit):
    labeller, decider = visit(service.hire("second").link), visit(service.hire("third", decides=True).link)
    for page in (labeller, decider):
        page.get_by_role("button", name="See them together").click()
        expect(page.locator("dialog .examples li")).to_have_count(9)
    expect(labeller.locator("dialog form")).to_have_count(0)
    decide(decider, "Decide 9 events")
    expect(decider.locator("dialog")).to_be_hidden()
    expect(decider.locator(".guidelines")).to_contain_text("Vouchers are money.")
    assert len(events_with(service, "queried")) == 9


def test_search_and_correct_on_a_phone(service, visit):
    page = visit(service.hire("second").link, viewport={"width": 360, "height": 740})
    for view, part in (("Label", ".offer"), ("Shelf", ".examples"), ("Overview", ".figures")):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator(part).first).to_be_visible()
        assert page.locator("html").evaluate("page => page.scrollWidth") == 360
    expect(page.locator(".figures")).to_contain_text("On the shelf13")
    page.get_by_role("link", name="History").click()
    page.get_by_label("Search events").fill("delayed 2h")
    page.keyboard.press("Enter")
    expect(page.locator(".results .passage")).to_contain_text([FLIGHTS[2]])
    expect(page.locator(".results li")).to_have_count(1)
    pick(page, "Correct…", "other")
    expect(page.locator(".results .tag")).to_have_text("other")
    assert events_with(service, "queried") == {"e11": "other"}
