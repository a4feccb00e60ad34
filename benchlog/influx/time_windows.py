"""Asks for history in windows of time that the server will answer for.

InfluxDB 3 Core keeps a file for each ten minutes that have data, and by default refuses a query over 432 of them.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

from benchlog.influx.client import TooWideError

T = TypeVar("T")
DAY = 86400 * 10**9
LAST_TIME = 2**63 - 2
_NARROWEST = 600 * 10**9
_FIRST_WIDTH = 2 * DAY  # Fewer than 432 files, however busy the server is.
_GROWTH = 4


def between(start: int, end: int) -> str:
    return f"time >= {start} AND time < {end}"


def forwards(ask: Callable[[int, int], T], start: int, end: int) -> tuple[T, int]:
    """Return the answer for the widest window from `start` on that the server takes, and that window's end."""
    while True:
        try:
            return ask(start, end), end
        except TooWideError:
            if end - start <= _NARROWEST:
                raise
            end = start + (end - start) // 2


def backwards(ask: Callable[[int, int], T], now: int, earliest: Callable[[bool], int]) -> Iterator[T]:
    """Yield the answers for adjoining windows, the latest first. They widen while the server takes them.

    `earliest` is asked before each how far back to go, and is told whether the server has refused one.
    """
    end, width, was_refused = now + DAY, _FIRST_WIDTH, False
    is_first = True
    while end > (first := earliest(was_refused)):
        start = max(end - width, first)
        try:
            answer = ask(start, LAST_TIME if is_first else end)  # A runner's clock may be ahead.
        except TooWideError:
            if width <= _NARROWEST:
                raise
            width, was_refused = (end - start) // 2, True
            continue
        yield answer
        end, is_first = start, False
        width = width * 5 // 4 if was_refused else width * _GROWTH
