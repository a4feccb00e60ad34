"""Finds runs for the board: by a search in the store, or by the index of a static site."""

import functools
import heapq
import json
import math
import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from benchlog.config.settings import Config
from benchlog.model.outlines import SAMPLES
from benchlog.model.runs import MACHINE, Run
from benchlog.model.text import when
from benchlog.store.database import AMONG, Store, column, tuples
from benchlog.store.tables import curve_chunks, detail_places

NAME_COLUMNS = ("benchmark", "device", "machine", "ref", "status", "conditions")
_OF_RUN = ("id", *NAME_COLUMNS, "time", "commit", "run", "attempt", "dirty", "repository")
FIELDS = (*_OF_RUN, "has_curves", "has_details", "knobs", "duration", "curves", "figures")
"""Of an entry. `figures` has each metric's name, value and unit, and `curves` has `Outline.listed`."""
Entry = list[Any]
Listed = dict[str, Any]
"""An entry, by the names of its FIELDS."""
_SHORTEST_PREFIX = 4
"""Of an id or a commit. A shorter word would match some of any thousand runs."""
_MOST_WORDS, _EACH_READING = 10, 2000
_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){1,2}")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_OF_CURVE = {"last": 2, "lowest": 3, "highest": 4}
"""Where `Outline.listed` has each figure."""
_NEWEST_FIRST = "ORDER BY time DESC, key DESC"
_IDENTIFIED = """SELECT key FROM runs WHERE run = ?1 AND run != ''
    UNION ALL SELECT key FROM runs WHERE ?3 AND id >= ?2 AND id < ?2 || char(1114111)
    UNION ALL SELECT key FROM runs WHERE ?3 AND "commit" >= ?2 AND "commit" < ?2 || char(1114111)"""
_WITH_CURVE = """SELECT run FROM curves WHERE instr(lower(title || ' ' || series), ?1) AND title NOT GLOB ?2 UNION
    SELECT run FROM outlines WHERE instr(lower(title || ' ' || series), ?1) AND title NOT GLOB ?2 AND chart != ?3"""
_BEGUN_IN = "SELECT key FROM runs WHERE substr(date(time, 'unixepoch'), 1, length(?1)) = ?1"
_parsed = functools.lru_cache(maxsize=256)(json.loads)


class Finder:
    """A word of a search is a CI run's number or the start of an id or a commit, if any run has such a one.

    Otherwise it is a date, a knob with its value, or a part of any name that the list of runs shows.
    `web/catalogue.js` has the same rules for a static site.
    """

    def __init__(self, store: Store, config: Config, names: Callable[[str], Sequence[str]]) -> None:
        """Prepare to search the store. `names` gives the values that a column has."""
        self._store, self._config, self._names = store, config, names

    def search(self, text: str, sort: str, start: int, most: int) -> list[Listed]:
        """List some of the runs that fit, newest first, or else in the order that `sort` gives to all of them."""
        conditions, values = ["TRUE"], []
        for choices in map(self._choices, _words(text)):
            conditions.append(" OR ".join(f"{name} {AMONG}" for name in choices) or "FALSE")
            values += [json.dumps(list(own)) for own in choices.values()]
        query = f"SELECT key FROM runs WHERE ({') AND ('.join(conditions)}) {_NEWEST_FIRST}"
        if not sort:
            return list(self._listed(column(self._store, f"{query} LIMIT ? OFFSET ?", *values, most, start)))
        return self.first_by(sort, self._listed(column(self._store, query, *values)), start + most)[start:]

    def first_by(self, sort: str, runs: Iterable[Listed], most: int) -> list[Listed]:
        """Return the first runs by a column. `sort` is its title, with a minus before it if it descends.

        Numbers are below text, and the runs with no value come last either way.
        """
        descends = sort.startswith("-")

        def rank(run: Listed) -> tuple[bool, bool, float | str]:
            value = self._value(run, sort.removeprefix("-"))
            return (value is None) != descends, isinstance(value, str), 0 if value is None else value

        return (heapq.nlargest if descends else heapq.nsmallest)(most, runs, key=rank)

    def _listed(self, keys: Sequence[int]) -> Iterator[Listed]:
        for at in range(0, len(keys), _EACH_READING):
            yield from (dict(zip(FIELDS, entry, strict=True)) for entry in self.entries(keys[at : at + _EACH_READING]))

    def fits(self, run: Run, text: str) -> bool:
        """Say whether a search finds a run that is not in the store yet."""
        if not (words := _words(text.lower())):
            return True
        texts = [self._text(name, getattr(run, name)) for name in NAME_COLUMNS]
        texts += [f"{own.title} {own.series}".lower() for own in run.curves if not own.title.startswith(MACHINE)]
        return all(
            word.removeprefix("#") == run.run
            or (len(word) >= _SHORTEST_PREFIX and any(name.startswith(word) for name in (run.id, run.commit)))
            or any(word in text for text in texts)
            or _has_knob(run.knobs, word)
            or (_DATE.fullmatch(word) and when(run.time).startswith(word))
            for word in words
        )

    def all_keys(self) -> Sequence[int]:
        """List the keys of all runs, newest first."""
        return array("q", (key for (key,) in tuples(self._store, f"SELECT key FROM runs {_NEWEST_FIRST}")))

    def entries(self, keys: Sequence[int]) -> list[Entry]:
        """List the runs in the order of the keys, each with the values of FIELDS, less those that have been pruned."""
        values = [json.dumps(list(keys))]
        columns = ", ".join(f'"{name}"' for name in _OF_RUN)
        columns += ", FALSE, knobs != '{}' OR versions != '{}', knobs"
        durations = detail_places.durations(self._store, keys)
        runs = tuples(self._store, f"SELECT key, {columns} FROM runs WHERE key {AMONG}", values)
        found: dict[int, Entry] = {key: [*own, _parsed(knobs), durations.get(key), [], []] for key, *own, knobs in runs}
        has_curves, has_details = FIELDS.index("has_curves"), FIELDS.index("has_details")
        query = f"""SELECT run, name, value, unit, stored OR n != 1 OR warmup_cost IS NOT NULL
            FROM metrics WHERE run {AMONG} ORDER BY key"""
        for row in tuples(self._store, query, values):
            if entry := found.get(row[0]):
                entry[-1].append(row[1:-1])
                entry[has_details] |= row[-1]
        for (key,) in tuples(self._store, f"SELECT run FROM attachments WHERE run {AMONG}", values):
            if entry := found.get(key):
                entry[has_details] = 1
        for key, outline in curve_chunks.briefs(self._store, keys):
            if entry := found.get(key):
                entry[has_details] = 1
                if not outline.title.startswith(MACHINE):
                    entry[has_curves] = 1
                    entry[-2].append(outline.listed())
        return [found[key] for key in keys if key in found]

    def identifiers(self) -> Iterator[tuple[str, int]]:
        """Yield each run's id, commit and number, in lower case and in order, with its key. A number follows a #."""
        query = """SELECT lower(id), key FROM runs UNION ALL SELECT lower("commit"), key FROM runs
            WHERE "commit" != '' UNION ALL SELECT '#' || lower(run), key FROM runs WHERE run != '' ORDER BY 1"""
        return tuples(self._store, query)

    def _value(self, run: Listed, title: str) -> float | str | None:
        """Return what a run has in the column with this title, as `sortValue` in `web/sweep.js` does."""
        fields = {"Status": "status", "Duration": "duration", "Began": "time"}
        if title == "Benchmark":
            return str(self._config.about(run["benchmark"]).title or run["benchmark"]).lower()
        if title in fields:
            value: float | str | None = run[fields[title]]
            return value
        if title in run["knobs"]:
            return _knob_value(run["knobs"][title])
        name, _, figure = title.rpartition(", ")
        found = [value for own, value, unit in run["figures"] if title in (own, f"{own} ({unit})")]
        if figure in _OF_CURVE:
            found += [own[_OF_CURVE[figure]] for own in run["curves"] if name in (own[1], f"{own[0]} {own[1]}")]
        return float(found[0]) if found and math.isfinite(float(found[0])) else None

    def _choices(self, word: str) -> Mapping[str, Collection[object]]:
        """Return the values by column, of which a run must have any one to fit the word."""
        store, lower, may_be_prefix = self._store, word.lower(), len(word) >= _SHORTEST_PREFIX
        keys = []
        for start in {word, lower}:
            keys += column(store, _IDENTIFIED, word.removeprefix("#"), start, may_be_prefix)
        if keys:
            return {"key": keys}
        keys = column(store, _WITH_CURVE, lower, f"{MACHINE}*", SAMPLES)
        if _DATE.fullmatch(word):  # A day such as 2026-06-01 or a month such as 2026-06, in UTC.
            keys += column(store, _BEGUN_IN, word)
        choices = {"key": keys, "knobs": [text for text in self._names("knobs") if _has_knob(json.loads(text), lower)]}
        for name in NAME_COLUMNS:
            choices[name] = [value for value in self._names(name) if lower in self._text(name, value)]
        return {name: values for name, values in choices.items() if values}

    def _text(self, name_of_column: str, value: str) -> str:
        title = self._config.about(value).title if name_of_column == "benchmark" else ""
        return f"{value} {title}".lower()


def _words(text: str) -> list[str]:
    """Split a search, less what only joins the parts of a label such as "gpt2, run 42 (CPU · box)"."""
    words = (word.strip(",:()·") for word in re.sub(r"(?i)(^|\s)run\s+(?=\S)", " ", text).split())
    return list(islice(filter(None, words), _MOST_WORDS))


def _has_knob(knobs: Mapping[str, str], word: str) -> bool:
    """Say whether a word of a search names one of the knobs.

    A value must match as a whole, or LR=0.01 would also find LR=0.015. Of one with spaces, the first word must.
    """
    name, _, value = word.partition("=")
    if not value:
        return any(word in f"{own}={setting}".lower() for own, setting in knobs.items())
    firsts = (first for own, setting in knobs.items() if own.lower() == name for first in setting.split()[:1])
    return any(_knob_value(first.strip(",:()")) == _knob_value(value) for first in firsts)


def _knob_value(text: str) -> float | str:
    """Return a knob's value so that 0.01 equals 1e-2, and 9 is below 10. A hash such as 12e45678 stays text."""
    text = text.lower()
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else text
