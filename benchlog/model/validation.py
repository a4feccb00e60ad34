"""Makes the model's dataclasses from what JSON holds, with pydantic. It is the reverse of `plain.py`."""

import functools
import json
from typing import Any, TypeVar, cast

T = TypeVar("T")


def typed(kind: type[T], value: Any) -> T:
    """Return the value as that type. Raises ValueError for what does not fit."""
    from pydantic import ValidationError  # Not at the top: it takes 0.1 s, and most programs' exits need none of it.

    text = json.dumps(value, ensure_ascii=False).encode(errors="replace")  # SQLite takes no lone surrogate.
    try:
        return cast(T, _adapter(cast(Any, kind)).validate_json(text))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "it"
        cure = "write it as benchlog export does, or leave the key out"
        raise ValueError(f"{place} does not fit ({first['msg']}); {cure}") from None


@functools.cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
