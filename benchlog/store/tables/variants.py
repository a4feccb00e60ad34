"""Files runs under variants such as `b[BS=1]`, once runs of one commit have differed in a knob.

Such a knob separates all runs of that benchmark, earlier and later ones too. The column `benchmark` holds the variant's
name, so every reader sees the same series. A program records the name without the suffix, and InfluxDB keeps that one;
each store works the variants out from the runs that it has.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from benchlog.model import benchmark_names
from benchlog.model.runs import Run, is_setting
from benchlog.store.database import Store, transaction, tuples

RECORDED_NAME = "substr(benchmark, 1, length(benchmark) - length(variant))"
"""`Run.recorded_name`, as SQL over the table `runs`."""
_IS_CHANGED = '"commit" IN (SELECT "commit" FROM changed_commits)'
# "\" follows "[", so this range holds a name and its variants, and an index can serve it.
_HAS_RECORDED_NAME = f"benchmark >= ?1 AND benchmark < ?1 || '\\' AND {RECORDED_NAME} = ?1"
_parsed = functools.lru_cache(maxsize=256)(json.loads)


class _LikeRuns(NamedTuple):
    """The runs of one benchmark, commit and machine that have the same knobs."""

    knobs: Mapping[str, str]
    any_ok: bool
    first: float
    last: float


def note_change(store: Store, first_key: int, last_key: int) -> None:
    """Note that these runs were written, so that `bring_up_to_date` looks at their commits."""
    query = 'INSERT OR IGNORE INTO changed_commits SELECT DISTINCT "commit" FROM runs WHERE key BETWEEN ? AND ?'
    store.execute(query, (first_key, last_key))


def bring_up_to_date(store: Store) -> None:
    """Give the runs that were written since the last call their variants, and older runs too if a knob is new."""
    if not store.execute("SELECT 1 FROM changed_commits LIMIT 1").fetchone():
        return
    with transaction(store):
        grown = set()
        for benchmark, knob in set(_differing_knobs(store)):
            if store.execute("INSERT OR IGNORE INTO variant_knobs VALUES (?, ?)", (benchmark, knob)).rowcount:
                grown.add(benchmark)
        known = separating_knobs(store)
        select = f"SELECT key, {RECORDED_NAME}, variant, knobs FROM runs"
        for benchmark in grown:
            _rename(store, tuples(store, f"{select} WHERE {_HAS_RECORDED_NAME}", (benchmark,)).fetchall(), known)
        if known:
            is_separated = f"{RECORDED_NAME} IN (SELECT benchmark FROM variant_knobs)"
            query = f"{select} WHERE {_IS_CHANGED} AND knobs != '{{}}' AND {is_separated}"
            _rename(store, tuples(store, query).fetchall(), known)
        store.execute("DELETE FROM changed_commits")


def separating_knobs(store: Store) -> dict[str, list[str]]:
    """Return, by recorded name, the knobs that tell a benchmark's variants apart."""
    knobs: dict[str, list[str]] = {}
    for benchmark, knob in tuples(store, "SELECT benchmark, knob FROM variant_knobs ORDER BY knob"):
        knobs.setdefault(benchmark, []).append(knob)
    return knobs


def setting_of(store: Store, run: Run) -> dict[str, str]:
    """Return the run's value of each knob that separates its benchmark's variants, or "" if it is not set."""
    query = "SELECT knob FROM variant_knobs WHERE benchmark = ? ORDER BY knob"
    return {knob: run.knobs.get(knob, "") for (knob,) in tuples(store, query, (run.recorded_name,))}


def name_for(store: Store, run: Run) -> str:
    """Return the name that this store would give a run."""
    return run.recorded_name + _suffix(run.knobs, setting_of(store, run))


def _suffix(knobs: Mapping[str, str], separating: Collection[str]) -> str:
    return benchmark_names.suffix({name: knobs[name] for name in separating if knobs.get(name)})


def _rename(store: Store, rows: Sequence[tuple[int, str, str, str]], known: Mapping[str, Sequence[str]]) -> None:
    for key, benchmark, old, knobs in rows:
        if (new := _suffix(_parsed(knobs), known[benchmark])) != old:
            store.execute("UPDATE runs SET benchmark = ?, variant = ? WHERE key = ?", (benchmark + new, new, key))


def _differing_knobs(store: Store) -> Iterator[tuple[str, str]]:
    """Yield a benchmark and a knob wherever runs of the same code, device and machine differ in that knob."""
    with_knobs = f"""SELECT DISTINCT "commit", {RECORDED_NAME} FROM runs INDEXED BY runs_with_knobs
        WHERE {_IS_CHANGED} AND knobs != '{{}}'"""
    names: dict[str, list[str]] = defaultdict(list)
    for commit, benchmark in tuples(store, with_knobs):
        names[commit].append(benchmark)
    query = f"""SELECT {RECORDED_NAME}, dirty, edits, device, machine, knobs, max(status = 'ok'), min(time), max(time)
        FROM runs WHERE "commit" = ? AND +{RECORDED_NAME} IN (SELECT value FROM json_each(?))
        GROUP BY 1, 2, 3, 4, 5, 6"""
    for commit, benchmarks in names.items():
        groups: dict[tuple[str, ...], list[_LikeRuns]] = defaultdict(list)
        for *place, knobs, any_ok, first, last in tuples(store, query, (commit, json.dumps(benchmarks))):
            groups[tuple(place)].append(_LikeRuns(_parsed(knobs), any_ok, first, last))
        for (benchmark, *_), group in groups.items():
            if len(group) > 1:
                settings = {knob for runs in group for knob in runs.knobs if is_setting(knob)}
                yield from ((benchmark, knob) for knob in settings if _differs(knob, group, has_commit=bool(commit)))


def _differs(knob: str, group: Sequence[_LikeRuns], *, has_commit: bool) -> bool:
    """Say whether the knob had several values side by side.

    Runs with no commit may be of any code. There a new value is a change, and only a return to an old one is a variant.
    """
    times: dict[str, list[float]] = defaultdict(list)
    for runs in group:
        if knob in runs.knobs or runs.any_ok:  # A run that broke off may not have come as far as setting it.
            times[runs.knobs.get(knob, "")] += [runs.first, runs.last]
    if has_commit:
        return len(times) > 1
    periods = sorted((min(own), max(own)) for own in times.values())
    return any(start < end for (_, end), (start, _) in pairwise(periods))
