"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Callable
from functools import partial
from typing import Any

from benchlog.api import arguments as times
from benchlog.errors import BenchlogError
from benchlog.model.text import storable

SERIES = ("benchmark", "device", "machine")


def add_flag(parser: _ActionsContainer, name: str, help: str) -> None:
    parser.add_argument(name, action="store_true", help=help)


def add_text(parser: _ActionsContainer, name: str, help: str, metavar: str | None = None) -> None:
    parser.add_argument(name, type=storable, default="", metavar=metavar, help=help)


def add_number(parser: ArgumentParser, name: str, default: int | None, help: str) -> None:
    parser.add_argument(name, type=whole_number, default=default, metavar="N", help=help)


def add_json(parser: _ActionsContainer) -> None:
    add_flag(parser, "--json", "print JSON, and nothing else, on standard output")


def add_formats(parser: ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    add_json(formats)
    add_flag(formats, "--markdown", "print Markdown")


def add_series(parser: ArgumentParser) -> None:
    parser.add_argument("benchmark", nargs="?", type=storable, default="", help="only this one; * and ? match others")
    add_text(parser, "--device", "only runs with this device")
    add_text(parser, "--machine", "only runs with this machine")


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Return these options as keywords. The library's parameters have the options' names."""
    return {name: getattr(arguments, name) for name in names}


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
    add_flag(parser, "--count", "count instructions, in place of times")


def add_budget(parser: ArgumentParser, words: str) -> None:
    parser.add_argument("--budget", type=duration, metavar="TIME", help=words)
