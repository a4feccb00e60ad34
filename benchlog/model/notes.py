"""The reasons for a verdict, as data and in words.

The words are not in `report/`, since they are the `notes` of what `History` returns, and alerts store them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from benchlog.model.runs import UNKNOWN, PairMethod
from benchlog.model.text import amount, counted, listed, percent, short

Kind = Literal[
    # Of a series: its history
    "other methods left out", "methods mixed", "runs stand for commits", "earlier runs differ", "unsteady count",
    "job moved", "job moved too", "guessed base", "few like totals", "colder cache", "unmeasured commits",
    # its pairs
    "pairs", "counted", "about the pairs", "not confirmed", "not ruled out", "not repeatable", "interval", "identical",
    # its output
    "output differs", "output varies",
    # the rules
    "accepted", "partly accepted", "not told from accepted", "past limit", "muted", "high sd", "within min_change",
    # what would settle it
    "second run", "too short", "coarse timer", "more pairs", "more runs", "runs disagree", "confirm",
    # its runs
    "run status", "machine conditions", "samples", "stopped reporting", "not reported yet", "only at base",
    "cannot run", "earlier run status", "methods differ", "judged against level", "same runs",
    "not finite", "too few samples", "target not reached", "no samples", "tail moved", "unknown direction",
    # Of a whole check
    "base from event", "base by the clock", "own branch", "stale baseline", "all moved", "proven", "cleared",
    "left unproven", "counts", "in turns", "waiting", "partial", "base failed", "nothing judged",
    "absent statistics", "idle rule", "benchmarks changed", "two commands", "all identical",
]  # fmt: skip


@dataclass(frozen=True)
class Reason:
    kind: Kind
    facts: Mapping[str, Any]
    """The figures and names that go with that kind."""

    @classmethod
    def of(cls, kind: Kind, **facts: Any) -> "Reason":
        return cls(kind, facts)


COUNT_CAVEAT = "Instruction counts do not see waiting, cache misses or work on a GPU."
HOW_PAIRS_RAN = {
    PairMethod.TURNS_ON_ONE_CORE: "in turns on one core",
    PairMethod.TURNS: "in turns",
    PairMethod.CPU_TIME: "at once on one core, by CPU time",
    PairMethod.WHOLE_PROCESSES: "as whole processes",
}
_PARTNERS = "the benchmarks that it usually follows"


def in_words(reasons: Iterable[Reason]) -> tuple[str, ...]:
    return tuple(_WORDS[reason.kind](**reason.facts) for reason in reasons)


def for_newcomers(reasons: Iterable[Reason]) -> tuple[str, ...]:
    """Do as `in_words`, for a reader who has not met benchlog, and does not know what a pair is."""
    return tuple(_FOR_NEWCOMERS.get(reason.kind, _WORDS[reason.kind])(**reason.facts) for reason in reasons)


def _past_limit(limit: float, unit: str, fastest: float | None) -> str:
    subject = "" if fastest is None else f"its fastest sample, {amount(fastest, unit)}, is "
    return f"{subject}past its limit of {limit:g} {unit}".strip()


def _not_ruled_out(note: str, pairs: Reason, change: float | None, bound: float, bounds: Sequence[float] | None) -> str:
    interval = " ({} to {})".format(*map(percent, bounds)) if bounds else ""
    shown = f"{in_words([pairs])[0]}, gave {percent(change)}{interval} and did not rule out {bound:.0%}"
    return f"not confirmed: {'; '.join(filter(None, [note, shown]))}"


def _moved(what: str, before: Any, after: Any, of: str, distance: float | None, rtol: float, atol: float) -> str:
    """Say how far an output has moved, from the first thing about it that differs."""
    allowed = " plus ".join([f"{100 * rtol:.3g}%"] * bool(rtol) + [f"{atol:g}"] * bool(atol))
    size = "" if distance is None else f"by {100 * distance:.3g}%"
    ending = f", where {allowed} is allowed" if allowed else ", and must be exactly the same"
    if what == "value":
        return f"it went from {before:.9g} to {after:.9g}{size and ', '}{size}{ending}"
    if what == "digest" and of == "numbers":
        return f"its numbers moved {(size and f'{size} of their size') or 'away from 0'}{ending}"
    if what == "digest":
        return "its length is the same, and its content is not"
    if what == "not_finite_places":
        return "its NaNs and infinities are others, or in other places"
    subjects = {"size": "length", "calls": "number of calls", "not_finite": "number of NaNs and infinities"}
    return f"its {subjects.get(what, what)} went from {before} to {after}"


def _all_moved(benchmarks: int, machine: str, size: float, is_usual: bool) -> str:
    where = f" on {machine}" if machine != UNKNOWN else ""
    meaning = "Either the machine was slow or the commit slowed them all"
    if is_usual:
        meaning = "Earlier jobs have been as slow, but a commit that slowed them all would look the same"
    return (
        f"All {benchmarks:,} benchmarks{where}, or nearly all, moved together by {percent(size)}. "
        f"{meaning}; running the base beside it, as confirming does, tells which."
    )


def _nothing_judged(needed: int, ref: str, obstacle: str) -> str:
    cure = {
        "no history": "which INFLUXDB_HOST lets a throwaway runner pull, or else confirming to run the base",
        "no pairs": "or else running the base beside this commit",
        "other machines": "and its runs are of other machines; a check in the job that ran the benchmarks "
        "runs the base here",
    }[obstacle]
    runs = f"{counted(needed, 'earlier run')} of {ref or 'the base'}"
    return f"Nothing was judged: a verdict needs {runs} on the same device and machine, {cure}."


def _idle_rule(number: int, key: str, pattern: str, nearest: str) -> str:
    words = f"Rule {number} of benchlog.yaml does nothing: "
    if not key:
        return f"{words}no one result fits all of its names."
    return f'{words}no result has the {key} "{pattern}".' + (f' Did you mean "{nearest}"?' if nearest else "")


def _measured(series: Sequence[tuple[str, str, int]]) -> str:
    names = [f"{name} {metric}" + (f" ({counted(pairs, 'pair')})" if pairs else "") for name, metric, pairs in series]
    return listed(names, 5)


_WORDS: dict[Kind, Callable[..., str]] = {
    "other methods left out": lambda methods: f"history computed as {', '.join(methods)} is left out",
    "methods mixed": lambda methods, own: f"the baseline was computed as {', '.join(methods)}, and this value as {own}",
    "runs stand for commits": lambda commits: (
        f"the history is of {counted(commits, 'commit')}, so each run stands for one"
    ),
    "earlier runs differ": lambda runs, value, unit: (
        f"{counted(runs, 'earlier run')} of this commit gave {amount(value, unit)}"
    ),
    "unsteady count": lambda spread: f"runs of one commit differ by {spread:.1%}, so its count does not repeat",
    "job moved": lambda effect: f"{_PARTNERS} moved by {percent(effect)} in this job, and its baseline with them",
    "job moved too": lambda effect: f"{_PARTNERS} moved by {percent(effect)} in this job too",
    "guessed base": lambda: "its base is a guess; fetch more history",
    "few like totals": lambda: "too few earlier runs had their cache in the same state",
    "colder cache": lambda added: f"its compile cache was colder than the baseline's, which took {amount(added, 's')}",
    "unmeasured commits": lambda commits, last: (
        f"the cause may be among the {counted(commits, 'commit')} after {short(last)} that were not measured"
    ),
    "pairs": lambda pairs, base, method: f"{counted(pairs, 'pair')} against {short(base)}, {HOW_PAIRS_RAN[method]}",
    "interval": lambda low, high: f"{percent(low)} to {percent(high)}",
    "two commands": lambda a, b: f"A is `{a}`, and B is `{b}`.",
    "counted": lambda base: f"counted beside {short(base)}",
    "about the pairs": lambda note: note,
    "not confirmed": lambda note: f"not confirmed: {note}",
    "not ruled out": _not_ruled_out,
    "not repeatable": lambda: "this rests on one run, which cannot be repeated here",
    "benchmarks changed": lambda changes: (
        f"Both sides ran one version of the benchmarks, which this commit has changed: {changes}."
    ),
    "output differs": lambda **facts: f"this output is not the base's: {_moved(**facts)}",
    "output varies": lambda **facts: (
        f"this output differs between runs of one commit, so it checks nothing: {_moved(**facts)}; "
        "fix its seeds, or give log_output a larger rtol"
    ),
    "accepted": lambda: "a regression that benchlog.yaml accepts",
    "partly accepted": lambda commits: (
        f"worse even without the change at {listed([short(commit) for commit in commits], 3)}, which is accepted"
    ),
    "not told from accepted": lambda other: (
        f"no run tells the accepted commit from {other}, which may be slower too; "
        "run the benchmark at the accepted commit and at its parent, or accept both"
    ),
    "past limit": _past_limit,
    "muted": lambda verdict: "muted" if verdict == "unchanged" else f"muted, or it would be {verdict}",
    "high sd": lambda k, runs: f"High SD: over {k:g} standard deviations from the mean of {counted(runs, 'run')}",
    "within min_change": lambda share: f"within its min_change of {share:.0%}",
    "second run": lambda: "one run can be a spike: a second run would confirm it",
    "too short": lambda: "too short to matter",
    "coarse timer": lambda: "it is too short to be timed more finely; more work in each run would settle it",
    "more pairs": lambda: "measuring for longer would settle it",
    "more runs": lambda runs: f"{counted(runs, 'more run')} would settle it",
    "runs disagree": lambda: "its runs disagree; another run would settle it",
    "confirm": lambda: 'its history cannot tell; "benchlog check" on its machine would settle it',
    "run status": lambda status: "its run has not ended" if status == "running" else f"its run is marked {status}",
    "machine conditions": lambda conditions: f"the machine was {conditions}",
    "samples": lambda caveat: f"within the run: {caveat}",
    "stopped reporting": lambda: "it reported for earlier commits, and not for this one",
    "not reported yet": lambda: "its machine has not reported for this commit yet",
    "only at base": lambda: "only the base reports it",
    "cannot run": lambda problem: problem,
    "earlier run status": lambda status: f"the run before is marked {status}",
    "methods differ": lambda before, after: f"computed as {before} before and as {after} after",
    "judged against level": lambda level, unit, commits: (
        f"judged against {amount(level, unit)}, the level of {counted(commits, 'commit')} up to before"
    ),
    "same runs": lambda: "both sides are the same runs",
    "not finite": lambda metric, what: f"{metric} was {what}",
    "too few samples": lambda samples, needed: f"it takes {needed:,} samples, and the run has {samples:,}",
    "target not reached": lambda target: f"no timed sample was as good as the target of {target:g}",
    "no samples": lambda: "the samples that it takes are not here",
    "tail moved": lambda statistic, before, after, unit: (
        f"its median has not moved, but its {statistic} is {amount(after, unit)}, "
        f"and was at most {amount(before, unit)}"
    ),
    "unknown direction": lambda: (
        'its unit and name do not say which way is better; log it with better="higher" or "lower", '
        'or give it a rule with "better:" in benchlog.yaml'
    ),
    "absent statistics": lambda series, why: f"Absent: {listed(series, 5)}; {in_words([why])[0]}.",
    "idle rule": _idle_rule,
    "base from event": lambda commit: (
        f"Git has no merge base here, so the pull request's base {short(commit)} stands for it."
    ),
    "base by the clock": lambda ref: (
        f"Git has no merge base here, so the baseline is what {ref} had before this commit's time."
    ),
    "own branch": lambda ref: (
        f"The branch {ref} has enough history to be judged by its own. To judge it as a whole, give --base."
    ),
    "stale baseline": lambda series, last, commits: (
        f"The baseline of {counted(series, 'result')} ends at {short(last)}: the {counted(commits, 'commit')} "
        "after it have no runs, and a change may be theirs."
    ),
    "all moved": _all_moved,
    "proven": lambda series: f"Proven by running the base beside this commit: {_measured(series)}.",
    "identical": lambda base: f"it runs no code and reads no file that differs from {short(base)}",
    "all identical": lambda series: f"Not measured, since the change cannot affect them: {_measured(series)}.",
    "cleared": lambda series: f"Measured beside the base, with no regression: {_measured(series)}.",
    "left unproven": lambda series: f"Left unproven: {_measured(series)}. Each one's note says why.",
    "counts": lambda: COUNT_CAVEAT,
    "in turns": lambda seed: f"Both ran on this machine, in an order drawn from --seed {seed}.",
    "waiting": lambda machines: (
        f"Not judged yet: the runs of {listed(machines, 5)}. A job that collects all runs gives their verdict, "
        "and --wait waits for them."
    ),
    "partial": lambda series: (
        f"This job chose to run only some benchmarks, so it left out {counted(series, 'result')}."
    ),
    "base failed": lambda runs, ref: (
        f"Nothing was judged: the {counted(runs, 'earlier run')} of {ref or 'the base'} failed or did not end, "
        "and only runs that end well make a baseline. Repair the benchmark there, and run it again."
    ),
    "nothing judged": _nothing_judged,
}
_FOR_NEWCOMERS: dict[Kind, Callable[..., str]] = {
    "pairs": lambda pairs, **_: f"the two versions each ran {counted(pairs, 'time')} on one machine",
    "not ruled out": lambda note, pairs, change, bound, **_: "; ".join(
        filter(None, [note, f"{for_newcomers([pairs])[0]}, which gave {percent(change)} but could hide {bound:.0%}"])
    ),
    "not confirmed": lambda note: note,
}
