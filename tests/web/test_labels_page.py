"""The editor of the labels, and the draft of the guidelines, in a browser and by keyboard alone."""

from playwright.sync_api import expect

from tests.support.browsing import check_accessible, fill_in, use

MARKUP = "<b>2024</b>"
LABELS = ["money", "fees", "spam", "other"]
QUESTIONS = f"""
[[questions]]
name = "topic"
multiple = true
labels = {LABELS}
[[questions]]
name = "urgent"
labels = ["yes", "no"]
"""


def confirm(page, forecast, verb):
    use(page, "button", "Continue")
    expect(page.locator(".forecast")).to_contain_text(forecast)
    check_accessible(page)
    use(page, "button", verb)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_labeller_proposes_and_a_lead_adds_renames_merges_and_retires(start, visit, size):
    """On the phone, the labels are the tags of the first of two questions."""
    own = "topic/" if (is_phone := size.get("is_mobile")) else ""
    service = start(labels=[], tables=QUESTIONS) if is_phone else start(labels=LABELS)
    service.ask("a first", "a second", "a third")
    lead, ann = service.hire("lead", decides=True), service.hire("ann")
    lead.answer(lead.lease()[0], {"topic": ["spam"], "urgent": "no"} if is_phone else "spam")
    desk = visit(ann.link, **size)
    use(desk, "button", "Propose a label")
    desk.keyboard.type("Money\n")
    expect(desk.get_by_role("dialog").get_by_role("alert")).to_have_text("There is a label 'money' already.")
    check_accessible(desk)
    desk.keyboard.press("Control+a")
    desk.keyboard.type(MARKUP)
    fill_in(desk, "What would it be for?", "Last year's\n")
    expect(desk.get_by_role("dialog")).to_have_count(0)

    page = visit(lead.link, color_scheme="dark" if is_phone else "light", **size)
    use(page, "link", "Review")
    use(page, "link", "Labels")
    expect(page.locator(".proposals")).to_contain_text(f"{MARKUP}ann: Last year's")
    check_accessible(page)
    use(page, "button", f"Add {own}{MARKUP}")
    confirm(page, "It will take about 1 answer.", "Add it")
    expect(page.locator(".proposals")).to_be_empty()
    expect(desk.locator("main")).to_contain_text("Last year's")

    use(page, "button", f"Rename {own}money")
    page.keyboard.type("finance")
    confirm(page, "Nothing is asked again.", "Rename it")
    use(page, "button", f"Merge {own}fees")
    page.keyboard.type("fin")
    confirm(page, f"becomes one for {own}finance", "Merge them")
    use(page, "button", f"Retire {own}spam")
    confirm(page, "It is taken out of 1 answer.", "Retire it")
    left = [own + name for name in ("finance", "other", MARKUP)]
    expect(page.locator(".label-rows b")).to_have_text(left + ["urgent/yes", "urgent/no"] * bool(is_phone))
    expect(page.locator(".editor")).to_contain_text(f"and still lists {own}money, {own}fees, {own}spam.")
    expect(page.locator(".versions li").first).to_contain_text(f"lead retired '{own}spam'")
    expect(desk.locator("main")).not_to_contain_text("spam")


def test_a_draft_of_the_guidelines_outlasts_other_views_a_reload_a_rename_and_a_restart(start, visit):
    service = start(labels=[f"intent_{number}" for number in range(1000)])
    page = visit(service.hire("lead", decides=True).link)
    use(page, "link", "Review")
    use(page, "link", "Guidelines")
    page.get_by_label("Guidelines", exact=True).fill("A draft.")
    fill_in(page, "Find a label", "intent 987")
    page.get_by_role("textbox", name="intent_987").fill("Its meaning")
    page.get_by_text("Has a label changed its meaning?").click()
    page.get_by_role("checkbox", name="intent_987").check()
    check_accessible(page)

    page.get_by_role("link", name="Labels", exact=True).click()
    expect(page.locator(".editor [role=status]")).to_contain_text("1,000 labels. These are the first 30")
    fill_in(page, "Find a label", "987")
    use(page, "button", "Rename intent_987")
    page.keyboard.type("refund")
    confirm(page, "Nothing is asked again.", "Rename it")

    def shows_the_draft():
        expect(page.get_by_label("Guidelines", exact=True)).to_have_value("A draft.")
        expect(page.get_by_role("textbox", name="refund")).to_have_value("Its meaning")
        expect(page.get_by_role("checkbox", name="refund")).to_be_checked()

    service.kill()
    page.get_by_role("link", name="Guidelines").click()
    service.start()
    shows_the_draft()
    page.reload()
    shows_the_draft()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".versions li").first).to_contain_text("A draft.refund: Its meaning")
    page.reload()
    expect(page.get_by_role("textbox", name="refund")).to_have_value("Its meaning")
    expect(page.locator(".redefined :checked")).to_have_count(0)
