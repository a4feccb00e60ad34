"""Changes of level as a team deals with them: by commit, each with its state. The fields are the keys of `--json`."""

from dataclasses import dataclass
from typing import Literal, get_args

from benchlog.model.verdicts import Change, Evidence

State = Literal["open", "changed", "accepted", "fixed", "improved"]
STATES: tuple[State, ...] = get_args(State)
"""The most pressing first."""


@dataclass(frozen=True, kw_only=True)
class TrackedChange(Change):
    """One series' change of level, and what has become of it."""

    state: State
    accepted: bool
    """Whether a rule accepts it, also if it was fixed later."""
    fixed_by: str | None
    """The commit that brought the series back, or its run's id where runs have no commit."""
    evidence: Evidence
    is_settled: bool
    """False while too few commits are at the new level to rule out a spike."""
    cause: str | None
    repository: str

    @property
    def label(self) -> str:
        """The word that a comparison of its two levels has."""
        return "accepted" if self.accepted else self.outcome


@dataclass(frozen=True)
class CommitChanges:
    """All that changed at one commit, or in the range of commits that ends with it."""

    commit: str
    previous_commit: str
    """The last commit at which one of the series was still at its old level."""
    commit_time: float
    commits_in_range: int
    """From there up to `commit`, as git counts them. It is 0 if git does not know them."""
    state: State
    """The most pressing of its changes' states."""
    fixed_by: list[str]
    changes: list[TrackedChange]
    """The worst first."""
    bisect: list[str]
    """A command for each benchmark that got worse."""
    accept: str
    """The rules for `benchlog.yaml` that accept what got worse."""
