"""A static site's list of all runs, and the index by which a page searches it without loading it all.

The list is cut into sheets. The index is every id, commit and run number in order, each with the sheets that have
it. That is cut into parts too, and a page finds the right part by their first words.

The sheets are numbered from the oldest, and the parts are cut at words that a hash picks. So new runs change few files.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from benchlog.api.board_data.run_search import FIELDS, NAME_COLUMNS
from benchlog.api.board_data.store_view import Browser
from benchlog.board.site.data_files import Answer
from benchlog.model.figures import when

SHEET_RUNS = 500
_PART_WORDS = 2000


@dataclass(frozen=True)
class Sheet:
    answer: Answer
    names: set[str]
    """Its runs' benchmarks, devices, machines, refs, statuses, knobs, curves and days."""
    detailed: set[str]
    """The ids of the runs that have more to show than the sheet holds."""
    detailed_without_metrics: list[str]


def sheet_keys(keys: Sequence[int]) -> list[Sequence[int]]:
    """Cut the keys, which are newest first, into sheets. The oldest sheet comes first."""
    return [keys[max(end - SHEET_RUNS, 0) : end] for end in range(len(keys), 0, -SHEET_RUNS)]


def sheet(browser: Browser, number: int, keys: Sequence[int]) -> Sheet:
    entries = browser.finder.entries(keys)
    names = {name for column in NAME_COLUMNS for name in map(itemgetter(FIELDS.index(column)), entries)}
    names |= {f"{name}={value}" for entry in entries for name, value in entry[FIELDS.index("knobs")].items()}
    names |= {f"{title} {series}" for entry in entries for title, series, *_ in entry[FIELDS.index("curves")]}
    names |= {when(entry[FIELDS.index("time")])[:10] for entry in entries}
    has_details, figures = FIELDS.index("has_details"), FIELDS.index("figures")
    detailed = [entry for entry in entries if entry[has_details]]
    return Sheet(
        Answer.of("sheet", [str(number)], {"entries": entries}),
        names,
        {entry[0] for entry in detailed},
        [entry[0] for entry in detailed if not entry[figures]],
    )


def index(browser: Browser, keys: Sequence[int]) -> tuple[list[str], list[Answer]]:
    """Return the first word of each part, and the parts. Each word is followed by the numbers of its sheets."""
    sheets = {key: place // SHEET_RUNS for place, key in enumerate(reversed(keys))}
    # Python and JavaScript agree on the order of ASCII.
    words = ((word, sheets[key]) for word, key in browser.finder.identifiers() if key in sheets and word.isascii())
    firsts, parts = [], []
    for part in _parts(words):
        firsts.append(str(part[0][0]))
        parts.append(Answer.of("index", [firsts[-1]], {"words": part}))
    return firsts, parts


def _parts(words: Iterator[tuple[str, int]]) -> Iterator[list[list[object]]]:
    rows: Iterator[list[object]] = (
        [word, *sorted(set(map(itemgetter(1), own)))] for word, own in groupby(words, itemgetter(0))
    )
    part: list[list[object]] = []
    for row in rows:
        if part and zlib.crc32(str(row[0]).encode()) % _PART_WORDS == 0:
            yield part
            part = []
        part.append(row)
    if part:
        yield part
