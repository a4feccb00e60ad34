"""Single values as people write them in `benchlog.yaml`, and how pydantic is to read each kind of field.

The settings are plain dataclasses, and these hooks import pydantic only when it calls them. Importing it takes a
tenth of a second, which a program's exit should not pay. Each reader of a value raises ValueError with the cure.
"""

import dataclasses
import difflib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, TypeVar

from benchlog.model import units

T = TypeVar("T")
_ANY_SCALAR = {"type": ["string", "number", "boolean"]}


class Null(str):
    """A YAML null, as it was written. It is text where text is wanted, and leaves any other setting at its default."""


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]
        super().__init__(f'unknown key "{key}"; did you mean "{nearest}"? Keys here: {", ".join(known)}')
        self.key = key


@dataclass(frozen=True)
class Convert:
    """Annotates a field: `function` turns what the file says into the field's type, before pydantic checks it."""

    function: Callable[[Any], Any]
    written_as: Callable[[dict[str, Any]], dict[str, Any]] = dict
    """From the JSON Schema of the field's type, that of what a file may say."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(self.function, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return self.written_as(handler(schema))


class NotNegative:
    """Annotates a number."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return {**handler(source), "ge": 0} | ({"allow_inf_nan": False} if source is float else {})


class Section:
    """The base of each group of keys."""

    SHORT: ClassVar[str] = ""
    """The key that a single value stands for, if the section may be written as one."""
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    @classmethod
    def _known_keys(cls: Any, written: Any) -> Any:
        if isinstance(written, Null):
            return {}
        if isinstance(written, str) and cls.SHORT:
            return {cls.SHORT: written}
        if not isinstance(written, dict):
            return written
        known = [field.name for field in dataclasses.fields(cls)]
        for key in written:
            if key not in known and not key.startswith("x-"):  # A place for anchors, as in Compose files.
                raise UnknownKeyError(key, known)
        return {key: value for key, value in written.items() if key in known and not isinstance(value, Null)}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return Convert(cls._known_keys).__get_pydantic_core_schema__(source, handler)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        reference = handler(schema)
        written_as: dict[str, Any] = {
            "type": ["object", "string"] if cls.SHORT else "object",
            "patternProperties": {"^x-": {}},
        }
        handler.resolve_ref_schema(reference).update(written_as)
        return reference


def parsed_by(parse: Callable[[str], Any]) -> Convert:
    """Annotate a field whose value has a notation of its own, such as 250ms.

    `parse` raises ValueError with the cure.
    """

    def parse_text(written: Any) -> Any:
        if not isinstance(written, str):
            raise ValueError("write one value here, not a list or keys")
        return parse(written)

    return Convert(parse_text, lambda _: {"type": ["string", "number"]})


def _as_list(written: Any) -> Any:
    if isinstance(written, Null):
        return []
    return written if isinstance(written, list) else [written]


ANY_CASE = Convert(lambda written: written.strip().lower() if isinstance(written, str) else written)
Text = Annotated[str, Convert(lambda written: written, lambda _: dict(_ANY_SCALAR))]
"""Every scalar is text to the reader, so a commit `1234e56` or a ref `no` needs no quotes."""
Count = Annotated[int, NotNegative()]
Number = Annotated[float, NotNegative()]
OneOrMore = Annotated[tuple[T, ...], Convert(_as_list, lambda schema: {"anyOf": [schema, schema["items"]]})]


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
