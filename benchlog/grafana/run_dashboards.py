"""The Run dashboard: one run's samples, and what it ran with."""

from benchlog.api.dashboard_source import KERNELS, TELEMETRY
from benchlog.grafana import panels, pickers, styles, transforms
from benchlog.grafana.panels import panel
from benchlog.grafana.queries import IN_SECONDS, Json, as_table, chosen, columns, select

MOST_SAMPLES = 20_000
_READINGS = ("use (%)", "load", "memory (GiB)", "clock (MHz)", "temperature (°C)", "power (W)")
_RUN = chosen("benchmark", "id")


def dashboard() -> Json:
    return panels.dashboard(
        "Run",
        "The samples of one run, step by step.",
        [
            pickers.tag("benchmark"),
            pickers.field("id", given=("benchmark",), newest=2000, label="Run"),
            pickers.tag("metric", given=("benchmark",), default="step_wall"),
            pickers.unit("benchmark", "metric"),
            pickers.hidden("warmup", given=("benchmark", "id", "metric"), pattern=r"\d+"),
        ],
        [
            _identity(),
            _steps("Every step", size=(8, 9), after_warmup=False),
            _steps("After warm-up", size=(8, 9), after_warmup=True),
            _distribution(),
            _times(),
            _other_metrics(),
            _kernels(),
            _settings(),
            *map(_machine, _READINGS),
        ],
    )


def _samples(after_warmup: bool) -> Json:
    value = "${metric:doublequote}"
    # Every metric's rows have a position, so this always-true comparison selects the rows that have this metric.
    conditions = [*chosen("id"), f"({value} >= 0 OR {value} < 0)"]
    if after_warmup:
        conditions.append('"position" >= 0${warmup:raw}')  # The 0 keeps the query valid if the variable is empty.
    influxql = select(f'"position", {value} AS "value"', *conditions, source="/^${benchmark:regex}$/")
    return as_table(f"{influxql} LIMIT {MOST_SAMPLES}")


def _steps(title: str, size: tuple[int, int], after_warmup: bool) -> Json:
    return panel(
        "xychart",
        title,
        [_samples(after_warmup)],
        size=size,
        description=f"At most the first {MOST_SAMPLES:,} samples.",
        steps=[*transforms.keep("position", "value"), styles.name_by_unit()],
        overrides=[*styles.unit_by_name(), styles.named("position", unit="none", decimals=0)],
        **panels.xy_style("position", "value"),
    )


def _distribution() -> Json:
    return panel(
        "histogram",
        "Distribution after warm-up",
        [_samples(after_warmup=True)],
        size=(8, 9),
        steps=[*transforms.keep("value"), styles.name_by_unit()],
        overrides=styles.unit_by_name(),
        options={"bucketCount": 40, "legend": {"showLegend": False}},
    )


def _identity() -> Json:
    shown = ("commit", "ref", "run", "attempt", "status", "dirty", "device", "machine", "conditions", "repository")
    return panel(
        "table",
        "${benchmark}",
        [as_table(select(columns(*shown), *_RUN, newest=1))],
        size=(24, 4),
        steps=[transforms.shorten("commit")],
        overrides=[styles.named("commit", links=[styles.commit_link()]), styles.hidden_column("repository")],
    )


def _times() -> Json:
    seconds = ("value", "min", "p25", "p75", "max", "warmup_cost")
    shown = ("metric", *seconds, "warmup", "n", "caveat")
    return panel(
        "table",
        "Times",
        [as_table(select(columns(*shown), *_RUN, IN_SECONDS))],
        size=(14, 7),
        steps=transforms.keep(*shown),
        overrides=[styles.named(name, unit="s") for name in seconds],
    )


def _other_metrics() -> Json:
    shown = ("metric", "value", "unit", "better", "n", "caveat")
    return panel(
        "table",
        "Other metrics",
        [as_table(select(columns(*shown), *_RUN, "\"unit\" != 's'"))],
        size=(10, 7),
        steps=transforms.keep(*shown),
    )


def _kernels() -> Json:
    rates = '"flops" / "seconds" / 1000000000 AS "GFLOPS", "bytes" / "seconds" AS "bandwidth"'
    shown = ("event", "rank", "kernel", "kind", "calls", "seconds")
    return panel(
        "table",
        "Slowest kernels",
        [as_table(select(f"{columns(*shown, 'line')}, {rates}", *_RUN, source=columns(KERNELS)))],
        size=(24, 10),
        description="In one step after warm-up. A graph is many kernels that the JIT runs as one call; JIT=2 opens it.",
        steps=[
            transforms.sort_by("rank"),
            transforms.sort_by("event"),
            *transforms.keep(*shown, "GFLOPS", "bandwidth", "line"),
        ],
        overrides=[styles.named("seconds", unit="s", displayName="time"), styles.named("bandwidth", unit="Bps")],
    )


def _settings() -> Json:
    return panel(
        "table",
        "Knobs and versions",
        [as_table(select(columns("knobs", "versions"), *_RUN, newest=1))],
        size=(24, 4),
        steps=transforms.keep("knobs", "versions"),
        defaults={"custom": {"wrapText": True}},
    )


def _machine(reading: str) -> Json:
    influxql = select('"seconds", "value", "part"', *_RUN, f"\"reading\" = '{reading}'", source=columns(TELEMETRY))
    style = panels.xy_style("seconds", "value")
    style["defaults"]["noValue"] = "Not read for this run"
    return panel(
        "xychart",
        f"Machine: {reading}",
        [as_table(influxql)],
        size=(8, 7),
        description="Read by benchlog run and benchlog time, where the machine has such a sensor.",
        steps=[*transforms.keep("seconds", "value", "part"), transforms.frame_for_each("part")],
        overrides=[styles.named("seconds", unit="s")],
        **style,
    )
