"""The provisioned dashboards, and their queries put to a Prometheus as Grafana would put them."""

import json
import math
import time

import httpx
import yaml

from tests.deploy.compose import DEPLOY

DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in DEPLOY.glob("grafana/dashboards/*.json")}
(SOURCE,) = yaml.safe_load((DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text())[
    "datasources"
]
STEP_SECONDS = int(SOURCE["jsonData"]["timeInterval"].removesuffix("s"))
QUERIES = {
    (name, panel["type"], panel["title"], target["legendFormat"]): target["expr"]
    for name, dashboard in DASHBOARDS.items()
    for panel in dashboard["panels"]
    for target in panel["targets"]
}
ANNOTATIONS = {each["name"]: each["expr"] for each in DASHBOARDS["learning"]["annotations"]["list"]}


class Viewer:
    def __init__(self, prometheus_url):
        self._client = httpx.Client(base_url=f"{prometheus_url}/api/v1", timeout=30)
        self._opened = time.time() - 60

    def get(self, path, **params):
        reply = self._client.get(path, params=params).json()
        assert reply["status"] == "success", (reply, params)
        return reply["data"]

    def lines(self, query, step=STEP_SECONDS):
        """Each line's labels, and the points that would be drawn."""
        span = {"start": self._opened // step * step, "end": time.time() + step, "step": step}
        result = self.get("/query_range", query=_filled(query, step), **span)["result"]
        points = [(each["metric"], [float(value) for _, value in each["values"]]) for each in result]
        return [
            (labels, drawn) for labels, values in points if (drawn := list(filter(math.isfinite, values)))
        ]

    def now(self, query):
        return [float(each["value"][1]) for each in self.get("/query", query=_filled(query))["result"]]

    def stat(self, dashboard, title):
        return self.now(QUERIES[dashboard, "stat", title, title])

    def empty_panels(self):
        return {place[2:] for place, query in QUERIES.items() if not self.lines(query)}


def _filled(query, step=STEP_SECONDS):
    (job,) = DASHBOARDS["learning"]["templating"]["list"]
    window = max(4 * STEP_SECONDS, step + STEP_SECONDS)
    query = query.replace("$__rate_interval", f"{window}s").replace("$__interval", f"{step}s")
    return query.replace("$job", job["current"]["value"])
