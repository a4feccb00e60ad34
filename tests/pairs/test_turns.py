"""Two live sides: who runs when, and what is left when one of the three processes dies."""

import os
import signal
import subprocess
import sys
from functools import partial
from itertools import groupby
from random import Random
from types import SimpleNamespace

import psutil
import pytest

from benchlog.model.measurements.metrics import Metric
from benchlog.model.measurements.runs import Run
from benchlog.pairs import turns
from benchlog.pairs.behaviour import Behaviour
from benchlog.pairs.methods import Look, Methods
from benchlog.process import activity
from benchlog.process.execution import Interruption, execute
from tests.support.processes import wait_for

PROGRAM = """
import os, sys, time
name, blocks, seconds = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
log = os.open("order", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for _ in range(blocks):
    with WallTimeEvent("step"):
        os.write(log, name.encode())
        if seconds: time.sleep(seconds)
        os.write(log, name.encode())
"""


def order_of_blocks(project, blocks, seconds):
    """Each block writes its side's letter at its start and at its end."""
    players, script, stop = [turns.Player(), turns.Player()], project.script(PROGRAM), Interruption()

    def run(name, count, player, on_start):
        env = project.env | {turns.VARIABLE: player.address, "BENCHLOG_DEADLINE": "0"}
        command = [*script, name, str(count), str(seconds)]
        return execute(command, env, stop, folder=project.folder, output=print, on_start=on_start)

    commands = [partial(run, *each) for each in zip("ab", blocks, players, strict=True)]
    assert turns.play(players, commands, turns.Rules(), Random(0), stop.set) == ""
    order = (project.folder / "order").read_text()
    assert order[::2] == order[1::2], "the blocks of two sides overlapped"
    return order[::2]


def test_each_round_has_one_block_of_each_side_and_either_may_lead(project):
    order = order_of_blocks(project, (16, 16), 0.004)
    assert {order[at : at + 2] for at in range(0, 32, 2)} == {"ab", "ba"}


def test_short_blocks_are_grouped_into_turns(project):
    stretches = [len(list(group)) for _, group in groupby(order_of_blocks(project, (3000, 3000), 0))]
    assert sum(stretches) == 6000 and 4 < len(stretches) < 1500


@pytest.mark.parametrize("blocks", [(9, 2), (0, 3)])
def test_the_sides_may_have_other_numbers_of_blocks_or_none(project, blocks):
    order = order_of_blocks(project, blocks, 0.004)
    assert (order.count("a"), order.count("b")) == blocks


def test_an_ordinary_recording_loads_nothing_for_turns(project):
    project.python(
        "import sys\nwith WallTimeEvent('step'): pass\nassert 'benchlog.record.state.turn_client' not in sys.modules"
    )


@pytest.mark.parametrize(
    ("held", "share_of_memory", "reason"), [({activity.GPU}, 0, "GPU"), (set(), 0.6, "memory"), (set(), 0.1, "")]
)
def test_two_sides_are_not_alive_at_once_on_a_gpu_or_without_the_memory(monkeypatch, held, share_of_memory, reason):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e9))
    run = Run("id", "b", 0, 0, metrics=(Metric("command_total_memory", share_of_memory * 1e9, "B"),))
    look = Look([run], Behaviour(blocks={("b", "step_wall")}, held=held))
    choice = Methods(look, look, {}).of("b", Metric("step_wall", 1))
    assert reason in choice.reason and (choice.method == "whole processes") == bool(reason)


def test_a_port_that_another_language_listens_on_is_seen():
    code = "import socket, sys; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        port = int(server.stdout.readline())
        assert list(activity.held_by(server.pid)) == [f"port {port}"]


STALLING = """
import os, time, benchlog
if "BENCHLOG_TURNS" in os.environ and "BENCHLOG_WITNESS" not in os.environ:
    with open(os.environ["PIDS"], "a") as pids: print(os.getpid(), file=pids)
    with benchlog.WallTimeEvent("step"):
        with open(os.environ["PIDS"], "a") as pids: print(os.getpid(), file=pids)
        time.sleep(600)
with benchlog.WallTimeEvent("step"): pass
"""


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        ("benchlog", signal.SIGINT),
        ("benchlog", signal.SIGKILL),
        ("running", signal.SIGKILL),
        ("waiting", signal.SIGKILL),
    ],
)
def test_no_process_is_left_waiting_for_its_turn(project, tmp_path, victim, number):
    pids = tmp_path / "pids"
    pids.touch()
    project.env["PIDS"] = str(pids)
    project.write("bench.py", STALLING)
    project.write("benchlog.yaml", "rules: [{min_change: 10000%}]")
    project.commit()
    project.git("add", ".")
    project.commit()
    project.commit()
    project.execute([sys.executable, "bench.py"])
    with project.start(["benchlog", "check", "--confirm"]) as check:
        *both, running = map(int, wait_for(lambda: len(noted := pids.read_text().split()) == 3 and noted))
        sides = [psutil.Process(pid) for pid in both]
        (waiting,) = set(both) - {running}
        os.kill({"benchlog": check.pid, "running": running, "waiting": waiting}[victim], number)
        printed = check.communicate(timeout=120)[0]
    wait_for(lambda: not any(side.is_running() and side.status() != psutil.STATUS_ZOMBIE for side in sides))
    if victim == "benchlog":
        assert check.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[number]
    else:
        assert check.returncode == 0 and "as whole processes" in printed
