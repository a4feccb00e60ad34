"""Lays out tables, and advice that has something to paste."""

import textwrap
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


def table(header: Sequence[str], rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Lay out rows in columns.

    A heading that begins with `>` puts its column to the right. Columns with nothing in them are left out.
    """
    from tabulate import tabulate  # Not at the top: its import takes 35 ms, which `--json` does without.

    used = [index for index in range(len(header)) if any(row[index] for row in rows)]
    cells = [[printable(row[index]) for index in used] for row in rows]
    titles = [header[index].lstrip(">") for index in used]
    sides = ["right" if header[index].startswith(">") else "left" for index in used]
    # As a first row, and not as `headers`, the titles get no padding of their own.
    return textwrap.indent(tabulate([titles, *cells], tablefmt="plain", colalign=sides, disable_numparse=True), indent)
