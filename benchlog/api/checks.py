"""Answers `check`, `changes` and `compare`."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from benchlog.api import next_steps, push_and_pull
from benchlog.api.arguments import When, moment
from benchlog.errors import BenchlogError
from benchlog.influx import verdicts
from benchlog.influx.client import ServerError
from benchlog.judging import commit_check, comparison, lasting_changes, lineage, pair_evidence
from benchlog.judging.commit_check import Examination
from benchlog.judging.sources import Sources
from benchlog.model import progress
from benchlog.model.runs import MAIN_REFS, PARTIAL
from benchlog.model.series import SeriesKey
from benchlog.model.text import listed
from benchlog.model.verdicts import Change, Check, CheckInterrupted, CommitChanges, Comparison
from benchlog.record.run_identity import default_branch, is_in_ci_job
from benchlog.store import series_history
from benchlog.store.database import Store
from benchlog.store.run_reader import Selection
from benchlog.workspace import Workspace

if TYPE_CHECKING:
    from benchlog.pairs.plan import Confirmation

_DEPTHS = (100, 1000, 10_000)
_LONGEST_PAUSE = 20


@dataclass(frozen=True)
class Confirm:
    budget: float | None
    """Seconds, or None for the usual."""


def check(
    workspace: Workspace,
    selection: Selection,
    commit: str,
    base: str,
    pulls: bool,
    confirm: Confirm | None = None,
    wait: float | None = None,
    is_partial: bool = False,
    is_wanted: Callable[[SeriesKey], bool] = bool,
) -> Check:
    """Judge a commit, by default the checked-out one.

    It pulls the baseline if asked, and judges by history. With `confirm` it then measures in pairs whatever has not
    passed, which stores a proof with each run, and judges again.
    """
    _deepen(workspace, base)
    pulls = pulls and push_and_pull.is_configured()
    is_partial = is_partial or os.environ.get(PARTIAL, "") not in ("", "0")
    checked_out = "" if commit else workspace.checkout()["commit"]

    def examine(store: Store, pull: bool) -> tuple[Sources, Examination]:
        try:
            if pull:
                push_and_pull.pull_baseline(store, workspace, base, commit or checked_out)
        except BenchlogError as error:
            raise BenchlogError(f"no verdict, since the baseline could not be pulled: {error}") from None
        sources = workspace.sources(store)
        chosen = _named_commit(sources, commit) if commit else checked_out or _last_commit(sources)
        return sources, commit_check.examine(sources, chosen, selection, base, is_partial=is_partial)

    def with_next_steps(sources: Sources, examined: Examination) -> Check:
        own = pair_evidence.narrowed(examined.check, is_wanted)
        return replace(own, next_steps=next_steps.of_check(workspace.root, sources, own, examined.cases))

    if wait:
        _wait_for_other_jobs(workspace, wait, lambda store: examine(store, pulls)[1].check, pulls)
    with workspace.reading(create=pulls) as store:
        sources, examined = examine(store, pulls)
        if confirm is None or all(result.passed_by for result in examined.check.results):
            return with_next_steps(sources, examined)
        from benchlog.pairs import plan  # It brings the whole runner, which reading alone does without.

        wanted = {key: case for key, case in examined.cases.items() if is_wanted(key)}
        planned = plan.for_check(workspace, sources, replace(examined, cases=wanted), confirm.budget)
    was_interrupted = False
    try:
        has_measured = _measure(workspace, planned)
    except KeyboardInterrupt:
        has_measured = was_interrupted = True
    with workspace.reading() as store:
        sources, examined = examine(store, False) if has_measured else (workspace.sources(store), examined)
        judged = with_next_steps(sources, examined)
    judged = replace(judged, reasons=(*pair_evidence.of_benchmarks(planned.remarks), *judged.reasons))
    if was_interrupted:
        raise CheckInterrupted(judged)
    return judged


def _measure(workspace: Workspace, planned: "Confirmation") -> bool:
    """Measure as planned, store the proofs and deliver them. Return False if there was nothing to do.

    At Ctrl-C it stores what is known, and raises KeyboardInterrupt.
    """
    from benchlog.pairs import confirm
    from benchlog.process.execution import interruptible
    from benchlog.sides import stage_runner

    has_commands = bool(planned.timed.commands or planned.counted.commands)
    if not (has_commands or planned.impossible):
        return False
    start = time.monotonic()
    with stage_runner.exclusive(workspace), interruptible() as interruption:
        confirm.confirm(workspace, planned, interruption)
    if interruption:
        raise KeyboardInterrupt
    if has_commands:
        progress.say(f"confirming took {time.monotonic() - start:.0f} s.")
    with workspace.writing() as store:
        if problem := push_and_pull.deliver(store):
            progress.say(problem)
    return True


def _deepen(workspace: Workspace, base: str) -> None:
    """Fetch as much of a CI job's shallow clone as it takes to find where the commit left its base.

    A fetch that is refused changes nothing: the check then says that its base is a guess.
    """
    git, wanted = workspace.git(), os.environ.get("BENCHLOG_FETCH", "").strip()
    if wanted == "0" or not (wanted or is_in_ci_job(os.environ)) or not git.is_shallow():
        return
    named = base.removeprefix("origin/") or workspace.checkout()["base_ref"] or workspace.config.base
    named = named or default_branch(os.environ)
    found = git.remote_branches([named] if named else MAIN_REFS)
    branches = (found or [])[:1]
    for depth in _DEPTHS:
        commits = len(git.commits_in("HEAD"))
        has_fork = all(git.merge_base("HEAD", f"origin/{branch}") for branch in branches)
        if not git.is_shallow() or (has_fork and commits >= _DEPTHS[0] // 2):
            return
        if depth > commits:  # A smaller depth would cut history off.
            git.fetch(depth, git.commit("HEAD"), branches)
        if not found:
            return


def deliver(workspace: Workspace, check: Check) -> None:
    """Write the verdicts to InfluxDB, if there is one. A failure is said in one line, and raises nothing."""
    if not push_and_pull.is_configured():
        return
    try:
        if origin := _origin(workspace, check):
            verdicts.write(push_and_pull.connect(), check, origin)
    except ServerError as error:
        progress.say(f"{error.cause}. Grafana lacks these verdicts; {error.cure} and check again.")
    except BenchlogError as error:
        progress.say(f"Grafana lacks these verdicts: {error}")


def _origin(workspace: Workspace, check: Check) -> verdicts.Origin | None:
    """Return where the verdicts belong. Those on uncommitted changes outside CI belong to no ref, so give None."""
    checkout = workspace.checkout()
    if check.dirty and not checkout["run"]:
        return None
    with workspace.reading() as store:
        runs = list(series_history.runs_of(store, check.commit))
    if not runs:
        return verdicts.Origin(checkout["ref"], workspace.git().time(check.commit) or 0, checkout["repository"])
    # After a fast-forward, a commit has runs under two refs.
    on_this_ref = [run for run in runs if run.ref == checkout["ref"]]
    last = (on_this_ref or runs)[-1]
    return verdicts.Origin(last.ref, last.commit_time, last.repository)


def _wait_for_other_jobs(workspace: Workspace, seconds: float, look: Callable[[Store], Check], pulls: bool) -> None:
    """Return once no series is left that another job may still report, or the time is up."""
    deadline, pause, told = time.monotonic() + seconds, 1.0, ""
    while (left := deadline - time.monotonic()) > 0:
        with workspace.reading(create=pulls) as store:
            try:
                results = look(store).results
                late = {r.machine for r in results if r.verdict == "missing" and r.status in ("ok", "running")}
            except commit_check.NoRunsError:
                late = {"any machine"}
        if not late:
            return
        if (names := listed(sorted(late))) != told:
            progress.say(f"waiting up to {left:.0f} s for the runs of {(told := names)} ...")
        time.sleep(max(min(pause, deadline - time.monotonic()), 0))
        pause = min(1.5 * pause, _LONGEST_PAUSE)


def changes(workspace: Workspace, selection: Selection, since: When) -> list[Change]:
    """List the changes of level on the selection's ref, or else on the main one."""
    with workspace.reading() as store:
        sources = workspace.sources(store)
        of_ref = lasting_changes.of_ref(sources, _ref_of(sources, selection), selection)
    earliest = moment(since)
    return [change for change in of_ref if change.commit_time >= earliest]


def changes_by_commit(workspace: Workspace, selection: Selection, since: When) -> list[CommitChanges]:
    with workspace.reading() as store:
        sources = workspace.sources(store)
        ref = _ref_of(sources, selection)
        keys = series_history.keys(store, selection, lineage.whole_ref(sources, ref))
        tracked = [change for key in keys for change in lasting_changes.with_states(sources, ref, key)]
        entries = lasting_changes.by_commit(sources, ref, tracked)
    earliest = moment(since)
    return [entry for entry in entries if entry.commit_time >= earliest]


def _ref_of(sources: Sources, selection: Selection) -> str:
    if selection.ref and not lineage.has_runs(sources, selection.ref):
        raise BenchlogError(f'no run is of the ref "{selection.ref}"; check --ref, or run "benchlog pull".')
    return selection.ref or lineage.main_ref(sources)


def compare(workspace: Workspace, selection: Selection, before: str, after: str) -> Comparison:
    with workspace.reading() as store:
        return comparison.compare(workspace.sources(store), before, after, selection)


def _named_commit(sources: Sources, name: str) -> str:
    if (commit := lineage.find_commit(sources, name)) is None:
        raise commit_check.NoRunsError(f'no run is of the commit "{name}"; "benchlog show" lists the runs.')
    return commit


def _last_commit(sources: Sources) -> str:
    """Return the commit to judge outside a repository: that of the run that began last."""
    run = series_history.last_started(sources.store)
    return run.commit if run else ""
