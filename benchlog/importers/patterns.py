"""Finds samples in text by pattern: in a command's output as it comes, or in a log."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchlog.config.suite_settings import Pattern
from benchlog.model import directions, units
from benchlog.model.runs import Better

NUMBER = (
    r"(?<![\d.])([-+]?(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,30})?|\d{1,30}(?:[.,]\d{1,30})?|\.\d{1,30})"
    r"(?:[eE][-+]?\d{1,3})?)"
)
_NOT_FINITE = r"(?<![A-Za-z])[-+]?(?i:nan|inf(?:inity)?)(?![A-Za-z])"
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
    """Read a printed number.

    A comma before three digits separates thousands, and any other is a decimal point. Other text gives NaN.
    """
    try:
        return float(text.replace(",", "" if _GROUPED.fullmatch(text) else "."))
    except ValueError:
        return math.nan


class Matcher:
    def __init__(self, patterns: Mapping[str, Pattern], *, keeps_not_finite: bool = False) -> None:
        self._keeps_not_finite = keeps_not_finite
        self._patterns = [
            (metric, pattern, _compiled(pattern), _required_word(pattern)) for metric, pattern in patterns.items()
        ]

    def samples(self, lines: str) -> Iterator[Sample]:
        """Find the samples in one or more whole lines. The samples of each metric keep their order."""
        if not self._patterns:
            return
        lines = without_colours(lines).replace("\r", "\n")
        for metric, pattern, regex, required_word in self._patterns:
            if required_word not in lines:
                continue
            for match in regex.finditer(lines):
                word = _NEXT_WORD.match(lines, max(match.end(1), 0))
                printed_unit = word[1] if word and units.is_known(word[1]) else ""
                unit = units.unit(pattern.unit or printed_unit)
                value = unit.of(number(text := match[1] or ""))
                if math.isfinite(value) or (self._keeps_not_finite and re.fullmatch(_NOT_FINITE, text)):
                    yield Sample(metric, value, unit.name, pattern.better or directions.of(metric, unit.name))


def _compiled(pattern: Pattern) -> re.Pattern[str]:
    """Turn a pattern into a regular expression.

    In a text, a space stands for any number of them, since programs pad their numbers.
    """
    if pattern.regex:
        return re.compile(pattern.regex, re.M)
    before, after = (r"[^\S\n]++".join(map(re.escape, part.split())) for part in pattern.text.split("{}"))
    gap = r"[^\S\n]*+"
    prefix = before + gap if before else ""
    suffix = gap + after if after else ""
    return re.compile(f"{prefix}({_NOT_FINITE}|{NUMBER}){suffix}")


def _required_word(pattern: Pattern) -> str:
    """Return a word that every match holds, which is much quicker to look for."""
    return max(pattern.text.replace("{}", " ").split(), key=len, default="")
