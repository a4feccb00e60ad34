"""Says which series of a check are worth measuring against the base, and which commit that base is."""

from benchlog.errors import BenchlogError
from benchlog.judging.checks.commit_check import Examination
from benchlog.judging.evidence.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model.results.verdicts import Result
from benchlog.model.text import short


def in_doubt(examined: Examination) -> list[Case]:
    """List the series that neither pass nor are proven to fail: suspects first, and then those with no history."""
    results = [result for result in examined.check.results if result.key in examined.cases]
    doubtful = [
        result for result in results if not (result.passed_by or _is_proven(examined.cases[result.key], result))
    ]
    doubtful.sort(key=lambda result: (not result.suspect, result.verdict != "new"))
    return [examined.cases[result.key] for result in doubtful]


def _is_proven(case: Case, result: Result) -> bool:
    if result.evidence == "limit" or result.verdict == "missing":
        return True
    is_counted = case.is_count and case.metric.proof and case.metric.proof.pairs
    return bool(result.method or is_counted) and not result.unproven


def base_of(sources: Sources, examined: Examination, case: Case) -> str:
    """Return where the commit's branch left the base. On the base's own ref, it is the last commit that was measured.

    It is "" for a repository's first commit. Raises BenchlogError if git cannot tell.
    """
    git, run, span = sources.git, case.run, examined.base.span
    if examined.base.named:
        base = examined.base.named
    elif span.last not in ("", run.commit):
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
