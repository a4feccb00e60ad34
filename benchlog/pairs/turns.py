"""Runs sides at the same time, gives them their turns, and notes how they behave.

In each round, lots are drawn for the side that leads. It runs blocks for a few milliseconds, and the other side then
runs as far. Only one side runs blocks at any time.
The side's end of this is `record/state/turn_client.py`, which has the messages.
"""

import json
import math
import os
import selectors
import signal
import socket
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from random import Random
from time import monotonic, thread_time
from typing import NamedTuple

from benchlog.pairs.behaviour import OUTSIDE, Behaviour
from benchlog.process import activity
from benchlog.process.execution import Ending

VARIABLE = "BENCHLOG_TURNS"
_TURN = 0.003  # Shorter turns would measure cold caches.
_SHORTEST_TICK, _LONGEST_TICK = 0.002, 0.05
_REST_FACTOR = 10  # After a look at the threads it rests for this many times as long.
_HOLDINGS_TICK = 0.02
_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)

Execute = Callable[[Callable[[int], None]], Ending]
"""Runs a side's command. Its argument is called with the supervisor's pid."""


@dataclass(frozen=True)
class Rules:
    core: int | None = None
    pinned: Collection[str] = ()
    """The benchmarks whose blocks are held to that core."""
    starts_in_turn: bool = False
    """Whether the second side starts only once the first is waiting, so that no two things are timed at once."""
    patience: float = math.inf
    """After a turn of this many seconds, a side is taken to be waiting for something that the other holds."""
    watches: bool = False
    """Whether to look at the threads every few milliseconds."""
    notes_holdings: bool = False


class _Ask(NamedTuple):
    benchmark: str
    block: str
    number: int
    thread: int
    python_threads: list[int]


class Player:
    """One side's execution. It owns the socket at which that side asks for turns."""

    def __init__(self) -> None:
        self.address = f"benchlog-{os.urandom(12).hex()}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"\0{self.address}")  # An abstract address leaves no file behind, and needs no short path.
        self.listener.listen()
        self.behaviour = Behaviour()
        self.supervisors_work: bytes | None = None
        self.ending: Ending | None = None
        self.supervisor = 0
        self.connection: socket.socket | None = None
        self.unread = b""
        self.ask: _Ask | None = None
        """Set while it waits."""
        self.since = monotonic()
        """When its turn or its wait began."""
        self.benchmark = OUTSIDE
        self.has_had: set[str] = set()
        self.last_turn = 0.0
        self.background: list[activity.Thread] = []
        """Its threads as its wait began."""

    def has_worked_while_waiting(self) -> bool:
        """Return whether any thread but the waiting one has run since the wait began."""
        assert self.ask
        ask, earlier = self.ask, {thread.id: thread for thread in self.background}
        if (waiting := earlier.pop(ask.thread, None)) is None or not earlier:
            return False
        now = {thread.id: thread.work for thread in activity.threads_under(self.supervisor)}
        for id, thread in earlier.items():
            # A thread that Python has joined takes a moment more to end, and that is no work.
            was_ending = id not in now and thread.process == waiting.process and id not in ask.python_threads
            if now.get(id) != thread.work and not was_ending:
                return True
        return False


def play(
    players: Sequence[Player], commands: Sequence[Execute], rules: Rules, random: Random, stop: Callable[[], None]
) -> str:
    """Run the commands to their ends, and return why the pair had to be given up, if it had. `stop` ends them all."""
    with ExitStack() as stack:
        return _Referee(stack, players, commands, rules, random, stop).run()


class _Referee:
    def __init__(
        self,
        stack: ExitStack,
        players: Sequence[Player],
        commands: Sequence[Execute],
        rules: Rules,
        random: Random,
        stop: Callable[[], None],
    ) -> None:
        self._stack, self._players, self._rules, self._random, self._stop = stack, players, rules, random, stop
        self._unstarted = list(zip(players, commands, strict=True))
        random.shuffle(self._unstarted)
        self._selector = stack.enter_context(selectors.DefaultSelector())
        self._threads: list[threading.Thread] = []
        self._running: list[Player] = []
        self._leader: Player | None = None
        self._problem = ""
        self._last_tick = self._next_tick = self._next_holdings = monotonic()

    def run(self) -> str:
        try:
            while self._unstarted or self._running:
                busy = [player for player in self._running if not player.ask]
                if self._unstarted and not (busy and self._rules.starts_in_turn):
                    self._start(*self._unstarted.pop())
                elif not busy:
                    self._give_turn()
                else:
                    self._check_patience(busy)
                    self._wait()
        except BaseException:
            self._stop()
            raise
        finally:
            for player in self._players:
                player.listener.close()
            for thread in self._threads:
                thread.join()
        return self._problem

    def _start(self, player: Player, command: Execute) -> None:
        heard, said = (self._stack.enter_context(end) for end in socket.socketpair())

        def execute() -> None:
            try:
                player.ending = command(partial(setattr, player, "supervisor"))
            finally:
                said.send(b".")

        self._selector.register(heard, selectors.EVENT_READ, partial(self._on_end, player, heard))
        self._selector.register(player.listener, selectors.EVENT_READ, partial(self._on_connection, player))
        player.since = monotonic()
        self._running.append(player)
        self._threads.append(threading.Thread(target=execute))
        self._threads[-1].start()

    def _wait(self) -> None:
        pause = max(self._next_tick - monotonic(), 0) if self._rules.watches else _LONGEST_TICK
        for key, _ in self._selector.select(pause):
            key.data()
        if self._rules.watches and monotonic() >= self._next_tick:
            self._look_at_threads()

    def _on_end(self, player: Player, heard: socket.socket) -> None:
        self._selector.unregister(heard)
        self._end_turn(player)
        self._running.remove(player)
        if player.ending and player.ending.state == "failed" and player.ending.status - 128 in _KILLS:
            self._give_up(f"a side's process was ended by a signal ({player.ending.note})")
        elif player.ending is None or player.ending.state != "ok":
            self._give_up("it fails when both sides are running")

    def _on_connection(self, player: Player) -> None:
        connection = player.listener.accept()[0]
        while player.connection and self._on_data(player, player.connection):
            pass  # An earlier process may just have ended.
        if player.connection:
            benchmark = player.ask.benchmark if player.ask else player.benchmark
            player.behaviour.unsafe[benchmark] = "its blocks run in several processes"
            connection.close()
            return
        player.connection = self._stack.enter_context(connection)
        connection.setblocking(False)
        self._selector.register(connection, selectors.EVENT_READ, partial(self._on_data, player, connection))

    def _on_data(self, player: Player, connection: socket.socket) -> bool:
        """Take in what the side has sent, and return whether there was anything."""
        if connection is not player.connection:
            return False
        try:
            data = connection.recv(1 << 16)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._selector.unregister(connection)
            player.connection, player.ask, player.unread = None, None, b""
        *lines, player.unread = (player.unread + data).split(b"\n")
        for kind, benchmark, *rest in map(json.loads, lines):
            if kind == "block":
                player.behaviour.blocks.add((benchmark, rest[0]))
            elif kind == "unsafe":
                player.behaviour.unsafe[benchmark] = rest[0]
            else:
                self._end_turn(player)
                player.ask = _Ask(benchmark, *rest)
                player.background = activity.threads_under(player.supervisor)
        return bool(data)

    def _end_turn(self, player: Player) -> None:
        now = monotonic()
        player.last_turn, player.since = now - player.since, now
        player.behaviour.longest_turn = max(player.behaviour.longest_turn, player.last_turn)

    def _give_turn(self) -> None:
        """Let one side run.

        All the running sides are waiting. One that is behind catches up, and else a new round begins.
        """
        leader, self._leader = self._leader, None
        asks = {player: player.ask for player in self._running if player.ask}
        if len({ask.benchmark for ask in asks.values()}) > 1:
            behind = [player for player, ask in asks.items() if ask.benchmark == player.benchmark]
            late = [player for player, ask in asks.items() if any(ask.benchmark in other.has_had for other in asks)]
            self._grant(self._random.choice(behind or late or self._running), _TURN)
        elif leader in asks and len(asks) > 1:
            (follower,) = (player for player in asks if player is not leader)
            self._grant(follower, 3 * leader.last_turn + _TURN, asks[leader])
        else:
            self._leader = self._random.choice(self._running)
            self._grant(self._leader, _TURN)

    def _grant(self, player: Player, seconds: float, up_to: _Ask | None = None) -> None:
        assert player.ask and player.connection
        benchmark, now = player.ask.benchmark, monotonic()
        player.behaviour.waited += now - player.since
        if benchmark == player.benchmark:
            usage = player.behaviour.usage[benchmark]
            usage.waiting += now - player.since
            if player.has_worked_while_waiting():
                usage.waiting_at_work += now - player.since
        core = self._rules.core if benchmark in self._rules.pinned else None
        answer = [core, up_to.block, up_to.number, seconds] if up_to else [core, "", 0, seconds]
        player.ask, player.benchmark, player.since = None, benchmark, now
        player.has_had.add(benchmark)
        with suppress(OSError):  # It has just died, which the next read shows.
            player.connection.send(f"{json.dumps(answer)}\n".encode())

    def _check_patience(self, busy: list[Player]) -> None:
        waiting = [player for player in self._running if player.ask]
        if waiting and monotonic() - max(player.since for player in [*busy, *waiting]) > self._rules.patience:
            self._give_up("one side hangs while the other waits, as for a lock")

    def _give_up(self, problem: str) -> None:
        self._problem = self._problem or problem
        self._unstarted.clear()
        self._stop()

    def _look_at_threads(self) -> None:
        now, started = monotonic(), thread_time()
        seconds, self._last_tick = now - self._last_tick, now
        notes_holdings = self._rules.notes_holdings and now >= self._next_holdings
        for player in self._running:
            if player.ask or not (threads := activity.threads_under(player.supervisor)):
                continue
            runnable = [thread for thread in threads if thread.is_runnable]
            if not runnable and player.connection and self._on_data(player, player.connection):
                continue  # It has just begun to wait for its turn.
            usage = player.behaviour.usage[player.benchmark]
            usage.active += seconds
            # A program that waits for its supervisor's answers is at work, and would not wait if it were not watched.
            earlier, player.supervisors_work = player.supervisors_work, activity.work_of(player.supervisor)
            usage.asleep += seconds * (not runnable and earlier is not None and earlier == player.supervisors_work)
            usage.parallel += seconds * (sum(not thread.is_new for thread in runnable) > 1)
            for process in {thread.process for thread in threads} if notes_holdings else ():
                player.behaviour.held.update(activity.held_by(process))
        cost = thread_time() - started
        self._next_tick = monotonic() + min(max(_REST_FACTOR * cost, _SHORTEST_TICK), _LONGEST_TICK)
        if notes_holdings:
            self._next_holdings = now + max(_REST_FACTOR * cost, _HOLDINGS_TICK)
