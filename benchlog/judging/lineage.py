"""Works out which commit is meant, and which history it should be judged against.

A history is of a commit's ancestors. A ref stands in only for commits that git cannot place.
"""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from benchlog.errors import BenchlogError
from benchlog.git import Ancestry
from benchlog.judging import renames
from benchlog.judging.sources import Sources
from benchlog.model.notes import Reason
from benchlog.model.runs import MAIN_REFS, Run
from benchlog.model.series import CommitOrder
from benchlog.model.verdicts import MIN_HISTORY
from benchlog.store import series_history
from benchlog.store.series_history import HistoryRange, Place, StoredCommit

_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_HASH = re.compile(r"[0-9a-f]{7,39}")
_RECENT_COMMITS = 300  # Further back than this, a backdated commit is found only by reading a series whole.
_EARLIEST: Place = (-math.inf, -math.inf)
_LATEST: Place = (math.inf, math.inf)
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
        stored, kept = _stored_commits(sources), span.order.positions.keys() - shared[:-_COMMITS_BEFORE_BRANCH]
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
        return _with_ancestors(sources, on_ref(sources, ref), tips)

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
    return sources.once((ref, last, excluded), lambda: _with_ancestors(sources, span, [sources.git.commit(last)]))


def _on_long_lived_branch(sources: Sources, run: Run, fork: str) -> BaseRange | None:
    """Return the history on a branch such as `develop`, if the commit is on one or its own branch has left one.

    A branch is long-lived once MIN_HISTORY of its commits since the `fork` have runs. Until then it is judged as a
    whole, as a pull request is, so that a slowdown does not pass at the second push.
    """
    if not fork:
        return None
    stored = _stored_commits(sources)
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
    span = _with_ancestors(sources, span, list(filter(None, [git.commit(commit)])))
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
    stored = _stored_commits(sources)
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


def _stored_commits(sources: Sources) -> dict[str, StoredCommit]:
    return sources.once("commits", lambda: series_history.commits(sources.store))


def _with_ancestors(sources: Sources, span: HistoryRange, tips: Sequence[str]) -> HistoryRange:
    """Return the range with the tips' ancestors, under any ref, and with no commit that is known not to be one.

    A commit that is `outside` the range already stays outside.
    """
    if not (ancestry := sources.git.ancestry(tips)).parents:
        return span
    stored = _stored_commits(sources)
    ordered = _with_short_hashes(_oldest_first(ancestry, tips), stored)
    measured = [commit for commit in ordered if commit in stored]
    inside = [commit for commit in measured if commit not in span.outside]
    horizon = _horizon(ancestry, stored)
    oldest = min((stored[commit].place for commit in measured), default=_LATEST)
    span = replace(span, earlier_ref=_earlier_ref(span.ref, stored, horizon, oldest))
    refs = {span.ref, span.earlier_ref}

    known = set(measured)
    others = [commit for commit, about in stored.items() if commit not in known and not refs.isdisjoint(about.refs)]
    newest = max(sources.git.time(tip) or 0 for tip in tips)
    strangers = _not_ancestors(sources, [commit for commit in others if stored[commit].place > horizon], oldest, newest)
    latest = max((stored[commit].place[0] for commit in inside), default=-math.inf)
    times = [stored[commit].place[0] for commit in inside[-_RECENT_COMMITS:]]
    backdated = {time for time, so_far in zip(times, accumulate(times, max), strict=True) if time < so_far}
    return replace(
        span,
        until=max(span.until, (latest, math.inf)),
        outside=span.outside | strangers,
        elsewhere=frozenset(commit for commit in inside if not refs.issuperset(stored[commit].refs)),
        order=CommitOrder({commit: position for position, commit in enumerate(inside)}),
        parallel=frozenset(_parallel(ancestry, tips[0], stored)),
        backdated_times=tuple(backdated),
    )


def _horizon(ancestry: Ancestry, stored: Mapping[str, StoredCommit]) -> Place:
    """Return the place up to which a commit may be an ancestor that git has not listed, as in a shallow clone."""
    cuts = [stored[commit].place if commit in stored else (time, math.inf) for commit, time in ancestry.cut_at.items()]
    cuts += [stored[parent].place for cut in ancestry.cut_at for parent in ancestry.parents[cut] if parent in stored]
    return max(cuts, default=_EARLIEST)


def _earlier_ref(ref: str, stored: Mapping[str, StoredCommit], horizon: Place, oldest: Place) -> str | None:
    """Return the ref that stands in before git's history begins, if `ref` is too young for that.

    It may have been renamed, or have left another ref. `oldest` is the place of the first ancestor that has runs.
    """
    is_cut = horizon > _EARLIEST
    before = horizon if is_cut else oldest
    counts = Counter(own for about in stored.values() if about.place < before for own in about.refs)
    if before == _LATEST or counts[ref] >= MIN_HISTORY:
        return None
    for other, commits in counts.most_common(1):
        if other != ref and (other in MAIN_REFS or (is_cut and commits >= MIN_HISTORY)):
            return other
    return None


def _not_ancestors(sources: Sources, commits: Sequence[str], oldest: Place, newest: float) -> frozenset[str]:
    """Return those of the commits, none of which git lists as an ancestor, that it would have listed if they were.

    A fresh clone lacks the commits that a force-push has dropped. They give themselves away by their dates, which lie
    among those of ancestors that have runs. An older commit may be from before the history was rewritten or imported,
    and a newer one may not have been fetched yet.
    """
    stored = _stored_commits(sources)
    hashes = list(filter(_FULL_HASH.fullmatch, commits))
    dropped = {commit for commit in hashes if oldest < stored[commit].place <= (newest, math.inf)}
    return frozenset(dropped | sources.git.present(commit for commit in hashes if commit not in dropped))


def _oldest_first(ancestry: Ancestry, tips: Sequence[str]) -> list[str]:
    """Order the commits with no child before its parent, and a merged branch right after the commit that it left.

    So the last commits before a merge are those of the main line, which holds the present level of a series.
    """
    ordered: list[str] = []
    seen: set[str] = set()
    stack = [(tip, False) for tip in tips]
    while stack:
        commit, are_parents_done = stack.pop()
        if are_parents_done:
            ordered.append(commit)
        elif commit not in seen:
            seen.add(commit)
            stack.append((commit, True))
            stack += [(parent, False) for parent in ancestry.parents.get(commit, ())]
    return ordered


def _with_short_hashes(commits: list[str], stored: Iterable[str]) -> list[str]:
    """Add the abbreviations that imported runs have, each after its commit."""
    if not (short := set(filter(_SHORT_HASH.fullmatch, stored))):
        return commits
    lengths = sorted(set(map(len, short)))
    return [name for commit in commits for name in (commit, *(commit[:n] for n in lengths if commit[:n] in short))]


def _parallel(ancestry: Ancestry, tip: str, measured: Container[str]) -> list[str]:
    """List the measured commits of merged branches that do not descend from the last measured one on the main line."""
    main_line = []
    while tip in ancestry.parents:
        main_line.append(tip)
        tip = next(iter(ancestry.parents[tip]), "")
    # For each commit: how many measured commits of the main line are among it and its ancestors.
    reached: dict[str, int] = {}
    parallel, so_far = [], 0
    for commit in reversed(main_line):
        for merged in _merged_by(ancestry, commit, reached):
            reached[merged] = max((reached.get(parent, 0) for parent in ancestry.parents[merged]), default=0)
            if merged in measured and reached[merged] < so_far:
                parallel.append(merged)
        so_far += commit in measured
        reached[commit] = so_far
    return parallel


def _merged_by(ancestry: Ancestry, merge: str, earlier: Mapping[str, int]) -> list[str]:
    """List the commits that a merge brings to the main line, parents first."""
    if len(ancestry.parents[merge]) < 2:
        return []
    new: dict[str, Sequence[str]] = {}
    stack = list(ancestry.parents[merge][1:])
    while stack:
        if (commit := stack.pop()) in ancestry.parents and commit not in earlier and commit not in new:
            new[commit] = ancestry.parents[commit]
            stack += new[commit]
    return [commit for commit in _oldest_first(Ancestry(new, {}), ancestry.parents[merge][1:]) if commit in new]
