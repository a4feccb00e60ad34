"""One side while it runs in a pair: its processes, their requests for a turn, and what it was seen to do.

The side's end of this is `record/turn_client.py`, which has the messages.
"""

import json
import os
import socket
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import monotonic, time_ns
from typing import NamedTuple, Self

from benchlog.process import activity
from benchlog.process.execution import Ending
from benchlog.record.turn_client import Ask, Turn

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
    """What a side was seen to do while it ran. The method of its pairs is chosen from this."""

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


_MOST_MISSED_MEETINGS = 2
_SHORTEST_GRACE = 0.05
_TURNS_OF_WARM_UP = 8  # In these, workers start and compilers run.


@dataclass(eq=False)
class Caller:
    """A process of the side that records."""

    connection: socket.socket
    unread: bytes = b""
    has_blocks: bool = False
    ask: Ask | None = None
    """Set while it waits."""


class Player:
    """Owns the socket at which a side asks for turns. The end of its `with` block leaves no process frozen."""

    def __init__(self) -> None:
        self.address = f"benchlog-{os.urandom(12).hex()}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"\0{self.address}")  # An abstract address leaves no file behind, and needs no short path.
        self.listener.listen(socket.SOMAXCONN)
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.behaviour = Behaviour()
        self.ending: Ending | None = None
        self.supervisors: list[int] = []
        """Of its command, and of its service."""
        self.callers: list[Caller] = []
        self.ask: Ask | None = None
        """The one that ended its turn. It is set while the side waits."""
        self.since = monotonic()
        """When its turn or its wait began."""
        self.turn, self._turn_number = Turn(0, 0, OUTSIDE), 0
        self.last_turn = 0.0
        """In seconds."""
        self.last_counts: dict[str, int] = {}
        """Those of the ask before this one."""
        self.has_had: set[str] = set()
        """The benchmarks that have had a turn."""
        self._last_asker: tuple[Caller | None, int] = None, 0
        self._frozen: list[int] = []
        self._frozen_since: float | None = None
        self._missed_meetings = 0
        self._work_of_threads: dict[int, bytes] = {}
        self._helpers: set[int] = set()
        self._cpu = (0.0, 0.0)
        self._counted: tuple[dict[int, activity.Thread], float] = ({}, 0.0)
        self._cpus: Collection[int] = ()
        self._idle_at_start = self._idle_at_end = 0.0
        self._work_of_supervisors: list[bytes | None] = [None]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        self.listener.close()
        for caller in self.callers:
            caller.connection.close()
        self._log.close()

    def add_supervisor(self, pid: int) -> None:
        self.supervisors.append(pid)
        self.behaviour.waited = 0.0  # A service may have waited before the command began.

    def accept(self) -> Caller:
        connection = self.listener.accept()[0]
        with suppress(OSError):  # It has just died, which the next read shows.
            socket.send_fds(connection, [b"."], [self._log.fileno()])
        connection.setblocking(False)
        self.callers.append(Caller(connection))
        return self.callers[-1]

    def hear(self, caller: Caller) -> bool:
        """Take in what a process has sent. Return False if it has ended."""
        try:
            data = caller.connection.recv(1 << 16)
        except BlockingIOError:
            return True
        except OSError:
            data = b""
        if not data:
            self.callers.remove(caller)
            if caller.ask:
                self.release()
            return False
        *lines, caller.unread = (caller.unread + data).split(b"\n")
        for kind, benchmark, *rest in map(json.loads, lines):
            if kind == "block":
                self.behaviour.blocks.add((benchmark, rest[0]))
                caller.has_blocks = True
            elif kind == "overlap":
                self.behaviour.steps[benchmark].overlap = True
            else:
                self._take_ask(caller, Ask(benchmark, *rest))
        return True

    def _take_ask(self, caller: Caller, ask: Ask) -> None:
        caller.ask = ask
        if ask.turn < self._turn_number:  # It was frozen just as it was going to ask.
            _answer(caller)
        elif self.ask is None:
            self.ask = ask
            self.end_turn()
            steps = self.behaviour.steps[ask.benchmark]
            steps.has_device |= ask.has_device
            (last_caller, last_thread), self._last_asker = self._last_asker, (caller, ask.thread)
            if last_caller in self.callers and last_thread != ask.thread:
                if ask.benchmark == self.turn.benchmark:
                    steps.overlap = True
                elif ask.benchmark in self.has_had:
                    self.behaviour.mixes_benchmarks = True
        else:
            self.behaviour.steps[ask.benchmark].overlap = True

    def end_turn(self) -> None:
        now = monotonic()
        self.last_turn, self.since = now - self.since, now
        self.behaviour.longest_turn = max(self.behaviour.longest_turn, self.last_turn)
        self.behaviour.running += self.last_turn
        if self._cpus:
            self._idle_at_end = activity.idle_seconds(self._cpus)
        if self.ask and not self.has_had:
            self.behaviour.starting = self.behaviour.running

    def is_waiting(self) -> bool:
        """Say whether its turn is over.

        Ranks get a moment to come to the same block. One that was frozen inside a step could leave a collective
        operation running on its device.
        """
        if self.ask is None:
            return False
        if self._frozen_since is not None or self._missed_meetings >= _MOST_MISSED_MEETINGS:
            return True
        expected = min(self.ask.ranks, sum(caller.has_blocks for caller in self.callers))
        if sum(caller.ask is not None for caller in self.callers) >= expected:
            return True
        if monotonic() - self.since < max(self.last_turn, _SHORTEST_GRACE):
            return False
        self._missed_meetings += 1
        self.freeze()
        return True

    def freeze(self) -> None:
        if self._frozen_since is None:
            self._frozen_since = monotonic()
            self._frozen = activity.freeze(self.supervisors)

    def begin_turn(self, block: str, number: int, seconds: float, core: int | None, without_delays: bool) -> None:
        """Let it run until that block is about to begin for the number-th time, or for so many seconds."""
        assert self.ask
        now = monotonic()
        self.has_had.add(self.ask.benchmark)
        self.last_counts = self.ask.counts
        frozen = self._frozen_since or now
        self._resume(Turn(frozen, now, self.ask.benchmark, block, number, now + seconds, core, without_delays))

    def release(self) -> None:
        """Let it run on in the turn that it had, if it is waiting."""
        if self.ask:
            now = monotonic()
            self._resume(self.turn._replace(frozen=self._frozen_since or now, began=now))

    def _resume(self, turn: Turn) -> None:
        self._log.write(f"{json.dumps(turn)}\n".encode())
        self.behaviour.waited += turn.began - self.since
        self.turn, self._turn_number, self.ask, self.since = turn, self._turn_number + 1, None, turn.began
        activity.thaw(self._frozen)
        self._frozen, self._frozen_since = [], None
        for caller in self.callers:
            _answer(caller)

    def threads(self) -> list[activity.Thread]:
        return [thread for supervisor in self.supervisors for thread in activity.threads_under(supervisor)]

    def note_usage(self, threads: list[activity.Thread], seconds: float) -> None:
        """Count the seconds since the last look at its threads as spent in the way that they show now."""
        runnable = [thread for thread in threads if thread.is_runnable]
        usage = self.behaviour.usage[self.turn.benchmark]
        usage.active += seconds
        # A program that waits for its supervisor's answers is at work, and would not wait if it were not watched.
        earlier, self._work_of_supervisors = self._work_of_supervisors, list(map(activity.work_of, self.supervisors))
        usage.asleep += seconds * (not runnable and None not in earlier and earlier == self._work_of_supervisors)
        usage.parallel += seconds * (sum(not thread.is_new for thread in runnable) > 1)

    def note_turn_usage(self, cpus: Collection[int]) -> None:
        """Note how long its threads ran and waited for a core, in the turn that has just ended."""
        assert self.ask
        threads = {thread.id: thread for thread in self.threads()}
        cpu = _cpu_of_processes(threads.values())
        (earlier, earlier_cpu), self._counted = self._counted, (threads, cpu)
        idle = self._idle_at_end - self._idle_at_start
        self._cpus, self._idle_at_start = cpus, activity.idle_seconds(cpus)
        if self.ask.benchmark != self.turn.benchmark:
            return
        kept = [earlier[id] for id in earlier.keys() & threads.keys()]
        ran = sum(thread.ran for thread in threads.values()) - sum(thread.ran for thread in kept)
        delayed = sum(thread.delayed for thread in threads.values()) - sum(thread.delayed for thread in kept)
        end = time_ns() - round((monotonic() - self.since) * 1e9)
        usage = TurnUsage(end - round(self.last_turn * 1e9), end, ran, delayed, cpu - earlier_cpu, idle)
        self.behaviour.turn_usage[self.ask.benchmark].append(usage)

    def note_helpers(self) -> None:
        """Note which other threads have worked in the turn that has just ended."""
        assert self.ask
        alive = self.threads()
        threads = {thread.id: thread.work for thread in alive if thread.id != self.ask.thread}
        earlier, self._work_of_threads = self._work_of_threads, threads
        cpu = _cpu_of_processes(alive)
        own_cpu = sum(activity.cpu_seconds(each.process, each.id) for each in alive if each.id == self.ask.thread)
        (earlier_cpu, earlier_own_cpu), self._cpu = self._cpu, (cpu, own_cpu)
        if self.ask.benchmark != self.turn.benchmark:
            return
        worked = {id for id, work in threads.items() if earlier.get(id) != work}
        self._helpers = (self._helpers | worked) & threads.keys()
        steps = self.behaviour.steps[self.ask.benchmark]
        steps.usage = replace(self.behaviour.usage[self.ask.benchmark])
        if steps.turns >= _TURNS_OF_WARM_UP:
            steps.cpu += cpu - earlier_cpu
            steps.own_cpu += own_cpu - earlier_own_cpu
        steps.turns += 1
        steps.turns_with_helpers += bool(worked)
        steps.helpers = max(steps.helpers, len(self._helpers))


def _cpu_of_processes(threads: Iterable[activity.Thread]) -> float:
    """Return the CPU seconds of these threads' processes, with their threads and children that have ended."""
    return sum(map(activity.cpu_seconds, {thread.process for thread in threads}))


def _answer(caller: Caller) -> None:
    if caller.ask:
        caller.ask = None
        with suppress(OSError):  # It has just died, which the next read shows.
            caller.connection.send(b".")
