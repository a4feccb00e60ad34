"""Alert rules for Grafana's file provisioning. They watch the main ref, and go to the default contact point."""

from benchlog.api.dashboard_source import VERDICTS
from benchlog.grafana.panels import TAG
from benchlog.grafana.pickers import MAIN_REFS
from benchlog.grafana.queries import DATASOURCE, IS_OK, SERIES, Json, as_table, columns, select
from benchlog.model.metric_names import PHASES

WINDOW_DAYS = 14
SILENT_DAYS = 4
ON_MAIN = f'"ref" =~ /^({"|".join(MAIN_REFS)})$/'
# The alert's query cannot tell a cold cache from a warm one, or a few milliseconds from a few seconds.
_NO_TOTAL = " AND ".join(f"\"metric\" != '{name}'" for name in PHASES)
_EXPRESSIONS = {"type": "__expr__", "uid": "__expr__"}
_SERIES_LABELS = "{{ $labels.benchmark }} on {{ $labels.device }}, {{ $labels.machine }}"


def group() -> Json:
    return {"orgId": 1, "name": TAG, "folder": TAG, "interval": "10m", "rules": [_proven(), _worse(), _silent()]}


def _proven() -> Json:
    latest = select('max("rank"), "proven"', ON_MAIN, by=SERIES, source=columns(VERDICTS))
    return _rule(
        "proven",
        "A regression is proven",
        f"{{{{ $labels.metric }}}} of {_SERIES_LABELS} has regressed. The Status dashboard says by how much, and why.",
        {"proven": select('"proven"', by=SERIES, source=f"({latest})")},
        "$proven > 0",
    )


def _worse() -> Json:
    def each_series(what: str) -> str:
        return select(what, ON_MAIN, IS_OK, _NO_TOTAL, by=SERIES)

    return _rule(
        "worse",
        "A series is well above its recent level",
        f"{{{{ $labels.metric }}}} of {_SERIES_LABELS} is much worse than its median of {WINDOW_DAYS} days.",
        {
            "worse": each_series('(last("value") / median("value") - 1) * last("worse_sign")'),
            "noise": each_series('(percentile("value", 75) - percentile("value", 25)) / median("value")'),
            "runs": each_series('count("value")'),
            # A query cannot group by a field, and a median over several variants is that of none of them.
            "variants": each_series('count(distinct("settings"))'),
        },
        "$worse > 0.2 && $worse > 4 * $noise && $runs >= 8 && $variants == 1",
    )


def _silent() -> Json:
    hourly = select(f'moving_average(count("value"), {24 * SILENT_DAYS})', ON_MAIN, IS_OK)
    return _rule(
        "silent",
        "A benchmark has gone silent",
        f"{{{{ $labels.benchmark }}}} on {{{{ $labels.device }}}} has had no ok run for {SILENT_DAYS} days.",
        # On any machine, since hosted runners draw their CPU by lot.
        {"recent": f'{hourly} GROUP BY time(1h), "benchmark", "device" fill(0)'},
        "$recent == 0",
    )


def _rule(uid: str, title: str, summary: str, queries: dict[str, str], condition: str) -> Json:
    """Make one alert rule.

    Each query's last point becomes the number of that name in `condition`, for each set of tags.
    """
    data = []
    for name, influxql in queries.items():
        data.append(_node(f"{name}_query", DATASOURCE, as_table(influxql, name) | {"resultFormat": "time_series"}))
        data.append(_node(name, _EXPRESSIONS, {"type": "reduce", "reducer": "last", "expression": f"{name}_query"}))
    data.append(_node("fires", _EXPRESSIONS, {"type": "math", "expression": condition}))
    return {
        "uid": f"{TAG}-{uid}",
        "title": title,
        "condition": "fires",
        "data": data,
        "for": "0s",
        "noDataState": "OK",
        "execErrState": "Error",
        "annotations": {"summary": summary},
        "labels": {"source": TAG},
    }


def _node(name: str, source: Json, model: Json) -> Json:
    return {
        "refId": name,
        "datasourceUid": source["uid"],
        "relativeTimeRange": {"from": WINDOW_DAYS * 86400, "to": 0},
        "model": model | {"refId": name, "datasource": source},
    }
