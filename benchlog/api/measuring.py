"""Answers the commands that measure: `run` and its report, `time`, `ab` and `bisect`."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchlog.api import checks, next_steps, push_and_pull
from benchlog.config.suite_settings import STAGES, Benchmark
from benchlog.errors import BenchlogError
from benchlog.judging import alerts
from benchlog.model import progress
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import Run, infer_event_and_kind
from benchlog.model.suites import Backfill, Report, State, SuiteRun
from benchlog.model.verdicts import Bisection, Check
from benchlog.pairs import ab, against, plan
from benchlog.pairs import bisect as bisecting
from benchlog.pairs.bisect import Question
from benchlog.process import instruction_counts
from benchlog.process.execution import interruptible
from benchlog.record.journal import folders
from benchlog.record.problems import tell
from benchlog.sides import stage_runner, suite_variants, tasks
from benchlog.sides.tasks import Task
from benchlog.store import run_reader
from benchlog.store.run_reader import Selection
from benchlog.store.suite_history import SuiteHistory
from benchlog.store.tables import launches
from benchlog.store.tables.variants import setting_of
from benchlog.suite import backfill, suite_report, suite_runner, timed_command
from benchlog.workspace import Workspace

USUAL_ROUNDS = against.ROUNDS
_SLACK = "slack"


@dataclass(frozen=True)
class Planned:
    """What a suite run would do for one benchmark."""

    benchmark: str
    state: State
    repeats: int
    stages: dict[str, str]


def prepare(workspace: Workspace, only: Sequence[str], seed: int | None, resume: bool, count: bool) -> SuiteRun:
    if resume:
        return suite_runner.resume(workspace)
    return replace(suite_runner.begin(workspace, only, suite_runner.seed_of(workspace, seed)), is_counted=count)


def planned(workspace: Workspace, suite: SuiteRun) -> list[Planned]:
    variants = {variant.name: variant.about for variant in suite_variants.variants(workspace, suite.only)}
    listed = []
    for outcome in suite.outcomes:
        about = variants[outcome.benchmark] if outcome.state == "not run" else Benchmark()
        stages = {name: command.strip() for name in STAGES if (command := getattr(about, name))}
        listed.append(Planned(outcome.benchmark, outcome.state, about.repeats, stages))
    return listed


def run(workspace: Workspace, suite: SuiteRun, budget: float | None) -> tuple[Report, int]:
    """Run the suite. Return the report, and the number of the signal that interrupted it, or 0."""
    if suite.is_counted:
        instruction_counts.tool()  # A machine that cannot count says so before any set-up.
    with stage_runner.exclusive(workspace):
        if push_and_pull.is_configured():
            try:  # A throwaway runner has no baseline of its own, but the suite is worth running without one.
                with workspace.writing() as store:
                    push_and_pull.pull_baseline(store, workspace, "", suite.commit)
            except BenchlogError as error:
                progress.say(f"verdicts will use the local history alone: {error}")
        with interruptible() as interruption:
            suite_runner.run(workspace, suite, interruption, budget)
        report = suite_report.gather(workspace, suite)
        SuiteHistory(workspace.folder).save_alerts(suite_runner.TERMINAL, report.alerts.open)
    return report, interruption.signal


def run_against(
    workspace: Workspace,
    ref: str,
    only: Sequence[str],
    rounds: int,
    seed: int | None,
    count: bool,
    budget: float | None,
) -> Check:
    if not against.FEWEST_ROUNDS <= rounds <= against.MOST_ROUNDS:
        raise BenchlogError(f"--rounds is {rounds}; write {against.FEWEST_ROUNDS} to {against.MOST_ROUNDS}.")
    variants = _active(workspace, only, count)
    with stage_runner.exclusive(workspace), interruptible() as interruption:
        seed = suite_variants.new_seed() if seed is None else seed
        check = against.compare(workspace, variants, ref, rounds, seed, budget, interruption)
    checks.deliver(workspace, check)
    with workspace.reading() as store:
        steps = next_steps.of_against(workspace.sources(store), check, [variant.name for variant in variants], count)
    return replace(check, next_steps=steps)


def compare_commands(workspace: Workspace, a: str, b: str, budget: float | None) -> Check:
    """Measure two shell commands against each other in the working directory, with `a` as the base."""
    if not (a.strip() and b.strip()):
        raise BenchlogError('a command is empty; write it like benchlog ab "python old.py" "python new.py".')
    name, folder = os.environ.get("BENCHMARK_LOG", "").strip() or "ab", Path(folders.working_directory())
    variants = (suite_variants.Variant(name, name, Benchmark(run=run), {}, True) for run in (a, b))
    first, second = (Task(variant, folder=folder) for variant in variants)
    with stage_runner.exclusive(workspace), interruptible() as interruption:
        return ab.compare(workspace, first, second, time.monotonic() + (budget or plan.BUDGET), interruption)


def run_commits(
    workspace: Workspace,
    commits: str,
    every: int,
    only: Sequence[str],
    seed: int | None,
    dry_run: bool,
    count: bool,
) -> Backfill:
    """Run the suite at every n-th commit of a range, counted from its newest, unless the store has those runs."""
    variants = _active(workspace, only, count)
    planned = backfill.plan(workspace, variants, commits, every, suite_variants.new_seed() if seed is None else seed)
    if not dry_run:
        with stage_runner.exclusive(workspace), interruptible() as interruption:
            backfill.fill(workspace, variants, planned, interruption)
        if push_and_pull.is_configured():
            for problem in push_and_pull.push(workspace).problems:
                progress.say(problem)
    return planned


def _active(workspace: Workspace, only: Sequence[str], count: bool) -> list[suite_variants.Variant]:
    if count:
        instruction_counts.tool()  # A machine that cannot count says so before any set-up.
    if not (variants := [variant for variant in suite_variants.variants(workspace, only) if variant.is_active]):
        raise BenchlogError("every benchmark is inactive; name one with --only.")
    return [variant.counted(count) for variant in variants]


def report(workspace: Workspace, id: str = "") -> Report:
    """Return the report of the last suite run whose id begins so."""
    return suite_report.gather(workspace, SuiteHistory(workspace.folder).load(id))


def tell_slack(workspace: Workspace, report: Report, post: Callable[[Report], None]) -> None:
    """Post the report to Slack.

    An alert is new to Slack until Slack has taken it. An earlier suite run's report goes as it was.
    """
    history = SuiteHistory(workspace.folder)
    if history.load().id != report.suite.id:
        post(report)
    else:
        post(replace(report, alerts=alerts.news(report.alerts.open, history.alerts(_SLACK))))
        history.save_alerts(_SLACK, report.alerts.open)


def time_command(
    workspace: Workspace,
    name: str,
    command: Sequence[str],
    warmup: int,
    repeats: int,
    output: int | None,
    count: bool,
) -> tuple[int, Run | None]:
    """Time a command.

    Return its exit status and its run. Whatever goes wrong here is said, and leaves that status alone.
    """
    ending, id = timed_command.time_command(workspace, name, command, warmup, repeats, output, count)
    if ending.cpu is None:
        progress.say(f"{command[0]}: {ending.note}.")
    timed = None
    try:
        if id is not None:
            with workspace.writing() as store:
                timed = run_reader.by_id(store, id)
                if problem := push_and_pull.deliver(store):
                    progress.say(problem)
    except BenchlogError as error:
        progress.say(str(error))
    return ending.status, timed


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
        name = os.environ.get("BENCHMARK_LOG", "").strip() or os.path.basename(command[0])
        if only and not is_test(only):
            name = only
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
    chosen = [variant for variant in variants if variant.is_active]
    if only:
        chosen = [variant for variant in variants if variant.is_named_by(only)]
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
