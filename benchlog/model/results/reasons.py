"""The reasons for a verdict, as data. `notes.py` puts them into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    # Of a series: its history
    "other methods left out", "methods mixed", "runs stand for commits", "earlier runs differ", "unsteady count",
    "job moved", "job moved too", "guessed base", "few like totals", "colder cache", "unmeasured commits",
    # its pairs
    "pairs", "counted", "about the pairs", "not confirmed", "not ruled out", "not repeatable", "interval", "identical",
    # its output
    "output differs", "output varies",
    # the rules
    "accepted", "partly accepted", "past limit", "muted", "high sd", "within min_change",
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
