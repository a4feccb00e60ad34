"""Runs sides at the same time, and gives them their turns.

In each round, lots are drawn for the side that leads. It runs some blocks, and the other side then runs as far. The
side that waits is frozen, with all its threads and processes.
"""

import math
import selectors
import signal
import socket
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from random import Random
from time import monotonic, thread_time

from benchlog.pairs.player import Caller, Player
from benchlog.probes import nvml
from benchlog.process import activity
from benchlog.process.execution import Ending

VARIABLE = "BENCHLOG_TURNS"
_TURN = 0.003  # Shorter turns would measure cold caches.
_TURN_WITH_HELPERS = 0.04  # Freezing and waking many threads takes milliseconds on a busy machine.
_STEP = "step_wall"
_SHORTEST_TICK, _LONGEST_TICK = 0.002, 0.05
_REST_FACTOR = 10  # After a look at the threads it rests for this many times as long.
_HOLDINGS_TICK = 0.02
_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)

Execute = Callable[[Callable[[int], None]], Ending]
"""Runs a side's command. Its argument is called with the pid of each supervisor."""


@dataclass(frozen=True)
class Rules:
    cpus: Collection[int] = ()
    """The cores that the sides may use."""
    core: int | None = None
    pinned: Collection[str] = ()
    """The benchmarks whose blocks are held to that core."""
    without_delays: Collection[str] = ()
    """Those whose blocks, like the pinned ones', leave out the time in which their thread waited for a core."""
    spread: Collection[str] = ()
    """Those whose threads' running and waiting is noted for each turn. See `contention.py`."""
    blocks_in_turn: Mapping[str, int] = field(default_factory=dict)
    """For each benchmark whose work goes on from one block to the next, the fewest blocks of a turn."""
    starts_in_turn: bool = False
    """Whether the second side starts only once the first is waiting, so that no two things are timed at once."""
    patience: float = math.inf
    """After a turn of this many seconds, a side is taken to be waiting for something that the other holds."""
    watches: bool = False
    """Whether to look at the threads every few milliseconds."""
    is_first_look: bool = False
    """Whether to note what the side holds, and which of its threads work."""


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
        self._blocks_in_turn = dict(rules.blocks_in_turn)
        self._problem = ""
        self._gpus_before = nvml.read() if rules.is_first_look else []
        self._last_tick = self._next_tick = self._next_holdings = monotonic()

    def run(self) -> str:
        try:
            with ExitStack() as players:
                for player in self._players:
                    players.enter_context(player)
                self._play()
        except BaseException:
            self._stop()
            raise
        finally:
            for thread in self._threads:
                thread.join()
        return self._problem

    def _play(self) -> None:
        while self._unstarted or self._running:
            waiting = [player for player in self._running if player.is_waiting()]
            busy = [player for player in self._running if player not in waiting]
            if self._problem:  # Both are being ended, which a frozen process would not notice.
                for player in waiting:
                    player.release()
                self._wait()
                continue
            for player in waiting if busy or self._unstarted else ():
                player.freeze()
            if self._unstarted and not (busy and self._rules.starts_in_turn):
                self._start(*self._unstarted.pop())
            elif not busy:
                self._give_turn()
            else:
                if waiting and monotonic() - max(player.since for player in self._running) > self._rules.patience:
                    self._give_up("one side hangs while the other waits, as for a lock")
                self._wait()

    def _start(self, player: Player, command: Execute) -> None:
        heard, said = (self._stack.enter_context(end) for end in socket.socketpair())

        def execute() -> None:
            try:
                player.ending = command(player.add_supervisor)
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
        player.release()  # Its supervisor may have been killed, and left its processes behind.
        player.end_turn()
        self._running.remove(player)
        if player.ending and player.ending.state == "failed" and player.ending.status - 128 in _KILLS:
            self._give_up(f"a side's process was ended by a signal ({player.ending.note})")
        elif player.ending is None or player.ending.state != "ok":
            self._give_up("it fails when both sides are running")

    def _on_connection(self, player: Player) -> None:
        caller = player.accept()
        self._selector.register(caller.connection, selectors.EVENT_READ, partial(self._hear, player, caller))

    def _hear(self, player: Player, caller: Caller) -> None:
        if not player.hear(caller):
            self._selector.unregister(caller.connection)
            caller.connection.close()

    def _give_turn(self) -> None:
        """Let one side run.

        All the running sides are waiting. One that is behind catches up, and else a new round begins.
        """
        leader, self._leader = self._leader, None
        asks = {player: player.ask for player in self._running if player.ask}
        if len({ask.benchmark for ask in asks.values()}) > 1:
            behind = [player for player, ask in asks.items() if ask.benchmark == player.turn.benchmark]
            late = [player for player, ask in asks.items() if any(ask.benchmark in other.has_had for other in asks)]
            self._lead(self._random.choice(behind or late or self._running))
        elif leader and leader in asks and len(asks) > 1:
            (follower,) = (player for player in asks if player is not leader)
            block, counts = asks[leader].block, asks[leader].counts
            self._grant(follower, block, counts[block], 3 * leader.last_turn + _TURN)
        else:
            self._leader = self._random.choice(self._running)
            self._lead(self._leader)

    def _lead(self, player: Player) -> None:
        """Begin a turn of a few milliseconds, or one of a number of blocks if the benchmark needs that."""
        assert player.ask
        benchmark, block, counts = player.ask[:3]
        if benchmark not in self._blocks_in_turn:
            self._grant(player, "", 0, _TURN)
            return
        if counts.get(_STEP, 0) > player.last_counts.get(_STEP, 0):
            block = _STEP  # Turns should not end inside a step.
        is_same = (benchmark, block) == (player.turn.benchmark, player.turn.block)
        was_whole = is_same and counts[block] - player.last_counts.get(block, 0) >= self._blocks_in_turn[benchmark]
        if was_whole and player.last_turn < _TURN_WITH_HELPERS:
            self._blocks_in_turn[benchmark] *= 2
        elif player.last_turn > 4 * _TURN_WITH_HELPERS:
            fewest = self._rules.blocks_in_turn[benchmark]
            self._blocks_in_turn[benchmark] = max(self._blocks_in_turn[benchmark] // 2, fewest)
        blocks = self._blocks_in_turn[benchmark]
        # The time limit is for a block that does not come again.
        last_turn = player.last_turn if benchmark == player.turn.benchmark else 0.0
        limit = max(last_turn, _TURN_WITH_HELPERS) * (3 if is_same else blocks)
        self._grant(player, block, counts[block] + blocks, limit)

    def _grant(self, player: Player, block: str, number: int, seconds: float) -> None:
        assert player.ask
        for other in self._running:
            if other is not player:
                other.freeze()
        if self._rules.is_first_look:
            player.note_helpers()
        if player.ask.benchmark in self._rules.spread:
            player.note_turn_usage(self._rules.cpus)
        is_pinned = player.ask.benchmark in self._rules.pinned
        without_delays = is_pinned or player.ask.benchmark in self._rules.without_delays
        player.begin_turn(block, number, seconds, self._rules.core if is_pinned else None, without_delays)

    def _give_up(self, problem: str) -> None:
        self._problem = self._problem or problem
        self._unstarted.clear()
        self._stop()

    def _look_at_threads(self) -> None:
        now, started = monotonic(), thread_time()
        seconds, self._last_tick = now - self._last_tick, now
        notes_holdings = self._rules.is_first_look and now >= self._next_holdings
        for player in self._running:
            if player.ask or not (threads := player.threads()):
                continue
            if not any(thread.is_runnable for thread in threads) and self._selector.select(0):
                continue  # It may just have begun to wait for its turn.
            player.note_usage(threads, seconds)
            for process in {thread.process for thread in threads} if notes_holdings else ():
                player.behaviour.held.update(activity.held_by(process))
            if notes_holdings and self._gpus_before:
                taken = nvml.share_taken(self._gpus_before)
                player.behaviour.gpu_memory = max(player.behaviour.gpu_memory, taken)
        cost = thread_time() - started
        self._next_tick = monotonic() + min(max(_REST_FACTOR * cost, _SHORTEST_TICK), _LONGEST_TICK)
        if notes_holdings:
            self._next_holdings = now + max(_REST_FACTOR * cost, _HOLDINGS_TICK)
