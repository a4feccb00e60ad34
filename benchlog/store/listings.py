"""Lists and searches what the store holds, for someone who looks through it. That includes runs that failed."""

import functools
import json
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from benchlog.model.metric_names import SUMMED
from benchlog.model.outlines import SAMPLES
from benchlog.model.runs import COMMAND, MACHINE
from benchlog.model.series import ChartPoint, SeriesKey
from benchlog.store.database import Store, tuples
from benchlog.store.series_history import HistoryRange, newest_rows
from benchlog.store.tables import curve_chunks, detail_places

NAME_COLUMNS = ("benchmark", "device", "machine", "ref", "status", "conditions")
SHORTEST_PREFIX = 4
"""Of an id or a commit. A shorter word would match some of any thousand runs."""
_OF_RUN = ("id", *NAME_COLUMNS, "time", "commit", "run", "attempt", "dirty", "repository")
FIELDS = (*_OF_RUN, "has_curves", "has_details", "knobs", "duration", "curves", "figures")
"""Of an entry. `figures` has each metric's name, value and unit, and `curves` has `Outline.listed`."""
Entry = list[Any]
_parsed = functools.lru_cache(maxsize=256)(json.loads)
_NEWEST_FIRST = "ORDER BY time DESC, key DESC"
_IDENTIFIED = """SELECT key FROM runs WHERE run = ?1 AND run != ''
    UNION ALL SELECT key FROM runs WHERE ?3 AND id >= ?2 AND id < ?2 || char(1114111)
    UNION ALL SELECT key FROM runs WHERE ?3 AND "commit" >= ?2 AND "commit" < ?2 || char(1114111)"""
_USUAL_METRICS = ("step_wall", "step_kernel", "full_wall", "step_instructions")
_BY_SERIES = "runs INDEXED BY runs_by_series"


def all_keys(store: Store) -> Sequence[int]:
    return array("q", (key for (key,) in tuples(store, f"SELECT key FROM runs {_NEWEST_FIRST}")))


def names(store: Store, column: str) -> list[str]:
    """Return the values that one of NAME_COLUMNS has, or that `knobs` has as JSON."""
    return [name for (name,) in tuples(store, f"SELECT DISTINCT {column} FROM runs")]


def with_curve(store: Store, word: str) -> set[int]:
    """Return the keys of the runs that have a curve with the word in its title or name, in any case."""
    query = "SELECT run FROM {} WHERE instr(lower(title || ' ' || series), ?1) AND title NOT GLOB ?2"
    query = f"{query.format('curves')} UNION {query.format('outlines')} AND chart != ?3"
    return {key for (key,) in tuples(store, query, (word.lower(), f"{MACHINE}*", SAMPLES))}


def begun_in(store: Store, date: str) -> set[int]:
    """Return the keys of the runs that began on a day such as 2026-06-01, or in a month such as 2026-06, in UTC."""
    query = "SELECT key FROM runs WHERE substr(date(time, 'unixepoch'), 1, length(?1)) = ?1"
    return {key for (key,) in tuples(store, query, (date,))}


def identified(store: Store, word: str) -> set[int]:
    """Return the keys of the runs whose CI run has this number, or whose id or commit begins so."""
    asked = ((word.removeprefix("#"), start, len(word) >= SHORTEST_PREFIX) for start in {word, word.lower()})
    return {key for values in asked for (key,) in tuples(store, _IDENTIFIED, values)}


def search(
    store: Store, wanted: Sequence[Mapping[str, Collection[object]]], start: int = 0, most: int = -1
) -> list[int]:
    """List the keys of the runs that fit, newest first.

    A run must fit each mapping, by having one of its values in any one of its columns.
    """
    conditions = [
        " OR ".join(f"{column} IN (SELECT value FROM json_each(?))" for column in choices) or "FALSE"
        for choices in wanted
    ]
    values = [json.dumps(list(own)) for choices in wanted for own in choices.values()]
    query = f"SELECT key FROM runs WHERE ({') AND ('.join(conditions) or 'TRUE'}) {_NEWEST_FIRST} LIMIT ? OFFSET ?"
    return [key for (key,) in tuples(store, query, [*values, most, start])]


def entries(store: Store, keys: Sequence[int]) -> list[Entry]:
    """List the runs in the order of the keys, each with the values of FIELDS.

    Runs that have been pruned are left out.
    """
    among, values = "IN (SELECT value FROM json_each(?1))", [json.dumps(list(keys))]
    columns = ", ".join(f'"{column}"' for column in _OF_RUN)
    query = f"SELECT key, {columns}, FALSE, knobs != '{{}}' OR versions != '{{}}', knobs FROM runs WHERE key {among}"
    durations = detail_places.durations(store, keys)
    found: dict[int, Entry] = {
        key: [*own, _parsed(knobs), durations.get(key), [], []] for key, *own, knobs in tuples(store, query, values)
    }
    has_curves, has_details = FIELDS.index("has_curves"), FIELDS.index("has_details")
    query = f"""SELECT run, name, value, unit, stored OR n != 1 OR warmup_cost IS NOT NULL
        FROM metrics WHERE run {among} ORDER BY key"""
    for row in tuples(store, query, values):
        if entry := found.get(row[0]):
            entry[-1].append(row[1:-1])
            entry[has_details] |= row[-1]
    for (key,) in tuples(store, f"SELECT run FROM attachments WHERE run {among}", values):
        if entry := found.get(key):
            entry[has_details] = 1
    for key, outline in curve_chunks.briefs(store, keys):
        if entry := found.get(key):
            entry[has_details] = 1
            if not outline.title.startswith(MACHINE):
                entry[has_curves] = 1
                entry[-2].append(outline.listed())
    return [found[key] for key in keys if key in found]


def identifiers(store: Store) -> Iterator[tuple[str, int]]:
    """Yield each run's id, commit and number, in lower case and in order, with its key. A number has a # before it."""
    query = """SELECT lower(id), key FROM runs UNION ALL SELECT lower("commit"), key FROM runs WHERE "commit" != ''
        UNION ALL SELECT '#' || lower(run), key FROM runs WHERE run != '' ORDER BY 1"""
    return tuples(store, query)


def refs(store: Store, most: int) -> list[str]:
    """List the refs, but for a merge queue's, the most recently committed to first."""
    query = """SELECT ref FROM runs WHERE ref NOT GLOB 'gh-readonly-queue/*'
        GROUP BY ref ORDER BY max(commit_time) DESC LIMIT ?"""
    return [ref for (ref,) in store.execute(query, (most,))]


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
    return sorted(
        events,
        key=lambda name: (
            usual.index(name) if name in usual else len(usual) + (events[name] == COMMAND) + 2 * (name in SUMMED)
        ),
    )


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


class _RunStamp(NamedTuple):
    id: str
    commit: str
    commit_time: float
    time: float


def ok_ids(store: Store, benchmark: str, place: tuple[str, str], span: HistoryRange) -> list[str]:
    """List the ids of all a benchmark's `ok` runs on a device and machine, oldest first."""
    query = f"""
        SELECT id, "commit", commit_time, time FROM {_BY_SERIES}
        WHERE benchmark = ? AND device = ? AND machine = ? AND status = 'ok'"""
    choices = [(name, *place) for name in span.names(benchmark)]
    return [run.id for run in newest_rows(store, span, query, choices, _RunStamp._make, None)]
