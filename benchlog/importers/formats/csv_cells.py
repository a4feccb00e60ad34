"""Reads a CSV's cells as spreadsheets in any locale write them. Each raises ValueError with the cure."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from benchlog.importers import fields
from benchlog.importers.source import Source
from benchlog.model import units

T = TypeVar("T")
_MISSING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"}
_FIGURE = re.compile(r"([-+]?[\d.,]{0,40}\d[.,]?(?:[eE][-+]?\d{1,3})?) ?(\D.{0,30})?")
_PLAIN = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,20})?")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3})")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}
_SPREADSHEET_DATE = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # Days since 1899-12-30, as a spreadsheet counts.
_SPREADSHEET_DATE_OF_1970 = 25569
_SYNONYMS: dict[str, dict[str, object]] = {
    "better": {"lower": "lower", "higher": "higher", "-1": "lower", "1": "higher"},
    "dirty": {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False},
    "status": {
        **dict.fromkeys(("ok", "pass", "passed", "success", "succeeded"), "ok"),
        **dict.fromkeys(("failed", "fail", "failure", "error"), "failed"),
        **dict.fromkeys(("interrupted", "running", "timeout", "cancelled"), "interrupted"),
        **dict.fromkeys(("skipped", "skip"), "skipped"),
    },
}


class Spelling(NamedTuple):
    """A file's decimal mark, and its order of day and month. Each is None if the file does not show it."""

    decimal: str | None
    dates: fields.DateOrder | None


def spelling(source: Source, delimiter: str, numbers: Iterable[str], dates: Iterable[str]) -> Spelling:
    """Work out the file's spelling from those cells that can be read in only one way."""
    digits = [match[1] for match in map(_figure, numbers) if match]
    marks = set(filter(None, map(_decimal_mark, digits)))
    decimal: str | None = source.given.decimal or _only(marks)
    used = {mark for number in digits for mark in ".," if mark in number}
    # With no such cell, the delimiter hints at the locale. Only a lone comma between commas or tabs stays in doubt.
    if decimal is None and not marks and used and (delimiter == ";" or "." in used):
        decimal = "," if delimiter == ";" and "," in used else "."
        if delimiter == ";" or len(used) > 1:
            other = _OTHER_MARK[decimal]
            source.note(f'it takes 1{decimal}234 for a number with decimals; --decimal "{other}" makes it 1234')
    orders = set(filter(None, map(fields.date_order, dates)))
    return Spelling(decimal, source.given.dates or _only(orders))


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None


def read(title: str, cell: str, reader: Callable[[str], T]) -> T:
    """Read a cell, and name its column in any error."""
    try:
        return reader(cell)
    except ValueError as error:
        raise ValueError(f'{title} is "{cell[:40]}"; {error}') from None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or (cell[0] == "#" and cell[-1] in "!?")  # Such as #DIV/0!


def is_numeric(cell: str) -> bool:
    return _figure(cell) is not None


def figure(title: str, cell: str, decimal: str | None) -> tuple[float, str | None] | None:
    """Return a cell's number, and its unit if one follows. It is None for a missing figure."""
    if (decimal == "." or cell.isdecimal()) and _PLAIN.fullmatch(cell):
        return float(cell), None
    if is_missing(cell):
        return None
    return read(title, cell, lambda text: _number_and_unit(text, decimal))


def _number_and_unit(cell: str, decimal: str | None) -> tuple[float, str | None]:
    if (match := _figure(cell)) is None:
        raise ValueError("write a number, or leave the cell empty")
    digits, own_mark = match[1], _decimal_mark(match[1])
    if own_mark is None and decimal is None and ("." in digits or "," in digits):
        raise ValueError('it may have decimals or thousands; give --decimal "." or --decimal ","')
    mark = own_mark or decimal or "."
    whole = digits.partition(mark)[0]
    if _OTHER_MARK[mark] in whole and not _GROUPED[_OTHER_MARK[mark]].fullmatch(whole):
        raise ValueError("write a number such as 1234.5")
    return fields.number(digits.replace(_OTHER_MARK[mark], "").replace(mark, ".")), match[2]


@functools.lru_cache(maxsize=256)
def moment(cell: str, order: fields.DateOrder | None) -> float:
    if _SPREADSHEET_DATE.fullmatch(cell):
        return float(round((float(cell.replace(",", ".")) - _SPREADSHEET_DATE_OF_1970) * 86400))
    return fields.moment(cell, order)


def word(cell: str, role: str) -> Any:
    """Return what a cell of the column `better`, `dirty` or `status` means."""
    if cell.lower() not in (known := _SYNONYMS[role]):
        raise ValueError(f"write one of {', '.join(known)}")
    return known[cell.lower()]


@functools.lru_cache(maxsize=4096)
def text(cell: str) -> str:
    return fields.text(unguarded(cell))


def unguarded(cell: str) -> str:
    """Remove the leading apostrophe that stops a spreadsheet from reading the cell as a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(tuple("=+-@'")) else cell


def _figure(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell[:100]).replace("−", "-")
    match = _FIGURE.fullmatch(_GROUPING.sub("", cell[:100]))
    return match if match and (not match[2] or units.is_known(match[2])) else None


def _decimal_mark(digits: str) -> str | None:
    """Return None if the number has no mark, or has one that could also be a thousands separator."""
    marks = [letter for letter in digits if letter in ".,"]
    if not marks:
        return None
    if len(marks) == 1:
        return None if _GROUPED[marks[0]].fullmatch(digits) else marks[0]
    if len(set(marks)) == 1:  # A mark that repeats separates thousands, as in 1,234,567.
        return _OTHER_MARK[marks[0]]
    return marks[-1]
