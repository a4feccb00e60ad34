"""Reads a CSV's cells as spreadsheets in any locale write them. Each raises ValueError with the cure."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from benchlog.importers import fields
from benchlog.importers.source import Source
from benchlog.model import units

_MISSING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"}
_FIGURE = re.compile(r"([-+]?[\d.,]{0,40}\d[.,]?(?:[eE][-+]?\d{1,3})?) ?(\D.{0,30})?")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3})")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # Days since 1899-12-30, as a spreadsheet counts.
_SERIAL_OF_1970 = 25569


@dataclass(frozen=True)
class Spelling:
    """None where the file does not show it."""

    decimal: str | None
    dates: str | None


def spelling(source: Source, delimiter: str, numbers: Iterable[str], dates: Iterable[str]) -> Spelling:
    """From the cells that can be read in one way only."""
    digits = [found[1] for cell in numbers if (found := _figure(cell))]
    marks = {mark for each in digits if (mark := _decimal_mark(each))}
    decimal: str | None = source.given.decimal or (next(iter(marks)) if len(marks) == 1 else None)
    used = {mark for each in digits for mark in ".," if mark in each}
    # With no such cell, the delimiter hints at the locale. Only a lone comma between commas or tabs stays in doubt.
    if decimal is None and not marks and used and (delimiter == ";" or "." in used):
        decimal = "," if delimiter == ";" and "," in used else "."
        if delimiter == ";" or len(used) > 1:
            source.note(
                f'it takes 1{decimal}234 for a number with decimals; --decimal "{_OTHER[decimal]}" makes it 1234'
            )
    orders = {order for cell in dates if (order := fields.date_order(cell))}
    return Spelling(decimal, source.given.dates or (orders.pop() if len(orders) == 1 else None))


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or (cell[0] == "#" and cell[-1] in "!?")  # Such as #DIV/0!


def is_numeric(cell: str) -> bool:
    return _figure(cell) is not None


def figure(cell: str, decimal: str | None) -> tuple[float, str | None]:
    """The number, and its unit if one follows."""
    if (found := _figure(cell)) is None:
        raise ValueError("write a number, or leave the cell empty")
    digits, own = found[1], _decimal_mark(found[1])
    if own is None and decimal is None and ("." in digits or "," in digits):
        raise ValueError('it may have decimals or thousands; give --decimal "." or --decimal ","')
    mark = own or decimal or "."
    whole = digits.partition(mark)[0]
    if _OTHER[mark] in whole and not _GROUPED[_OTHER[mark]].fullmatch(whole):
        raise ValueError("write a number such as 1234.5")
    return fields.number(digits.replace(_OTHER[mark], "").replace(mark, ".")), found[2]


def moment(cell: str, order: str | None) -> float:
    if _SERIAL.fullmatch(cell):
        return float(round((float(cell.replace(",", ".")) - _SERIAL_OF_1970) * 86400))
    return fields.moment(cell, order)


def unguarded(cell: str) -> str:
    """Less the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(tuple("=+-@'")) else cell


def _figure(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell[:100]).replace("−", "-")
    found = _FIGURE.fullmatch(_GROUPING.sub("", cell[:100]))
    return found if found and (not found[2] or units.is_known(found[2])) else None


def _decimal_mark(digits: str) -> str | None:
    """None if it has no mark, or one that could as well part thousands."""
    marks = [each for each in digits if each in ".,"]
    if len(marks) == 1:
        return None if _GROUPED[marks[0]].fullmatch(digits) else marks[0]
    return (_OTHER[marks[0]] if len(set(marks)) == 1 else marks[-1]) if marks else None
