"""A lead's day with one file, by keyboard alone and at both sizes: the end of the run, and coming back."""

import json
import shutil
import time
from collections import Counter
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, fill_in, pick, tab_to, use
from tests.support.commands import epical, records_of
from tests.support.core import requests
from tests.support.labelling import PageService

pytestmark = pytest.mark.browser

SETTINGS = {"tables": "[learner]\nmellowness = 0.01", "web": "requests_per_second = 1000"}
VOUCHERS = [
    "my gift card does not work",
    "the gift card I got for my birthday is empty",
    "how do I redeem a gift card",
    "can I use two gift cards on one order",
    "gift voucher code says invalid",
    "where do I enter my gift voucher",
    "my gift voucher has expired, can you extend it",
    "I lost my gift card, can I get a new one",
    "what is the balance on my gift card",
    "can a gift card be refunded",
    "the gift voucher was never emailed to my friend",
    "I want to buy a gift voucher for my sister",
    "is a gift card valid in your shops too",
    'the "thank you" gift voucher was refused at checkout',
]
FLIGHTS = ["flight delayed at the airport", "airport flight cancelled", "delayed flight, stuck at airport"]
COPIES = 3


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The folder of a run that has ended with events on its shelf. The answer about one event was a slip."""
    folder, events = tmp_path_factory.mktemp("day"), requests(300, first=100)
    with PageService(folder, **SETTINGS) as service:
        first = service.hire("first")
        service.ask(*VOUCHERS, *[VOUCHERS[0]] * COPIES, *FLIGHTS)
        first.abstain(len(VOUCHERS + FLIGHTS))
        assert [group["size"] for group in first.call("groups")["groups"]] == [14 + COPIES, 3]
        truth, slip = {event["text"]: event["truth"] for event in events}, None
        service.send(events)
        service.process.stdin.close()
        service.process.stdin = None
        with suppress(httpx.TransportError):  # The page goes with the run.
            while True:
                leased = first.post("oracles/human/lease", json={"count": 10})
                for item in leased.json().get("items", []):
                    label = truth.get(text := item["fields"]["text"])
                    if label == "other" and not slip:
                        label, slip = "money", text
                    first.post("oracles/human/answer", json={"item_id": item["id"], "label": label})
                time.sleep(0.05)
        assert service.process.wait() == 0
    return folder, slip


@pytest.fixture
def service(finished, tmp_path):
    """`epical review`, on a copy of that folder."""
    running = PageService(tmp_path, **SETTINGS)
    shutil.copytree(finished[0] / "state", tmp_path / "state")
    name = (finished[0] / "task.toml").read_text().split('"')[1]
    running.task_file.write_text(running.task_file.read_text().replace(running.name, name))
    yield running.start("review")
    running.kill()


def exported(service):
    done = epical("export", "--task", service.task_file, "--state", service.folder / "state")
    return {record["id"]: record for record in records_of(done.stdout)}


def settle_the_shelf(page):
    use(page, "link", "Shelf")
    expect(page.locator(".groups .size")).to_have_text([str(14 + COPIES), "3"])
    for is_split in (True, False):
        use(page, "checkbox", "Split into finer groups", "Space")
        expect(page.locator(".groups .size").nth(2)).to_be_visible(visible=is_split)
    pick(page, "Label…", "money")
    fill_in(page, "Reason", "Anything prepaid.")
    tab_to(page.locator(".groups input").last).press("Space")
    expect(page.get_by_label("Reason")).to_have_value("Anything prepaid.")
    expect(page.locator(".group h2")).to_have_text("20 similar events")
    expect(page.locator(".groups input").last).to_be_focused()
    check_accessible(page)
    use(page, "button", "Decide 20 events")
    expect(page.locator(".decisions li")).to_contain_text("moneyAnything prepaid.20 events")
    page.once("dialog", lambda dialog: dialog.accept())
    use(page, "button", "Reverse")
    expect(page.locator(".groups .size")).to_have_text([str(14 + COPIES), "3"])
    pick(page, "Label…", "money")
    fill_in(page, "Reason", "Vouchers are money.")
    use(page, "button", "Decide 17 events")
    expect(page.locator(".groups .size")).to_have_text(["3"])


def search_the_history(page):
    use(page, "link", "History")
    expect(page.locator(".results li")).to_have_count(20)
    page.locator(".results li:last-child").get_by_role("button", name="Correct…").focus()
    use(page, "button", "Show more")
    expect(page.locator(".results li")).to_have_count(40)
    page.reload()
    fill_in(page, "Search events", '"thank you" gift\n')
    fill_in(page, "Person", "first")
    expect(page.locator(".results .passage p")).to_have_text([VOUCHERS[-1]])
    check_accessible(page)
    use(page, "button", "Revisions of e13")
    expect(page.locator(".timeline li > div > :first-child")).to_have_text(
        [
            "It was put as a question",
            "first answered",
            "lead decided its group",
            "It went to the shelf",
            "lead decided its group",
        ]
    )
    check_accessible(page)
    page.keyboard.press("Escape")
    page.get_by_label("To", exact=True).fill("2001-01-01")
    expect(page.locator(".results")).to_have_text("No event matches.")


def review(page, slip):
    """Return the id of the imputed event that was corrected."""
    use(page, "link", "Review")
    with page.expect_response("**/review/imputed?label=money*"):
        expect(page.get_by_label("Labelled as")).to_contain_text("money")
        fill_in(page, "Labelled as", "money")
    expect(page.locator(".results .tag")).to_have_text(["money"] * 20)
    corrected = page.locator(".results .link").first.inner_text()
    pick(page, "Correct…", "other")
    expect(page.locator(".results .done .tag")).to_have_text("other")
    check_accessible(page)

    page.reload()
    use(page, "link", "Disputed")
    expect(page.locator(".results li", has_text=slip)).to_contain_text("would say “other”")
    row = page.locator(".results li", has_text=slip)
    tab_to(row.get_by_role("button", name="Correct…")).press("Enter")
    expect(page.locator("dialog .picker")).to_be_focused()
    page.keyboard.press("2")
    expect(row.locator(".tag")).to_have_text("other")

    page.reload()
    use(page, "link", "Team")
    expect(page.locator("tr", has_text="first")).to_contain_text("0% of 1")
    check_accessible(page)

    use(page, "link", "Guidelines")
    expect(page.locator("textarea")).to_have_value("Fees are about money.")
    fill_in(page, "money", "Fees, loans and cards")
    page.keyboard.press("Enter")
    expect(page.locator(".versions summary")).to_contain_text(["Version 2lead", "Version 1The task file"])
    check_accessible(page)
    use(page, "link", "Label")
    expect(page.locator(".choice small")).to_have_text(["Fees, loans and cards"])
    return corrected


def test_a_lead_comes_back_to_a_finished_file(finished, service, visit, size):
    lead = service.hire("lead", decides=True)
    page = visit(lead.link, color_scheme="dark" if size.get("is_mobile") else "light", **size)
    expect(page.locator(".banner")).to_contain_text("20 events on the shelf")
    settle_the_shelf(page)
    search_the_history(page)
    corrected = review(page, finished[1])

    use(page, "link", "Overview")
    records = exported(service)
    sources = Counter(record["source"] for record in records.values())
    in_order = [sources[source] for source in ("imputed", "queried", "abstained", "provisional")]
    expect(page.locator(".tally dd")).to_have_text(list(map(str, in_order)))
    expect(page.locator(".figures dt + dd").last).to_have_text("1")
    expect(page.locator(".todo")).to_contain_text("Decide 3 events on the shelf")
    expect(page.locator(".span h3")).to_have_text(["Proved", "Estimated"])
    check_accessible(page)

    drifted = lead.call("overview") | {"target_error": 0.02}
    drifted["error"] |= {"estimate": 0.01, "bound": 0.015, "verdict": "confirmed"}
    drifted["recent_error"] |= {"estimate": 0.2, "bound": 0.3, "verdict": "violated"}
    page.route("**/api/overview", lambda route: route.fulfill(json=drifted))
    expect(page.locator(".trust h2")).to_have_text("The recent labels miss the target of at most 2% wrong.")
    expect(page.locator(".span .large")).to_have_text(["At most 1.5% wrong", "About 1% wrong"])
    assert {records[f"e{number}"]["label"] for number in range(14 + COPIES)} == {"money"}
    assert (records[corrected]["label"], records[corrected]["source"]) == ("other", "queried")


def test_the_last_answer_can_be_undone_and_the_end_gives_the_result_and_how_to_get_it(tmp_path, visit, size):
    (tmp_path / "events.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in FLIGHTS[:2]))
    service = PageService(tmp_path).unhurried().start("label", tmp_path / "events.jsonl")
    service.undoable.touch()
    try:
        page = visit(service.link, **size)
        expect(page.locator(".progress")).to_contain_text("Every row is being asked about")
        for key in "i1":
            last = page.locator(".stage .passage").inner_text()
            page.keyboard.press(key)
        expect(page.locator(".stage")).to_contain_text("Undo still takes your last answer back")
        service.undoable.unlink()
        page.keyboard.press("u")
        expect(page.locator(".stage .passage")).to_contain_text(last)
        page.keyboard.press("2")
        expect(page.locator(".ending")).to_contain_text("The run has endedEvery answer is saved")
        assert service.process.wait() == 0
    finally:
        service.kill()
    assert {record["label"] for record in service.current().values()} == {None, "other"}
    expect(page.locator(".tally div")).to_have_text(["Labelled by an answer1", "Nobody knew1"])
    expect(page.locator("code")).to_contain_text(["epical export --task", "epical review --task"])
    expect(page.locator(".notice")).to_have_count(0)
    check_accessible(page)
