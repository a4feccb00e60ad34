"""Lays out tables, and advice that has something to paste."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from benchlog.model.text import printable


@dataclass(frozen=True)
class Advice:
    words: str
    language: str
    lines: Sequence[str]
    """They are quoted already, and are shown exactly as they are."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def lines(parts: Iterable[str | Table | Advice]) -> Iterator[str]:
    """Yield the lines to print. YAML is not indented, since that would change its meaning."""
    for part in parts:
        if isinstance(part, Advice):
            indent = "" if part.language == "yaml" else "  "
            yield from ["", printable(part.words), *(indent + line for line in part.lines)]
        elif isinstance(part, Table):
            yield table(part.header, part.rows)
        else:
            yield printable(part)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Lay out rows in columns, less the empty ones. A heading that begins with `>` puts its column to the right."""
    from tabulate import tabulate  # Not at the top: its import takes 35 ms, which `--json` does without.

    used = [index for index in range(len(header)) if any(row[index] for row in rows)]
    cells = [[printable(row[index]) for index in used] for row in rows]
    titles = [header[index].lstrip(">") for index in used]
    sides = ["right" if header[index].startswith(">") else "left" for index in used]
    # As a first row, and not as `headers`, the titles get no padding of their own.
    return textwrap.indent(tabulate([titles, *cells], tablefmt="plain", colalign=sides, disable_numparse=True), indent)
