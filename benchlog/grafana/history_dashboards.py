"""The dashboards about many commits: Overview, Benchmark and Compare.

InfluxQL groups only by tags, and a run's knobs are fields. So these queries return rows, and Grafana's own steps keep
the variants apart.
"""

from benchlog.grafana import panels, pickers, transforms
from benchlog.grafana.panels import Panel
from benchlog.grafana.queries import IN_SECONDS, IS_OK, NOT_IN_SECONDS, SERIES, Json, chosen, columns, select

_VARIANT = columns("settings", "knobs")
_LINE = "${__field.labels.device} on ${__field.labels.machine}, knobs ${__field.labels.variant}"
_LATEST_RUNS = 50
"""Of each series, in which the last run of each variant is looked for."""
# From a variable, since each further field makes the cards' queries a seventh slower.
_COMMIT_LINK = panels.commit_link("${repository:raw}")


def overview() -> Json:
    variables = [
        pickers.tags("ref", default=pickers.MAIN_REFS),
        pickers.tags("device"),
        pickers.tag("metric", given=("ref", "device"), default="step_wall"),
        pickers.number("n", "Last runs", [30, 90, 180, 300], 90),
        pickers.tags("benchmark", given=("ref", "device", "metric"), repeats=True),
        pickers.unit("metric"),
        pickers.hidden("repository", given=("ref", "metric"), pattern="https?://.+"),
    ]
    shown = [_current_commit(), _last_data(), _not_awaited(), panels.repeated(_card(), "benchmark", 3)]
    return panels.dashboard("Overview", "Every benchmark over its last runs.", variables, shown) | {"refresh": "5m"}


def _current_commit() -> Json:
    query = select('max("commit_time"), "commit"', *chosen("ref", "device"))
    panel = Panel("Current commit", (8, 3), query, about="The newest commit that has reported.")
    panel.transform(transforms.shorten("commit"))
    panel.style("commit", links=[_COMMIT_LINK])
    return panel.stat("commit", "No runs yet: set BENCHMARK_LOG and INFLUXDB_HOST, and run your program")


def _last_data() -> Json:
    query = select('max("start_time") * 1000 AS "started"', *chosen("ref", "device"))
    panel = Panel("Data last came", (8, 3), query, about="When the newest run began.")
    panel.style("started", unit="dateTimeFromNow")
    return panel.stat("started", "Never")


def _not_awaited() -> Json:
    # A panel of its own, since the caveat as a further field would slow every card's query.
    latest = select('last("caveat") AS "caveat"', *chosen("metric", "ref", "device"), by=("benchmark", "device"))
    query = select('"caveat"', "\"caveat\" = 'device not awaited'", by=("benchmark",), source=f"({latest})")
    about = "The latest time of these benchmarks leaves out work that was queued on the device."
    panel = Panel("Device not awaited", (8, 3), query, about=about)
    panel.transform(transforms.distinct("benchmark"))
    return panel.stat("benchmark", "No benchmark", every_row=True)


def _card() -> Json:
    previous, first = "from the previous run", "from the first run"
    wanted = f"{columns('value', 'run_number', 'commit_time', 'commit', 'id')}, {_VARIANT}"
    conditions = [*chosen("benchmark", "metric", "ref", "device"), IS_OK]
    panel = Panel("${benchmark}", (8, 8), select(wanted, *conditions, by=("device", "machine"), newest="${n:raw}"))
    panel.transform(
        transforms.sort_by("Time"),
        transforms.sort_by("commit_time"),
        transforms.shorten("commit"),
        *transforms.VARIANT,
        transforms.frame_for_each("device", "machine", "variant"),
        *transforms.number_or_row("run", "run_number"),
        *transforms.previous_and_first("value"),
        *transforms.relative_change(previous, "value", "previous"),
        *transforms.relative_change(first, "value", "first"),
        *transforms.keep("run", "value", "commit", previous, first, "id"),
    )
    panel.take_unit_from_picker()
    panel.style("run", unit="none", decimals=0)
    panel.percent(previous, first)
    panel.style("id", custom__hideFrom={"tooltip": True, "viz": True})
    panel.style("value", links=[_COMMIT_LINK, panels.RUN_LINK], displayName=_LINE)
    url = "/d/benchlog-benchmark?var-benchmark=${benchmark:percentencode}&${ref:queryparam}&${device:queryparam}"
    return panel.xy_chart("run") | {"links": [{"title": "Every metric of this benchmark", "url": url}]}


_OF_BENCHMARK = chosen("benchmark", "ref", "device")
_CHANGES = {
    "name": "Changes of level",
    "datasource": {"type": "grafana", "uid": "-- Grafana --"},
    "enable": True,
    "iconColor": "purple",
    "target": {"type": "tags", "tags": [panels.TAG, "$benchmark"], "matchAny": False, "limit": 200},
}


def benchmark() -> Json:
    variables = [
        pickers.tag("benchmark"),
        pickers.tags("ref", given=("benchmark",), default=pickers.MAIN_REFS),
        pickers.tags("device", given=("benchmark",)),
        pickers.tags("metric", given=("benchmark",), repeats=True),
    ]
    gap = "The gap between a step's two lines is time outside the kernels, mostly Python's."
    warmup = "What the first steps took beyond as many settled ones."
    shown = [
        _over_time("Wall against kernel time", "step_(wall|kernel)", gap, "BenchEvent.STEP"),
        _over_time("Load time", "load_weights_wall", "Loading the weights.", "BenchEvent.LOAD_WEIGHTS"),
        _over_time("Warm-up", "step_wall", warmup, "warm-up", field="warmup_cost"),
        _over_time("GFLOPS", "(step_)?gflops", "Higher is better.", "GFLOPS", unit="gflops"),
        _latest_values(),
        _runs(),
        panels.repeated(_metric(), "metric", 2),
    ]
    made = panels.dashboard("Benchmark", "Every metric of one benchmark over time.", variables, shown, since="90d")
    return made | {"annotations": {"list": [_CHANGES]}}


def _rows(what: str, *conditions: str, newest: int | None = None) -> str:
    return select(f"{what}, {_VARIANT}", *_OF_BENCHMARK, IS_OK, *conditions, by=SERIES[1:], newest=newest)


def _line_for_each_variant(*fields: str) -> list[Json]:
    line = (*SERIES[1:], "variant")
    kept = transforms.keep("Time", *fields, *line)
    return [*transforms.VARIANT, transforms.MERGE, *kept, transforms.frame_for_each(*line)]


def _over_time(title: str, metrics: str, about: str, source: str, field: str = "value", unit: str = "s") -> Json:
    """Chart a field of the metrics that match a regex. `source` names what a program must record to have them."""
    query = _rows(f'"{field}"', f'"metric" =~ /^{metrics}$/')
    panel = Panel(title, (6, 8), query, about=about)
    panel.transform(*_line_for_each_variant(field))
    panel.style(field, unit=unit, displayName="${__field.labels.metric}, " + _LINE)
    return panel.time_chart(f"No {source} in this time range")


def _metric() -> Json:
    # A query for each unit, since a repeated panel has one set of overrides and its metric can be of any unit.
    conditions = {" (s)": IN_SECONDS, " (B)": "\"unit\" = 'B'", "": f"{NOT_IN_SECONDS} AND \"unit\" != 'B'"}
    queries = []
    fields: list[str] = []
    for unit, condition in conditions.items():
        names = {"value": f"median{unit}", "p25": f"p25{unit}", "p75": f"p75{unit}"}
        what = ", ".join(f'"{field}" AS "{name}"' for field, name in names.items())
        queries.append(_rows(what, *chosen("metric"), condition))
        fields += names.values()
    about = "Each run's median after warm-up. Half of its samples lie between the dotted lines."
    panel = Panel("${metric}", (12, 8), *queries, about=about)
    panel.transform(*_line_for_each_variant(*fields))
    for unit in ("s", "B"):
        panel.style(rf"/ \({unit}\)$/", matcher="byRegexp", unit=panels.UNITS[unit])
    thin, dotted = {"custom__lineWidth": 1, "custom__showPoints": "never"}, {"fill": "dot", "dash": [0, 4]}
    panel.style("/^p[27]5/", matcher="byRegexp", custom__lineStyle=dotted, **thin)
    panel.style("number", matcher="byType", displayName=_LINE + ": ${__field.name}")
    return panel.time_chart("No runs in this time range")


def _latest_values() -> Json:
    fields = ("value", "unit", "better", "caveat")
    about = 'With the caveat "device not awaited", a time leaves out work that was queued on the device.'
    panel = Panel("Latest values", (24, 6), _rows(columns(*fields), newest=_LATEST_RUNS), about=about)
    panel.transform(*transforms.VARIANT, *transforms.latest_of_each((*SERIES[1:], "variant"), fields))
    panel.transform(transforms.sort_by("variant"), transforms.sort_by("metric"))
    return panel.table("metric", *fields, "variant", "device", "machine")


def _runs() -> Json:
    shown = ("id", "run", "commit", "status", "ref", "device", "machine", "knobs")
    query = select(f'"start_time" * 1000 AS "started", {columns(*shown, "repository")}', *_OF_BENCHMARK, newest=2000)
    panel = Panel("Runs", (24, 8), query, about="The newest runs, failed ones too. The id leads to a run's samples.")
    panel.transform(
        transforms.distinct("started", *shown, "repository"), transforms.sort_by("started", descending=True)
    )
    panel.style("started", unit="dateTimeAsIso")
    panel.style("id", links=[panels.RUN_LINK])
    return panel.table("started", *shown)


_SIDES = ("before", "after")
_CAVEATS = ("caveat before", "caveat after")
_COMPARED = (*SERIES, "variant", *_SIDES)
_NOTICEABLE = 0.05


def compare() -> Json:
    variables = [
        pickers.tag("ref", name="before", label="Before (ref, or type a commit)", default="main"),
        pickers.tag("ref", name="after", label="After"),
        pickers.tags("device"),
    ]
    times, others = _changes("Times", IN_SECONDS), _changes("Other metrics", NOT_IN_SECONDS)
    times.style(*_SIDES, unit="s")
    one_sided = _both_sides("On one side only", 6, "")
    one_sided.transform(transforms.where_present(*_SIDES, invert=True))
    shown = [
        times.table(*_COMPARED, "change", "worse by", *_CAVEATS),
        others.table(*_COMPARED, "unit", "change", "worse by", *_CAVEATS),
        _no_direction(),
        one_sided.table(*_COMPARED, "unit"),
    ]
    return panels.dashboard("Compare", "The latest run of each series at two refs or commits.", variables, shown)


def _both_sides(title: str, height: int, about: str, *conditions: str) -> Panel:
    """Begin a table that has a row for each variant of each series, with its last value on each side."""
    queries = []
    for side in _SIDES:
        name = f"${{{side}:regex}}"
        is_side = f'("ref" =~ /^{name}$/ OR "commit" =~ /^{name}/)'
        what = f'"value" AS "{side}", "unit", "worse_sign", "caveat" AS "caveat {side}", {_VARIANT}'
        queries.append(select(what, is_side, *chosen("device"), IS_OK, *conditions, by=SERIES, newest=_LATEST_RUNS))
    panel = Panel(title, (24, height), *queries, about=about)
    latest = transforms.latest_of_each((*SERIES, "variant", "unit", "worse_sign"), (*_SIDES, *_CAVEATS))
    panel.transform(*transforms.VARIANT, transforms.MERGE, *latest)
    return panel


def _changes(title: str, condition: str) -> Panel:
    about = f"Orange is over {_NOTICEABLE:.0%} worse and blue as much better, by one run on each side."
    panel = _both_sides(title, 11, about, condition)
    panel.transform(
        transforms.where_present(*_SIDES),
        transforms.where_zero("worse_sign", invert=True),
        *transforms.relative_change("change", "after", "before"),
        transforms.calculate("worse by", "change", "*", "worse_sign"),
        transforms.sort_by("worse by", descending=True),
    )
    panel.percent("change", "worse by")
    # Blue and orange stay apart for colour-blind readers.
    panel.colour("worse by", steps=[("blue", None), ("text", -_NOTICEABLE), ("orange", _NOTICEABLE)])
    return panel


def _no_direction() -> Json:
    panel = _both_sides("Not known which way is better", 6, "To have these ranked, pass better= where they are logged.")
    panel.transform(transforms.where_present(*_SIDES), transforms.where_zero("worse_sign"))
    panel.transform(*transforms.relative_change("change", "after", "before"))
    panel.percent("change")
    return panel.table(*_COMPARED, "unit", "change")
