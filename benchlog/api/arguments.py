"""Reads the arguments that several commands and `History` share."""

import time
from datetime import UTC, datetime

from benchlog.config import value_readers
from benchlog.errors import BenchlogError
from benchlog.importers import fields

When = str | float | datetime
_OLDEST = 1e6 * 86400  # A larger number is a date, such as 20261225.


def date(text: str) -> float:
    """Read a date or "now" as seconds since 1970."""
    try:
        return time.time() if text.strip().lower() == "now" else fields.moment(text)
    except ValueError as error:
        raise BenchlogError(f'"{text}": {error}') from None


def moment(when: When) -> float:
    """Read a date, or an age such as 12h, 30d (or "30") and 8w, as seconds since 1970."""
    if isinstance(when, datetime):
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    if not isinstance(when, str):
        return when
    if when.strip().lower().endswith("m") and value_readers.seconds(when):  # A wrong guess would prune too much.
        raise BenchlogError(f'"{when}" may be minutes or months; write it like 90min or 90d')
    if (age := value_readers.seconds(when, bare_unit="d")) is not None and age < _OLDEST:
        return time.time() - age
    try:
        return fields.moment(when)
    except ValueError:
        raise BenchlogError(f'"{when}" is neither an age, such as 30d, nor a date, such as 2026-12-25') from None


def duration(given: str | float) -> float:
    """Read a number of seconds, or a time such as 90s or 10min, as seconds."""
    try:
        return value_readers.duration(str(given))
    except ValueError as error:
        raise BenchlogError(f'"{given}" is no length of time; {error}') from None
