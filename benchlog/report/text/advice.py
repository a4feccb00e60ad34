"""Advice that has something to paste: commands, or lines for `benchlog.yaml`."""

import re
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
