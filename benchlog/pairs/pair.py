"""Runs a side's first execution and one pair of processes, and keeps the runs of a pair."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from benchlog.judging.paired_series import Round
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import Run
from benchlog.pairs import turns
from benchlog.pairs.methods import Look
from benchlog.pairs.player import Behaviour, Player
from benchlog.pairs.turns import Rules
from benchlog.process import activity
from benchlog.process.execution import Interruption
from benchlog.record.call_timer import TEST_TIME
from benchlog.sides.service import free_port
from benchlog.sides.side import Side, SideContext
from benchlog.sides.tasks import CannotRunError
from benchlog.store import run_reader
from benchlog.store.database import transaction
from benchlog.store.tables import launches, run_writer
from benchlog.workspace import Workspace

# Seconds of rounds for each test in one process. The evidence is in pairs of processes, so more would buy little.
_LEAST_TEST_TIME, _MOST_TEST_TIME, _TIME_OF_ALL_TESTS = 0.02, 0.15, 0.6
_PORTS_OF_RANKS = ("MASTER_PORT", "PET_MASTER_PORT")  # torchrun reads the second.


@dataclass(frozen=True)
class Together:
    """What came of running both sides at the same time."""

    round: Round | None
    behaviours: list[Behaviour]
    problem: str
    """Why there is no round."""


def test_time(tests: int, is_large_change: bool = False) -> dict[str, str]:
    """Return the variable that shortens a suite of pytest or asv with so many benchmarks. Others ignore it.

    A large change needs only pairs that agree on its direction, and those can be short.
    """
    seconds = 0.0 if is_large_change else min(_TIME_OF_ALL_TESTS / max(tests, 1), _MOST_TEST_TIME)
    return {TEST_TIME: f"{max(seconds, _LEAST_TEST_TIME):.3f}"}


def look_at(side: Side) -> Look:
    """Set the side up and run it once, alone, to see what it reports, whose code it loads and how it behaves."""
    behaviour = Behaviour()

    def run(env: Mapping[str, str]) -> list[Run]:
        nonlocal behaviour
        env = {**env, TEST_TIME: str(_LEAST_TEST_TIME / 2)}
        if not activity.is_available():
            return side.measure(env, is_counted=False)
        player, stop = Player(), Interruption(side.context.interruption)
        measurement = side.begin(_variables(env, player), stop)
        rules = Rules(watches=True, is_first_look=True)
        turns.play([player], [partial(measurement.execute, ())], rules, Random(), stop.set)
        assert player.ending
        behaviour = player.behaviour
        return side.runs_of(measurement, player.ending)

    runs = side.prepare(run)
    behaviour.held |= side.audit.claimed
    return Look(side, runs, behaviour)


def one_after_the_other(base: Side, head: Side, env: Mapping[str, str], random: Random) -> Round:
    """Run whole processes. Which goes first is drawn by lot, which is what makes the test of the pairs exact."""
    if random.random() < 0.5:
        return Round(base.measure(env), head.measure(env))
    later = head.measure(env)
    return Round(base.measure(env), later)


def together(
    sides: Sequence[Side], env: Mapping[str, str], rules: Rules, shares_a_core: bool, random: Random
) -> Together:
    """Run the base and the head at the same time. With `shares_a_core`, all of both commands is held to that core."""
    players, stop = [Player() for _ in sides], Interruption(sides[0].context.interruption)
    measurements = [side.begin(_variables(env, player), stop) for side, player in zip(sides, players, strict=True)]
    cpus = [rules.core] if shares_a_core and rules.core is not None else []
    commands = [partial(measurement.execute, cpus, sides=2) for measurement in measurements]
    problem = turns.play(players, commands, rules, random, stop.set)
    all_cpu = sum(player.ending.all_cpu for player in players if player.ending)
    runs = []
    for side, player, measurement in zip(sides, players, measurements, strict=True):
        if (ending := player.ending) is None:
            measurement.abandon()
            continue
        if shares_a_core:
            seconds = (ending.cpu or 0) + player.behaviour.total.asleep
        else:
            seconds = ending.seconds - player.behaviour.waited
        try:
            runs.append(side.runs_of(measurement, replace(ending, seconds=seconds, all_cpu=all_cpu)))
        except CannotRunError:
            problem = problem or "it fails when both sides are running"
    if problem and sides[0].context.is_out_of_time:  # That says nothing against the method, or the pairs so far.
        raise CannotRunError(sides[0].label, problem, "timed out")
    return Together(None if problem else Round(*runs), [player.behaviour for player in players], problem)


def _variables(env: Mapping[str, str], player: Player) -> dict[str, str]:
    """Add where the side asks for turns, and a port for its ranks to meet at, which would else be 29500 on both."""
    ports = {}
    if os.environ.keys().isdisjoint(_PORTS_OF_RANKS):
        ports = dict.fromkeys(_PORTS_OF_RANKS, str(free_port()))
    return {**ports, **env, turns.VARIABLE: player.address}


def keep(context: SideContext, round_: Round, into: Workspace) -> None:
    """Copy the runs from the temporary store into one that lasts, with the metrics that they have here."""
    has_tests = any(is_test(run.benchmark) for run in round_.after)
    with context.scratch.reading() as scratch, into.writing() as store, transaction(store):
        for run in (run for runs in round_ for run in runs if run.metrics):
            if has_tests and not is_test(run.benchmark):
                continue  # A pair's pytest session is shortened, so its own time is not that of its history.
            whole, names = run_reader.by_id(scratch, run.id, with_samples=True), {metric.name for metric in run.metrics}
            metrics = tuple(metric for metric in whole.metrics if metric.name in names)
            run_writer.add(store, replace(run, metrics=metrics, curves=whole.curves, inspections=whole.inspections))
            launches.copy(scratch, store, run.id)
