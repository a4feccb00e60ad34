"""The dashboards about single runs: Run, with one run's samples, and Curves, with the charts of `log_graph`."""

from benchlog.api.dashboard_source import CURVES, KERNELS, TELEMETRY
from benchlog.grafana import panels, pickers, transforms
from benchlog.grafana.panels import Panel
from benchlog.grafana.queries import IN_SECONDS, NOT_IN_SECONDS, Json, chosen, columns, select

_MOST_SAMPLES, _MOST_POINTS = 20_000, 5000
_READINGS = ("use (%)", "load", "memory (GiB)", "clock (MHz)", "temperature (°C)", "power (W)")
_RUN = chosen("benchmark", "id")
_IS_SETTLED = '"position" >= 0${warmup:raw}'  # The 0 keeps the query valid if the variable is empty.


def run() -> Json:
    variables = [
        pickers.tag("benchmark"),
        pickers.field("id", given=("benchmark",), newest=2000, label="Run"),
        pickers.tag("metric", given=("benchmark",), default="step_wall"),
        pickers.unit("benchmark", "metric"),
        pickers.hidden("warmup", given=("benchmark", "id", "metric"), pattern=r"\d+"),
    ]
    shown = [
        _identity(),
        _samples("Every step", ("position", "value")).xy_chart("position"),
        _samples("After warm-up", ("position", "value"), _IS_SETTLED).xy_chart("position"),
        _samples("Distribution after warm-up", ("value",), _IS_SETTLED).histogram(),
        _times(),
        _other_metrics(),
        _kernels(),
        _settings(),
        *map(_machine, _READINGS),
    ]
    return panels.dashboard("Run", "The samples of one run, step by step.", variables, shown)


def _samples(title: str, fields: tuple[str, ...], *conditions: str) -> Panel:
    value = "${metric:doublequote}"
    # Every metric's rows have a position, so this always-true comparison selects the rows that have this metric.
    conditions = (*chosen("id"), f"({value} >= 0 OR {value} < 0)", *conditions)
    query = select(f'"position", {value} AS "value"', *conditions, source="/^${benchmark:regex}$/")
    panel = Panel(
        title, (8, 9), f"{query} LIMIT {_MOST_SAMPLES}", about=f"At most the first {_MOST_SAMPLES:,} samples."
    )
    panel.transform(*transforms.keep(*fields))
    panel.take_unit_from_picker()
    panel.style("position", unit="none", decimals=0)
    return panel


def _identity() -> Json:
    shown = ("commit", "ref", "run", "attempt", "status", "dirty", "device", "machine", "conditions")
    return Panel("${benchmark}", (24, 4), select(columns(*shown, "repository"), *_RUN, newest=1)).table("Time", *shown)


def _times() -> Json:
    seconds = ("value", "min", "p25", "p75", "max", "warmup_cost")
    shown = ("metric", *seconds, "warmup", "n", "caveat")
    panel = Panel("Times", (14, 7), select(columns(*shown), *_RUN, IN_SECONDS))
    panel.style(*seconds, unit="s")
    return panel.table(*shown)


def _other_metrics() -> Json:
    shown = ("metric", "value", "unit", "better", "n", "caveat")
    return Panel("Other metrics", (10, 7), select(columns(*shown), *_RUN, NOT_IN_SECONDS)).table(*shown)


def _kernels() -> Json:
    rates = '"flops" / "seconds" / 1000000000 AS "GFLOPS", "bytes" / "seconds" AS "bandwidth"'
    shown = ("event", "rank", "kernel", "kind", "calls", "seconds")
    query = select(f"{columns(*shown, 'line')}, {rates}", *_RUN, source=columns(KERNELS))
    about = "In one step after warm-up. A graph is many kernels that the JIT runs as one call; JIT=2 opens it."
    panel = Panel("Slowest kernels", (24, 10), query, about=about)
    panel.transform(transforms.sort_by("rank"), transforms.sort_by("event"))
    panel.style("seconds", unit="s", displayName="time")
    panel.style("bandwidth", unit="Bps")
    return panel.table(*shown, "GFLOPS", "bandwidth", "line")


def _settings() -> Json:
    shown = ("knobs", "versions")
    panel = Panel("Knobs and versions", (24, 4), select(columns(*shown), *_RUN, newest=1))
    panel.style(*shown, custom__wrapText=True)
    return panel.table(*shown)


def _machine(reading: str) -> Json:
    query = select('"seconds", "value", "part"', *_RUN, f"\"reading\" = '{reading}'", source=columns(TELEMETRY))
    about = "Read by benchlog run and benchlog time, where the machine has such a sensor."
    panel = Panel(f"Machine: {reading}", (8, 7), query, about=about)
    panel.transform(*transforms.keep("seconds", "value", "part"), transforms.frame_for_each("part"))
    panel.style("seconds", unit="s")
    return panel.xy_chart("seconds", noValue="Not read for this run")


def curves() -> Json:
    variables = [
        pickers.tag("benchmark", source=CURVES),
        pickers.tags("id", given=("benchmark",), repeats=True, label="Runs", source=CURVES),
        pickers.tags("title", given=("benchmark", "id"), repeats=True, label="Charts", source=CURVES),
        pickers.number("every", "One point in", [1, 10, 100, 1000], 1),
    ]
    about = "The curves of one benchmark's runs, also of those that are being sent live."
    return panels.dashboard("Curves", about, variables, [panels.repeated(_curve_chart(), "title", 2)], since="2d")


def _curve_chart() -> Json:
    conditions = [*chosen("benchmark", "id", "title"), '"position" % ${every:raw} = 0']
    line = ("run", "id", "series")
    query = select(columns("step", "value"), *conditions, by=line, source=columns(CURVES))
    about = f'At most {_MOST_POINTS:,} points of each curve. For a longer one, raise "One point in".'
    panel = Panel("${title}", (12, 10), f"{query} LIMIT {_MOST_POINTS}", about=about)
    panel.transform(
        transforms.shorten("id"), *transforms.keep("step", "value", *line), transforms.frame_for_each(*line)
    )
    panel.style("value", displayName="${__field.labels.series} of ${__field.labels.id}")
    return panel.xy_chart("step")
