"""Reads single values the way that people and tools write them. Each raises ValueError with the cure."""

import math
import re
import time
from datetime import UTC, datetime
from typing import Literal

from benchlog.model.text import storable

DateOrder = Literal["dmy", "mdy"]
MAX_TEXT = 1000
EARLIEST = 1e8  # Seconds since 1970. A smaller number is a duration and not a date.
LATEST = 9.2e9  # InfluxDB's nanoseconds end in 2262.
_DAY_AND_MONTH = re.compile(r"\s*(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)\b")
_COMPACT_DATE = re.compile(r"(199\d|20\d\d)(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?", re.A)
_YEAR = 365 * 86400
_ZONES = {"CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "JST": 9}


class BadValueError(ValueError):
    """Its message is only the cure, since most callers name the key or the column and show the value themselves."""

    def __init__(self, value: object, cure: str) -> None:
        super().__init__(cure)
        self.value = value


def text(value: object) -> str:
    if type(value) is str and value.isascii() and len(value) <= MAX_TEXT:
        return value
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadValueError(value, "write it as text in quotes")
    if len(string := str(value)) > MAX_TEXT:
        raise BadValueError(value, f"keep it to {MAX_TEXT} characters")
    return storable(string)


def number(value: object) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    try:
        parsed = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise BadValueError(value, "write a finite number, such as 0.25")
    return parsed


def count(value: object) -> int:
    if (parsed := number(value)) < 0 or parsed > 2**53 or parsed % 1:
        raise BadValueError(value, "write a whole number, 0 or more")
    return int(parsed)


def moment(value: object, order: DateOrder | None = None) -> float:
    """Read a date (UTC unless it says otherwise), or a count of s, ms, µs or ns, as seconds since 1970.

    `order` is for a date whose day and month could be either way round.
    """
    numeric = _DAY_AND_MONTH.match(value) if isinstance(value, str) else None
    if numeric and not (order := date_order(numeric[0]) or order) and int(numeric[1]) != int(numeric[3]):
        raise BadValueError(
            value,
            "the day and the month cannot be told apart; write a time like 2026-12-25 or, for a CSV, give --dates",
        )
    try:
        if compact := _compact_date(value):
            seconds = compact.timestamp()
        elif isinstance(value, str) and not re.fullmatch(r"\s*\d{9,}(\.\d+)?\s*", value):
            parsed = _date(value.strip(), is_day_first=bool(numeric) and order == "dmy")
            seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        else:
            seconds = number(value)
            while 1e11 < seconds < 1e19:
                seconds /= 1000
    except (ValueError, ArithmeticError):
        raise BadValueError(value, "write a time like 2026-12-25T06:00:00Z") from None
    if not 0 <= seconds < LATEST:
        raise BadValueError(value, "write a time between 1970 and 2261")
    return round(seconds, 6)


def _compact_date(value: object) -> datetime | None:
    """Read a date such as 20260113 or 202601130300.

    As a count since 1970, these would be before 1980 or years from now.
    """
    if isinstance(value, float) and (value % 1 or not 1e7 < value < 1e14):
        return None
    digits = str(int(value) if isinstance(value, float) else value).strip()
    if not (match := _COMPACT_DATE.fullmatch(digits)) or (len(digits) == 10 and int(digits) < time.time() + _YEAR):
        return None
    try:
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        if len(digits) == 10:
            return None
        raise


def date_order(text: str) -> DateOrder | None:
    """Return "dmy" or "mdy" if the date shows its order, as 25/12/2026 does. A date with dots has the day first."""
    if (match := _DAY_AND_MONTH.match(text)) is None:
        return None
    first, separator, second = match.groups()
    if int(second) > 12:
        return "mdy"
    if int(first) > 12 or separator == ".":
        return "dmy"
    return None


def _date(text: str, is_day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(text.upper().removesuffix("UTC").strip())
    except ValueError:
        if len(text) > 80 or len(re.findall(r"\d+|[^\W\d]{3,}", text)) < 3:
            raise
    from dateutil import parser

    # By default dateutil takes a missing year from today's date, and ignores a zone that it does not know.
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)| \(.*\)$", " ", text)
    return parser.parse(text, default=datetime(1900, 1, 1), dayfirst=is_day_first, tzinfos=_zone)


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name is not None and name not in _ZONES:
        raise ValueError(name)
    return offset if offset is not None else 3600 * _ZONES.get(name or "", 0)
