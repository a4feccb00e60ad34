"""Finds a file's format by its content, and reads its runs."""

import re
from collections.abc import Iterator
from itertools import chain

from benchlog.errors import BenchlogError
from benchlog.importers import registry
from benchlog.importers.completion import completed
from benchlog.importers.definition import SHAPE_ERRORS, Format, Found, passes
from benchlog.importers.fields import BadValueError
from benchlog.importers.formats import asv, jsonl, log_lines
from benchlog.importers.series_matching import Stored
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun

_ONE_DOCUMENT = re.compile(r"(window\.)?BENCHMARK_DATA ?=")
OWN = jsonl.FORMAT.name
NAMES = tuple(file_format.name for file_format in registry.FORMATS)


def read(source: Source, stored: Stored | None = None) -> Iterator[NewRun]:
    """Yield the file's runs. Given the store's runs, these join their series.

    This also sets `source.format`, and adds a note to `source` for each assumption.
    """
    try:
        runs = _detect_and_read(source)
        if file_format := _named(source.format):  # A side file has no format and no runs.
            source.guesses_direction = file_format.guesses_direction
            yield from completed(runs, source, file_format, stored)
    except BadValueError as error:
        raise source.error(f"it holds the value {str(error.value)[:40]!r}; {error}") from None
    except ValueError as error:
        raise source.error(str(error)) from None
    except SHAPE_ERRORS as error:
        fault = f'it lacks "{error.args[0]}"' if isinstance(error, KeyError) else "a value is of the wrong kind"
        if source.given.format:
            raise source.error(f"it is not in the format {source.format}, since {fault}; leave out --format") from None
        raise source.error(
            f"it resembles the format {source.format}, but {fault}; either it was changed after that tool wrote it, "
            "or it is in a format that benchlog does not know"
        ) from None


def _named(name: str) -> Format | None:
    return next((file_format for file_format in registry.FORMATS if file_format.name == name), None)


def _detect_and_read(source: Source) -> Iterator[Found]:
    """Try the formats that recognize a whole file, then the JSON formats, then those of printed text."""
    start = source.start()
    if start[:1000].count("\0") > 2:
        raise source.error("it is not text; import what the tool wrote, or save a spreadsheet as CSV")
    if not start:
        source.note("it is empty")
    chosen = _named(source.given.format)
    if source.given.patterns:
        chosen = chosen or log_lines.FORMAT
    elif source.is_large and _ONE_DOCUMENT.match(start):
        next(source.embedded_json(), None)  # It refuses the file, which the other formats would take long to do.
    for file_format in [chosen] if chosen else registry.FORMATS:
        if file_format.read_file and file_format.recognizes_file and (chosen or file_format.recognizes_file(source)):
            source.format = file_format.name
            return file_format.read_file(source)
    json_error = None
    try:
        if (runs := _read_json(source, chosen)) is not None:
            return runs
    except BenchlogError as error:
        if source.is_large and source.looks_like_json() and not chosen:
            raise
        json_error = error  # The file may still be a log with a line that only looks like JSON.
    if printed := _read_printed_text(source, chosen):
        return iter(printed)
    source.refuse_past_limits()
    if source.given.patterns:
        metrics = ", ".join(source.given.patterns)
        raise source.error(f"no line matches the pattern of {metrics}; check it against the log")
    what = f"results in the format {chosen.name}" if chosen else "results in a format that benchlog knows"
    raise json_error or source.error(
        f'it holds no {what}; name its --format or, for a log, give a --pattern such as "step_wall=step in {{}} ms"'
    )


def _read_json(source: Source, chosen: Format | None) -> Iterator[Found] | None:
    if chosen and not chosen.read_json:
        return None
    readers: list[Iterator[Found]] = []
    for document in source.embedded_json():
        if asv.is_side_file(document, source):
            return chain(*readers)
        fitting = (each for each in registry.FORMATS if each.recognizes_json and passes(each.recognizes_json, document))
        file_format = chosen or next(fitting, None)
        if file_format and file_format.read_json:
            source.format = file_format.name
            readers.append(file_format.read_json(document, source))
    return chain(*readers) if readers else None


def _read_printed_text(source: Source, chosen: Format | None) -> list[Found]:
    """Try the formats of printed text.

    One log may hold the output of several tools. A format with no marks is tried only if none of those is there.
    """
    printed = [chosen] if chosen else [each for each in registry.FORMATS if not each.recognizes_file]
    held = source.marks_in({mark for file_format in printed for mark in file_format.marks})
    runs: list[Found] = []
    first_name = ""
    for file_format in printed:
        is_wanted = held.intersection(file_format.marks) or (not runs and (chosen or not file_format.marks))
        if file_format.read_file and is_wanted:
            source.format = file_format.name
            if own := list(file_format.read_file(source)):
                if runs:
                    source.note(f"it also holds results in the format {file_format.name}")
                runs += own
                first_name = first_name or file_format.name
    source.format = first_name
    return runs
