"""Options that several commands share."""

import re
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer

from benchlog.importers import fields
from benchlog.store.reading import Selection

_SPANS = {"h": 3600, "d": 86400, "": 86400, "w": 7 * 86400}


def add_json(parser: _ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else, on standard output")


def add_formats(parser: ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    add_json(formats)
    formats.add_argument("--markdown", action="store_true", help="print Markdown")


def add_series(parser: ArgumentParser, *fields: str) -> None:
    parser.add_argument("benchmark", nargs="?", type=name, default="", help="only this one; * and ? match others")
    for field in fields:
        parser.add_argument(f"--{field}", type=name, default="", help=f"only runs with this {field}")


def add_selection(parser: ArgumentParser) -> None:
    add_series(parser, "device", "machine", "ref")
    parser.add_argument("--commit", type=name, default="", help="only runs of the commit that begins so")
    parser.add_argument("--id", type=name, default="", help="only the run whose id begins so")


def selection(arguments: Namespace) -> Selection:
    return Selection(**{field: getattr(arguments, field, "") for field in Selection.__dataclass_fields__})


def name(text: str) -> str:
    """Spelt as the store spells bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 12:
        raise ArgumentTypeError(f'"{text}" is not a whole number of at most 12 digits')
    return int(text)


def date(text: str) -> float:
    try:
        return time.time() if text.strip().lower() == "now" else fields.moment(text)
    except ValueError as error:
        raise ArgumentTypeError(f'"{text}": {error}') from None


def moment(text: str) -> float:
    """A date, or so long ago: 12h, 30d (or 30), 8w."""
    if span := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hdw]?)", text.strip().lower()):
        return time.time() - float(span[1]) * _SPANS[span[2]]
    try:
        return fields.moment(text)
    except ValueError:
        raise ArgumentTypeError(f'"{text}" is neither an age, such as 30d, nor a date, such as 2026-12-25') from None
