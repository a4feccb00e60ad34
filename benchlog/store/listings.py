"""Lists what the store holds, for someone who looks through it. That includes runs that failed."""

from benchlog.model.metric_names import SUMMED
from benchlog.model.runs import COMMAND
from benchlog.model.series import ChartPoint, SeriesKey
from benchlog.store.database import Store, column, tuples
from benchlog.store.series_history import HistoryRange, Stamp, newest_rows

_USUAL_METRICS = ("step_wall", "step_kernel", "full_wall", "step_instructions")
_BY_SERIES = "runs INDEXED BY runs_by_series"


def names(store: Store, name: str) -> list[str]:
    """Return the values that a column of the runs has. Those of `knobs` are JSON."""
    return column(store, f"SELECT DISTINCT {name} FROM runs")


def refs(store: Store, most: int) -> list[str]:
    """List the refs, but for a merge queue's, the most recently committed to first."""
    query = """SELECT ref FROM runs WHERE ref NOT GLOB 'gh-readonly-queue/*'
        GROUP BY ref ORDER BY max(commit_time) DESC LIMIT ?"""
    return column(store, query, most)


def benchmarks(store: Store, span: HistoryRange) -> list[str]:
    in_range, values = span.condition
    query = f"""SELECT name FROM (SELECT DISTINCT benchmark AS name FROM {_BY_SERIES})
        WHERE EXISTS (SELECT 1 FROM {_BY_SERIES} WHERE benchmark = name AND {in_range})"""
    return sorted({span.present_name(name) for (name,) in store.execute(query, values)})


def places(store: Store, benchmark: str, span: HistoryRange) -> list[tuple[str, str]]:
    """List each device and machine that a benchmark has run on."""
    in_range, values = span.condition
    query = f"SELECT DISTINCT device, machine FROM {_BY_SERIES} WHERE benchmark = ? AND {in_range}"
    return sorted({place for name in span.names(benchmark) for place in tuples(store, query, (name, *values))})


def metrics(
    store: Store,
    benchmark: str,
    span: HistoryRange,
    preferred: str = "",
    runs: int = 300,
    *,
    only_committed: bool = False,
) -> list[str]:
    """List those of its last `runs`: the main one, then as the newest run recorded them, the whole command's last."""
    in_range, values = span.condition
    latest = f"""SELECT key, time FROM {_BY_SERIES} WHERE benchmark = ? AND device = ? AND machine = ? AND {in_range}
        {"AND NOT dirty" if only_committed else ""} ORDER BY commit_time DESC, time DESC LIMIT ?"""
    query = f"""SELECT name, event FROM ({latest}) AS latest CROSS JOIN metrics ON metrics.run = latest.key
        ORDER BY time DESC, metrics.key"""
    events: dict[str, str] = {}
    for place in places(store, benchmark, span):
        for stored_name in reversed(span.names(benchmark)):
            events.update(tuples(store, query, (stored_name, *place, *values, runs)))
    usual = [preferred, *_USUAL_METRICS]
    others = sorted(events, key=lambda name: (name in SUMMED, events[name] == COMMAND))
    return list(dict.fromkeys([*(name for name in usual if name in events), *others]))


def series(store: Store, key: SeriesKey, span: HistoryRange, most: int) -> list[ChartPoint]:
    """Return the last `most` runs that have the metric or did not end well, oldest first."""
    query = f"""
        SELECT id, "commit", commit_time, time, runs.run, status, dirty, conditions, repository,
            value, unit, better, p25, p75
        FROM {_BY_SERIES} LEFT JOIN metrics ON metrics.run = runs.key AND name = ?
        WHERE benchmark = ? AND device = ? AND machine = ?
            AND (status IN ('failed', 'interrupted') OR (status = 'ok' AND value IS NOT NULL))"""
    choices = [(key.metric, name, key.device, key.machine) for name in span.names(key.benchmark)]
    return newest_rows(store, span, query, choices, ChartPoint._make, most)


def ok_ids(store: Store, benchmark: str, place: tuple[str, str], span: HistoryRange) -> list[str]:
    """List the ids of all a benchmark's `ok` runs on a device and machine, oldest first."""
    query = f"""
        SELECT "commit", commit_time, time, id FROM {_BY_SERIES}
        WHERE benchmark = ? AND device = ? AND machine = ? AND status = 'ok'"""
    choices = [(name, *place) for name in span.names(benchmark)]
    return [run.id for run in newest_rows(store, span, query, choices, Stamp._make, None)]
