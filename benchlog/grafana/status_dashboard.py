"""The Status dashboard, Grafana's first screen: what regressed, failed or went silent."""

from benchlog.api.dashboard_source import VERDICTS
from benchlog.grafana import panels, pickers, styles, transforms
from benchlog.grafana.alert_rules import ON_MAIN, SILENT_DAYS
from benchlog.grafana.queries import IS_OK, Json, as_table, chosen, columns, select, select_from

_BENCHMARK = ("ref", "benchmark", "device", "machine")
_SERIES = (*_BENCHMARK, "metric")
_NO_CHECK = 'No check in this time range: run "benchlog check" with INFLUXDB_HOST set'
_COMMIT = [styles.named("commit", links=[styles.commit_link()]), styles.hidden_column("repository")]


def dashboard() -> Json:
    return panels.dashboard(
        "Status",
        "What regressed on the latest checked commit of each ref, and which benchmarks failed or went silent.",
        [pickers.tags("ref"), pickers.latest_commits()],
        [_regressed(), _refs(), _missing(), _failed_runs(), _silent()],
        since="30d",
    ) | {"refresh": "5m"}


def _latest(*fields: str, by: tuple[str, ...]) -> str:
    """Write a query of the last verdict of each group, on the latest checked commit of its ref."""
    what = f'last("commit") AS "commit", {columns("repository", *fields)}'
    return select(what, *chosen("ref_commit"), by=by, source=columns(VERDICTS))


def _table(
    title: str, description: str, influxql: str, empty: str, width: int, steps: list[Json], overrides: list[Json]
) -> Json:
    return panels.panel(
        "table",
        title,
        [as_table(influxql)],
        size=(width, 7),
        description=description,
        steps=steps,
        # A table shows `noValue` both when it has no rows and in each empty cell, so the cells get their own.
        overrides=[styles.style("byRegexp", "/.*/", {"noValue": "-"}), *overrides],
        defaults={"noValue": empty},
    )


def _regressed() -> Json:
    fields = ("change", "baseline_text", "value_text", "evidence", "why", "notes", "base")
    shown = ("ref", "commit", "benchmark", "metric", *fields, "device", "machine", "repository")
    latest = _latest("regressed", *fields, by=_SERIES)
    return _table(
        "Regressed on the latest commit",
        'From "benchlog check". The evidence "paired" means that the commit and its base were measured side by side; '
        '"history" means that the value was only compared with earlier commits.',
        select_from(latest, columns("commit", "repository", *fields), '"regressed" = 1', by=_SERIES),
        "No regression in the checks that are listed below",
        24,
        [transforms.shorten("commit"), *transforms.keep(*shown)],
        [
            *_COMMIT,
            styles.change("change"),
            styles.named("baseline_text", displayName="baseline"),
            styles.named("value_text", displayName="value"),
            *(styles.named(name, custom__wrapText=True, custom__minWidth=300) for name in ("why", "notes")),
        ],
    )


def _refs() -> Json:
    counts = ("regressed", "missing", "not_judged")
    sums = ", ".join(f'sum("{name}") AS "{name}"' for name in counts)
    what = f'last("commit") AS "commit", last("repository") AS "repository", count("commit") AS "series", {sums}'
    return _table(
        "Latest check of each ref",
        "Numbers of series. One is not judged if it is new, unproven, or moved in a direction that is not known.",
        select_from(_latest(*counts, by=_SERIES), what, by=("ref",)),
        _NO_CHECK,
        12,
        [
            transforms.shorten("commit"),
            transforms.sort_by("regressed", descending=True),
            *transforms.keep("ref", "commit", *counts, "series", "repository"),
        ],
        [*_COMMIT, *map(styles.orange_above_zero, counts), styles.named("not_judged", displayName="not judged")],
    )


def _missing() -> Json:
    latest = _latest("missing", "label", "notes", by=_BENCHMARK)
    return _table(
        "Failed or missing on the latest commit",
        'From "benchlog check": benchmarks that failed, were killed, or did not report all that they usually do.',
        select_from(latest, columns("commit", "repository", "label", "notes"), '"missing" = 1', by=_BENCHMARK),
        "None in the checks that are listed here",
        12,
        [
            transforms.shorten("commit"),
            *transforms.keep("ref", "commit", "benchmark", "label", "notes", "device", "machine", "repository"),
        ],
        [*_COMMIT, styles.named("label", displayName="state")],
    )


def _failed_runs() -> Json:
    group = ("ref", "benchmark", "device")
    latest = select('last("status") AS "status", "commit", "repository"', *chosen("ref"), by=group)
    return _table(
        "Last run did not end well",
        "From the runs, so it needs no check. A run that ended before its first sample is not listed here.",
        select_from(latest, columns("status", "commit", "repository"), "\"status\" != 'ok'", by=group),
        "None among the runs of this time range",
        12,
        [transforms.shorten("commit"), *transforms.keep(*group, "status", "commit", "Time", "repository")],
        [*_COMMIT, styles.named("Time", unit="dateTimeFromNow", displayName="began")],
    )


def _silent() -> Json:
    group = ("benchmark", "device")
    latest = select('last("start_time") AS "started", "commit", "repository"', ON_MAIN, IS_OK, by=group)
    is_old = f'"started" < ${{__to:raw}} / 1000 - {SILENT_DAYS * 86400}'
    return _table(
        "Gone silent",
        f"Benchmarks that had an ok run on the main ref in this time range, and none in the last {SILENT_DAYS} days.",
        select_from(latest, columns("started", "commit", "repository"), is_old, by=group),
        "None among the runs of this time range",
        12,
        [transforms.shorten("commit"), *transforms.keep(*group, "Time", "commit", "repository")],
        [*_COMMIT, styles.named("Time", unit="dateTimeFromNow", displayName="last ok run")],
    )
