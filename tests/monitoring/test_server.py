import re
import shutil
import socket
import struct
import subprocess
import threading
import time
from dataclasses import replace
from itertools import islice

import httpx
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from epical.demo.stream import demo_task, ticket_messages
from epical.engine.engine import Engine
from epical.engine.status import PeriodStatus, Proof
from epical.errors import EpicalError
from epical.events.event import Message
from epical.features.build import build_reader
from epical.monitoring.metrics import Metrics
from epical.monitoring.server import serving_metrics
from epical.monitoring.vitals import Vitals
from epical.task.monitoring import MonitoringSettings
from tests.support.commands import eventually


def on_port(port):
    return demo_task().model_copy(update={"monitoring": MonitoringSettings(port=port)})


def series(text):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


@pytest.fixture(scope="module")
def scrapes():
    """While starting, before the first event, and after many."""
    task, vitals = on_port(0), Vitals()
    reader = build_reader(task.input, task.hidden_fields)
    engine = Engine(task, reader)
    statuses = [None, engine.status()]
    engine.step([reader.read([*islice(ticket_messages(0), 3000), Message(b"{", "0")])], 1.0)
    with serving_metrics(task, vitals) as url:
        texts = []
        for vitals.status in [*statuses, engine.status()]:
            texts.append(httpx.get(f"{url}/metrics").text)
    return texts


def test_every_series_is_there_from_zero(scrapes):
    _, first, later = map(series, scrapes)
    assert first.keys() == later.keys()
    assert (first["epical_events_total",], later["epical_events_total",]) == (0, 3000)
    assert later["epical_rejections_total", "bad_json"] == 1


def test_a_failed_proof_and_a_late_period_show():
    task = on_port(0)
    status = replace(
        Engine(task, build_reader(task.input, task.hidden_fields)).status(),
        period=PeriodStatus("proving", 900, 300, 0.05, time.time() - 100, "budget"),
        proofs=(Proof(3, 900, 400, 0.05, "unproven", "events_gone", 1, 0.0, 7),),
    )
    shown = series(generate_latest(Metrics(task, Vitals({}, status))).decode())
    assert 100 <= shown.pop(("epical_period_overdue_seconds",)) < 200
    assert {
        key: value for key, value in shown.items() if value and re.search("pro(of|ved)|period", key[0])
    } == {
        ("epical_proofs_total",): 3,
        ("epical_proof_verdict", "unproven"): 1,
        ("epical_proof_bound_ratio",): 0.05,
        ("epical_proof_audits",): 400,
        ("epical_proof_mends",): 1,
        ("epical_proof_obstacle", "events_gone"): 1,
        ("epical_period_phase", "proving"): 1,
        ("epical_period_waiting", "budget"): 1,
        ("epical_proved_labels",): 900,
        ("epical_unproved_labels",): 300,
        ("epical_proved_bound_ratio",): 0.05,
    }


def test_no_false_zero_is_shown_before_the_state_is_read(scrapes):
    starting = series(scrapes[0])
    assert starting["epical_active_learner",] == 0
    assert ("epical_events_total",) not in starting


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")
def test_promtool_accepts_the_names(scrapes):
    subprocess.run(["promtool", "check", "metrics"], input=scrapes[-1], text=True, check=True)


def test_health_and_a_port_in_use():
    vitals = Vitals()
    with serving_metrics(on_port(0), vitals) as url:
        starting = httpx.get(f"{url}/healthz")
        assert (starting.status_code, starting.json()["problem"]) == (503, "starting")
        vitals.problem = None
        assert httpx.get(f"{url}/healthz").status_code == 200
        assert httpx.get(f"{url}/readyz").status_code == 503, "a standby or a scorer"
        vitals.status = Engine(task := on_port(0), build_reader(task.input)).status()
        assert httpx.get(f"{url}/readyz").status_code == 200
        with (
            pytest.raises(EpicalError, match="in use"),
            serving_metrics(on_port(httpx.URL(url).port), vitals),
        ):
            pass


def test_a_scrape_that_times_out_leaves_nothing_in_the_log(monkeypatch, capfd):
    has_left, handlers = threading.Event(), []

    def slow_metrics(_):
        handlers.append(threading.current_thread())
        has_left.wait()
        return b"#" * 2**20

    monkeypatch.setattr("epical.monitoring.server.generate_latest", slow_metrics)
    with serving_metrics(on_port(0), Vitals()) as url:
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as scraper:
            scraper.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            scraper.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
            (handler,) = eventually(lambda: handlers)
        has_left.set()
        handler.join()
    assert capfd.readouterr().err == ""
