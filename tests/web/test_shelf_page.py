"""The shelf and the overview, in Chromium against the real command."""

import pytest
from playwright.sync_api import expect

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
    page.get_by_label("Label", exact=True).select_option("money")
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
    page.get_by_label("Correct to").select_option("other")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".results .tag")).to_have_text("other")
    assert events_with(service, "queried") == {"e11": "other"}
