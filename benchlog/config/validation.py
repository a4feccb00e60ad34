"""Checks `benchlog.yaml` with pydantic, and names the line and the cure of the first thing that does not fit.

Run as a module, it prints the file's JSON Schema, for editors.
"""

import functools
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from benchlog.config.settings import Config
from benchlog.config.value_readers import UnknownKeyError
from benchlog.config.yaml_document import Document
from benchlog.errors import BenchlogError

_CURES = {
    "bool_parsing": "write true or false",
    "int_parsing": "write a whole number, 0 or more",
    "int_parsing_size": "write a smaller number",
    **dict.fromkeys(("float_parsing", "finite_number", "greater_than_equal"), "write a number, 0 or more"),
}


@functools.cache
def adapter() -> TypeAdapter[Config]:
    return TypeAdapter(Config)


def read(path: Path, content: bytes) -> Config:
    document = Document(path, content)
    try:
        return adapter().validate_python(document.data)
    except ValidationError as errors:
        raise _explained(errors.errors()[0], document) from None


def _explained(error: ErrorDetails, document: Document) -> BenchlogError:
    location, written, context = error["loc"], error["input"], error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, UnknownKeyError):
        return document.error_at((*location, cause.key), str(cause), is_key=True)
    *_, parent, name = ["the file", "the file", *(part for part in location if isinstance(part, str))]
    if error["type"] == "missing":
        problem = f'{parent} needs the key "{name}"'
    elif error["type"] in ("dict_type", "dataclass_type"):
        problem = f'{name} takes lines of "key: value"'
    elif cause is not None:
        problem = f'{name} is "{written}"; {cause}' if isinstance(written, str) else str(cause)
    elif not isinstance(written, str):
        problem = f"{name} takes one value, not a list or keys; quote it if it starts with [ or {{"
    else:
        cure = f"write {context['expected']}" if "expected" in context else _CURES.get(error["type"], error["msg"])
        problem = f'{name} is "{written}"; {cure}'
    return document.error_at(location, problem)


def schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect} | adapter().json_schema() | {"title": "benchlog.yaml"}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
