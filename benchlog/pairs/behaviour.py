"""What a side was seen to do while it ran. The method of its pairs is chosen from this."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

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


@dataclass
class Steps:
    """What a side did from a benchmark's first block to the start of its last."""

    usage: Usage = field(default_factory=Usage)
    turns: int = 0
    turns_with_helpers: int = 0
    """Those in which a thread worked that did not end the turn: a helper, such as a loader's worker or a service."""
    helpers: int = 0
    """The most that were alive at once."""
    cpu: float = 0.0
    """The CPU seconds of all its threads and processes, after its first turns."""
    own_cpu: float = 0.0
    """Of those, the ones of the thread that runs the blocks."""
    overlap: bool = False
    """Whether its blocks ran in several threads, async tasks or processes at once."""
    has_device: bool = False
    """Whether it queues work on a device."""


class TurnUsage(NamedTuple):
    """What a side's threads did in one turn. The times are as a sample's, and the rest is in seconds."""

    start_ns: int
    end_ns: int
    ran: float
    delayed: float
    """In which a thread wanted a core and had none."""
    cpu: float
    """As `ran`, with the threads that have ended, and coarser."""
    idle: float
    """In which its cores ran no program at all."""

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9


@dataclass
class Behaviour:
    usage: dict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    """By benchmark."""
    steps: dict[str, Steps] = field(default_factory=lambda: defaultdict(Steps))
    """By benchmark."""
    turn_usage: dict[str, list[TurnUsage]] = field(default_factory=lambda: defaultdict(list))
    """By benchmark, for those whose work is spread over several threads."""
    blocks: set[tuple[str, str]] = field(default_factory=set)
    """The benchmark and the name, such as step_wall, of each block at which it can take turns."""
    mixes_benchmarks: bool = False
    """Whether its threads or processes ran different benchmarks at once."""
    held: set[str] = field(default_factory=set)
    """The ports, files and devices that it used."""
    gpu_memory: float = 0.0
    """The largest share that it took of a GPU's free memory, where NVML tells."""
    longest_turn: float = 0.0
    running: float = 0.0
    """The seconds of all its turns."""
    starting: float = 0.0
    """Of those, the ones before its first block."""
    waited: float = 0.0
    """All the seconds in which its command waited for a turn."""

    @property
    def total(self) -> Usage:
        return Usage(*map(sum, zip(*(vars(usage).values() for usage in self.usage.values()), strict=True)))
