"""The Status dashboard, Grafana's first screen: what regressed, failed or went silent."""

from benchlog.api.dashboard_source import VERDICTS
from benchlog.grafana import panels, pickers, transforms
from benchlog.grafana.alert_rules import ON_MAIN, SILENT_DAYS
from benchlog.grafana.panels import Panel
from benchlog.grafana.queries import IS_OK, SERIES, Json, chosen, columns, select

_NONE_AMONG_RUNS = "None among the runs of this time range"


def status() -> Json:
    about = "What regressed on the latest checked commit of each ref, and which benchmarks failed or went silent."
    variables = [pickers.tags("ref"), pickers.latest_commits()]
    shown = [_regressed(), _refs(), _missing(), _failed_runs(), _silent()]
    return panels.dashboard("Status", about, variables, shown, since="30d") | {"refresh": "5m"}


def _latest(*fields: str, by: tuple[str, ...] = ("ref", *SERIES)) -> str:
    """Write a subquery of the last verdict of each group, on the latest checked commit of its ref."""
    what = f'last("commit") AS "commit", {columns("repository", *fields)}'
    return f"({select(what, *chosen('ref_commit'), by=by, source=columns(VERDICTS))})"


def _regressed() -> Json:
    fields = ("change", "baseline_text", "value_text", "evidence", "why", "notes", "base")
    what = columns("commit", "repository", *fields)
    query = select(what, '"regressed" = 1', by=("ref", *SERIES), source=_latest("regressed", *fields))
    about = (
        'From "benchlog check". The evidence "paired" means that the commit and its base were measured side by side; '
        '"history" means that the value was only compared with earlier commits.'
    )
    panel = Panel("Regressed on the latest commit", (24, 7), query, about=about)
    panel.percent("change")
    panel.style("baseline_text", displayName="baseline")
    panel.style("value_text", displayName="value")
    panel.style("why", "notes", custom__wrapText=True, custom__minWidth=300)
    shown = ("ref", "commit", "benchmark", "metric", *fields, "device", "machine")
    return panel.table(*shown, empty="No regression in the checks that are listed below")


def _refs() -> Json:
    counts = ("regressed", "missing", "not_judged")
    sums = ", ".join(f'sum("{name}") AS "{name}"' for name in counts)
    what = f'last("commit") AS "commit", last("repository") AS "repository", count("commit") AS "series", {sums}'
    about = "Numbers of series. One is not judged if it is new, unproven, or moved in a direction that is not known."
    panel = Panel("Latest check of each ref", (12, 7), select(what, by=("ref",), source=_latest(*counts)), about=about)
    panel.transform(transforms.sort_by("regressed", descending=True))
    panel.colour(*counts, steps=[("text", None), ("orange", 1)])
    panel.style("not_judged", displayName="not judged")
    empty = 'No check in this time range: run "benchlog check" with INFLUXDB_HOST set'
    return panel.table("ref", "commit", *counts, "series", empty=empty)


def _missing() -> Json:
    group = ("ref", "benchmark", "device", "machine")
    latest = _latest("missing", "label", "notes", by=group)
    query = select(columns("commit", "repository", "label", "notes"), '"missing" = 1', by=group, source=latest)
    about = 'From "benchlog check": benchmarks that failed, were killed, or did not report all that they usually do.'
    panel = Panel("Failed or missing on the latest commit", (12, 7), query, about=about)
    panel.style("label", displayName="state")
    shown = ("ref", "commit", "benchmark", "label", "notes", "device", "machine")
    return panel.table(*shown, empty="None in the checks that are listed here")


def _failed_runs() -> Json:
    group = ("ref", "benchmark", "device")
    latest = select('last("status") AS "status", "commit", "repository"', *chosen("ref"), by=group)
    query = select(columns("status", "commit", "repository"), "\"status\" != 'ok'", by=group, source=f"({latest})")
    about = "From the runs, so it needs no check. A run that ended before its first sample is not listed here."
    panel = Panel("Last run did not end well", (12, 7), query, about=about)
    panel.style("Time", unit="dateTimeFromNow", displayName="began")
    return panel.table(*group, "status", "commit", "Time", empty=_NONE_AMONG_RUNS)


def _silent() -> Json:
    group = ("benchmark", "device")
    latest = select('last("start_time") AS "started", "commit", "repository"', ON_MAIN, IS_OK, by=group)
    is_old = f'"started" < ${{__to:raw}} / 1000 - {SILENT_DAYS * 86400}'
    query = select(columns("started", "commit", "repository"), is_old, by=group, source=f"({latest})")
    about = (
        f"Benchmarks that had an ok run on the main ref in this time range, and none in the last {SILENT_DAYS} days."
    )
    panel = Panel("Gone silent", (12, 7), query, about=about)
    panel.style("Time", unit="dateTimeFromNow", displayName="last ok run")
    return panel.table(*group, "Time", "commit", empty=_NONE_AMONG_RUNS)
