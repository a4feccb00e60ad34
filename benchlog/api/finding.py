"""Finds runs for the board: by a search in the store, or by the index of a static site."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice

from benchlog.config.settings import Config
from benchlog.model.runs import Run
from benchlog.store import catalogue
from benchlog.store.catalogue import FIELDS as FIELDS
from benchlog.store.catalogue import NAME_COLUMNS as NAME_COLUMNS
from benchlog.store.catalogue import Entry as Entry
from benchlog.store.database import Store

_MOST_WORDS = 10


class Finder:
    """A word of a search is a CI run's number or the start of an id or a commit, if any run has such a one.

    Otherwise it is a part of a benchmark's name or title, or of a device, a machine, a ref or a status.
    """

    def __init__(self, store: Store, config: Config, names: Callable[[str], Sequence[str]]) -> None:
        """`names` gives the values that a column has."""
        self._store, self._config, self._names = store, config, names

    def search(self, words: str, start: int, most: int) -> list[Entry]:
        wanted = [self._choices(word) for word in islice(words.split(), _MOST_WORDS)]
        return self.entries(catalogue.search(self._store, wanted, start, most))

    def fits(self, run: Run, words: str) -> bool:
        """For a run that is not in the store yet."""
        texts = [self._text(column, getattr(run, column)) for column in NAME_COLUMNS]
        return all(
            word.removeprefix("#") == run.run
            or (len(word) >= catalogue.SHORTEST_PREFIX and any(name.startswith(word) for name in (run.id, run.commit)))
            or any(word in text for text in texts)
            for word in words.lower().split()
        )

    def all_keys(self) -> Sequence[int]:
        """Newest first."""
        return catalogue.all_keys(self._store)

    def entries(self, keys: Sequence[int]) -> list[Entry]:
        return catalogue.entries(self._store, keys)

    def identifiers(self) -> Iterator[tuple[str, int]]:
        return catalogue.identifiers(self._store)

    def _choices(self, word: str) -> Mapping[str, Collection[object]]:
        if keys := catalogue.identified(self._store, word):
            return {"key": keys}
        by_column = {
            column: [name for name in self._names(column) if word.lower() in self._text(column, name)]
            for column in NAME_COLUMNS
        }
        return {column: names for column, names in by_column.items() if names}

    def _text(self, column: str, name: str) -> str:
        return f"{name} {self._config.about(name).title if column == 'benchmark' else ''}".lower()
