"""The Curves dashboard: the charts of `log_graph`, with a line for each chosen run."""

from benchlog.api.dashboard_source import CURVES
from benchlog.grafana import panels, pickers, styles, transforms
from benchlog.grafana.queries import Json, as_table, chosen, columns, select

MOST_POINTS = 5000


def dashboard() -> Json:
    return panels.dashboard(
        "Curves",
        "The curves of one benchmark's runs, also of those that are being sent live.",
        [
            pickers.tag("benchmark", source=CURVES),
            pickers.tags("id", given=("benchmark",), repeats=True, label="Runs", source=CURVES),
            pickers.tags("title", given=("benchmark", "id"), repeats=True, label="Charts", source=CURVES),
            pickers.number("every", "One point in", [1, 10, 100, 1000], 1),
        ],
        [panels.repeated(_chart(), "title", per_row=2)],
        since="2d",
    )


def _chart() -> Json:
    conditions = [*chosen("benchmark", "id", "title"), '"position" % ${every:raw} = 0']
    lines = ("run", "id", "series")
    influxql = select(columns("step", "value"), *conditions, by=lines, source=columns(CURVES))
    return panels.panel(
        "xychart",
        "${title}",
        [as_table(f"{influxql} LIMIT {MOST_POINTS}")],
        size=(12, 10),
        description=f'At most {MOST_POINTS:,} points of each curve. For a longer one, raise "One point in".',
        steps=[transforms.shorten("id"), *transforms.keep("step", "value", *lines), transforms.frame_for_each(*lines)],
        overrides=[styles.named("value", displayName="${__field.labels.series} of ${__field.labels.id}")],
        **panels.xy_style("step", "value"),
    )
