"""What the overview says: against /metrics and the records, across a failover, and of a tiny file."""

import json
import re
import shutil
from collections import Counter
from contextlib import nullcontext, suppress
from math import ceil, floor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, downloaded_rows, use
from tests.support.commands import eventually
from tests.support.core import requests
from tests.support.labelling import PageService, join
from tests.support.servers import free_port, running, unavailable
from tests.support.service import Service
from tests.web.conftest import SIZES

pytestmark = pytest.mark.browser

GLOSSARY = Path(__file__).parents[2] / "docs" / "glossary.md"
PLAIN_WORDS = {"answer", "event", "proof", "shelf"}
"""The page uses them in their everyday sense, or explains them where they stand."""

LEARNER = '[learner]\nmodel = "linear"\ntarget_error = 0.2\nprove_after = 800'
REFERENCE = """[[oracles]]
kind = "simulated"
truth = "truth"
audits = true
region = "group"
unknown = ["gifts"]
beta = 0
"""
PROXY = """{{
    admin off
}}
http://127.0.0.1:{port} {{
    bind 127.0.0.1
    reverse_proxy 127.0.0.1:{first} 127.0.0.1:{second} {{
        health_uri /readyz
        health_interval 200ms
    }}
}}
"""


def check_plain(page):
    terms = {term.lower() for term in re.findall(r"^\| \*\*(.+?)\*\*", GLOSSARY.read_text(), re.MULTILINE)}
    stems = [term.removesuffix("e").removesuffix("y") for term in terms - PLAIN_WORDS]
    assert len(stems) > 40
    found = re.findall(rf"\b(?:{'|'.join(stems)})(?:e|y|s|es|ed|ies|ing)?\b", page.inner_text("main").lower())
    assert found == []


def share(ratio):
    return f"{round(100 * ratio + 1e-9, 2 if ratio < 0.01 else 1):g}%"


def at_most(ratio):
    return share(ceil(1000 * ratio - 1e-6) / 1000)


def about(ratio):
    return "almost none" if ratio < 0.001 else f"about {share(ratio)}"


def figures_due(replica, records):
    """The overview's phrases, from /metrics and the newest records alone."""

    def count(name, **labels):
        return f"{replica.metric(name, **labels):,.0f}"

    def of_label(name):
        precision, recall, low, high = (
            replica.metric(f"label_{each}_ratio", label=name)
            for each in ("precision", "recall", "recall_low", "recall_high")
        )
        answers = sum((each["source"], each["label"]) == ("queried", name) for each in records.values())
        assert answers == replica.metric("label_answers", label=name)
        return f"{name} {answers} {share(precision)} {share(recall)}{floor(100 * low)} to {ceil(100 * high)}%"

    def of_oracle(name):
        answers, unknown = (count(f"oracle_{each}_total", oracle=name) for each in ("answers", "abstentions"))
        return f"{name} {answers} {unknown}"

    metric, sources = replica.metric, Counter(each["source"] for each in records.values())
    assert all(metric("current_labels", source=source) == sources[source] for source in sources)
    assert metric("proved_labels") + metric("unproved_labels") == sources["imputed"]
    events, target = metric("events_total"), share(metric("target_error_ratio"))
    replies = metric("oracle_answers_total") + metric("oracle_abstentions_total")
    proved, bound = count("proved_labels"), at_most(metric("proved_bound_ratio"))
    return [
        f"meet the target of at most {target} wrong",
        f"At most {bound} wrong Of {proved} unchecked labels, with 95% confidence. target met",
        f"{about(metric('error_estimate_ratio', window='all')).capitalize()} wrong "
        f"Of {sources['imputed']} unchecked labels, from {count('error_audits', window='all')} spot checks",
        f"Dashed: the {target} target",
        f"Of the {proved} labels proved so far, at most {bound} are wrong",
        f"Still to be proved: {count('unproved_labels')} labels",
        f"Target {count('proofs_total')} {proved} {count('proof_audits')} "
        f"{at_most(metric('proof_bound_ratio'))} target met",
        f"Questions saved {sources['imputed']} of {len(records):,} events",
        f"Answers {count('answers_total')} {count('open_queries')} question",
        *[f"Answer {count('open_queries')} open question"] * bool(metric("open_queries")),
        f"On the shelf {sources['abstained']} nobody",
        f"Groups decided {metric('epiphanies_total') - metric('reversals_total'):.0f} taken",
        f"by the model {sources['imputed']} Labelled by an answer {sources['queried']} "
        f"Nobody knew {sources['abstained']} Only a guess so far {sources['provisional']}",
        f"Left out: {count('duplicates_total')} sent twice, {count('rejections_total')} that could not",
        f"Decide {sources['abstained']} events on the shelf",
        *map(of_label, ("money", "other")),
        *map(of_oracle, ("simulated", "human")),
        f"{100 * replies / events:.2g} questions answered for every 100 events",
        f"{count('audits_total')} spot checks asked in all",
        f"Share asked {share(metric('asked_events_total') / events)}",
        f"Share that nobody knew {share(metric('bt_ratio'))}",
    ]


def check_every_figure(page, replica, task):
    """The last fit may change them between the two readings, so there are three tries."""
    for is_last in (False, False, True):
        eventually(lambda: not replica.metric("model_fitting"))
        for view in ("Shelf", "Overview"):
            use(page, "link", view)
        expect(page.locator(".figures")).to_be_visible()
        with nullcontext() if is_last else suppress(AssertionError):
            compare_figures(page, figures_due(replica, task.current()))
            break


def compare_figures(page, phrases):
    """No figure is left over, apart from the plots' scales, times and the command."""
    text = page.locator(".live").first.evaluate(
        """live => {
            const aside = [...live.querySelectorAll(".plot, time, code")];
            aside.forEach((each) => (each.hidden = true));
            const text = live.innerText;
            aside.forEach((each) => (each.hidden = false));
            return text;
        }"""
    )
    text = " ".join(text.split())
    for phrase in phrases:
        assert phrase in text, text
        text = text.replace(phrase, "", 1)
    assert not re.search(r"\d", text), text


@pytest.fixture
def replicas(broker, tmp_path):
    """A task, its learner and its standby, behind one address."""
    if not shutil.which("caddy"):
        unavailable("caddy is not on the PATH")
    task, ports = PageService(tmp_path, tables=LEARNER, broker=broker), (free_port(), free_port())
    text = task.task_file.read_text().replace("[[oracles]]", f"{REFERENCE}\n[[oracles]]")
    task.task_file.write_text(f"{text}\nlease_seconds = 3")
    (tmp_path / "Caddyfile").write_text(PROXY.format(port=task.port, first=ports[0], second=ports[1]))
    first, second = Service(broker, task.task_file), Service(broker, task.task_file)
    caddy = ["caddy", "run", "--adapter", "caddyfile", "--config", tmp_path / "Caddyfile"]
    storage = {"XDG_DATA_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    try:
        first.start(EPICAL_WEB__PORT=str(ports[0]))
        second.launch(
            EPICAL_WEB__PORT=str(ports[1]), EPICAL_WEB__HISTORY_FILE=str(tmp_path / "second.sqlite")
        )
        with running(caddy, task.url, tmp_path / "caddy.log", storage):
            yield task, first, second
    finally:
        first.kill()
        second.kill()


@pytest.mark.kafka
def test_every_figure_is_that_of_the_metrics_and_every_view_outlasts_a_failover(replicas, visit):
    task, first, second = replicas
    lead, events = task.hire("lead", decides=True), requests(1000)
    gifts = [
        {"id": f"g{n}", "text": f"=gift voucher {n}x", "truth": "money", "group": "gifts"} for n in range(3)
    ]
    task.send(gifts)
    lead.abstain(len(gifts))
    task.send([*events[:900], events[0], events[1], "no object"])
    eventually(lambda: lead.call("overview")["proofs"])
    task.send(events[900:])
    first.reaches("events_total", 1003)
    overview, others = (visit(lead.link, **size) for size in SIZES.values())
    check_every_figure(overview, first, task)
    check_plain(overview)
    check_accessible(overview)

    use(others, "link", "Review")
    first.kill()
    use(others, "link", "Guidelines")
    use(overview, "link", "History")
    expect(overview.locator(".away")).to_be_visible()
    expect(others.locator("textarea")).to_have_value("Fees are about money.")
    expect(overview.locator(".results li")).to_have_count(20)
    expect(overview.locator(".away")).to_be_hidden()

    check_every_figure(others, second, task)
    check_accessible(others)
    rows = {row["epical_id"]: row for row in downloaded_rows(others)}
    assert rows["g0"]["text"] == "'=gift voucher 0x"
    records = task.current()
    kept = [event for event in events if records[event["id"]]["source"] == "queried"]
    assert [(rows[each["id"]]["text"], rows[each["id"]]["epical_label"]) for each in kept] == [
        (each["text"], each["truth"]) for each in kept
    ]
    check_bad_news(others, lead.call("overview"))


def check_bad_news(page, overview):
    """A real run would take long to come to these."""
    headline, (proof,) = page.locator(".trust h2"), overview["proofs"]
    page.route("**/api/overview", lambda route: route.fulfill(json=overview))
    proof |= {"verdict": "unproven", "obstacle": "events_gone"}
    overview["error"] |= {"estimate": 1e-9, "bound": 0.2001, "verdict": "unproven", "audits": 50}
    overview["recent_error"] |= {"estimate": 0.1, "labels": 9999, "audits": 20}
    expect(headline).to_contain_text("Proof 1 did not reach the target: its labels needed correcting")
    expect(page.locator(".span .large")).to_have_text(["At most 20.1% wrong", "Almost none wrong"])
    expect(page.locator(".lately")).to_have_count(0)
    overview["recent_error"]["labels"] = 100
    expect(page.locator(".lately")).to_have_text("Lately about 10%, from the last 20.")
    overview["period"] |= {"phase": "proving", "obstacle": "budget"}
    expect(headline).to_have_text("A proof cannot go on for now: the budget is spent.")
    check_plain(page)


def test_a_tiny_file_claims_nothing_and_names_the_workers_who_have_not_come(tmp_path, visit):
    invitations = [f"an-invitation-for-number-{number}" for number in range(3)]
    (tmp_path / "invitations.txt").write_text("{} # early shift\n{} # late shift\n{}".format(*invitations))
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, requests(13))))
    crowd = '[[oracles]]\nkind = "crowd"\ninvitations_file = "invitations.txt"'
    service = PageService(tmp_path, oracle="audits = true", tables=crowd).start(
        "label", tmp_path / "rows.jsonl"
    )
    try:
        page = visit(service.link, **SIZES["phone"])
        use(page, "link", "Overview")
        todo = page.locator(".todo")
        expect(todo).to_contain_text("have not come: line 1 (early shift), line 2 (late shift), line 3.")
        join(service.url, invitations[1]).call("oracles/crowd/lease", count=1)
        expect(todo).to_contain_text("have not come: line 1 (early shift), line 3.")
        expect(page.locator(".trust h2")).to_contain_text("Every row that is left needs an answer")
        expect(page.locator(".span")).to_have_text(
            ["ProvedNothing yet", "EstimatedNothing yet", "Not yet labelled13 rows"]
        )
        check_plain(page)
        check_accessible(page)
    finally:
        service.kill()
