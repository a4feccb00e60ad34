"""Gathers what a suite run's report says, from the suite's history and the store."""

from collections.abc import Sequence
from dataclasses import replace

from benchlog.errors import BenchlogError
from benchlog.judging import alerts, commit_check, suite_scores
from benchlog.judging.sources import Sources
from benchlog.model.runs import COMMAND, Run
from benchlog.model.suites import Entry, Report, SpeedUp, SuiteRun
from benchlog.model.verdicts import Result
from benchlog.store import run_reader
from benchlog.store.run_reader import Selection
from benchlog.store.suite_history import SuiteHistory
from benchlog.workspace import Workspace


def gather(workspace: Workspace, suite: SuiteRun) -> Report:
    config, problem = workspace.config, ""
    with workspace.reading() as store:
        sources = workspace.sources(store)
        runs = {outcome.benchmark: list(run_reader.with_ids(store, outcome.runs)) for outcome in suite.outcomes}
        succeeded = [run for own in runs.values() for run in own if run.status == "ok" and run.metrics]
        try:
            results = _results(sources, succeeded)
        except BenchlogError as error:
            results, problem = [], str(error)
        ref, main_series = "", []
        if succeeded:
            ref, machines = succeeded[-1].ref, {run.machine for run in succeeded}
            main_series = [key for key in suite_scores.main_series(sources, ref) if key.machine in machines]
        code = (suite.commit, suite.edits)
        by_machine, speed_ups = suite_scores.scores_and_speed_ups(sources, ref, main_series, code)
        scores = next(iter(by_machine.values()), [])
    of_commands = {metric.name for run in succeeded for metric in run.metrics if metric.event == COMMAND}
    entries = []
    for outcome in suite.outcomes:
        names, about = {run.benchmark for run in runs[outcome.benchmark]}, config.about(outcome.benchmark)
        own = [result for result in results if result.benchmark in names]
        own.sort(key=lambda result: (result.key not in main_series, result.metric in of_commands))
        entries.append(Entry(outcome, about.title or outcome.benchmark, about.notify, own))
    codes, own_code = [(score.commit, score.dirty) for score in scores], (suite.commit, bool(suite.edits))
    if suite.commit and own_code in codes:
        scores = scores[: codes.index(own_code) + 1]
    return Report(
        suite=suite,
        title=config.title or "benchlog",
        folder=SuiteHistory(workspace.folder).folder_of(suite.id),
        entries=entries,
        alerts=alerts.follow(suite.earlier_alerts, results, suite.commit, config),
        scores=scores,
        speed_ups=[_with_pairs(speed_up, suite) for speed_up in speed_ups if speed_up.variant in runs],
        problem=problem,
    )


def _with_pairs(speed_up: SpeedUp, suite: SuiteRun) -> SpeedUp:
    """Return a speed-up with what this suite run's pairs have shown of it."""
    paired = next((each.against_baseline for each in suite.outcomes if each.benchmark == speed_up.variant), None)
    if paired is None or paired.metric not in ("", speed_up.metric):
        return speed_up
    return replace(speed_up, paired=paired, factor=paired.factor or speed_up.factor)


def _results(sources: Sources, runs: Sequence[Run]) -> list[Result]:
    """Return what `benchlog check` said of these runs' series when the last of them had ended."""
    results = []
    for commit in dict.fromkeys(run.commit for run in runs):
        own = [run for run in runs if run.commit == commit]
        places = {(run.benchmark, run.device, run.machine) for run in own}
        # The working tree may have changed since, so the runs say which edit is meant.
        then = replace(sources, working_tree=lambda run=own[-1]: (run.commit, run.edits))  # type: ignore[misc]
        check = commit_check.check(then, commit, Selection(), as_of=max(run.time for run in own))
        results += [result for result in check.results if (result.benchmark, result.device, result.machine) in places]
    return results
