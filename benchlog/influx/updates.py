"""A list in InfluxDB of what has been written, from which a board learns what to ask for.

A run's rows have the time of its start, which may be long ago. The rows of this list get theirs from the server as they
arrive, so the runners' clocks and the board's need not agree.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from benchlog.influx import line_names
from benchlog.influx.client import Server

FORMAT = 1


class Update(NamedTuple):
    time_ns: int
    first: int
    last: int
    """With `first`, the range of the timestamps of the runs that were written."""
    is_live: bool


def line(times_ns: Collection[int], is_live: bool) -> str:
    fields = f"format={FORMAT}i,earliest={min(times_ns)}i,latest={max(times_ns)}i,live={str(is_live).lower()}"
    return f"{line_names.UPDATES} {fields}"


def of_last(server: Server, seconds: float) -> list[Update]:
    rows = server.query(f'SELECT "earliest", "latest", "live" FROM "{line_names.UPDATES}" WHERE {_within(seconds)}')
    found = (Update(row["time"], row["earliest"], row["latest"], bool(row["live"])) for row in rows)
    return [update for update in found if type(update.first) is type(update.last) is int]


def earliest_of_last(server: Server, seconds: float) -> int | None:
    """Return the earliest timestamp of a run that was written in that time, or None if none was."""
    rows = server.query(f'SELECT min("earliest") FROM "{line_names.UPDATES}" WHERE {_within(seconds)}')
    return int(rows[0]["min"]) if rows and rows[0]["min"] is not None else None


def _within(seconds: float) -> str:
    return f"time > now() - {math.ceil(seconds)}s"
