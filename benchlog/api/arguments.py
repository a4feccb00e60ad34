"""Reads the arguments that several commands and `History` share."""

import re
import time
from datetime import UTC, datetime

from benchlog.config import value_readers
from benchlog.errors import BenchlogError
from benchlog.importers import fields

When = str | float | datetime
_SPANS = {"h": 3600, "d": 86400, "": 86400, "w": 7 * 86400}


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
    if age := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hdw]?)", when.strip().lower()):
        return time.time() - float(age[1]) * _SPANS[age[2]]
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
