"""Reads single values the way that people and tools write them. Each raises ValueError with the cure."""

import math
import re
from datetime import UTC, datetime

MAX_TEXT = 1000
_LATEST = 9.2e9  # InfluxDB's nanoseconds end in 2262.


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("write it as text in quotes")
    if len(found := str(value)) > MAX_TEXT:
        raise ValueError(f"keep it to {MAX_TEXT} characters")
    return found if found.isascii() else found.encode(errors="backslashreplace").decode()


def number(value: object) -> float:
    try:
        found = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        found = math.nan
    if not math.isfinite(found):
        raise ValueError("write a finite number, such as 0.25")
    return found


def count(value: object) -> int:
    if (found := number(value)) < 0 or found > 2**53 or found % 1:
        raise ValueError("write a whole number, 0 or more")
    return int(found)


def moment(value: object) -> float:
    """Seconds since 1970, from ISO 8601 (UTC unless it says otherwise) or from seconds or milliseconds."""
    try:
        if isinstance(value, str) and not re.fullmatch(r"\s*\d{9,}(\.\d+)?\s*", value):
            parsed = datetime.fromisoformat(value.strip().upper().removesuffix("UTC").strip())
            seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        else:
            seconds = number(value)
            seconds /= 1000 if seconds > 1e11 else 1
    except (ValueError, OverflowError):
        raise ValueError("write a time like 2026-12-25T06:00:00Z") from None
    if not 0 <= seconds < _LATEST:
        raise ValueError("write a time between 1970 and 2261")
    return round(seconds, 6)
