"""Lists what the store holds, for someone who looks through it. Unlike `history`, it includes runs that failed."""

from typing import NamedTuple

from benchlog.model.metrics import COMMAND
from benchlog.model.phases import SUMMED
from benchlog.model.runs import MACHINE, Run
from benchlog.model.series import ChartPoint, SeriesKey
from benchlog.store import rows
from benchlog.store.database import Store
from benchlog.store.history import HistoryRange, newest_rows

_USUAL_METRICS = ("step_wall", "step_kernel", "full_wall", "step_instructions")
_BY_SERIES = "runs INDEXED BY runs_by_series"


def refs(store: Store, most: int) -> list[str]:
    """The most recently committed to first."""
    query = "SELECT ref FROM runs GROUP BY ref ORDER BY max(commit_time) DESC LIMIT ?"
    return [ref for (ref,) in store.execute(query, (most,))]


def benchmarks(store: Store, ref: str) -> list[str]:
    query = f"SELECT DISTINCT benchmark FROM {_BY_SERIES} WHERE ref = ? ORDER BY 1"
    return [name for (name,) in store.execute(query, (ref,))]


def places(store: Store, benchmark: str, ref: str) -> list[tuple[str, str]]:
    """Each device and machine that a benchmark has run on."""
    query = f"SELECT DISTINCT device, machine FROM {_BY_SERIES} WHERE benchmark = ? AND ref = ? ORDER BY 1, 2"
    return [(device, machine) for device, machine in store.execute(query, (benchmark, ref))]


def metrics(store: Store, benchmark: str, ref: str, preferred: str = "", runs: int = 300) -> list[str]:
    """Those of its last `runs`: the main one first, then as the newest run recorded them, the whole command's last."""
    query = f"""
        SELECT name, event FROM ({_latest("key, time")}) AS latest CROSS JOIN metrics ON metrics.run = latest.key
        ORDER BY time DESC, metrics.key"""
    asked = (store.execute(query, (benchmark, *place, ref, runs)) for place in places(store, benchmark, ref))
    events = {name: event for rows in asked for name, event in rows}
    usual = [preferred, *_USUAL_METRICS]
    return sorted(
        events,
        key=lambda name: (
            usual.index(name) if name in usual else len(usual) + (events[name] == COMMAND) + 2 * (name in SUMMED)
        ),
    )


def series(store: Store, key: SeriesKey, span: HistoryRange, most: int) -> list[ChartPoint]:
    """The last `most` runs that have the metric or did not end well, oldest first."""
    query = f"""
        SELECT id, "commit", commit_time, time, runs.run, status, dirty, conditions, repository,
            value, unit, better, p25, p75
        FROM {_BY_SERIES} LEFT JOIN metrics ON metrics.run = runs.key AND name = ?
        WHERE benchmark = ? AND device = ? AND machine = ?
            AND (status IN ('failed', 'interrupted') OR (status = 'ok' AND value IS NOT NULL))"""
    return newest_rows(store, span, query, (key.metric, key.benchmark, key.device, key.machine), ChartPoint, most)


class _RunStamp(NamedTuple):
    id: str
    commit: str
    commit_time: float
    time: float


def ok_ids(store: Store, benchmark: str, place: tuple[str, str], span: HistoryRange) -> list[str]:
    """Of all a benchmark's `ok` runs on a device and machine, oldest first."""
    query = f"""
        SELECT id, "commit", commit_time, time FROM {_BY_SERIES}
        WHERE benchmark = ? AND device = ? AND machine = ? AND status = 'ok'"""
    return [run.id for run in newest_rows(store, span, query, (benchmark, *place), _RunStamp, None)]


def recent(store: Store, most: int) -> list[tuple[Run, bool]]:
    """The runs that began last, bare, each with whether it has curves besides the machine's."""
    query = """SELECT *, EXISTS (SELECT 1 FROM curves WHERE curves.run = runs.key AND title NOT GLOB ?) AS has_curves
        FROM runs ORDER BY time DESC LIMIT ?"""
    return [(rows.run_from(row), bool(row["has_curves"])) for row in store.execute(query, (f"{MACHINE}*", most))]


def _latest(columns: str) -> str:
    return f"""SELECT {columns} FROM {_BY_SERIES} WHERE benchmark = ? AND device = ? AND machine = ? AND ref = ?
        ORDER BY commit_time DESC, time DESC LIMIT ?"""
