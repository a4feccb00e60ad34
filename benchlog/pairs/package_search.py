"""Lists the packages in which two sides differ, and finds the one that made a series slower."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchlog.judging.bisection_steps import Slowdown
from benchlog.judging.paired_series import PairedTest
from benchlog.model import progress
from benchlog.model.runs import PackageChange
from benchlog.model.text import counted
from benchlog.pairs import search
from benchlog.pairs.engine import OutOfTimeError
from benchlog.pairs.search import Session
from benchlog.sides.environment import declarations
from benchlog.sides.environment.environments import PYTHON
from benchlog.sides.side import Side
from benchlog.sides.tasks import CannotRunError

_BASE, _CODE = "the base", "the commit's own code"
_MOST_SEARCHES = 3


def name_packages(base: Side, head: Side, moved: list[PairedTest]) -> None:
    """Give each test the packages that differ, and the worst regressions the one that did it."""
    for place, test in enumerate(moved):
        olds, news = (_versions(test, side) for side in (0, 1))
        names = {PYTHON, *base.environment.packages, *head.environment.packages}
        # The runs know best, and know of an environment that the command has made itself.
        versions = {name: (base.environment.version_of(name), head.environment.version_of(name)) for name in names}
        versions |= {name: (olds[name], news[name]) for name in olds.keys() & news.keys() if olds[name] != news[name]}
        test.packages = [PackageChange(name, *both) for name, both in sorted(versions.items()) if both[0] != both[1]]
        if test.packages and test.is_regression and place < _MOST_SEARCHES:
            updated = [package.name for package in test.packages if package.before and package.after]
            loaded = [name for name in updated if name in olds or name in news]
            test.culprit = _culprit(base, head, test, loaded or updated)


def _versions(test: PairedTest, side: int) -> dict[str, str]:
    return dict(next(run.versions for run in test.rounds[-1][side] if run.benchmark == test.key.benchmark))


def _culprit(base: Side, head: Side, test: PairedTest, suspects: list[str]) -> str:
    """Return the package that is proven to slow the series, or "" if it is the commit's code or cannot be told."""
    if not suspects:
        return ""
    row = [_CODE] * _has_other_code(base, head) + suspects
    if len(row) == 1:
        return row[0]
    if PYTHON in suspects or head.environment.is_its_own or head.environment.users is None:
        return ""  # Such environments cannot be mixed.
    context = head.context

    def open_side(step: str) -> Side:
        """Return the head's code with the updates up to this one, and the base's versions of those after it."""
        if step == _BASE:
            return base.variation(step, base.environment)
        later = row[row.index(step) + 1 :]
        return head.variation(step, context.environments.mixed(head.environment, base.environment, later))

    progress.step(f"looking for the cause among {counted(len(suspects), 'package')}")
    kept = replace(context.workspace, folder=Path(tempfile.mkdtemp(dir=context.folder)))
    with (
        suppress(CannotRunError, OutOfTimeError),
        Session(context, kept, head.task, open_side) as session,
    ):
        found = search.first_slow(session, _BASE, row, Slowdown.of(test))
        if found and len(found.candidates) == 1 and found.candidates != [_CODE]:
            return found.candidates[0]
    return ""


def _has_other_code(base: Side, head: Side) -> bool:
    def content(side: Side, name: str) -> bytes | None:
        path = side.checkout.root / name
        return path.read_bytes() if path.is_file() else None

    files = [name for name in base.checkout.differing | head.checkout.differing if not declarations.declares(name)]
    return base.environment.is_built or any(content(base, name) != content(head, name) for name in files)
