"""Panels and dashboards as plain dicts, in Grafana's classic JSON."""

from collections.abc import Sequence

from benchlog.grafana import styles
from benchlog.grafana.queries import DATASOURCE, Json

GRAFANA_VERSION = "13.2.3"
TAG = "benchlog"
_COLUMNS = 24
_LEGEND = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []}


def panel(
    kind: str,
    title: str,
    targets: Sequence[Json],
    *,
    size: tuple[int, int],
    description: str = "",
    steps: Sequence[Json] = (),
    overrides: Sequence[Json] = (),
    options: Json | None = None,
    defaults: Json | None = None,
) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": description,
        "pluginVersion": GRAFANA_VERSION,  # With one before 11.1, Grafana migrates an XY chart's options away.
        "datasource": DATASOURCE,
        "gridPos": {"w": size[0], "h": size[1]},
        "targets": list(targets),
        "transformations": list(steps),
        "options": options or {},
        "fieldConfig": {"defaults": defaults or {}, "overrides": [styles.text(), *overrides]},
    }


def xy_style(x: str, y: str) -> Json:
    series = {"x": {"matcher": {"id": "byName", "options": x}}, "y": {"matcher": {"id": "byName", "options": y}}}
    return {
        "options": {"mapping": "auto", "series": [series], "legend": _LEGEND, "tooltip": {"mode": "single"}},
        "defaults": {
            "color": {"mode": "palette-classic"},
            "custom": {"show": "points+lines", "lineWidth": 1, "pointSize": {"fixed": 4}},
        },
    }


def line_style(empty: str = "No runs in this time range") -> Json:
    return {
        "options": {"legend": _LEGEND, "tooltip": {"mode": "multi"}},
        "defaults": {
            "noValue": empty,
            "color": {"mode": "palette-classic"},
            "custom": {"drawStyle": "line", "lineWidth": 2, "showPoints": "always", "pointSize": 4, "spanNulls": True},
        },
    }


def stat_style(field: str, empty: str) -> Json:
    reduce = {"calcs": ["lastNotNull"], "fields": f"/^{field}$/", "values": False}
    return {
        "options": {"reduceOptions": reduce, "colorMode": "none", "graphMode": "none", "textMode": "value"},
        "defaults": {"noValue": empty},
    }


def repeated(panel_json: Json, variable: str, per_row: int) -> Json:
    return panel_json | {"repeat": variable, "repeatDirection": "h", "maxPerRow": per_row}


def dashboard(name: str, description: str, variables: list[Json], panels: list[Json], since: str = "5y") -> Json:
    """Make a dashboard. The panels flow from left to right. A repeated one has its rows to itself."""
    x = y = height = 0
    placed = []
    for number, panel_json in enumerate(panels, 1):
        width = _COLUMNS if "repeat" in panel_json else panel_json["gridPos"]["w"]
        if x + width > _COLUMNS:
            x, y, height = 0, y + height, 0
        placed.append({"id": number} | panel_json | {"gridPos": panel_json["gridPos"] | {"x": x, "y": y}})
        x, height = x + width, max(height, panel_json["gridPos"]["h"])
    return {
        "uid": f"{TAG}-{name.lower()}",
        "title": name,
        "description": description,
        "tags": [TAG],
        "schemaVersion": 41,
        "editable": True,
        "time": {"from": f"now-{since}", "to": "now"},
        "links": [{"type": "dashboards", "tags": [TAG], "title": TAG, "asDropdown": False}],
        "templating": {"list": variables},
        "annotations": {"list": []},
        "panels": placed,
    }
