"""Keeps a metric's samples as chunks of packed numbers, so that a million of them need not be in memory at once."""

import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from benchlog.store.database import Store, cell, column

CHUNK = 4096
_MOST_LOADED = 100_000


def pack(code: str, numbers: Iterable[float]) -> bytes:
    packed = array(code, numbers)
    if sys.byteorder == "big":
        packed.byteswap()
    return packed.tobytes()


def unpack(code: str, blob: bytes) -> "array[Any]":
    numbers = array(code, blob)
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def append(store: Store, metric: int, times_ns: Sequence[int], values: Sequence[float]) -> None:
    stored = cell(store, "SELECT stored FROM metrics WHERE key = ?", metric)
    for at in range(0, len(values), CHUNK):
        row = (metric, stored + at, pack("q", times_ns[at : at + CHUNK]), pack("d", values[at : at + CHUNK]))
        store.execute("INSERT INTO samples VALUES (?, ?, ?, ?)", row)
    store.execute("UPDATE metrics SET stored = ? WHERE key = ?", (stored + len(values), metric))


def put_fetched(store: Store, run: int, name: str, times_ns: Sequence[int], values: Sequence[float]) -> None:
    """Give a bare summary the samples that the server has of it."""
    query = "SELECT key FROM metrics WHERE run = ? AND name = ? AND NOT stored AND n = ?"
    if metric := cell(store, query, run, name, len(values)):
        append(store, metric, times_ns, values)
        store.execute("UPDATE metrics SET sent = stored WHERE key = ?", (metric,))


def chunks(store: Store, metric: int, start: int = 0) -> Iterator[tuple[int, "array[int]", "array[float]"]]:
    """Yield the position, times and values of each chunk from position `start` on. No lock is held between chunks."""
    query = "SELECT * FROM samples WHERE metric = ? AND first <= ? ORDER BY first DESC LIMIT 1"
    while row := store.execute(query, (metric, start)).fetchone():
        skip = 8 * (start - row["first"])
        if not (values := unpack("d", row["values"][skip:])):
            return
        yield start, unpack("q", row["times_ns"][skip:]), values
        start += len(values)


def load(store: Store, metric: int) -> tuple["array[int]", "array[float]"]:
    all_times, all_values = array("q"), array("d")
    for _, times, values in chunks(store, metric):
        all_times += times
        all_values += values
    return all_times, all_values


def of_metric(store: Store, run_id: str, name: str) -> Sequence[float]:
    """Return the values of a run's metric. There are none if only its summary is here."""
    query = "SELECT metrics.key, stored FROM runs JOIN metrics ON metrics.run = runs.key WHERE id = ? AND name = ?"
    row = store.execute(query, (run_id, name)).fetchone()
    return values_of(store, *row) if row else ()


def values_of(store: Store, metric: int, count: int) -> Sequence[float]:
    """Return a metric's first values. Very many are read from the store as they are needed."""
    values: Sequence[float] = StoredValues(store, metric, range(count))[:]
    return values


def times_between(store: Store, run: int, first: int, last: int, *, is_in_order: bool) -> set[int]:
    """Return the times in a range of all the run's samples.

    If each metric's times are in order, only its last chunks are read.
    """
    found: set[int] = set()
    for metric in column(store, "SELECT key FROM metrics WHERE run = ?", run):
        for (blob,) in store.execute("SELECT times_ns FROM samples WHERE metric = ? ORDER BY first DESC", (metric,)):
            times = unpack("q", blob)  # Within a chunk they rise.
            if times[-1] >= first and times[0] <= last:
                found.update(times)
            elif is_in_order and times[-1] < first:
                break
    return found


class StoredValues(Sequence[float]):
    """A metric's values, or a stretch of them, read from the store as they are needed."""

    def __init__(self, store: Store, metric: int, positions: range) -> None:
        self._store, self._metric, self._positions = store, metric, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[float]:
        return chain.from_iterable(self._pieces())

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return next(chunks(self._store, self._metric, self._positions[index]))[2][0]
        chosen = StoredValues(self._store, self._metric, self._positions[index])
        return chosen if len(chosen) > _MOST_LOADED else array("d", chosen)

    def _pieces(self) -> Iterator["array[float]"]:
        start, stop, step = self._positions.start, self._positions.stop, self._positions.step
        for first, _, values in chunks(self._store, self._metric, start):
            if first >= stop:
                return
            yield values[(start - first) % step : stop - first : step]
