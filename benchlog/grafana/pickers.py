"""The pickers at the top of a dashboard. Their choices come from the data, so new benchmarks appear by themselves.

Each asks only for the dashboard's time range, since InfluxDB 3 Core refuses a query that reads too many files.
"""

from typing import Any

from benchlog.api.dashboard_source import SUMMARY, VERDICTS
from benchlog.grafana.queries import DATASOURCE, Json, chosen, columns, select
from benchlog.model import runs

MAIN_REFS = list(runs.MAIN_REFS)
_ALL = ["$__all"]
_HIDDEN = {"hide": 2, "skipUrlSync": True}
_ON_NEW_TIME_RANGE = 2


def tag(
    key: str, *, given: tuple[str, ...] = (), default: str = "", name: str = "", label: str = "", source: str = SUMMARY
) -> Json:
    """Make a picker of a tag, among the rows that match the variables `given`. Its `default` is else the first."""
    where = " AND ".join(["$timeFilter", *chosen(*given)])
    influxql = f'SHOW TAG VALUES FROM "{source}" WITH KEY = "{key}" WHERE {where}'
    return _query(name or key, influxql, label) | {"sort": 7, "current": _current(default)}


def tags(key: str, *, default: list[str] = _ALL, repeats: bool = False, **of_tag: Any) -> Json:
    """Make a picker of several values of a tag. Grafana keeps those of `default` that exist, and else takes All.

    All also matches rows without the tag, unless panels repeat over the variable and need each name.
    """
    picker = tag(key, **of_tag) | _several(default)
    if not repeats:
        picker["allValue"] = ".*"
    return picker


def field(key: str, *, given: tuple[str, ...], newest: int, label: str = "") -> Json:
    """Make a picker of the newest values of a field, the newest first."""
    influxql = select(f'"{key}"', *chosen(*given), newest=newest)
    return _query(key, influxql, label) | {"sort": 0, "current": _current("")}


def hidden(key: str, *, given: tuple[str, ...], pattern: str) -> Json:
    """Make a variable of a field's newest value, if a pattern shows that it is safe in a query or JSON."""
    return field(key, given=given, newest=1) | _HIDDEN | {"regex": f"/^{pattern}$/"}


def latest_commits() -> Json:
    """Make the hidden variable `ref_commit`, which stands for the latest checked commit of each chosen ref."""
    latest = select('max("rank"), "ref_commit"', *chosen("ref"), by=("ref",), source=columns(VERDICTS))
    return _query("ref_commit", select('"ref_commit"', source=f"({latest})"), "") | _several(_ALL) | _HIDDEN


def unit(*given: str) -> Json:
    return hidden("unit", given=given, pattern=r'[^"\\]+')


def number(name: str, label: str, choices: list[int], default: int) -> Json:
    return {
        "type": "custom",
        "name": name,
        "label": label,
        "query": ",".join(map(str, choices)),
        "current": _current(str(default)),
        "options": [_current(str(choice)) | {"selected": choice == default} for choice in choices],
    }


def _query(name: str, influxql: str, label: str) -> Json:
    return {
        "type": "query",
        "name": name,
        "label": label or name.capitalize(),
        "datasource": DATASOURCE,
        "query": {"refId": "variable", "query": influxql},
        "definition": influxql,
        "refresh": _ON_NEW_TIME_RANGE,
        "allowCustomValue": True,
    }


def _several(default: list[str]) -> Json:
    return {"multi": True, "includeAll": True, "current": _current(default)}


def _current(value: str | list[str]) -> Json:
    return {"text": ["All"] if value == _ALL else value, "value": value}
