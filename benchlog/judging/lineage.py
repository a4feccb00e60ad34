"""Works out which commit is meant, and which history it should be judged against."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchlog.errors import BenchlogError
from benchlog.model.runs import MAIN_REFS, Run
from benchlog.model.text import short
from benchlog.store import history
from benchlog.store.database import Store
from benchlog.store.history import HistoryRange

Git = Callable[..., str]
"""Runs git with these arguments, and gives what it prints, or "" if it fails."""
_MOST_LATER = "--max-count=20000"


@dataclass(frozen=True)
class Base:
    past: HistoryRange
    assumed: str = ""
    """What had to be guessed, if anything."""


def git_commit(git: Git, name: str) -> str:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}") if name else ""


def git_time(git: Git, commit: str) -> float | None:
    text = (
        git("show", "--no-patch", "--no-show-signature", "--format=%ct", "--end-of-options", commit) if commit else ""
    )
    return float(text) if text.isdecimal() else None


def find_commit(store: Store, git: Git, name: str) -> str | None:
    """The commit that a name stands for. A ref's tip may have no runs yet; then its last commit that has some."""
    known = git_commit(git, name)
    if known and history.place_of(store, known):
        return known
    if (latest := history.newest(store, name.removeprefix("origin/"))) is not None:
        return latest.commit
    found = history.beginning_with(store, "commit", known or name)
    if len(found) > 1:
        raise BenchlogError(f'more than one commit begins with "{name}"; give more of it.')
    if found:
        return found[0]
    # A pull request's runs are of its merge commit.
    merged = store.execute('SELECT "commit" FROM runs WHERE head = ? ORDER BY time DESC', (known or name,)).fetchone()
    return str(merged[0]) if merged else known or None


def default_ref(git: Git) -> str:
    """The remote's default branch, else whichever of the usual ones this clone has."""
    remote = git("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    branches = [f"refs/heads/{ref}" for ref in MAIN_REFS]
    return remote or git("for-each-ref", "--count=1", "--format=%(refname:short)", *branches)


def main_ref(store: Store, git: Git, preferred: str = "") -> str:
    """The ref that a team's history is on."""
    if preferred:
        return preferred
    for ref in filter(None, (default_ref(git), *MAIN_REFS)):
        if history.has_ref(store, ref):
            return ref
    busiest = store.execute("SELECT ref FROM runs GROUP BY ref ORDER BY count(*) DESC LIMIT 1").fetchone()
    return str(busiest[0]) if busiest else MAIN_REFS[0]


def find_base(store: Store, git: Git, commit: str, runs: Sequence[Run], base: str = "", preferred: str = "") -> Base:
    """`base` is a ref or a commit that the user named, and `preferred` the ref that the config names."""
    latest = runs[-1] if runs else None
    name = base or (latest.base_ref if latest else "") or main_ref(store, git, preferred)
    ref, tips = name, [git_commit(git, name)]
    if not history.has_ref(store, ref):
        ref = name.removeprefix("refs/").removeprefix("heads/").removeprefix("remotes/").removeprefix("origin/")
    if base and not history.has_ref(store, ref):
        ref, tips = _ref_of_commit(store, git, base, preferred)
    else:
        tips.append(git_commit(git, f"origin/{ref}"))
    tips = list(filter(None, tips))

    if latest and latest.base and latest.head not in ("", commit) and (not base or ref == latest.base_ref):
        fork = latest.base  # A merge commit, which already holds that base.
    else:
        fork = git("merge-base", "--end-of-options", commit, *tips) if commit and tips else ""
    if fork and (past := _up_to(store, git, ref, fork, tips, commit)):
        return Base(past)

    if base and tips and ref not in base and (past := _up_to(store, git, ref, tips[0], tips, commit)):
        return Base(past)
    if latest and latest.base and not fork and (past := _up_to(store, git, ref, latest.base, tips, commit)):
        return Base(past, f"git has no merge base here, so the pull request's base {short(latest.base)} stands for it")
    place = history.place_of(store, commit) if commit else None
    past = HistoryRange(
        ref, place or (git_time(git, commit) or math.inf, math.inf), later=frozenset(filter(None, [commit]))
    )
    if latest is None or latest.ref == ref:
        return Base(past)
    return Base(
        past, f"git has no merge base here, so the baseline is what {ref or 'no ref'} had before this commit's time"
    )


def _ref_of_commit(store: Store, git: Git, name: str, preferred: str) -> tuple[str, list[str]]:
    if not (commit := find_commit(store, git, name)):
        raise BenchlogError(f'no run is of the ref or commit "{name}"; check --base, or run "benchlog pull".')
    if git("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", name).startswith(
        "refs/heads/"
    ):
        return name, [commit]  # A branch with no runs yet.
    run = next(history.runs_of(store, commit), None)
    return run.ref if run else main_ref(store, git, preferred), [commit]


def _up_to(store: Store, git: Git, ref: str, fork: str, tips: list[str], commit: str) -> HistoryRange | None:
    if (committed := git_time(git, fork)) is None:
        place = history.place_of(store, fork)
        return place and HistoryRange(ref, place, fork, frozenset([commit]))
    # git knows the order of commits that share a second.
    ends = [*tips, *filter(None, [git_commit(git, ref)])]
    later = git("rev-list", _MOST_LATER, "--end-of-options", *ends, f"^{fork}").split() if ends else []
    stored = history.place_of(store, fork)
    return HistoryRange(ref, (stored[0] if stored else committed, math.inf), fork, frozenset([commit, *later]))
