"""A file that is taken as a pool: the page while it runs, and a review of a run that had no page."""

import json
import signal

import pytest
from playwright.sync_api import expect

from tests.support.commands import epical, eventually, records_of
from tests.support.core import requests
from tests.support.labelling import PageService

TARGET = '[learner]\ntarget_error = 0.2\nmodel = "linear"'


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


@pytest.mark.browser
def test_an_unfinished_pool_counts_its_rows_alike_in_every_view(tmp_path, visit):
    service = PageService(tmp_path, tables=TARGET)
    service.start("label", write(tmp_path / "events.jsonl", requests(200)))
    try:
        lead = service.hire("lead", decides=True)
        for item in eventually(lambda: lead.lease(3)):
            lead.answer(item, "money")
        unrecorded = 200 - len(service.current())
        page = visit(lead.link)
        page.get_by_role("link", name="History").click()
        expect(page.locator(".title")).to_contain_text(f"Search leaves out {unrecorded} rows")
        page.get_by_role("link", name="Review").click()
        expect(page.locator("main")).to_contain_text("labels the rest of the file only at the end")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator(".span .large").last).to_have_text("197 rows")
        expect(page.locator(".tally div").last).to_have_text(f"Waiting for the proof{unrecorded}")
        expect(page.locator(".todo")).not_to_contain_text("only a guess")

        closed = lead.call("overview") | {"current": {"queried": 200}}
        closed["pool"]["phase"], closed["error"]["verdict"] = "closed", "confirmed"
        page.route("**/api/overview", lambda route: route.fulfill(json=closed))
        for uncovered, headline in ((0, "Every label comes from"), (50, "no label has been checked")):
            closed["uncovered"] = uncovered
            for view in ("Shelf", "Overview"):
                page.get_by_role("link", name=view, exact=True).click()
            expect(page.locator(".trust h2")).to_contain_text(headline)
        service.process.send_signal(signal.SIGINT)
        expect(page.locator(".ending")).to_contain_text("Not yet labelled: 197 rows")
    finally:
        service.kill()


def test_a_review_reads_the_imputed_rows_of_a_run_that_had_no_page(tmp_path):
    service, events = PageService(tmp_path, tables=TARGET), requests(600)
    edited = events[-1] | {"id": "e0", "text": events[-1]["text"] + " xylophone"}
    task = service.task_file.read_text().replace('kind = "human"', 'kind = "simulated"\ntruth = "truth"')
    service.task_file.write_text(task[: task.index("[web]")] + task[task.index("[[oracles]]") :])
    run = "--task", service.task_file, "--state", tmp_path / "state"
    labelled = epical("label", write(tmp_path / "events.jsonl", [*events, edited]), *run)
    records = {record["id"]: record for record in records_of(labelled.stdout)}
    imputed = [each for each in records.values() if (each["source"], each["label"]) == ("imputed", "money")]

    service.task_file.write_text(task)
    service.start("review")
    try:
        lead = service.hire("lead", decides=True)
        assert lead.call("review/labels")[0] == {"label": "money", "events": len(imputed)}
        assert [found["id"] for found in lead.call("events?text=xylophone")] == ["e0"]
        least_sure = lead.call("review/imputed?label=money")[0]
        assert least_sure["confidence"] == min(each["confidence"] for each in imputed)
        lead.call("corrections", event_id=least_sure["id"], label="other")
        revisions = lead.call(f"revisions?event_id={least_sure['id']}")["revisions"]
        assert [(each["revision"], each["label"]) for each in revisions] == [(0, "money"), (1, "other")]
    finally:
        service.kill()


def test_a_review_refuses_an_oracle_that_a_file_cannot_have(tmp_path):
    service = PageService(tmp_path, tables='[[oracles]]\nkind = "topic"')
    refused = epical("review", "--task", service.task_file, "--state", tmp_path, status=2)
    assert "needs `epical serve`" in refused.stderr
