"""Profiles both sides of a proven change, in turns, so that its explanation can name a function."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchlog.judging.paired_series import PairedTest
from benchlog.judging.profile_causes import (
    Wanted,
    events_to_profile,
    has_unseen_work,
    is_enough,
    is_import_time,
    waits_for_loader,
)
from benchlog.model import progress, statistics
from benchlog.model.explanations import Diff
from benchlog.model.profiles import ROOT, Profile, ProfileKind, typical
from benchlog.model.pytest_names import CALL
from benchlog.model.runs import Run
from benchlog.pairs import import_times, service_samples, stack_samples
from benchlog.probes.pytorch import WITH_LOADER
from benchlog.sides import service
from benchlog.sides.commit_checkout import Files
from benchlog.sides.side import Side
from benchlog.sides.tasks import CannotRunError
from benchlog.store.database import transaction
from benchlog.store.tables import run_writer
from benchlog.workspace import Workspace, git_in

_EXECUTIONS = 3  # Of each side, for each event. One of three mostly falls in a quiet spell of the machine.
_EXECUTIONS_OF_SERVICE = 2  # Starting one is slow, and each execution has many steps.
_MOST_EVENTS = 3
_MOST_LOOKED_INTO = 3  # Benchmarks that also get a profile of their imports or their stacks.
_MOST_SAMPLED, _LONGEST_SAMPLING = 8, 30
_FEWEST_SAMPLES = 10
_SAMPLES_FOR_WHOLE_CHANGE = 100  # The error of a share falls with the root of their number, so half takes 400.


def profile_rounds(workspace: Workspace, before: Side, after: Side, moved: Sequence[PairedTest]) -> None:
    """Profile both sides of a comparison.

    Each side's profiles go with its runs of the tests' last pairs, in the workspace's store.
    """
    olds, news = ([run for test in moved for run in test.rounds[-1][side]] for side in (0, 1))
    wanted = events_to_profile([test.key for test in moved], news)
    for benchmark, old, new in _of_both(before, after, moved, wanted):
        _store(workspace, benchmark, olds, old)
        _store(workspace, benchmark, news, new)


def profile_with_base(base: Side, head: Side, moved: Sequence[PairedTest], done: set[tuple[Side, Wanted]]) -> None:
    """Profile both sides of a check. Both profiles go with the runs that are being checked, as the proof does.

    `done` has the profiles that an earlier series has needed already, as a step and its rate need the same one.
    """
    runs = [test.case.run for test in moved]
    wanted = [each for each in events_to_profile([test.case.key for test in moved], runs) if (head, each) not in done]
    done.update((head, each) for each in wanted)
    for benchmark, old, new in _of_both(base, head, moved, wanted):
        _store(head.context.workspace, benchmark, runs, replace(old, base=base.checkout.commit))
        _store(head.context.workspace, benchmark, runs, new)


def _of_both(
    before: Side, after: Side, moved: Sequence[PairedTest], wanted: Sequence[Wanted]
) -> Iterator[tuple[str, Profile, Profile]]:
    """Yield the benchmarks of the series that moved, each with pairs of profiles. A service's come first."""
    progress.step("profiling both sides")
    if after.task.variant.about.service:
        timed = [(each.benchmark, f"{each.event}_wall") for each in wanted if each.kind == "python"]
        yield from _of_service(before, after, {*timed, *((test.key.benchmark, test.key.metric) for test in moved)})
    for event, kind in list(dict.fromkeys((each.event, each.kind) for each in wanted))[:_MOST_EVENTS]:
        benchmarks = {each.benchmark for each in wanted if (each.event, each.kind) == (event, kind)}
        yield from _of_event(before, after, event, kind, [test for test in moved if test.key.benchmark in benchmarks])


def _of_service(before: Side, after: Side, series: set[tuple[str, str]]) -> Iterator[tuple[str, Profile, Profile]]:
    """Yield a profile of each side's service for each of the series, given by benchmark and metric, that is a time."""
    work = {side: {key: service_samples.Work(key[1]) for key in series} for side in (before, after)}
    with suppress(CannotRunError):
        for side in [before, after] * _EXECUTIONS_OF_SERVICE:
            with tempfile.TemporaryDirectory(dir=side.context.folder) as folder:
                runs = side.measure({service.SAMPLES: folder, "BENCHLOG_PROFILE": ""}, with_samples=True)
                samples = service_samples.read(Path(folder), side.checkout.root.resolve())
            metrics = {(run.benchmark, metric.name): metric for run in runs for metric in run.metrics}
            for (benchmark, name), gathered in work[side].items():
                if (metric := metrics.get((benchmark, statistics.split(name)[0]))) and metric.unit == "s":
                    gathered.add(samples, metric, is_printed=metric.name in side.task.variant.about.patterns)
    for key in series:
        if (old := work[before][key].profile()) and (new := work[after][key].profile()):
            yield key[0], old, new


def _of_event(
    before: Side, after: Side, event: str, kind: ProfileKind, moved: Sequence[PairedTest]
) -> Iterator[tuple[str, Profile, Profile]]:
    """Yield each of the tests' benchmarks with a profile of each side.

    A side that fails under a profiler, or time that runs out, costs only the profiles: the verdict stands.
    """
    has_service = after.task.variant.about.service is not None  # Then each execution has to wait for its start.
    diff = _python_diff(before, after)
    slowdowns: dict[str, float] = {}
    for test in moved:
        slowdowns.setdefault(test.key.benchmark, test.slowdown)
    for side in (before, after):
        side.narrow_to(set(slowdowns))
    with_loader = kind == "python" and any(waits_for_loader(test.case.run) for test in moved)
    pairs: dict[str, list[tuple[Profile, Profile]]] = defaultdict(list)
    explained: set[str] = set()
    for _ in range(1 if kind == "memory" or has_service else _EXECUTIONS):
        try:
            if not (news := after.profile(event, WITH_LOADER if with_loader else kind)):
                break  # It is not Python, or the figure does not come from a block.
            olds = before.profile(event, WITH_LOADER if with_loader else kind)
        except CannotRunError:
            if not with_loader:
                break
            with_loader = False  # Its data set may need what only a worker sets up.
            continue
        for benchmark in olds.keys() & news.keys() & slowdowns.keys():
            pairs[benchmark].append((olds[benchmark], news[benchmark]))
        if kind == "python":
            explained = {name for name, both in pairs.items() if is_enough(*_typical(both), diff, slowdowns[name])}
        if explained.issuperset(slowdowns):
            break
    for place, benchmark in enumerate(name for name in slowdowns if name in pairs):
        old, new = _typical(pairs[benchmark])
        yield benchmark, old, new
        if kind == "python" and place < _MOST_LOOKED_INTO and not has_service and benchmark not in explained:
            with suppress(CannotRunError):
                for side in (before, after):
                    side.narrow_to({benchmark})
                look = _imports if is_import_time(old, new) else _sampled
                if both := look(before, after, benchmark, old, new):
                    yield benchmark, *both


def _typical(pairs: Sequence[tuple[Profile, Profile]]) -> tuple[Profile, Profile]:
    return typical([old for old, _ in pairs]), typical([new for _, new in pairs])


def _python_diff(before: Side, after: Side) -> Diff:
    """Return what differs between the sides' sources. It is empty if compiled code differs, which only samples show."""
    old, new = before.checkout, after.checkout
    if old.compiled_sources or new.compiled_sources or old.root == new.root:
        return Diff()
    return git_in(new.root).changed_lines(old.commit)


def _imports(before: Side, after: Side, _: str, old: Profile, new: Profile) -> tuple[Profile, Profile] | None:
    sides: dict[Side, list[Profile]] = {before: [], after: []}
    for side in [before, after] * _EXECUTIONS:
        side.measure(import_times.VARIABLES, is_counted=False)
        if (profile := import_times.read(side.last_output(), new.event, Files(side.checkout.root))) is None:
            return None
        sides[side].append(profile)
    return typical(sides[before]), typical(sides[after])


def _sampled(before: Side, after: Side, benchmark: str, old: Profile, new: Profile) -> tuple[Profile, Profile] | None:
    """Sample each side once, and more often if there is work that the profiles `old` and `new` could not see."""
    output = after.context.scratch.folder / "samples.txt"
    if (command := stack_samples.command(output)) is None:
        return None
    samples = {
        side: stack_samples.Samples(profile.functions[ROOT], Files(side.checkout.root), is_call=new.event == CALL)
        for side, profile in ((after, new), (before, old))
    }
    steps, seconds = dict.fromkeys(samples, 0), dict.fromkeys(samples, 0.0)
    until = time.monotonic() + _LONGEST_SAMPLING
    for executions in range(1, _MOST_SAMPLED + 1):
        for side, gathered in samples.items():
            output.unlink(missing_ok=True)
            runs = side.measure(
                {"BENCHLOG_PROFILE": "", "BENCHLOG_PROFILE_OF": "stacks", "BENCHLOG_MEMORY": ""},
                is_counted=False,
                under=command,
            )
            gathered.add(output.read_text(errors="replace") if output.exists() else "")
            metrics = (metric for run in runs if run.benchmark == benchmark for metric in run.metrics)
            timed = next((m for m in metrics if (m.event, m.kind) == (new.event, "wall")), None)
            if timed is None or gathered.count < _FEWEST_SAMPLES * executions * (side is after):
                return None  # py-spy may not attach here, or the blocks are too short for it.
            steps[side] += timed.n
            seconds[side] += timed.value
        # A test's function is called for a fixed time, and not a fixed number of times.
        if new.event == CALL:
            each = {side: seconds[side] / executions / (samples[side].count or 1) for side in samples}
        else:
            each = {side: 1 / stack_samples.RATE / steps[side] for side in samples}
        earlier, later = (samples[side].profile(new.event, each[side]) for side in (before, after))
        if not (earlier and later and has_unseen_work(later, new)) or time.monotonic() > until:
            break
        change = max(1 - min(earlier.total, later.total) / max(earlier.total, later.total), 0.01)
        if samples[after].count > _SAMPLES_FOR_WHOLE_CHANGE / change**2:
            break
    return (earlier, later) if earlier and later else None


def _store(workspace: Workspace, benchmark: str, runs: Sequence[Run], profile: Profile) -> None:
    with workspace.writing() as store, transaction(store):
        for id in {run.id for run in runs if run.benchmark == benchmark}:
            run_writer.put_profile(store, id, profile)
