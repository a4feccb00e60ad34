"""Lays out tables, and advice that has something to paste."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchlog.model.text import printable


@dataclass(frozen=True)
class Advice:
    words: str
    language: str
    lines: Sequence[str]
    """They are quoted already, and are shown exactly as they are."""


def for_terminal(advice: Iterable[Advice]) -> list[str]:
    """Return the lines to print. YAML is not indented, since that would change its meaning."""
    lines: list[str] = []
    for each in advice:
        indent = "" if each.language == "yaml" else "  "
        lines += ["", printable(each.words), *(indent + line for line in each.lines)]
    return lines


def fenced(advice: Advice) -> str:
    """Return its lines as a block of code in Markdown, in which nothing needs escaping."""
    code = "\n".join(advice.lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{advice.language}\n{code}\n{fence}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Lay out rows in columns.

    A heading that begins with `>` puts its column to the right. Columns with nothing in them are left out.
    """
    used = [index for index in range(len(header)) if any(row[index] for row in rows)]
    cells = [
        [header[index].lstrip(">") for index in used],
        *([printable(row[index]) for index in used] for row in rows),
    ]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [
            " " * (width - _width(cell)) + cell
            if header[index].startswith(">")
            else cell + " " * (width - _width(cell))
            for cell, width, index in zip(row, widths, used, strict=True)
        ]
        lines.append((indent + "  ".join(padded)).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
