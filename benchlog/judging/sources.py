"""What judging reads: the store, git and the config."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from benchlog.config.settings import Config
from benchlog.git import Git
from benchlog.store.database import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Sources:
    """Holds the store, git and the config. It is good for as long as none of them changes."""

    store: Store
    git: Git
    config: Config
    working_tree: Callable[[], tuple[str, str]]
    """Gives the checked-out commit, and the digest of the uncommitted edits."""
    answers: dict[Hashable, Any] = field(default_factory=dict)
    explained: set[tuple[str, str]] = field(default_factory=set)
    """Gathers the id and commit of each run whose details were looked for. A pulled run may have more on the server."""

    def once(self, question: Hashable, work: Callable[[], T]) -> T:
        """Work an answer out the first time that it is asked for, and remember it."""
        if question not in self.answers:
            self.answers[question] = work()
        answer: T = self.answers[question]
        return answer
