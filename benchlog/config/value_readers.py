"""Single values as people write them in `benchlog.yaml`. Each reader raises ValueError with the cure."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from benchlog.model import units

_AMOUNT = re.compile(r"(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) *(\D*)", re.I)
_SPANS = {"m": 60, "d": 86400, "w": 7 * 86400}
"""Units of a length of time that no metric's unit is read as: W is also watts."""
_MOST_CPUS = 8192


def _split(text: str) -> tuple[float, str] | None:
    match = _AMOUNT.fullmatch(" ".join(text.split()))
    return (float(match[1]), match[2]) if match else None


def amount(text: str) -> float:
    if (parts := _split(text)) is None or (unit := units.unit(parts[1])).name not in ("", "s", "B"):
        raise ValueError("write a number in the metric's own unit, or a time or size such as 250ms or 1.5GB")
    return unit.of(parts[0])


def seconds(text: str, bare_unit: str = "s") -> float | None:
    """Read a length of time, such as 90s, 10min, 2h, 30d or 8w. A number alone is in `bare_unit`."""
    if (parts := _split(text)) is None:
        return None
    word = parts[1].lower() or bare_unit
    unit = units.Unit("s", _SPANS[word]) if word in _SPANS else units.unit(word)
    return unit.of(parts[0]) if unit.name == "s" and parts[0] >= 0 else None


def duration(text: str) -> float:
    if not (length := seconds(text)) or length >= 1e8:
        raise ValueError("write a time such as 90s, 10min or 2h")
    return length


def share(text: str) -> float:
    parts = _split(text)
    if not parts or parts[1] not in ("", "%") or parts[0] < 0 or (not parts[1] and parts[0] >= 1):
        raise ValueError("write a share such as 5% or 0.05")
    return parts[0] / (100 if parts[1] else 1)


def share_or_any(text: str) -> float:
    return math.inf if text.strip().lower() == "any" else share(text)


def integer(text: str) -> int:
    if not re.fullmatch(r"[-+]?\d{1,9}", text.strip()):
        raise ValueError("write a whole number")
    return int(text)


def commit(text: str) -> str:
    if len(text.strip()) < 4:
        raise ValueError("write at least the first four characters of a commit")
    return text.strip()


def cpus(text: str) -> tuple[int, ...]:
    spans = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part) for part in text.replace(" ", "").split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if not all(spans) or not all(ranges) or sum(map(len, ranges)) > _MOST_CPUS:
        raise ValueError("write numbers of CPUs, such as 2 or 0-3,6")
    return tuple(cpu for span in ranges for cpu in span)


@dataclass(frozen=True)
class Deadline:
    time: float
    day: str
    """In the zone in which it was written."""


def deadline(text: str) -> Deadline:
    """Read a deadline's date or time. A day means its end, in UTC."""
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError("write a date such as 2027-02-28") from None
    time = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() + 86399 * (":" not in text)
    return Deadline(time, parsed.date().isoformat())


def positive_share(value: str) -> float:
    if (size := share(value)) <= 0:
        raise ValueError("no measuring can rule out a slowdown of 0%; write it like 1%")
    return size
