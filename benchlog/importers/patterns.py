"""Finds samples in text by pattern: in a command's output as it comes, or in a log."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchlog.config.suite import Pattern
from benchlog.model import units
from benchlog.model.metrics import Better

NUMBER = (
    r"(?<![\d.])([-+]?(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,30})?|\d{1,30}(?:[.,]\d{1,30})?|\.\d{1,30})"
    r"(?:[eE][-+]?\d{1,3})?)"
)
_COLOURS = re.compile(r"(?:\x1b|\^\[|␛)\[[0-9;?]{0,40}[A-Za-z]")
_NEXT_WORD = re.compile(r"[^\S\n]{0,8}([^\W\d][\w/]{0,30}|%)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


class Sample(NamedTuple):
    metric: str
    value: float
    unit: str
    better: Better


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text) if "[" in text else text


def number(text: str) -> float:
    """A comma before three digits parts thousands, and any other is a decimal point. NaN if it is no number."""
    try:
        return float(text.replace(",", "" if _GROUPED.fullmatch(text) else "."))
    except ValueError:
        return math.nan


class Matcher:
    def __init__(self, patterns: Mapping[str, Pattern]) -> None:
        self._patterns = [(metric, each, _compiled(each), _clue(each)) for metric, each in patterns.items()]

    def samples(self, lines: str) -> Iterator[Sample]:
        """In any number of whole lines; each metric's are in order."""
        lines = without_colours(lines).replace("\r", "\n") if self._patterns else ""
        for metric, pattern, regex, clue in self._patterns:
            for found in regex.finditer(lines) if clue in lines else ():
                word = _NEXT_WORD.match(lines, max(found.end(1), 0))
                unit = units.unit(pattern.unit or (word[1] if word and units.is_known(word[1]) else ""))
                if math.isfinite(value := unit.of(number(found[1] or ""))):
                    yield Sample(metric, value, unit.name, pattern.better or unit.better)


def _compiled(pattern: Pattern) -> re.Pattern[str]:
    """In a text, a space stands for any number of them, since programs pad their numbers."""
    if pattern.regex:
        return re.compile(pattern.regex, re.M)
    before, after = (r"[^\S\n]++".join(map(re.escape, part.split())) for part in pattern.text.split("{}"))
    gap = r"[^\S\n]*+"
    return re.compile(f"{before and before + gap}{NUMBER}{after and gap + after}")


def _clue(pattern: Pattern) -> str:
    """A word that every match holds, which is much quicker to look for."""
    return max(pattern.text.replace("{}", " ").split(), key=len, default="")
