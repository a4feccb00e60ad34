"""Gathers what a suite run's report says, from its ledger and the store."""

from benchlog.errors import BenchlogError
from benchlog.judging import alerts, scoring
from benchlog.judging import checking as judging
from benchlog.judging.rules import Result
from benchlog.model.metrics import COMMAND
from benchlog.model.suites import SuiteRun
from benchlog.report import why
from benchlog.report.suite import Entry, Report
from benchlog.store import reading
from benchlog.suite.ledger import Ledger
from benchlog.workspace import Workspace


def gather(workspace: Workspace, suite: SuiteRun) -> Report:
    config = workspace.config
    with workspace.reading() as store:
        runs = {each.benchmark: list(reading.with_ids(store, each.runs)) for each in suite.outcomes}
        made = [run for each in runs.values() for run in each if run.status == "ok"]
        try:
            results = judging.check_runs(store, workspace.git, config, made).results if made else []
        except BenchlogError:
            results = []
        series = scoring.main_series(store, config, made[-1].ref) if made else {}
    machines = {run.machine for run in made}
    own = {key: points for key, points in series.items() if key.machine in machines}
    entries = []
    for outcome in suite.outcomes:
        names, about = {run.benchmark for run in runs[outcome.benchmark]}, config.about(outcome.benchmark)
        judged = sorted(
            (each for each in results if each.key.benchmark in names),
            key=lambda each: (each.key not in own, each.key.metric.startswith(f"{COMMAND}_")),
        )
        entries.append(Entry(outcome, about.title or outcome.benchmark, about.notify, judged))
    scores = next(iter(scoring.scores(own).values()), [])
    commits = [each.commit for each in scores]
    return Report(
        suite=suite,
        title=config.title or "benchlog",
        folder=Ledger(workspace.folder).folder_of(suite.id),
        entries=entries,
        alerts=alerts.follow(suite.earlier_alerts, results, suite.commit, config, _why),
        scores=scores[: commits.index(suite.commit) + 1] if suite.commit and suite.commit in commits else scores,
        speed_ups=[each for each in scoring.speed_ups(own, config) if each.variant in runs],
    )


def _why(result: Result) -> str:
    notes = [why.one_line(result.why)] if result.why and result.why.causes else []
    return "; ".join([*notes, *result.notes])
