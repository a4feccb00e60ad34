"""Finds the commit that made a benchmark or a command slower."""

import os
from collections.abc import Sequence
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import infer_event_and_kind
from benchlog.model.verdicts import Bisection
from benchlog.pairs import bisect as bisecting
from benchlog.pairs.bisect import Question
from benchlog.process.execution import interruptible
from benchlog.record.journal import folders
from benchlog.record.problems import tell
from benchlog.sides import tasks
from benchlog.stages import stage_runner, suite_variants
from benchlog.store import run_reader
from benchlog.store.run_reader import Selection
from benchlog.store.tables import launches
from benchlog.store.tables.variants import setting_of
from benchlog.workspace import Workspace


def bisect(
    workspace: Workspace,
    good: str,
    bad: str,
    only: str,
    metric: str,
    command: Sequence[str],
    budget: float | None,
) -> Bisection:
    """Find the first slow commit between `good` and `bad`.

    It measures the `command`, else the benchmark `only`, else the suite's one benchmark.
    """
    task, benchmark = _task(workspace, only, command)
    task = task.only([benchmark] if benchmark else []).counted(infer_event_and_kind(metric)[1] == "instructions")
    with stage_runner.exclusive(workspace), interruptible() as interruption:
        return bisecting.bisect(workspace, Question(good, bad, task, benchmark, metric), budget, interruption)


def _task(workspace: Workspace, only: str, command: Sequence[str]) -> tuple[tasks.Task, str]:
    """Return what to run, and the benchmark to follow or "" for any that it records."""
    if command:
        name = (
            ("" if is_test(only) else only)
            or os.environ.get("BENCHMARK_LOG", "").strip()
            or os.path.basename(command[0])
        )
        return tasks.of_command(name, command, Path(folders.working_directory())), only
    variants = suite_variants.variants(workspace) if suite_variants.has_suite(workspace) else []
    with workspace.reading() as store:
        launch = launches.latest(store, only)
        last = next(run_reader.find(store, Selection(only), last=1), None) if only else None
        setting = setting_of(store, last) if last else {}
    if last and last.variant and launch and last.benchmark == only:
        return tasks.of_launch(launch, last.recorded_name, lambda: variants).with_knobs(setting), last.recorded_name
    if variants and variants[0].asv and not (launch and launch.command):
        return _of_asv(workspace, only, launch.variant if launch else ""), ""
    chosen = (
        [variant for variant in variants if variant.is_named_by(only)] if only else [v for v in variants if v.is_active]
    )
    if len(chosen) == 1:
        return tasks.Task(chosen[0]), ""
    if chosen or not only:
        choices = f" ({', '.join(variant.name for variant in chosen[:10])})" if chosen else ""
        raise BenchlogError(f"bisect measures one benchmark; name it with --only{choices}, or give a command after --.")
    if last and last.variant and last.recorded_name == only and not launch:
        raise BenchlogError(f'"{only}" has run with several settings; name one, as in --only "{last.benchmark}".')
    try:
        return tasks.of_launch(launch, only, lambda: variants), only
    except BenchlogError as error:
        raise BenchlogError(f'cannot run "{only}": {error}. Give its command after --.') from None


def _of_asv(workspace: Workspace, only: str, last_environment: str) -> tasks.Task:
    """Return the benchmarks that `only` names, in the environment that last ran them or else the first."""
    variants = suite_variants.variants(workspace, [only] if only else [])
    chosen = next((variant for variant in variants if variant.name == last_environment), variants[0])
    if len(variants) > 1:
        tell(f"of asv's environments, bisect uses {chosen.name}.")
    return tasks.Task(chosen)
