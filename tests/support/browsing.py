"""Uses a page by keyboard alone, and checks that everyone can."""

import csv

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MAX_TABS = 150


def tab_to(target):
    """Fails if the Tab key never gets there."""
    expect(target).to_be_visible()
    for _ in range(MAX_TABS):
        if target.evaluate("element => element === document.activeElement"):
            return target.page.keyboard
        target.page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard cannot reach {target}")


def use(page, role, name, key="Enter"):
    tab_to(page.get_by_role(role, name=name, exact=True).first).press(key)


def fill_in(page, label, text):
    """In a list of choices, typing picks one."""
    tab_to(page.get_by_label(label, exact=True).first).type(text)


def pick(page, button, label):
    """Open the picker by that button, and give a task's single label."""
    use(page, "button", button)
    picker = page.locator("dialog .picker")
    expect(picker).to_be_focused()
    if picker.get_by_role("searchbox").count():
        page.keyboard.type(f"/{label}\n")
    else:
        page.keyboard.press(picker.get_by_role("button", name=label).get_attribute("aria-keyshortcuts"))
    expect(picker).to_have_count(0)


def check_accessible(page):
    """No serious finding from axe-core, and nothing wider than the screen."""
    page.evaluate("document.getAnimations().forEach(animation => animation.finish())")
    findings = Axe().run(page).response["violations"]
    serious = [each for each in findings if each["impact"] in ("serious", "critical")]
    assert not serious, [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in serious]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def downloaded_rows(page, name=None):
    """Of the table that the page offers, which must have this `name`."""
    with page.expect_download() as started:
        use(page, "button", "Download the labels")
    assert name in (None, started.value.suggested_filename)
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
