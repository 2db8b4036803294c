"""The overview, the review, the history and the shelf of a task with tags and a second question."""

import json
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.engine.test_tags_and_questions import TAGS, tickets
from tests.support.browsing import check_accessible, fill_in, use
from tests.support.commands import epical, records_of
from tests.support.labelling import PageService
from tests.web.conftest import SIZES

pytestmark = pytest.mark.browser

TASK = f"""
name = "tickets"
input.ignore = ["truth", "group"]
learner.target_error = 0.1
questions = [
    {{name = "topic", labels = {json.dumps(TAGS)}, multiple = true}},
    {{name = "mood", labels = ["calm", "cross"]}},
]
oracles = [{{kind = "simulated", region = "group", unknown = ["gifts"], beta = 0}}]
"""
LOANS, LOANS_IN_WORDS = {"topic": ["loans"], "mood": "cross"}, "topic: loans | mood: cross"


def give_loans(page, button):
    use(page, "button", button)
    expect(page.locator("dialog .picker")).to_be_focused()
    page.keyboard.type("/loans\n")
    use(page, "button", "Next: loans")
    page.keyboard.press("2")


def test_a_lead_reviews_tags_and_questions(tmp_path, visit):
    service, events = PageService(tmp_path), tickets(900, "questions")
    gifts = [events[0] | {"id": f"g{number}", "cards": 9 + number, "group": "gifts"} for number in range(3)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, events + gifts)))
    service.task_file.write_text(TASK)
    run = epical("label", tmp_path / "rows.jsonl", "--task", service.task_file, "--state", tmp_path / "state")
    records = {record["id"]: record for record in records_of(run.stdout)}
    imputed = [each["label"] for each in records.values() if each["source"] == "imputed"]
    with_music = Counter("music" in label["topic"] for label in imputed)[True]
    service.task_file.write_text(f'web = {{port = {service.port}, labellers_file = "labellers.json"}}{TASK}')
    try:
        lead = service.start("review").hire("lead", decides=True)
        page = visit(lead.link, **SIZES["phone"])
        expect(page.locator(".question")).to_contain_text(["topic: ", "mood: "])
        expect(page.locator(".quality")).to_contain_text("the 12 weakest of 69 labels")
        fill_in(page, "Find a label", "mood")
        expect(page.locator(".quality tbody tr")).to_have_count(2)
        check_accessible(page)

        use(page, "link", "Review")
        expect(page.get_by_label("Labelled as")).to_contain_text(f"Any label ({len(imputed)})")
        expect(page.get_by_label("Labelled as")).to_contain_text(f"topic/music ({with_music})")
        for route in ("review/imputed?label=topic/music", "events?label=topic/music"):
            assert ["music" in found["label"]["topic"] for found in lead.call(route)] == [True] * 20

        use(page, "link", "Shelf")
        expect(page.locator(".decide")).to_contain_text(re.compile("At worst.* labels again.* far lower"))
        give_loans(page, "Label…")
        fill_in(page, "Reason", "A gift is a loan.\n")
        expect(page.locator(".decisions .tag")).to_have_text(LOANS_IN_WORDS)
        assert lead.call("session")["guidelines"] == [f"{LOANS_IN_WORDS}: A gift is a loan."]
        check_accessible(page)

        use(page, "link", "History")
        plain = next(key for key, each in records.items() if each["label"] == {"topic": [], "mood": "calm"})
        fill_in(page, "Search events", f"{plain}\n")
        expect(page.locator(".results .tag")).to_have_text(["topic: no tags | mood: calm"])
        give_loans(page, "Correct…")
        expect(page.locator(".results .done .tag")).to_have_text(LOANS_IN_WORDS)
        assert lead.call(f"revisions?event_id={plain}")["revisions"][-1]["label"] == LOANS
        check_accessible(page)
        rows = {row["id"]: row for row in map(json.loads, lead.get("table").text.splitlines())}
        assert (rows[plain]["epical_label_topic"], rows[plain]["epical_label_mood"]) == (["loans"], "cross")
    finally:
        service.kill()
