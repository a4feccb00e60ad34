"""Answers `check`, `changes` and `compare`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from benchlog.api import deepening, remote
from benchlog.api.arguments import When, moment
from benchlog.errors import BenchlogError
from benchlog.judging import changes as changing
from benchlog.judging import checking, comparing, lineage, regressions
from benchlog.judging.sources import Sources
from benchlog.model.regressions import CommitChanges
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Change, Check, Comparison
from benchlog.store import history
from benchlog.store.reading import Selection
from benchlog.workspace import Workspace


@dataclass(frozen=True)
class Confirm:
    budget: float | None
    """Seconds, or None for the usual."""
    progress: Callable[[str], None]
    is_wanted: Callable[[SeriesKey], bool] = bool


def check(
    workspace: Workspace, selection: Selection, commit: str, base: str, pulls: bool, confirm: Confirm | None = None
) -> Check:
    """With no `commit`, the one that is checked out. If it `pulls` and there is a server, that comes first."""
    deepening.deepen(workspace, base)
    pulls = pulls and remote.is_configured()
    checked_out = "" if commit else workspace.checkout()["commit"]
    with workspace.reading(create=pulls) as store:
        if pulls:
            try:
                remote.pull_baseline(store, workspace, base, commit or checked_out)
            except BenchlogError as error:
                raise BenchlogError(f"no verdict, since the baseline could not be pulled: {error}") from None
        sources = workspace.sources(store)
        chosen = _named_commit(sources, commit) if commit else checked_out or _last_commit(sources)
        examined = checking.examine(sources, chosen, selection, base)
        if confirm is None:
            return examined.check
        from benchlog.api import confirming  # It brings the whole runner, which a plain check does without.

        wanted = {key: case for key, case in examined.cases.items() if confirm.is_wanted(key)}
        planned = confirming.plan(workspace, sources, replace(examined, cases=wanted))
    if not confirming.carry_out(workspace, planned, confirm.budget, confirm.progress):
        return examined.check
    with workspace.reading() as store:
        return checking.check(workspace.sources(store), chosen, selection, base)


def changes(workspace: Workspace, selection: Selection, since: When) -> list[Change]:
    """Of the selection's ref, or else of the main one."""
    with workspace.reading() as store:
        sources = workspace.sources(store)
        of_ref = changing.of_ref(sources, _ref_of(sources, selection), selection)
    earliest = moment(since)
    return [change for change in of_ref if change.commit_time >= earliest]


def changes_by_commit(workspace: Workspace, selection: Selection, since: When) -> list[CommitChanges]:
    with workspace.reading() as store:
        sources = workspace.sources(store)
        ref = _ref_of(sources, selection)
        keys = history.keys(store, selection, ref)
        entries = regressions.by_commit(
            sources, ref, (c for key in keys for c in regressions.of_series(sources, ref, key))
        )
    earliest = moment(since)
    return [entry for entry in entries if entry.commit_time >= earliest]


def _ref_of(sources: Sources, selection: Selection) -> str:
    if selection.ref and not history.has_ref(sources.store, selection.ref):
        raise BenchlogError(f'no run is of the ref "{selection.ref}"; check --ref, or run "benchlog pull".')
    return selection.ref or lineage.main_ref(sources)


def compare(workspace: Workspace, selection: Selection, before: str, after: str) -> Comparison:
    with workspace.reading() as store:
        return comparing.compare(workspace.sources(store), before, after, selection)


def _named_commit(sources: Sources, name: str) -> str:
    if (commit := lineage.find_commit(sources, name)) is None:
        raise BenchlogError(f'no run is of the commit "{name}"; "benchlog show" lists the runs.')
    return commit


def _last_commit(sources: Sources) -> str:
    """Outside a repository, the commit of the run that began last."""
    run = history.last_started(sources.store)
    return run.commit if run else ""
