"""Reads single values the way that people and tools write them. Each raises ValueError with the cure."""

import math
import re
from datetime import UTC, datetime

MAX_TEXT = 1000
EARLIEST = 1e8  # A smaller number is no time, but a duration.
LATEST = 9.2e9  # InfluxDB's nanoseconds end in 2262.
_DAY_AND_MONTH = re.compile(r"\s*(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)\b")
_ZONES = {"CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "JST": 9}


class BadValueError(ValueError):
    """Its message is only the cure, since most callers name the key or the column and show the value themselves."""

    def __init__(self, value: object, cure: str) -> None:
        super().__init__(cure)
        self.value = value


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadValueError(value, "write it as text in quotes")
    if len(found := str(value)) > MAX_TEXT:
        raise BadValueError(value, f"keep it to {MAX_TEXT} characters")
    return found if found.isascii() else found.encode(errors="backslashreplace").decode()


def number(value: object) -> float:
    try:
        found = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        found = math.nan
    if not math.isfinite(found):
        raise BadValueError(value, "write a finite number, such as 0.25")
    return found


def count(value: object) -> int:
    if (found := number(value)) < 0 or found > 2**53 or found % 1:
        raise BadValueError(value, "write a whole number, 0 or more")
    return int(found)


def moment(value: object, order: str | None = None) -> float:
    """Seconds since 1970, from a date (UTC unless it says otherwise) or from seconds or thousandths of them.

    `order` is "dmy" or "mdy", for a date that could be either.
    """
    numeric = _DAY_AND_MONTH.match(value) if isinstance(value, str) else None
    if numeric and not (order := date_order(numeric[0]) or order) and int(numeric[1]) != int(numeric[3]):
        raise BadValueError(
            value,
            "the day and the month cannot be told apart; write a time like 2026-12-25 or, for a CSV, give --dates",
        )
    try:
        if isinstance(value, str) and not re.fullmatch(r"\s*\d{9,}(\.\d+)?\s*", value):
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


def date_order(text: str) -> str | None:
    """Where a date such as 25/12/2026 shows which of its numbers is the day. With dots, the day is first."""
    if (found := _DAY_AND_MONTH.match(text)) is None:
        return None
    return "mdy" if int(found[3]) > 12 else "dmy" if int(found[1]) > 12 or found[2] == "." else None


def _date(text: str, is_day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(text.upper().removesuffix("UTC").strip())
    except ValueError:
        if len(text) > 80 or len(re.findall(r"\d+|[^\W\d]{3,}", text)) < 3:
            raise
    from dateutil import parser

    # It would take a missing year from today, and an unknown zone for none.
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)| \(.*\)$", " ", text)
    return parser.parse(text, default=datetime(1900, 1, 1), dayfirst=is_day_first, tzinfos=_zone)


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name is not None and name not in _ZONES:
        raise ValueError(name)
    return offset if offset is not None else 3600 * _ZONES.get(name or "", 0)
