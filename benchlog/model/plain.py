"""Turns the model's dataclasses into what JSON can hold, and marks the bounds that `validation.py` holds them to.

The writing is our own since it runs inside measured programs too, where pydantic's import would add 0.1 s of CPU.
"""

import functools
import json
import math
from dataclasses import fields, is_dataclass
from typing import Annotated, Any


class Bounds:
    """Annotates a field with pydantic's constraints, such as `ge` or `max_length`, without importing pydantic."""

    def __init__(self, **constraints: object) -> None:
        self._constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | self._constraints


Count = Annotated[int, Bounds(ge=0, lt=2**53)]
Amount = Annotated[float, Bounds(ge=0, lt=1e100)]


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
