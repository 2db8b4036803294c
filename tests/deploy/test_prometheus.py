import re
import shutil
import subprocess

import pytest
import yaml
from prometheus_client import generate_latest

from epical.engine.engine import Engine
from epical.features.build import build_reader
from epical.monitoring.metrics import Metrics
from epical.monitoring.vitals import OracleVitals, Vitals
from epical.task.file import load_task
from tests.deploy.compose import DEPLOY, REPOSITORY
from tests.deploy.dashboards import ANNOTATIONS, QUERIES

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")


def read(name):
    return yaml.safe_load((DEPLOY / "prometheus" / name).read_text())


def rules(name, kind):
    return {rule[kind]: rule for group in read(name)["groups"] for rule in group["rules"]}


ALERTS, COUNTS = rules("alerts.yml", "alert"), rules("counts.yml", "record")


def metrics(**variables):
    task = load_task(DEPLOY / "tasks/demo.toml", variables)
    status = Engine(task, build_reader(task.input, task.hidden_fields)).status()
    return Metrics(task, Vitals({oracle.name: OracleVitals() for oracle in task.oracles}, status))


def samples(collector):
    return [sample for family in collector.collect() for sample in family.samples]


@needs_promtool
@pytest.mark.parametrize("command", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_accepts(command):
    subprocess.run(["promtool", *command.split()], cwd=DEPLOY / "prometheus", check=True)


@needs_promtool
def test_promtool_accepts_the_stacks_metrics():
    subprocess.run(["promtool", "check", "metrics"], input=generate_latest(metrics()), check=True)


def test_every_alert_fires_in_a_test_and_has_a_runbook_entry():
    cases = [case for test in read("alerts_test.yml")["tests"] for case in test.get("alert_rule_test", [])]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == ALERTS.keys()
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    assert re.findall(r"^### (Epical\w+)$", runbook, re.MULTILINE) == list(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_rules_and_panels_name_only_series_that_exist():
    """The rule tests make up their input, so they would not notice a metric or a label that is renamed."""
    exposed = samples(metrics())
    expressions = [rule["expr"] for rule in (ALERTS | COUNTS).values()]
    text = "\n".join([*expressions, *QUERIES.values(), *ANNOTATIONS.values()])
    assert set(re.findall(r"\w+:epical_\w+", text)) == COUNTS.keys()
    for name, matchers in re.findall(r"(epical_\w+)(?:\{(.*?)\})?", text):
        wanted = {pair for pair in re.findall(r'(\w+)="(.*?)"', matchers) if pair[0] != "job"}
        assert any(each.name == name and wanted <= each.labels.items() for each in exposed), (name, wanted)


def test_the_budget_is_exposed():
    capped = metrics(EPICAL_BUDGET__SHARE="0.2", EPICAL_BUDGET__RATE="7200", EPICAL_BUDGET__PER="hour")
    values = {sample.name: sample.value for sample in samples(capped)}
    assert (values["epical_budget_share_ratio"], values["epical_budget_queries_per_second"]) == (0.2, 2)


def test_the_reference_lists_every_metric_with_its_type_and_labels():
    page = (REPOSITORY / "docs/metrics.md").read_text()
    rows = re.findall(r"^\| `(epical_\w+)` \| (\w+) \|(.*?)\|", page, re.MULTILINE)
    assert {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows} == {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in metrics().collect()
    }
