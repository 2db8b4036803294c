"""Getting the labels from the page: while a file is labelled, at its end, and after a review."""

import shutil
import signal

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, downloaded_rows, use
from tests.support.commands import epical, eventually
from tests.support.labelling import Client, PageService
from tests.web.conftest import SIZES

pytestmark = pytest.mark.browser

TABLE = 'id,text,"note, private"\n007,"a fee, again",=1+1\n008,will it rain,é\n'
NARROW = '[[oracles]]\nkind = "human"\nname = "narrow"\nfields = ["text"]'


def labels_in(rows):
    return {row["text"]: row["epical_label"] for row in rows}


def test_the_table_can_be_had_at_every_stage_and_an_older_one_is_called_out_of_date(tmp_path, visit):
    source, output = tmp_path / "März tickets.csv", tmp_path / "out" / "labelled.csv"
    source.write_text(TABLE, "utf-8")
    output.parent.mkdir()
    service = PageService(tmp_path, oracle="audits = true", tables=NARROW).unhurried()
    service.task_file.write_text(service.task_file.read_text().replace(', "subject", "body"', ""))
    try:
        service.start("label", source, "--output", output)
        owner, labeller = Client(service.url, service.link.partition("#token=")[2]), service.hire("first")
        assert (owner.get("table").status_code, labeller.get("table").status_code) == (200, 403)
        lead = service.hire("lead", decides=True)
        pages = [visit(lead.link, **size) for size in SIZES.values()]
        end_with_a_failed_output(service, lead, labeller, pages, output)

        output.parent.mkdir()
        export = "export", "--task", service.task_file, "--state", tmp_path / "state", "--output", output
        epical(*export)
        service.start("review")
        correct_and_end_the_review(service, lead, pages, output)
        epical(*export)
        assert "will it rain,é,other" in output.read_text("utf-8")
        assert "out of date" not in epical("label", source, *export[1:5]).stderr
    finally:
        service.kill()


def end_with_a_failed_output(service, lead, labeller, pages, output):
    for page in pages:
        use(page, "link", "History")
        use(page, "link", "Overview")
    (item,) = eventually(labeller.lease)
    labeller.answer(item, "money")
    rows = downloaded_rows(pages[0], "März tickets-labelled.csv")
    assert [(row["id"], row["note, private"]) for row in rows] == [("007", "=1+1"), ("008", "é")]
    assert [row["text"] for row in rows if row["epical_source"] == "queried"] == [item["fields"]["text"]]

    shutil.rmtree(output.parent)
    lead.answer(eventually(lead.lease)[0], "money")
    assert service.process.wait() == 1
    for page in pages:
        expect(page.locator("h1")).to_have_text("The run has ended")
        expect(page.get_by_role("alert")).to_contain_text(f"cannot write {output}: No such file")
        page.go_back()
        expect(page).to_have_url(f"{service.url}/#history")
        assert labels_in(downloaded_rows(page)) == {"a fee, again": "money", "will it rain": "money"}
        check_accessible(page)


def correct_and_end_the_review(service, lead, pages, output):
    """The pages have waited, and go on in the view that they had gone back to."""
    history, overview = pages
    row = history.locator(".results li", has_text="will it rain")
    expect(row).to_be_visible()
    use(overview, "link", "Overview")
    expect(overview.locator(".title")).to_contain_text("your own table")
    expect(overview.locator("body")).not_to_contain_text("out of date")

    row.get_by_role("button", name="Correct…").dblclick()
    history.get_by_role("dialog").get_by_role("button", name="other").dblclick()
    expect(row.locator(".tag")).to_have_text("other")
    lead.call("corrections", event_id="008", label="other")  # As after a reply that was lost.
    use(history, "button", "Revisions of 008")
    expect(history.locator(".timeline li", has_text="corrected")).to_have_count(1)
    expect(history.locator(".timeline")).not_to_contain_text("No revision")

    outdated = f"{output} is out of date"
    expect(overview.locator(".title")).to_contain_text(outdated)
    restricted = service.hire("second", decides=True, oracles=["narrow"])
    assert restricted.get("table").text.splitlines()[:2] == [
        "\ufeffepical_id,text,epical_label,epical_source,epical_confidence,epical_reason",
        "008,will it rain,other,queried,,",
    ]
    expect(overview.locator("#news")).to_contain_text("out of date")
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait() == 0
    expect(overview.locator(".ending")).to_contain_text(outdated)
    assert labels_in(downloaded_rows(overview))["will it rain"] == "other"
    assert f"{outdated}. To write it again: epical export" in (service.folder / "log").read_text()
