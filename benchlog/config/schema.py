"""Prints the JSON Schema of `benchlog.yaml`, from the dataclasses that read it and their docstrings."""

import ast
import dataclasses
import inspect
import json
import types
import typing
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from benchlog.config.settings import Config

Schema = dict[str, Any]
_SCALARS: dict[object, Schema] = {
    str: {"type": ["string", "number", "boolean"]},  # The reader takes any of them as text.
    bool: {"type": "boolean"},
    int: {"type": "integer", "minimum": 0},
    float: {"type": "number", "minimum": 0},
}


def schema() -> Schema:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "benchlog.yaml"} | _of(Config)


def _of(kind: Any) -> Schema:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        inner = _of(arguments[0])
        return {"anyOf": [inner, _SCALARS[bool]]} if dataclasses.is_dataclass(arguments[0]) else inner
    if origin is typing.Annotated:
        return {"type": ["string", "number"]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": _of(arguments[1])}
    if origin is tuple:
        return {"anyOf": [{"type": "array", "items": _of(arguments[0])}, _of(arguments[0])]}
    return _SCALARS.get(kind) or _object(kind)


def _object(kind: Any) -> Schema:
    hints, notes, fields = typing.get_type_hints(kind, include_extras=True), _docstrings(kind), dataclasses.fields(kind)
    return {
        "type": ["object", "string"] if hasattr(kind, "SHORT") else "object",
        "description": kind.__doc__,
        "properties": {each.name: _of(hints[each.name]) | {"description": notes[each.name]} for each in fields},
        "required": [each.name for each in fields if each.default is each.default_factory is dataclasses.MISSING],
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
    }


def _docstrings(kind: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(note.value)
        for field, note in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
