"""Works out which commit is meant, and which history it should be judged against."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from benchlog.errors import BenchlogError
from benchlog.judging import ancestors, renames
from benchlog.judging.sources import Sources
from benchlog.model.notes import Reason
from benchlog.model.runs import MAIN_REFS, Run
from benchlog.model.verdicts import MIN_HISTORY
from benchlog.store import series_history
from benchlog.store.series_history import HistoryRange

_COMMITS_BEFORE_BRANCH = 100


@dataclass(frozen=True)
class BaseRange:
    span: HistoryRange
    assumed: Reason | None = None
    """What had to be guessed, if anything."""
    is_own_branch: bool = False
    """Whether the commit's branch is not the main one, and has enough history to be judged by that."""
    named: str = ""
    """The commit that the user named, if it is the judged one or an ancestor. Its very tree is then the base."""


def main_ref(sources: Sources) -> str:
    """Return the ref that a team's history is on."""
    return sources.config.base or sources.once("main ref", lambda: _likely_main_ref(sources))


def _likely_main_ref(sources: Sources) -> str:
    store, git = sources.store, sources.git
    default = git.default_branch()
    if default and (series_history.has_ref(store, default) or _of_ref(sources, default).order.positions):
        return default
    usual = next((ref for ref in MAIN_REFS if series_history.has_ref(store, ref)), None)
    if (stored := usual or series_history.busiest_ref(store)) is None:
        return MAIN_REFS[0]
    return stored if git.tips(stored) else git.renamed_to(stored) or stored


def whole_ref(sources: Sources, ref: str) -> HistoryRange:
    """Return the history of a ref. That of a branch begins a hundred measured commits before it left the main ref."""

    def work() -> HistoryRange:
        span, main = _of_ref(sources, ref), main_ref(sources)
        if ref == main or not span.order.positions:
            return span
        on_main = _of_ref(sources, main).order.positions
        if len(shared := [commit for commit in span.order.positions if commit in on_main]) <= _COMMITS_BEFORE_BRANCH:
            return span
        stored, kept = ancestors.stored_commits(sources), span.order.positions.keys() - shared[:-_COMMITS_BEFORE_BRANCH]
        return replace(span, since=min(stored[commit].place[0] for commit in kept))

    return sources.once(("whole", ref), work)


def has_runs(sources: Sources, ref: str) -> bool:
    """Say whether a run was recorded under the ref, or at a commit of the branch that has this name."""
    if series_history.has_ref(sources.store, ref):
        return True
    return bool(sources.git.branch_name(ref)) and bool(_of_ref(sources, ref).order.positions)


def _of_ref(sources: Sources, ref: str) -> HistoryRange:
    def work() -> HistoryRange:
        tips, head = _tips(sources, ref), sources.git.detached_head()
        if head and ref and any(run.ref == ref for run in series_history.runs_of(sources.store, head)):
            tips = list(dict.fromkeys([head, *tips])) if tips or ref in (*MAIN_REFS, sources.config.base) else []
        return ancestors.of_tips(sources, on_ref(sources, ref), tips)

    return sources.once(("ref", ref), work)


def on_ref(sources: Sources, ref: str) -> HistoryRange:
    """Return all the runs that were recorded under a ref, without asking git."""
    return HistoryRange(ref, former_names=renames.former_names(sources))


def find_commit(sources: Sources, name: str) -> str | None:
    """Return the commit that a name stands for. For a branch whose tip has no runs, it is the last that has some."""
    store, in_git = sources.store, sources.git.commit(name)
    if in_git and series_history.place_of(store, in_git):
        return in_git
    ref = name.removeprefix("origin/")
    if name != "HEAD" and has_runs(sources, ref) and (latest := series_history.newest(store, whole_ref(sources, ref))):
        return latest.commit
    stored = series_history.beginning_with(store, "commit", in_git or name)
    if len(stored) > 1:
        raise BenchlogError(f'more than one commit begins with "{name}"; give more of it.')
    return stored[0] if stored else series_history.merge_commit_of(store, in_git or name) or in_git or None


def find_base(sources: Sources, commit: str, run: Run | None, base: str = "") -> BaseRange:
    """Return the history that a commit is judged against.

    `run` is the commit's latest, which knows its pull request. `base` is a ref or a commit that the user named.
    """
    git = sources.git
    named = git.commit(base) if base and git.commit(commit) else ""
    # A job on main that says "--base main" means the commits before, and not its own.
    is_own_tip = named == commit and base != "HEAD" and git.branch_name(base) and not (run and run.dirty)
    is_merged_by_github = run and run.base and run.head not in ("", commit) and base.endswith(run.base_ref)
    if named and not (is_own_tip or is_merged_by_github) and git.merge_base(commit, named) == named:
        ref = _base_ref(sources, base, is_named=True)[0]
        if span := up_to(sources, ref, named, excluded=commit):
            return BaseRange(span, named=named)
    return _base_by_refs(sources, commit, run, base)


def _base_by_refs(sources: Sources, commit: str, run: Run | None, base: str) -> BaseRange:
    git = sources.git
    chosen = base or (run.base_ref if run else "")
    ref, tips = _base_ref(sources, chosen or _likely_base(sources), is_named=bool(base))
    event_base = run.base if run and (not base or ref == run.base_ref) else ""
    if run and event_base and run.head not in ("", commit):
        fork = event_base  # GitHub has already merged this base in.
    else:
        # In a merge queue, the event's base is the entry before, which is not on the base's ref yet.
        before_in_queue = "" if base else git.commit(event_base)
        fork = git.merge_base(commit, *filter(None, [*tips, before_in_queue]))
    if not fork and not event_base and not git.is_shallow():
        fork = _fork_by_runs(sources, commit, ref, None if chosen or not run else run.ref)
    if run and not chosen and fork != commit and (on_branch := _on_long_lived_branch(sources, run, fork)):
        return on_branch
    if fork and (span := up_to(sources, ref, fork, excluded=commit)):
        return BaseRange(span)
    is_named_commit = bool(base) and bool(tips) and ref not in base
    if is_named_commit and (span := up_to(sources, ref, tips[0], excluded=commit)):
        return BaseRange(span)
    if run and run.base and not fork and (span := up_to(sources, ref, run.base, excluded=commit)):
        return BaseRange(span, Reason.of("base from event", commit=run.base))
    return _without_fork(sources, commit, run, ref, is_chosen=bool(chosen))


def up_to(sources: Sources, ref: str, last: str, excluded: str = "") -> HistoryRange | None:
    """Return the commit `last` with its ancestors, or None if neither git nor the store knows that commit."""
    stored, committed = series_history.place_of(sources.store, last), sources.git.time(last)
    span = replace(on_ref(sources, ref), last=last, outside=frozenset([excluded] if excluded else []))
    if committed is None:
        return stored and replace(span, until=stored)
    span = replace(span, until=(stored[0] if stored else committed, math.inf))
    return sources.once((ref, last, excluded), lambda: ancestors.of_tips(sources, span, [sources.git.commit(last)]))


def _on_long_lived_branch(sources: Sources, run: Run, fork: str) -> BaseRange | None:
    """Return the history on a branch such as `develop`, if the commit is on one or its own branch has left one.

    A branch is long-lived once MIN_HISTORY of its commits since the `fork` have runs. Until then it is judged as a
    whole, as a pull request is, so that a slowdown does not pass at the second push.
    """
    if not fork:
        return None
    stored = ancestors.stored_commits(sources)
    earlier = [commit for commit in sources.git.commits_in(f"{fork}..{run.commit}")[1:] if commit in stored]
    recorded = [(commit, ref) for commit in earlier for ref in stored[commit].refs]
    counts = Counter(ref for _, ref in recorded)
    for commit, ref in [(run.commit, run.ref), *recorded]:
        if counts[ref] >= MIN_HISTORY:
            last = commit
            if commit != run.commit:
                last = sources.git.merge_base(run.commit, commit, *_tips(sources, ref))
            span = up_to(sources, ref, last, excluded=run.commit)
            return BaseRange(span, is_own_branch=last == run.commit) if span else None
    return None


def _without_fork(sources: Sources, commit: str, run: Run | None, ref: str, is_chosen: bool) -> BaseRange:
    """Return what the ref had before the commit's time, less what git can rule out."""
    git = sources.git
    place = series_history.place_of(sources.store, commit) if commit else None
    until = place or (git.time(commit) or math.inf, math.inf)
    span = replace(on_ref(sources, ref), until=until, outside=frozenset([commit] if commit else []))
    span = ancestors.of_tips(sources, span, list(filter(None, [git.commit(commit)])))
    if run is None or run.ref == ref:
        return BaseRange(span)
    if not is_chosen and span.order.positions and not git.is_shallow():
        return BaseRange(replace(span, last=commit))
    # The commits of the branch itself are ancestors too, and there is no telling where they end.
    return BaseRange(replace(span, elsewhere=frozenset()), Reason.of("base by the clock", ref=ref or "no ref"))


def _fork_by_runs(sources: Sources, commit: str, base_ref: str, own_ref: str | None) -> str:
    """Return the last ancestor that ran under the base's ref, or not under `own_ref`. git lacks the base's tip."""
    if not (known := sources.git.commit(commit)):
        return ""
    stored = ancestors.stored_commits(sources)
    for ancestor in sources.git.ancestry([known]).parents:
        refs = stored[ancestor].refs if ancestor in stored else []
        if base_ref in refs or (refs and own_ref is not None and own_ref not in refs):
            return ancestor
    return ""


def _likely_base(sources: Sources) -> str:
    """Return the main ref, or git's default branch if the main ref is only the branch that has the most runs."""
    ref = main_ref(sources)
    is_guess = not sources.config.base and ref not in MAIN_REFS and bool(sources.git.tips(ref))
    return (is_guess and sources.git.default_branch()) or ref


def _base_ref(sources: Sources, name: str, is_named: bool) -> tuple[str, list[str]]:
    """Return the ref as the store spells it, and the commits that git has for its tip."""
    git, ref = sources.git, name
    if not series_history.has_ref(sources.store, ref):
        ref = name.removeprefix("refs/").removeprefix("heads/").removeprefix("remotes/").removeprefix("origin/")
    is_branch = name != "HEAD" and bool(git.branch_name(name) or git.branch_name(f"origin/{ref}"))
    if not is_named or is_branch or series_history.has_ref(sources.store, ref):
        tips = [tip for spelling in (name, f"origin/{ref}") if (tip := git.commit(spelling))]
        return ref, tips or _tips(sources, ref)
    if not (commit := find_commit(sources, name)):
        raise BenchlogError(f'no run is of the ref or commit "{name}"; check --base, or run "benchlog pull".')
    run = next(series_history.runs_of(sources.store, commit), None)
    return run.ref if run else main_ref(sources), [commit]


def _tips(sources: Sources, ref: str) -> list[str]:
    git = sources.git
    return git.tips(ref) or (git.tips(git.renamed_to(ref)) if ref else [])
