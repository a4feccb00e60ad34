"""The Overview dashboard: a card for each benchmark, over its last runs."""

from benchlog.grafana import panels, pickers, styles, transforms
from benchlog.grafana.panels import panel
from benchlog.grafana.queries import IS_OK, Json, as_table, chosen, columns, select, select_from

_PREVIOUS, _FIRST = "from the previous run", "from the first run"
# From a variable, since each further field makes the cards' queries a seventh slower.
_COMMIT_LINK = styles.commit_link("${repository:raw}")


def dashboard() -> Json:
    return panels.dashboard(
        "Overview",
        "Every benchmark over its last runs.",
        [
            pickers.tags("ref", default=pickers.MAIN_REFS),
            pickers.tags("device"),
            pickers.tag("metric", given=("ref", "device"), default="step_wall"),
            pickers.number("n", "Last runs", [30, 90, 180, 300], 90),
            pickers.tags("benchmark", given=("ref", "device", "metric"), repeats=True),
            pickers.unit("metric"),
            pickers.hidden("repository", given=("ref", "metric"), pattern="https?://.+"),
        ],
        [_current_commit(), _last_data(), _not_awaited(), panels.repeated(_card(), "benchmark", 3)],
    ) | {"refresh": "5m"}


def _current_commit() -> Json:
    return panel(
        "stat",
        "Current commit",
        [as_table(select('max("commit_time"), "commit"', *chosen("ref", "device")))],
        size=(8, 3),
        description="The newest commit that has reported.",
        steps=[transforms.shorten("commit")],
        overrides=[styles.named("commit", links=[_COMMIT_LINK])],
        **panels.stat_style("commit", "No runs yet: set BENCHMARK_LOG and INFLUXDB_HOST, and run your program"),
    )


def _last_data() -> Json:
    return panel(
        "stat",
        "Data last came",
        [as_table(select('max("start_time") * 1000 AS "started"', *chosen("ref", "device")))],
        size=(8, 3),
        description="When the newest run began.",
        overrides=[styles.named("started", unit="dateTimeFromNow")],
        **panels.stat_style("started", "Never"),
    )


def _not_awaited() -> Json:
    # A panel of its own, since the caveat as a further field would slow every card's query.
    latest = select('last("caveat") AS "caveat"', *chosen("metric", "ref", "device"), by=("benchmark", "device"))
    style = panels.stat_style("benchmark", "No benchmark")
    style["options"]["reduceOptions"]["values"] = True
    return panel(
        "stat",
        "Device not awaited",
        [as_table(select_from(latest, '"caveat"', "\"caveat\" = 'device not awaited'", by=("benchmark",)))],
        size=(8, 3),
        description="The latest time of these benchmarks leaves out work that was queued on the device.",
        steps=[transforms.distinct("benchmark")],
        **style,
    )


def _card() -> Json:
    wanted = columns("value", "run_number", "commit_time", "commit", "id")
    conditions = [*chosen("benchmark", "metric", "ref", "device"), IS_OK]
    card = panel(
        "xychart",
        "${benchmark}",
        [as_table(select(wanted, *conditions, by=("device", "machine"), newest="${n:raw}"))],
        size=(8, 8),
        steps=[
            transforms.sort_by("Time"),
            transforms.sort_by("commit_time"),
            transforms.shorten("commit"),
            transforms.frame_for_each("device", "machine"),
            *transforms.number_or_row("run", "run_number"),
            *transforms.previous_and_first("value"),
            *transforms.relative_change(_PREVIOUS, "value", "previous"),
            *transforms.relative_change(_FIRST, "value", "first"),
            *transforms.keep("run", "value", "commit", _PREVIOUS, _FIRST, "id"),
            styles.name_by_unit(),
        ],
        overrides=[
            *styles.unit_by_name(),
            styles.named("run", unit="none", decimals=0),
            styles.change(_PREVIOUS),
            styles.change(_FIRST),
            styles.named("id", custom__hideFrom={"tooltip": True, "viz": True}),
            styles.named(
                "value",
                links=[_COMMIT_LINK, styles.run_link()],
                displayName="${__field.labels.device} on ${__field.labels.machine}",
            ),
        ],
        **panels.xy_style("run", "value"),
    )
    url = "/d/benchlog-benchmark?var-benchmark=${benchmark:percentencode}&${ref:queryparam}&${device:queryparam}"
    return card | {"links": [{"title": "Every metric of this benchmark", "url": url}]}
