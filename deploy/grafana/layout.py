"""Turns rows of panels into Grafana's JSON."""

import re
from string import ascii_uppercase
from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "prometheus"}
GRID_WIDTH = 24
HEIGHTS = {"stat": 4, "timeseries": 8}
LIMIT_STYLE = [
    {"id": "custom.lineStyle", "value": {"fill": "dash", "dash": [10, 10]}},
    {"id": "custom.fillOpacity", "value": 0},
    {"id": "color", "value": {"mode": "fixed", "fixedColor": "red"}},
]


def scoped(query: str) -> str:
    """Limit every metric to the chosen job. `[~]` stands for Grafana's own window for rates."""
    query = re.sub(
        r"(\b(?:\w+:)?(?:epical|process)_\w+)(?:\{(.*?)\})?",
        lambda metric: metric[1] + "{" + ", ".join(filter(None, ['job="$job"', metric[2]])) + "}",
        query,
    )
    return query.replace("[~]", "[$__rate_interval]")


def stat(title: str, reading: str, unit: str, query: str, words: Json | None = None) -> Json:
    """The present value. `words` gives the text and colour that stand for a value."""
    panel = _panel("stat", title, reading, unit, {title: query})
    panel["targets"][0] |= {"instant": True, "range": False}
    panel["options"] = {"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}
    named = {value: {"text": text, "color": colour} for value, (text, colour) in (words or {}).items()}
    panel["fieldConfig"]["defaults"] |= {
        "color": {"mode": "fixed", "fixedColor": "text"},
        "mappings": [
            *([{"type": "value", "options": named}] if named else []),
            {"type": "special", "options": {"match": "nan", "result": {"text": "not known"}}},
        ],
    }
    return panel


def name_stat(title: str, reading: str, metric: str, label: str) -> Json:
    """The value of `label` on the one series of `metric` that is 1."""
    panel = stat(title, reading, "none", f"max by ({label}) ({metric}) == 1")
    panel["targets"][0]["legendFormat"] = "{{" + label + "}}"
    panel["options"]["textMode"] = "name"
    return panel


def graph(
    title: str,
    reading: str,
    unit: str,
    lines: dict[str, str],
    *,
    limits: dict[str, str] | None = None,
    stacked: bool = False,
    logarithmic: bool = False,
) -> Json:
    """`lines` and `limits` map a legend to its query. Limits are drawn dashed."""
    panel = _panel("timeseries", title, reading, unit, lines | (limits or {}))
    panel["options"] = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom"},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    panel["fieldConfig"]["defaults"] |= {
        "color": {"mode": "palette-classic"},
        **({} if logarithmic else {"min": 0}),
        "custom": {
            "lineWidth": 2,
            "fillOpacity": 40 if stacked else 8,
            "showPoints": "auto",
            "pointSize": 3,
            "stacking": {"mode": "normal" if stacked else "none"},
            "scaleDistribution": {"type": "log", "log": 10} if logarithmic else {"type": "linear"},
        },
    }
    panel["fieldConfig"]["overrides"] = [
        {"matcher": {"id": "byFrameRefID", "options": target["refId"]}, "properties": LIMIT_STYLE}
        for target in panel["targets"][len(lines) :]
    ]
    return panel


def _panel(kind: str, title: str, reading: str, unit: str, queries: dict[str, str]) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": reading,
        "datasource": SOURCE,
        "targets": [
            {"refId": letter, "legendFormat": legend, "expr": scoped(query)}
            for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
        ],
        "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
    }


def annotation(name: str, text: str, colour: str, counter: str) -> Json:
    """A mark wherever the counter rose. Looking back one step marks each rise once, at any zoom."""
    return {
        "name": name,
        "datasource": SOURCE,
        "enable": True,
        "iconColor": colour,
        "titleFormat": text,
        "step": "5s",
        "expr": scoped(f"{counter} > last_over_time({counter}[10m] offset $__interval)"),
    }


def dashboard(name: str, rows: list[list[Json]], annotations: list[Json]) -> Json:
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = GRID_WIDTH // len(row), HEIGHTS[row[0]["type"]]
        for column, panel in enumerate(row):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": place, **panel})
        top += height
    job = {
        "name": "job",
        "label": "Job",
        "type": "query",
        "datasource": SOURCE,
        "query": "label_values(epical_info, job)",
        "current": {"text": "epical", "value": "epical"},
        "refresh": 2,
    }
    return {
        "uid": f"epical-{name}",
        "title": f"Epical: {name}",
        "tags": ["epical"],
        "schemaVersion": 41,
        "time": {"from": "now-5m", "to": "now"},
        "refresh": "5s",
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["epical"], "keepTime": True, "includeVars": True}],
        "templating": {"list": [job]},
        "annotations": {"list": annotations},
        "panels": panels,
    }
