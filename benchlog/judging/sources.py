"""What judging reads: the store, git and the config."""

from collections.abc import Callable
from dataclasses import dataclass, field

from benchlog.config.settings import Config
from benchlog.model.diffs import Diff
from benchlog.store.database import Store
from benchlog.store.history import HistoryRange

Git = Callable[..., str]
"""Runs git with these arguments, and gives what it prints, or "" if it fails."""


@dataclass(frozen=True)
class Sources:
    store: Store
    git: Git
    config: Config
    working_tree: Callable[[], tuple[str, str]]
    """Gives the checked-out commit, and the digest of the uncommitted edits."""
    whole_ranges: dict[str, HistoryRange] = field(default_factory=dict)
    """By ref, what `lineage.whole_ref` has already worked out."""
    diffs: dict[tuple[str, ...], Diff] = field(default_factory=dict)
    """By commits, what `diffs.between` has."""
