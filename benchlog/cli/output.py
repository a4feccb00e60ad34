"""Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Iterable

from benchlog.model import secrets
from benchlog.model.progress import say as say
from benchlog.report import markdown, terminal

_as_json = json.JSONEncoder(allow_nan=False).encode


def print_json(value: object) -> None:
    print(secrets.of_process().as_json(value, _as_json))


def show(parts: Iterable[str | terminal.Table | terminal.Advice], as_markdown: bool = False) -> None:
    for line in markdown.lines(parts) if as_markdown else terminal.lines(parts):
        print(line)
