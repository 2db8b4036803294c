"""Serves /metrics, /healthz and /readyz."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import orjson
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from epical.errors import EpicalError
from epical.monitoring.metrics import Metrics
from epical.monitoring.vitals import Vitals
from epical.task.schema import Task

log = logging.getLogger(__name__)


def health(vitals: Vitals) -> dict[str, Any]:
    """A failing oracle or registry, or a silent learner, only degrades: a restart would not help."""
    oracles = {name: oracle.problem for name, oracle in vitals.oracles.items()}
    problem = vitals.problem
    degraded = vitals.stale_model or vitals.stalled or any(oracles.values())
    status = "down" if problem else "standby" if vitals.standby else "degraded" if degraded else "ok"
    return {"status": status, "problem": problem or vitals.stalled, "oracles": oracles}


def readiness(vitals: Vitals) -> tuple[HTTPStatus, bytes]:
    """Only the replica that has the lease, and has read the state, can serve the page."""
    if vitals.status is None:
        return HTTPStatus.SERVICE_UNAVAILABLE, b"not the active replica\n"
    return HTTPStatus.OK, b"ready\n"


@contextmanager
def serving_metrics(task: Task, vitals: Vitals) -> Iterator[str]:
    """Serve in the background, and yield the base URL."""
    registry = CollectorRegistry()
    registry.register(Metrics(task, vitals))
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def handle(self) -> None:
            with suppress(ConnectionError):  # A caller that has timed out hangs up.
                super().handle()

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    self._send(HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(registry))
                case "/healthz":
                    report = health(vitals)
                    code = HTTPStatus.SERVICE_UNAVAILABLE if report["problem"] else HTTPStatus.OK
                    self._send(code, "application/json", orjson.dumps(report))
                case "/readyz":
                    code, text = readiness(vitals)
                    self._send(code, "text/plain", text)
                case _:
                    self._send(HTTPStatus.NOT_FOUND, "text/plain", b"Try /metrics, /healthz or /readyz.\n")

        def _send(self, code: HTTPStatus, content_type: str, body: bytes) -> None:
            self.send_response(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """A line for each scrape would drown the log."""

    host, port = task.monitoring.host, task.monitoring.port
    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise EpicalError(f"cannot serve metrics on {host}:{port} ([monitoring]): {error.strerror}") from None
    url = f"http://{host}:{server.server_port}"
    log.info("Metrics are at %s/metrics", url)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="metrics", daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
