"""The Benchmark dashboard: every metric of one benchmark over time."""

from benchlog.grafana import panels, pickers, styles, transforms
from benchlog.grafana.panels import panel
from benchlog.grafana.queries import IS_OK, Json, as_lines, as_table, chosen, columns, select

_RUNS = chosen("benchmark", "ref", "device", "knobs")
_LINE = "$tag_device on $tag_machine"
_CHANGES = {
    "name": "Changes of level",
    "datasource": {"type": "grafana", "uid": "-- Grafana --"},
    "enable": True,
    "iconColor": "purple",
    "target": {"type": "tags", "tags": [panels.TAG, "$benchmark"], "matchAny": False, "limit": 200},
}


def dashboard() -> Json:
    return panels.dashboard(
        "Benchmark",
        "Every metric of one benchmark over time.",
        [
            pickers.tag("benchmark"),
            pickers.tags("ref", given=("benchmark",), default=pickers.MAIN_REFS),
            pickers.tags("device", given=("benchmark",)),
            pickers.knobs("benchmark"),
            pickers.tags("metric", given=("benchmark",), repeats=True),
        ],
        [_wall_and_kernel(), _load(), _gflops(), _latest(), _runs(), panels.repeated(_metric(), "metric", 2)],
        since="90d",
    ) | {"annotations": {"list": [_CHANGES]}}


def _lines(what: str, *conditions: str, legend: str = _LINE, name: str = "A") -> Json:
    return as_lines(select(what, *_RUNS, IS_OK, *conditions, by=("metric", "device", "machine")), legend, name)


def _numbers_in(unit: str) -> Json:
    return styles.style("byType", "number", {"unit": unit})


def _wall_and_kernel() -> Json:
    return panel(
        "timeseries",
        "Wall against kernel time",
        [_lines('"value"', '"metric" =~ /^step_(wall|kernel)$/', legend=f"$tag_metric, {_LINE}")],
        size=(8, 8),
        description="The gap between a step's two lines is time outside the kernels, mostly Python's.",
        overrides=[_numbers_in("s")],
        **panels.line_style("No BenchEvent.STEP in this time range"),
    )


def _load() -> Json:
    return panel(
        "timeseries",
        "Load time",
        [
            _lines('"value"', "\"metric\" = 'load_weights_wall'", legend=f"loading, {_LINE}"),
            _lines('"warmup_cost"', "\"metric\" = 'step_wall'", legend=f"warm-up, {_LINE}", name="B"),
        ],
        size=(8, 8),
        description="Loading the weights, and what the first steps took beyond as many settled ones.",
        overrides=[_numbers_in("s")],
        **panels.line_style("No BenchEvent.LOAD_WEIGHTS or warm-up in this time range"),
    )


def _gflops() -> Json:
    return panel(
        "timeseries",
        "GFLOPS",
        [_lines('"value"', '"metric" =~ /^(step_)?gflops$/', legend=f"$tag_metric, {_LINE}")],
        size=(8, 8),
        description="Higher is better.",
        overrides=[_numbers_in("gflops")],
        **panels.line_style("No GFLOPS in this time range"),
    )


def _metric() -> Json:
    # A query for each unit, since a repeated panel has one set of overrides and its metric can be of any unit.
    units = {"seconds": "s", "bytes": "B"}
    conditions = {name: f"\"unit\" = '{unit}'" for name, unit in units.items()}
    conditions["other"] = " AND ".join(f"\"unit\" != '{unit}'" for unit in units.values())
    what = '"value" AS "median", "p25", "p75"'
    quartile = {
        "custom.lineWidth": 1,
        "custom.showPoints": "never",
        "custom.lineStyle": {"fill": "dot", "dash": [0, 4]},
    }
    return panel(
        "timeseries",
        "${metric}",
        [
            _lines(what, *chosen("metric"), condition, legend=f"{_LINE}: $col", name=name)
            for name, condition in conditions.items()
        ],
        size=(12, 8),
        description="Each run's median after warm-up. Half of its samples lie between the dotted lines.",
        overrides=[
            *(styles.style("byFrameRefID", name, {"unit": styles.UNITS[unit]}) for name, unit in units.items()),
            styles.style("byType", "time", {"unit": "dateTimeAsIso"}),
            styles.style("byRegexp", "/.*: p[27]5$/", quartile),
        ],
        **panels.line_style(),
    )


def _latest() -> Json:
    series, fields = ("metric", "device", "machine"), ("unit", "better", "caveat", "knobs")
    return panel(
        "table",
        "Latest values",
        [as_table(select(f'last("value") AS "value", {columns(*fields)}', *_RUNS, IS_OK, by=series))],
        size=(24, 6),
        description='With the caveat "device not awaited", a time leaves out work that was queued on the device.',
        steps=transforms.keep("metric", "value", *fields, "device", "machine"),
    )


def _runs() -> Json:
    shown = ("id", "run", "commit", "status", "ref", "device", "machine", "knobs", "repository")
    return panel(
        "table",
        "Runs",
        [as_table(select(f'"start_time" * 1000 AS "started", {columns(*shown)}', *_RUNS, newest=2000))],
        size=(24, 8),
        description="The newest runs, failed ones too. The id leads to a run's samples.",
        steps=[
            transforms.distinct("started", *shown),
            transforms.sort_by("started", descending=True),
            transforms.shorten("commit"),
        ],
        overrides=[
            styles.named("started", unit="dateTimeAsIso"),
            styles.named("id", links=[styles.run_link()]),
            styles.named("commit", links=[styles.commit_link()]),
            styles.hidden_column("repository"),
        ],
    )
