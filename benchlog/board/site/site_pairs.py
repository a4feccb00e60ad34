"""Chooses the pairs of commits that a static site has verdicts for, since it cannot judge one on demand."""

from collections.abc import Iterable, Mapping
from itertools import chain, combinations, pairwise, zip_longest

from benchlog.api.board_data.store_view import Browser
from benchlog.board.views import compare_views
from benchlog.model.results.verdicts import Change

Pair = tuple[str, str]
_MOST_SERIES, _MOST_PAIRS = 6000, 300
_RECENT = 10


def affordable(browser: Browser) -> int:
    """Return how many comparisons or checks of all the series a site takes the time for."""
    check = browser.last_check(browser.main_ref())
    return min(max(_MOST_SERIES // len(check.results), 2), _MOST_PAIRS) if check else _MOST_PAIRS


def chosen(browser: Browser, named: Mapping[str, str], changes: Iterable[Change]) -> list[Pair]:
    """List the pairs that people open, the older side first. `named` has the commit of each tag and ref.

    Where there are too many, each kind keeps its newest.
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
    return list(dict.fromkeys([*offered, *others]))[: affordable(browser)]


def _by_run_number(browser: Browser, commit: str) -> list[str]:
    """Name each CI run of a commit. One that has all its runs goes by the commit, as in `web/site_sides.js`."""
    numbers = browser.run_numbers(commit)
    return [commit] if len(numbers) == 1 else [f"#{number}" for number in numbers if number.isdecimal()]


def _among(sides: list[str]) -> list[Pair]:
    return [(old, new) for new, old in combinations(reversed(sides), 2)]


def _neighbours(sides: list[str]) -> list[Pair]:
    return list(pairwise(sides))[::-1]
