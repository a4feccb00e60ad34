"""Works out which commit is meant, and which history it should be judged against."""

import math
import re
from dataclasses import dataclass

from benchlog.errors import BenchlogError
from benchlog.judging.sources import Git, Sources
from benchlog.model.runs import MAIN_REFS, Run
from benchlog.model.text import short
from benchlog.model.verdicts import MIN_HISTORY
from benchlog.store import history
from benchlog.store.history import HistoryRange

_MOST_COMMITS = "--max-count=20000"


@dataclass(frozen=True)
class BaseRange:
    span: HistoryRange
    assumed: str = ""
    """What had to be guessed, if anything."""


def git_commit(git: Git, name: str) -> str:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}") if name else ""


def git_time(git: Git, commit: str) -> float | None:
    if not commit:
        return None
    seconds = git("show", "--no-patch", "--no-show-signature", "--format=%ct", "--end-of-options", commit)
    return float(seconds) if seconds.isdecimal() else None


def latest_time_up_to(git: Git, commit: str) -> float | None:
    """The latest commit time of a commit and its recent ancestors. It is the commit's own, unless that is backdated."""
    lines = git("rev-list", "--timestamp", "--max-count=300", "--end-of-options", commit, "--") if commit else ""
    return max((float(line.split()[0]) for line in lines.splitlines()), default=None)


def git_parents(git: Git, commit: str) -> list[str]:
    """The raw object names them even in a shallow clone, where `git log` hides them."""
    header = git("cat-file", "commit", "--end-of-options", commit).partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.M)


def default_ref(git: Git) -> str:
    """The remote's default branch, else whichever of the usual ones this clone has."""
    remote = git("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    branches = [f"refs/heads/{ref}" for ref in MAIN_REFS]
    return remote or git("for-each-ref", "--count=1", "--format=%(refname:short)", *branches)


def stored_name(git: Git, name: str) -> str:
    """The ref that runs of a branch or a tag are stored under: main for origin/main. A commit's name stays."""
    full = git("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", name)
    return full.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/").removeprefix("refs/tags/") or name


def branch_name(git: Git, name: str) -> str:
    """The stored name of the branch that `name` is, here or on the remote. Empty if it is a tag or a commit."""
    full = git("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", name)
    return stored_name(git, name) if full.startswith(("refs/heads/", "refs/remotes/origin/")) else ""


def fork_from_default(git: Git, commit: str) -> str:
    """Where the commit's branch left the default branch. Empty if it is on that branch, or git cannot tell."""
    tips = _tips(git, default_ref(git))
    fork = git("merge-base", "--end-of-options", commit, *tips) if tips else ""
    return "" if fork == commit else fork


def commits_between(git: Git, earlier: str, later: str) -> int:
    """How many commits the later one has that the earlier lacks, itself included. 0 if git does not know both."""
    if not earlier or not later:
        return 0
    return int(git("rev-list", "--count", "--end-of-options", f"{earlier}..{later}", "--") or 0)


def main_ref(sources: Sources) -> str:
    """The ref that a team's history is on."""
    if sources.config.base:
        return sources.config.base
    for ref in filter(None, (default_ref(sources.git), *MAIN_REFS)):
        if history.has_ref(sources.store, ref):
            return ref
    busiest = history.busiest_ref(sources.store)
    return MAIN_REFS[0] if busiest is None else busiest


def whole_ref(sources: Sources, ref: str) -> HistoryRange:
    """All the history of a ref, in git's order."""
    if ref not in sources.whole_ranges:
        ancestors = _ancestors(sources.git, _tips(sources.git, ref))
        sources.whole_ranges[ref] = history.with_ancestors(sources.store, HistoryRange(ref), ancestors)
    return sources.whole_ranges[ref]


def find_commit(sources: Sources, name: str) -> str | None:
    """The commit that a name stands for. A ref's tip may have no runs yet; then its last commit that has some."""
    store, in_git = sources.store, git_commit(sources.git, name)
    if in_git and history.place_of(store, in_git):
        return in_git
    ref = name.removeprefix("origin/")
    if history.has_ref(store, ref) and (latest := history.newest(store, whole_ref(sources, ref))):
        return latest.commit
    stored = history.beginning_with(store, "commit", in_git or name)
    if len(stored) > 1:
        raise BenchlogError(f'more than one commit begins with "{name}"; give more of it.')
    return stored[0] if stored else history.merge_commit_of(store, in_git or name) or in_git or None


def find_base(sources: Sources, commit: str, run: Run | None, base: str = "") -> BaseRange:
    """`run` is the commit's latest, which knows its pull request. `base` is a ref or a commit that the user named."""
    git = sources.git
    named = base or (run.base_ref if run else "") or _likely_base(sources, commit)
    ref, tips = _base_ref(sources, named, is_named=bool(base))
    is_merge_commit = run is not None and bool(run.base) and run.head not in ("", commit)
    if run and is_merge_commit and (not base or ref == run.base_ref):
        fork = run.base  # GitHub has already merged this base in.
    else:
        fork = git("merge-base", "--end-of-options", commit, *tips) if commit and tips else ""
    if fork and (span := up_to(sources, ref, fork, tips, excluded=commit)):
        return BaseRange(span)
    is_named_commit = bool(base) and bool(tips) and ref not in base
    if is_named_commit and (span := up_to(sources, ref, tips[0], tips, excluded=commit)):
        return BaseRange(span)
    if run and run.base and not fork and (span := up_to(sources, ref, run.base, tips, excluded=commit)):
        return BaseRange(
            span, f"git has no merge base here, so the pull request's base {short(run.base)} stands for it"
        )

    place = history.place_of(sources.store, commit) if commit else None
    until = place or (git_time(git, commit) or math.inf, math.inf)
    span = HistoryRange(ref, until, later=frozenset([commit] if commit else []))
    if run is None or run.ref == ref:
        # A detached checkout of the ref has no tip, and git still knows the commit's own ancestors.
        return BaseRange(history.with_ancestors(sources.store, span, _ancestors(git, [commit])[1:] if commit else []))
    return BaseRange(
        span, f"git has no merge base here, so the baseline is what {ref or 'no ref'} had before this commit's time"
    )


def up_to(
    sources: Sources, ref: str, last: str, tips: list[str] | None = None, excluded: str = ""
) -> HistoryRange | None:
    """A ref's history as far as the commit `last`, or None if neither git nor the store knows that commit."""
    git, stored = sources.git, history.place_of(sources.store, last)
    left_out = [excluded] if excluded else []
    if (committed := git_time(git, last)) is None:
        return HistoryRange(ref, stored, last, frozenset(left_out)) if stored else None
    ends = [*(tips or ()), *_tips(git, ref)]
    later = git("rev-list", _MOST_COMMITS, "--end-of-options", *ends, f"^{last}").split() if ends else []
    span = HistoryRange(ref, (stored[0] if stored else committed, math.inf), last, frozenset([*left_out, *later]))
    return history.with_ancestors(sources.store, span, _ancestors(git, [last]))


def _likely_base(sources: Sources, commit: str) -> str:
    """Return the main ref, or git's default branch if the main ref is only a guess that holds no baseline.

    Where the default branch has no runs yet, the ref with the most is often a sibling branch, or this very one.
    """
    ref = main_ref(sources)
    if sources.config.base or ref in MAIN_REFS or (default := default_ref(sources.git)) in ("", ref):
        return ref
    tips = _tips(sources.git, ref)
    fork = sources.git("merge-base", "--end-of-options", commit, *tips) if commit and tips else ""
    span = (fork and up_to(sources, ref, fork, tips, excluded=commit)) or HistoryRange(ref)
    return ref if len(history.recent_commits(sources.store, span, MIN_HISTORY)) >= MIN_HISTORY else default


def _base_ref(sources: Sources, name: str, is_named: bool) -> tuple[str, list[str]]:
    """The ref as the store spells it, and the commits that git has for its tip."""
    ref = name
    if not history.has_ref(sources.store, ref):
        ref = name.removeprefix("refs/").removeprefix("heads/").removeprefix("remotes/").removeprefix("origin/")
    if not is_named or history.has_ref(sources.store, ref):
        return ref, [tip for spelling in (name, f"origin/{ref}") if (tip := git_commit(sources.git, spelling))]
    if not (commit := find_commit(sources, name)):
        raise BenchlogError(f'no run is of the ref or commit "{name}"; check --base, or run "benchlog pull".')
    full_name = sources.git("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", name)
    if full_name.startswith("refs/heads/"):
        return name, [commit]  # A branch with no runs yet.
    run = next(history.runs_of(sources.store, commit), None)
    return run.ref if run else main_ref(sources), [commit]


def _tips(git: Git, ref: str) -> list[str]:
    """The local branch and the remote's, either of which may be ahead."""
    return [tip for name in (ref, f"origin/{ref}") if ref and (tip := git_commit(git, name))]


def _ancestors(git: Git, tips: list[str]) -> list[str]:
    """The tips and their ancestors, no parent before its child. In a shallow clone, one commit past its end too."""
    commits = git("rev-list", "--date-order", _MOST_COMMITS, "--end-of-options", *tips, "--").split() if tips else []
    return [*commits, *git_parents(git, commits[-1])[:1]] if commits else []
