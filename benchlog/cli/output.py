"""Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Iterable, Sequence

from benchlog.model import secrets
from benchlog.model.progress import say as say
from benchlog.model.text import printable
from benchlog.report import markdown, terminal
from benchlog.report.terminal import table

_as_json = json.JSONEncoder(allow_nan=False).encode


def print_json(value: object) -> None:
    print(secrets.of_process().as_json(value, _as_json))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], names: Sequence[int], as_markdown: bool) -> None:
    """Print a table for a terminal, or as Markdown. `names` are the columns that hold users' names."""
    if as_markdown:
        print(markdown.table(header, [markdown.row(markdown.safe(cells, names)) for cells in rows]))
    else:
        print(table(header, list(rows)))


def print_lines(lines: Iterable[str], as_markdown: bool) -> None:
    for line in lines:
        print((line and f"{markdown.text(line)}  ") if as_markdown else printable(line))


def print_advice(pieces: Iterable[terminal.Advice], as_markdown: bool) -> None:
    lines = (f"\n{markdown.of_advice(piece)}" for piece in pieces) if as_markdown else terminal.for_terminal(pieces)
    for line in lines:
        print(line)
