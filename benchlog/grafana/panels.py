"""Panels and dashboards as plain dicts, in Grafana's classic JSON.

Units, colours and links are all overrides, since a panel's default unit would also format a commit's hash.
"""

from collections.abc import Sequence

from benchlog.grafana import transforms
from benchlog.grafana.queries import DATASOURCE, Json, as_table

GRAFANA_VERSION = "13.2.3"
TAG = "benchlog"
UNITS = {"s": "s", "B": "bytes", "%": "percent", "GFLOPS": "gflops"}
"""Grafana's unit for each of benchlog's. It scales `s` to ms and µs."""
RUN_LINK = {
    "title": "This run's samples",
    "url": "/d/benchlog-run?var-benchmark=${benchmark:percentencode}&var-id=${__data.fields.id:percentencode}",
}
_COLUMNS = 24
_LEGEND = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []}


class Panel:
    """One panel. `transform` and `style` add to it, and then one of the last methods says how it is drawn."""

    def __init__(self, title: str, size: tuple[int, int], *influxql: str, about: str = "") -> None:
        self._steps: list[Json] = []
        # As text, so that an all-digit commit is not rounded as a number.
        self._overrides = [_override("byType", "string", {"unit": "string"})]
        self._json = {
            "title": title,
            "description": about,
            "pluginVersion": GRAFANA_VERSION,  # With one before 11.1, Grafana migrates an XY chart's options away.
            "datasource": DATASOURCE,
            "gridPos": {"w": size[0], "h": size[1]},
            "targets": [as_table(query, name) for query, name in zip(influxql, "ABC", strict=False)],
        }

    def transform(self, *steps: Json) -> None:
        self._steps += steps

    def style(self, *names: str, matcher: str = "byName", **properties: object) -> None:
        """Set properties of the fields of these names. One written `custom__width` is Grafana's `custom.width`."""
        dotted = {key.replace("__", "."): value for key, value in properties.items()}
        self._overrides += [_override(matcher, name, dotted) for name in names]

    def percent(self, *names: str) -> None:
        self.style(*names, unit="percentunit", decimals=1)

    def colour(self, *names: str, steps: Sequence[tuple[str, float | None]]) -> None:
        """Colour the fields' text. Each step is a colour and the value at which it begins."""
        thresholds = {"mode": "absolute", "steps": [{"color": colour, "value": value} for colour, value in steps]}
        cells = {"type": "color-text"}
        self.style(*names, color={"mode": "thresholds"}, thresholds=thresholds, custom__cellOptions=cells)

    def take_unit_from_picker(self) -> None:
        """Give "value" the unit in the variable `unit`. Grafana expands variables in names, but not in units."""
        self.transform(transforms.rename({"value": "value ${unit:raw}"}))
        for ours, theirs in UNITS.items():
            self.style(f"/^value {ours}$/", matcher="byRegexp", unit=theirs)

    def table(self, *shown: str, empty: str = "") -> Json:
        """Draw a table of these columns. A commit is cut short, and links to the "repository" of its row."""
        if "commit" in shown:
            shown = (*shown, "repository")
            self.transform(transforms.shorten("commit"))
            self.style("commit", links=[commit_link("${__data.fields.repository:raw}")])
            self.style("repository", custom__hideFrom__viz=True)
        self.transform(*transforms.keep(*shown))
        if not empty:
            return self._drawn("table", {}, {})
        # A table shows `noValue` both when it has no rows and in each empty cell, so the cells get their own.
        self.style("/.*/", matcher="byRegexp", noValue="-")
        return self._drawn("table", {}, {"noValue": empty})

    def stat(self, field: str, empty: str, *, every_row: bool = False) -> Json:
        reduce = {"calcs": ["lastNotNull"], "fields": f"/^{field}$/", "values": every_row}
        options = {"reduceOptions": reduce, "colorMode": "none", "graphMode": "none", "textMode": "value"}
        return self._drawn("stat", options, {"noValue": empty})

    def xy_chart(self, x: str, **defaults: str) -> Json:
        """Draw the field "value" over another."""
        series = {"x": {"matcher": transforms.by_name(x)}, "y": {"matcher": transforms.by_name("value")}}
        options = {"mapping": "auto", "series": [series], "legend": _LEGEND, "tooltip": {"mode": "single"}}
        custom = {"show": "points+lines", "lineWidth": 1, "pointSize": {"fixed": 4}}
        return self._drawn("xychart", options, {"color": {"mode": "palette-classic"}, "custom": custom, **defaults})

    def time_chart(self, empty: str) -> Json:
        custom = {"drawStyle": "line", "lineWidth": 2, "showPoints": "always", "pointSize": 4, "spanNulls": True}
        defaults = {"noValue": empty, "color": {"mode": "palette-classic"}, "custom": custom}
        return self._drawn("timeseries", {"legend": _LEGEND, "tooltip": {"mode": "multi"}}, defaults)

    def histogram(self) -> Json:
        return self._drawn("histogram", {"bucketCount": 40, "legend": {"showLegend": False}}, {})

    def _drawn(self, kind: str, options: Json, defaults: Json) -> Json:
        fields = {"defaults": defaults, "overrides": self._overrides}
        return {"type": kind, **self._json, "transformations": self._steps, "options": options, "fieldConfig": fields}


def _override(matcher: str, options: str, properties: Json) -> Json:
    listed = [{"id": key, "value": value} for key, value in properties.items()]
    return {"matcher": {"id": matcher, "options": options}, "properties": listed}


def commit_link(repository: str) -> Json:
    url = repository + "/commit/${__data.fields.commit}"
    return {"title": "Commit ${__data.fields.commit}", "url": url, "targetBlank": True}


def repeated(panel: Json, variable: str, per_row: int) -> Json:
    return panel | {"repeat": variable, "repeatDirection": "h", "maxPerRow": per_row}


def dashboard(name: str, description: str, variables: list[Json], panels: list[Json], since: str = "5y") -> Json:
    """Make a dashboard. The panels flow from left to right. A repeated one has its rows to itself."""
    x = y = height = 0
    placed = []
    for number, panel in enumerate(panels, 1):
        width = _COLUMNS if "repeat" in panel else panel["gridPos"]["w"]
        if x + width > _COLUMNS:
            x, y, height = 0, y + height, 0
        placed.append({"id": number} | panel | {"gridPos": panel["gridPos"] | {"x": x, "y": y}})
        x, height = x + width, max(height, panel["gridPos"]["h"])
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
