"""Says which series of a check are worth measuring against the base, and which commit that base is."""

from enum import IntEnum

from benchlog.analysis.pairs.pair_ratios import RULED_OUT_CHANGE
from benchlog.errors import BenchlogError
from benchlog.judging.checks.commit_check import Examination
from benchlog.judging.evidence.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model.results.verdicts import Result
from benchlog.model.words.text import short


class Doubt(IntEnum):
    """Why a series is measured, the most urgent first."""

    SUSPECT = 0
    NO_HISTORY = 1
    LARGE_SLOWDOWN_COULD_HIDE = 2
    SMALL_SLOWDOWN_COULD_HIDE = 3
    """Its history has judged it, so it is not unproven if there is no time or no command for it."""


def in_doubt(examined: Examination) -> list[tuple[Case, Doubt]]:
    """List the series to measure, the most urgent first."""
    doubts = []
    for result in examined.check.results:
        if (case := examined.cases.get(result.key)) and (doubt := _doubt(case, result)) is not None:
            doubts.append((case, doubt))
    return sorted(doubts, key=lambda entry: entry[1])


def is_optional(case: Case, doubt: Doubt) -> bool:
    """Say whether a series that pairs cannot settle simply keeps its verdict, and is not unproven."""
    # A first total was often made with a cold cache, and cannot be had again.
    return doubt is Doubt.SMALL_SLOWDOWN_COULD_HIDE or (case.is_total and doubt is Doubt.NO_HISTORY)


def _doubt(case: Case, result: Result) -> Doubt | None:
    proof = case.metric.proof
    if case.rule.mute or result.evidence == "limit" or (result.method and not result.unproven):
        return None
    if case.is_total and not result.suspect and (case.history or case.unlike):
        return None  # Its verdict is `new` after each cold cache, and running it again would find a warm one.
    if case.is_count and proof and proof.pairs:
        return None
    if result.suspect:
        return Doubt.SUSPECT
    if result.verdict == "new":
        return Doubt.NO_HISTORY
    if result.unclear or result.inconclusive or result.unproven:
        return Doubt.LARGE_SLOWDOWN_COULD_HIDE
    is_noisy = (result.detectable or 0) > max(RULED_OUT_CHANGE, 1.01 * (case.rule.min_change or 0))
    return Doubt.SMALL_SLOWDOWN_COULD_HIDE if is_noisy and result.label == "unchanged" else None


def base_of(sources: Sources, examined: Examination, case: Case) -> str:
    """Return where the commit's branch left the base. On the base's own ref, it is the last commit that was measured.

    It is "" for a repository's first commit. Raises BenchlogError if git cannot tell.
    """
    git, run, span = sources.git, case.run, examined.base.span
    if not git.commit(run.commit):
        raise BenchlogError("git does not have its commit here")
    if span.last not in ("", run.commit):
        base = span.last
    elif run.ref != span.ref and not span.last:
        raise BenchlogError(f"git has no merge base with {span.ref}; fetch more history")
    elif case.history:
        base = case.history[-1].commit
    else:
        # With nothing stored, the base ref is only a guess, so a branch's fork point is better than its parent.
        base = "" if examined.base.is_own_branch else git.fork_from_default(run.commit)
        if not base and run.dirty:
            base = run.commit
        elif not base:
            base = next(iter(git.parents(run.commit)), "")
    if base and not git.commit(base):
        raise BenchlogError(f"git does not have the base {short(base)}; fetch more history")
    return base
