"""Lists runs, newest first, and finds them by whatever a person may know of one."""

import functools
import json
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from benchlog.model.measurements.outlines import SAMPLES
from benchlog.model.measurements.runs import MACHINE
from benchlog.store.database import Store, tuples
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
