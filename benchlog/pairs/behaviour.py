"""What a side was seen to do while it ran. The method of its pairs is chosen from this."""

from collections import defaultdict
from dataclasses import dataclass, field

OUTSIDE = ""
"""Stands for a benchmark in the time before a program's first block."""


@dataclass
class Usage:
    """How a side spent its seconds, from looking at its threads every few milliseconds."""

    active: float = 0.0
    """In which it was not waiting for its turn."""
    asleep: float = 0.0
    """Of those, in which none of its threads wanted a core."""
    parallel: float = 0.0
    """Of those, in which several did."""
    waiting: float = 0.0
    """Between two of its turns."""
    waiting_at_work: float = 0.0
    """Of those, the waits in which another of its threads or processes ran."""


@dataclass
class Behaviour:
    usage: dict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    """By benchmark."""
    blocks: set[tuple[str, str]] = field(default_factory=set)
    """The benchmark and the name, such as step_wall, of each block at which it can take turns."""
    unsafe: dict[str, str] = field(default_factory=dict)
    """By benchmark, why it must not wait. A reason under OUTSIDE holds for all."""
    held: set[str] = field(default_factory=set)
    """The ports, files and devices that it used."""
    longest_turn: float = 0.0
    waited: float = 0.0
    """All the seconds in which it waited for a turn."""

    @property
    def total(self) -> Usage:
        return Usage(*map(sum, zip(*(vars(usage).values() for usage in self.usage.values()), strict=True)))
