"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Callable
from functools import partial
from typing import Any

from benchlog.api import arguments as times
from benchlog.api.stored_runs import Selection
from benchlog.errors import BenchlogError
from benchlog.model.text import storable


def add_json(parser: _ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else, on standard output")


def add_formats(parser: ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    add_json(formats)
    formats.add_argument("--markdown", action="store_true", help="print Markdown")


def add_series(parser: ArgumentParser, *fields: str) -> None:
    parser.add_argument("benchmark", nargs="?", type=storable, default="", help="only this one; * and ? match others")
    for field in fields:
        parser.add_argument(f"--{field}", type=storable, default="", help=f"only runs with this {field}")


def add_selection(parser: ArgumentParser) -> None:
    add_series(parser, "device", "machine", "ref")
    parser.add_argument("--commit", type=storable, default="", help="only runs of the commit that begins so")
    parser.add_argument("--id", type=storable, default="", help="only the run whose id begins so")


def selection(arguments: Namespace) -> Selection:
    return Selection(**{field: getattr(arguments, field, "") for field in Selection.__dataclass_fields__})


def series(arguments: Namespace) -> dict[str, Any]:
    """Return the keywords that `add_series` with a device and a machine gives to `History`."""
    return {field: getattr(arguments, field) for field in ("benchmark", "device", "machine")}


def whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 12:
        raise ArgumentTypeError(f'"{text}" is not a whole number of at most 12 digits')
    return int(text)


def _argument(read: Callable[[str], float], text: str) -> float:
    try:
        return read(text)
    except BenchlogError as error:
        raise ArgumentTypeError(str(error)) from None


date, moment, duration = (partial(_argument, read) for read in (times.date, times.moment, times.duration))


def add_since(parser: ArgumentParser) -> None:
    parser.add_argument("--since", type=moment, default=0, metavar="WHEN", help="a date, or an age like 90d")


def add_count(parser: ArgumentParser) -> None:
    parser.add_argument("--count", action="store_true", help="count instructions, in place of times")


def add_budget(parser: ArgumentParser, words: str) -> None:
    parser.add_argument("--budget", type=duration, metavar="TIME", help=words)
