"""Lays out text in columns for a terminal."""

import unicodedata
from collections.abc import Sequence

from benchlog.model.text import printable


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
