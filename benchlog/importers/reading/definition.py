"""`Format`: what each importer says about itself, so that the rest of importing needs no special cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchlog.importers.reading.readings import Reading
from benchlog.importers.reading.source import Source
from benchlog.model.measurements.run_tables import RunTable
from benchlog.model.measurements.runs import NewRun

Found = NewRun | Reading | RunTable
"""What a reader yields."""
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, OverflowError)
"""What a reader raises by accident when the JSON does not have the shape that it expects."""


@dataclass(frozen=True)
class Format:
    """One file format. It has either `read_file`, or both `recognizes_json` and `read_json`.

    A reader raises ValueError, with the cause and the cure, for content that it cannot accept.
    """

    name: str
    """The value of `--format`."""
    read_file: Callable[[Source], Iterator[Found]] | None = None
    recognizes_file: Callable[[Source], bool] | None = None
    """Without this test, `read_file` is tried after the JSON formats, and the format fits if it finds a run."""
    marks: tuple[str, ...] = ()
    """For printed text: the file is read only if it holds one of these. Then it may hold other such formats too."""
    read_json: Callable[[Any, Source], Iterator[Found]] | None = None
    """Reads one JSON document. A file may hold several, with other output around them."""
    recognizes_json: Callable[[Any], bool] | None = None
    """It need not check types: raising one of `SHAPE_ERRORS` counts as false."""
    is_side_file: Callable[[Any, Source], bool] | None = None
    """Recognizes a JSON file that the tool writes beside its results. Such a file is skipped without an error."""
    reads_patterns: bool = False
    """Whether `--pattern` selects this format."""
    applies_given_name: bool = False
    """Whether the reader applies `--name` itself. Otherwise that name becomes a prefix of each benchmark."""
    keeps_row_order: bool = False
    """Whether runs with no time are a history in the file's order, in which two equal rows are two runs."""
    is_stored_as_it_is: bool = False
    """Whether its runs keep their units and series whatever the store has, and nothing is noted of what they lack."""
    guesses_direction: bool = False
    """Whether it may hold metrics of the user's own, and not say which way is better."""


def passes(test: Callable[[Any], bool], document: Any) -> bool:
    """Apply a test that assumes some shape to a JSON document that may have any shape."""
    try:
        return test(document)
    except SHAPE_ERRORS:
        return False
