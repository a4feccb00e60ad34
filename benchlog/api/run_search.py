"""Finds runs for the board: by a search in the store, or by the index of a static site."""

import heapq
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from benchlog.config.settings import Config
from benchlog.model.runs import MACHINE, Run
from benchlog.model.text import when
from benchlog.store import listings
from benchlog.store.database import Store
from benchlog.store.listings import FIELDS as FIELDS
from benchlog.store.listings import NAME_COLUMNS as NAME_COLUMNS
from benchlog.store.listings import Entry as Entry

Listed = dict[str, Any]
"""An entry, by the names of its FIELDS."""
_MOST_WORDS, _EACH_READING = 10, 2000
_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){1,2}")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_OF_CURVE = {"last": 2, "lowest": 3, "highest": 4}
"""Where `Outline.listed` has each figure."""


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
        wanted = list(map(self._choices, _words(text)))
        if not sort:
            return list(self._listed(listings.search(self._store, wanted, start, most)))
        return self.first_by(sort, self._listed(listings.search(self._store, wanted)), start + most)[start:]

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
        texts = [self._text(column, getattr(run, column)) for column in NAME_COLUMNS]
        texts += [
            f"{curve.title} {curve.series}".lower() for curve in run.curves if not curve.title.startswith(MACHINE)
        ]
        return all(
            word.removeprefix("#") == run.run
            or (len(word) >= listings.SHORTEST_PREFIX and any(name.startswith(word) for name in (run.id, run.commit)))
            or any(word in text for text in texts)
            or _has_knob(run.knobs, word)
            or (_DATE.fullmatch(word) and when(run.time).startswith(word))
            for word in words
        )

    def all_keys(self) -> Sequence[int]:
        """List the keys of all runs, newest first."""
        return listings.all_keys(self._store)

    def entries(self, keys: Sequence[int]) -> list[Entry]:
        return listings.entries(self._store, keys)

    def identifiers(self) -> Iterator[tuple[str, int]]:
        return listings.identifiers(self._store)

    def _value(self, run: Listed, column: str) -> float | str | None:
        """Return what a run has in the column with this title, as `sortValue` in `web/sweep.js` does."""
        fields = {"Status": "status", "Duration": "duration", "Began": "time"}
        if column == "Benchmark":
            return str(self._config.about(run["benchmark"]).title or run["benchmark"]).lower()
        if column in fields:
            value: float | str | None = run[fields[column]]
            return value
        if column in run["knobs"]:
            return _knob_value(run["knobs"][column])
        name, _, figure = column.rpartition(", ")
        found = [value for own, value, unit in run["figures"] if column in (own, f"{own} ({unit})")]
        if figure in _OF_CURVE:
            found += [own[_OF_CURVE[figure]] for own in run["curves"] if name in (own[1], f"{own[0]} {own[1]}")]
        return float(found[0]) if found and math.isfinite(float(found[0])) else None

    def _choices(self, word: str) -> Mapping[str, Collection[object]]:
        if keys := listings.identified(self._store, word):
            return {"key": keys}
        by_column: dict[str, Collection[object]] = {
            column: [name for name in self._names(column) if word.lower() in self._text(column, name)]
            for column in NAME_COLUMNS
        }
        by_column["knobs"] = [text for text in self._names("knobs") if _has_knob(json.loads(text), word.lower())]
        by_column["key"] = listings.with_curve(self._store, word)
        if _DATE.fullmatch(word):
            by_column["key"] = {*by_column["key"], *listings.begun_in(self._store, word)}
        return {column: names for column, names in by_column.items() if names}

    def _text(self, column: str, name: str) -> str:
        title = self._config.about(name).title if column == "benchmark" else ""
        return f"{name} {title}".lower()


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
