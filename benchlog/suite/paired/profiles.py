"""Profiles both sides of a proven regression, in turns, so that its explanation can name a function."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from benchlog.judging.explaining import events_to_profile
from benchlog.judging.pairing import PairedTest
from benchlog.model.profiles import Profile, typical
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey
from benchlog.store import writing
from benchlog.store.database import transaction
from benchlog.suite.sides.errors import CannotRunError
from benchlog.suite.sides.side import Side
from benchlog.workspace import Workspace

_EXECUTIONS = 3  # Of each side, for each event. One of three mostly falls in a quiet spell of the machine.
_MOST_EVENTS = 3


def profile_rounds(workspace: Workspace, before: Side, after: Side, regressed: Sequence[PairedTest]) -> None:
    """Each side's profiles go with its runs of the tests' last pairs, in the workspace's store."""
    olds, news = ([run for test in regressed for run in test.rounds[-1][side]] for side in (0, 1))
    for benchmark, old, new in _in_turns(before, after, events_to_profile([test.key for test in regressed], news)):
        _store(workspace, benchmark, olds, old)
        _store(workspace, benchmark, news, new)


def profile_with_base(
    workspace: Workspace, base: Side, head: Side, regressed: Iterable[SeriesKey], runs: Sequence[Run]
) -> None:
    """Both sides' profiles go with the runs that are being checked, as the proof does."""
    for benchmark, old, new in _in_turns(base, head, events_to_profile(regressed, runs)):
        _store(workspace, benchmark, runs, replace(old, base=base.checkout.commit))
        _store(workspace, benchmark, runs, new)


def _in_turns(before: Side, after: Side, wanted: Sequence[tuple[str, str]]) -> Iterator[tuple[str, Profile, Profile]]:
    """A side that fails under the profiler, or time that runs out, costs only the profiles: the verdict stands."""
    for side in (before, after):
        side.narrow_to({benchmark for benchmark, _ in wanted})
    for event in list(dict.fromkeys(event for _, event in wanted))[:_MOST_EVENTS]:
        pairs: dict[str, list[tuple[Profile, Profile]]] = defaultdict(list)
        with suppress(CannotRunError):
            for _ in range(_EXECUTIONS):
                if not (news := after.profile(event)):
                    break  # It is not Python, or the figure does not come from a block.
                olds = before.profile(event)
                for benchmark in olds.keys() & news.keys():
                    pairs[benchmark].append((olds[benchmark], news[benchmark]))
        for benchmark, own in pairs.items():
            if (benchmark, event) in wanted:
                yield benchmark, typical([old for old, _ in own]), typical([new for _, new in own])


def _store(workspace: Workspace, benchmark: str, runs: Sequence[Run], profile: Profile) -> None:
    with workspace.writing() as store, transaction(store):
        for id in {run.id for run in runs if run.benchmark == benchmark}:
            writing.put_profile(store, id, profile)
