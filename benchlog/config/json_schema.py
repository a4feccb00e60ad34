"""Prints the JSON Schema of `benchlog.yaml`, for editors."""

import json
from typing import Any

from benchlog.config.validation import adapter


def schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect} | adapter().json_schema() | {"title": "benchlog.yaml"}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
