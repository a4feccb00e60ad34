"""Finds runs for the board: by a search in the store, or by the index of a static site."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice

from benchlog.config.settings import Config
from benchlog.model.measurements.runs import MACHINE, Run
from benchlog.store.database import Store
from benchlog.store.queries import catalogue
from benchlog.store.queries.catalogue import FIELDS as FIELDS
from benchlog.store.queries.catalogue import NAME_COLUMNS as NAME_COLUMNS
from benchlog.store.queries.catalogue import Entry as Entry

_MOST_WORDS = 10


class Finder:
    """A word of a search is a CI run's number or the start of an id or a commit, if any run has such a one.

    Otherwise it is a knob with its value, or a part of any name that the list of runs shows.
    `web/catalogue.js` has the same rules for a static site.
    """

    def __init__(self, store: Store, config: Config, names: Callable[[str], Sequence[str]]) -> None:
        """Prepare to search the store. `names` gives the values that a column has."""
        self._store, self._config, self._names = store, config, names

    def search(self, text: str, start: int, most: int) -> list[Entry]:
        return self.entries(catalogue.search(self._store, list(map(self._choices, _words(text))), start, most))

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
            or (len(word) >= catalogue.SHORTEST_PREFIX and any(name.startswith(word) for name in (run.id, run.commit)))
            or any(word in text for text in texts)
            or _has_knob(run.knobs, word)
            for word in words
        )

    def all_keys(self) -> Sequence[int]:
        """List the keys of all runs, newest first."""
        return catalogue.all_keys(self._store)

    def entries(self, keys: Sequence[int]) -> list[Entry]:
        return catalogue.entries(self._store, keys)

    def identifiers(self) -> Iterator[tuple[str, int]]:
        return catalogue.identifiers(self._store)

    def _choices(self, word: str) -> Mapping[str, Collection[object]]:
        if keys := catalogue.identified(self._store, word):
            return {"key": keys}
        by_column: dict[str, Collection[object]] = {
            column: [name for name in self._names(column) if word.lower() in self._text(column, name)]
            for column in NAME_COLUMNS
        }
        by_column["knobs"] = [text for text in self._names("knobs") if _has_knob(json.loads(text), word.lower())]
        by_column["key"] = catalogue.with_curve(self._store, word)
        return {column: names for column, names in by_column.items() if names}

    def _text(self, column: str, name: str) -> str:
        return f"{name} {self._config.about(name).title if column == 'benchmark' else ''}".lower()


def _words(text: str) -> list[str]:
    """Split a search, less what only joins the parts of a label such as "gpt2, run 42 (CPU · box)"."""
    words = (word.strip(",:()·") for word in re.sub(r"(?i)(^|\s)run\s+(?=\S)", " ", text).split())
    return list(islice(filter(None, words), _MOST_WORDS))


def _has_knob(knobs: Mapping[str, str], word: str) -> bool:
    """Say whether a word of a search names one of the knobs.

    A word with a value must match all of it, or LR=0.01 would also find LR=0.015.
    """
    is_whole = bool(word.partition("=")[2])
    pairs = (f"{name}={value}".lower() for name, value in knobs.items())
    return any(word == pair.split()[0].strip(",:()") if is_whole else word in pair for pair in pairs)
