"""The kinds of field in `benchlog.yaml`, and how pydantic is to read each.

The settings are plain dataclasses, and these hooks import pydantic only when it calls them. Importing it takes a
tenth of a second, which a program's exit should not pay.
"""

import dataclasses
import difflib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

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
