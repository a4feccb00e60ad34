"""Keeps a metric's samples as chunks of packed numbers, so that a million of them need not be in memory at once."""

import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchlog.store.database import Store

CHUNK = 4096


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
    stored = store.execute("SELECT stored FROM metrics WHERE key = ?", (metric,)).fetchone()[0]
    store.executemany(
        "INSERT INTO samples VALUES (?, ?, ?, ?)",
        (
            (metric, stored + at, pack("q", times_ns[at : at + CHUNK]), pack("d", values[at : at + CHUNK]))
            for at in range(0, len(values), CHUNK)
        ),
    )
    store.execute("UPDATE metrics SET stored = ? WHERE key = ?", (stored + len(values), metric))


def chunks(store: Store, metric: int, start: int = 0) -> Iterator[tuple[int, "array[int]", "array[float]"]]:
    """The position, times and values of each chunk from position `start` on. No lock is held between chunks."""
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
