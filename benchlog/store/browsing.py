"""Lists what the store holds, for someone who looks through it. Unlike `history`, it includes runs that failed."""

from sqlite3 import Row

from benchlog.model.metrics import COMMAND
from benchlog.model.runs import MACHINE, Run
from benchlog.store import rows
from benchlog.store.database import Store

_USUAL_METRICS = ("step_wall", "step_kernel", "full_wall")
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
        events, key=lambda name: usual.index(name) if name in usual else len(usual) + (events[name] == COMMAND)
    )


def series(store: Store, benchmark: str, place: tuple[str, str], ref: str, metric: str, most: int) -> list[Row]:
    """Of the last `most` runs, those that have the metric or did not end well; oldest first."""
    own = 'key, id, "commit", commit_time, time, run, status, dirty, conditions, repository'
    query = f"""
        SELECT latest.*, value, unit, better, p25, p75 FROM ({_latest(own)}) AS latest
        LEFT JOIN metrics ON metrics.run = latest.key AND name = ?
        WHERE status IN ('failed', 'interrupted') OR (status = 'ok' AND value IS NOT NULL) ORDER BY commit_time, time"""
    return store.execute(query, (benchmark, *place, ref, most, metric)).fetchall()


def previous(store: Store, run: Run) -> str | None:
    """The id of the `ok` run before this one in its series."""
    query = f"""
        SELECT id FROM {_BY_SERIES} WHERE benchmark = ? AND device = ? AND machine = ? AND ref = ?
            AND (commit_time, time) < (?, ?) AND status = 'ok'
        ORDER BY commit_time DESC, time DESC LIMIT 1"""
    found = store.execute(query, (run.benchmark, run.device, run.machine, run.ref, run.commit_time, run.time))
    return next((id for (id,) in found), None)


def commits(store: Store, ref: str, most: int) -> list[str]:
    """Those with an `ok` run, newest first."""
    query = """SELECT "commit" FROM runs INDEXED BY runs_by_ref WHERE ref = ? AND status = 'ok' AND "commit" != ''
        ORDER BY commit_time DESC, time DESC"""
    found: dict[str, None] = {}
    for (commit,) in store.execute(query, (ref,)):
        found[commit] = None
        if len(found) == most:
            break
    return list(found)


def recent(store: Store, most: int) -> list[tuple[Run, bool]]:
    """The runs that began last, bare, each with whether it has curves besides the machine's."""
    query = """SELECT *, EXISTS (SELECT 1 FROM curves WHERE curves.run = runs.key AND title NOT GLOB ?) AS has_curves
        FROM runs ORDER BY time DESC LIMIT ?"""
    return [(rows.run_from(row), bool(row["has_curves"])) for row in store.execute(query, (f"{MACHINE}*", most))]


def _latest(columns: str) -> str:
    return f"""SELECT {columns} FROM {_BY_SERIES} WHERE benchmark = ? AND device = ? AND machine = ? AND ref = ?
        ORDER BY commit_time DESC, time DESC LIMIT ?"""
