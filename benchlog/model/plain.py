"""Turns the model's dataclasses into what JSON can hold, and back."""

import functools
import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it.

    A dataclass gives its fields, and the properties that it lists in `DERIVED`.
    """
    kind: Any = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in _keys(kind)}
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def number(value: float) -> float | str:
    """Return a number as strict JSON can hold it. JavaScript's `Number` reads "NaN", "Infinity" and "-Infinity"."""
    return value if math.isfinite(value) else json.dumps(value)


@functools.cache
def _keys(kind: Any) -> list[str]:
    return [*(field.name for field in fields(kind)), *getattr(kind, "DERIVED", ())]


def typed(kind: type[T], value: Any) -> T:
    """Do the reverse of `plain`. Raises ValueError for what does not fit."""
    made: T = _typed(kind, value)
    return made


def _typed(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(arguments[0], item) for item in value)
    if origin is Mapping and isinstance(value, dict):
        return {_typed(str, key): _typed(arguments[1], item) for key, item in value.items()}
    if (origin is Literal and value in arguments) or (kind is int and type(value) is int and 0 <= value < 2**53):
        return value
    if kind is bool and isinstance(value, bool):
        return value
    if kind is str and isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if kind is float and type(value) in (int, float) and 0 <= value < 1e100:
        return float(value)
    if (
        isinstance(kind, type)
        and is_dataclass(kind)
        and isinstance(value, dict)
        and all(f.name in value or (f.default, f.default_factory) != (MISSING, MISSING) for f in fields(kind))
    ):
        return kind(**{key: _typed(hint, value[key]) for key, hint in _hints(kind).items() if key in value})
    raise ValueError("write it as benchlog export does, or leave the key out")


_hints = functools.cache(get_type_hints)
