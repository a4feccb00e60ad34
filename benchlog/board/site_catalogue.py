"""What a static site has ready, since it cannot search or judge on demand: all runs, an index, and chosen pairs.

The list of runs is cut into sheets. The index is every id, commit and run number in order, each with the sheets that
have it. That is cut into parts too, and a page finds the right part by their first words.

The sheets are numbered from the oldest, and the parts are cut at words that a hash picks. So new runs change few files.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, combinations, groupby, pairwise, zip_longest
from operator import itemgetter
from typing import Any, NamedTuple

from benchlog.api.store_view import FIELDS, NAME_COLUMNS, Browser
from benchlog.board import compare_views
from benchlog.board.site_data import Answer
from benchlog.model.text import when
from benchlog.model.verdicts import Change

Pair = tuple[str, str]
_MOST_SERIES, _MOST_PAIRS = 6000, 300
_RECENT = 10
_DAY = 86400
SHEET_RUNS = 500
_PART_WORDS = 2000


class Sheet(NamedTuple):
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
    names |= {
        when(day * _DAY)[:10] for day in {time // _DAY for time in map(itemgetter(FIELDS.index("time")), entries)}
    }
    has_details, figures = FIELDS.index("has_details"), FIELDS.index("figures")
    detailed = [entry for entry in entries if entry[has_details]]
    return Sheet(
        Answer.of("sheet", [str(number)], {"entries": entries}),
        names,
        {entry[0] for entry in detailed},
        [entry[0] for entry in detailed if not entry[figures]],
    )


def index(browser: Browser, keys: Sequence[int]) -> dict[str, Answer]:
    """Return the parts, each by its first word. Each word is followed by the numbers of its sheets."""
    sheets = {key: place // SHEET_RUNS for place, key in enumerate(reversed(keys))}
    # Python and JavaScript agree on the order of ASCII.
    words = ((word, sheets[key]) for word, key in browser.finder.identifiers() if key in sheets and word.isascii())
    parts: list[list[list[Any]]] = []
    for word, own in groupby(words, itemgetter(0)):
        if not parts or zlib.crc32(word.encode()) % _PART_WORDS == 0:
            parts.append([])
        parts[-1].append([word, *sorted({sheet for _, sheet in own})])
    return {part[0][0]: Answer.of("index", [part[0][0]], {"words": part}) for part in parts}


def affordable(browser: Browser) -> int:
    """Return how many comparisons or checks of all the series a site takes the time for."""
    check = browser.last_check(browser.main_ref())
    return min(max(_MOST_SERIES // len(check.results), 2), _MOST_PAIRS) if check else _MOST_PAIRS


def chosen_pairs(browser: Browser, named: Mapping[str, str], changes: Iterable[Change]) -> list[Pair]:
    """List the pairs that people open, the older side first. `named` has the commit of each tag and ref.

    Where there are too many, each kind keeps its newest. They come in the order of their older sides.
    """
    main = browser.main_ref()
    newest = browser.newest(main)  # Its runs may all have failed.
    commits = list(dict.fromkeys([*browser.commits(main, _MOST_PAIRS), *([newest.commit] if newest else [])]))
    places = browser.order(main).positions or {commit: place for place, commit in enumerate(commits)}
    landmarks = sorted(places.keys() & named.values(), key=places.__getitem__)
    numbered = [side for commit in commits[-_RECENT:] for side in _by_run_number(browser, commit)]
    steps = [(own.previous_commit, own.commit) for own in sorted(changes, key=lambda own: -own.commit_time)]
    kinds = [
        _among(commits[-_RECENT:]),
        _among(numbered[-_RECENT:]),
        [*_among(landmarks[-_RECENT:]), *_neighbours(landmarks)],
        [pair for step in dict.fromkeys(steps) for pair in (step, *((step[0], last) for last in commits[-1:]))],
        _neighbours(commits),
        _neighbours(browser.main_line(_MOST_PAIRS)),
    ]
    offered = [(pair["before"], pair["after"]) for pair in compare_views.comparisons(browser)["pairs"]]
    others = (pair for pair in chain(*zip_longest(*kinds)) if pair and all(pair) and pair[0] != pair[1])
    chosen = list(dict.fromkeys([*offered, *others]))[: affordable(browser)]
    return sorted(chosen, key=lambda pair: places.get(pair[0], -1))


def _by_run_number(browser: Browser, commit: str) -> list[str]:
    """Name each CI run of a commit. One that has all its runs goes by the commit, as in `web/site_sides.js`."""
    numbers = browser.run_numbers(commit)
    return [commit] if len(numbers) == 1 else [f"#{number}" for number in numbers if number.isdecimal()]


def _among(sides: list[str]) -> list[Pair]:
    return [(old, new) for new, old in combinations(reversed(sides), 2)]


def _neighbours(sides: list[str]) -> list[Pair]:
    return list(pairwise(sides))[::-1]
