"""Narrows a history to the ancestors of some commits. A ref stands in only for commits that git cannot place."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from benchlog.git import Ancestry
from benchlog.judging.sources import Sources
from benchlog.model.runs import MAIN_REFS
from benchlog.model.series import CommitOrder
from benchlog.model.verdicts import MIN_HISTORY
from benchlog.store import series_history
from benchlog.store.series_history import HistoryRange, Place, StoredCommit

_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_HASH = re.compile(r"[0-9a-f]{7,39}")
_RECENT_COMMITS = 300  # Further back than this, a backdated commit is found only by reading a series whole.
_EARLIEST: Place = (-math.inf, -math.inf)
_LATEST: Place = (math.inf, math.inf)


def stored_commits(sources: Sources) -> dict[str, StoredCommit]:
    return sources.once("commits", lambda: series_history.commits(sources.store))


def of_tips(sources: Sources, span: HistoryRange, tips: Sequence[str]) -> HistoryRange:
    """Return the range with the tips' ancestors, under any ref, and with no commit that is known not to be one.

    A commit that is `outside` the range already stays outside.
    """
    if not (ancestry := sources.git.ancestry(tips)).parents:
        return span
    stored = stored_commits(sources)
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
    return replace(
        span,
        until=max(span.until, (latest, math.inf)),
        outside=span.outside | strangers,
        elsewhere=frozenset(commit for commit in inside if not refs.issuperset(stored[commit].refs)),
        order=CommitOrder({commit: position for position, commit in enumerate(inside)}),
        parallel=frozenset(_parallel(ancestry, tips[0], stored)),
        backdated_times=_backdated(stored[commit].place[0] for commit in inside[-_RECENT_COMMITS:]),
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
    stored = stored_commits(sources)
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


def _backdated(times: Iterable[float]) -> tuple[float, ...]:
    latest, backdated = -math.inf, set()
    for time in times:
        if time < latest:
            backdated.add(time)
        latest = max(latest, time)
    return tuple(backdated)
