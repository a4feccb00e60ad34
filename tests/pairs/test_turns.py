"""Two live sides: who runs when, and what is left when one of the three processes dies."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from itertools import groupby
from random import Random
from types import SimpleNamespace

import psutil
import pytest

from benchlog.model.runs import Metric, Run
from benchlog.pairs import turns
from benchlog.pairs.methods import Look, Methods
from benchlog.pairs.player import Behaviour, Player, Steps, Usage
from benchlog.process import activity
from benchlog.process.execution import Interruption, execute
from benchlog.record import recorder, turn_client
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


def play(project, program, blocks, seconds, **rules):
    """Run the program as the sides a and b, and return what they wrote into the file "order"."""
    players, script, stop = [Player(), Player()], project.script(program), Interruption()

    def run(name, count, player, on_start):
        env = project.env | {turns.VARIABLE: player.address, "BENCHLOG_DEADLINE": "0"}
        command = [*script, name, str(count), str(seconds)]
        return execute(command, env, stop, folder=project.folder, output=print, on_start=on_start)

    commands = [partial(run, *each) for each in zip("ab", blocks, players, strict=True)]
    assert turns.play(players, commands, turns.Rules(**rules), Random(0), stop.set) == ""
    return (project.folder / "order").read_text()


def order_of_blocks(project, blocks, seconds, **rules):
    """Each block writes its side's letter at its start and at its end."""
    order = play(project, PROGRAM, blocks, seconds, **rules)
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


def test_a_benchmark_with_helpers_gets_turns_of_several_blocks(project):
    order = order_of_blocks(project, (24, 24), 0.01, blocks_in_turn={"bench": 4})
    stretches = [len(list(group)) for _, group in groupby(order)]
    assert sum(stretches) == 48 and 2 < len(stretches) < 20


WATCHING = """
import os, subprocess, sys, time
name, blocks = sys.argv[1], int(sys.argv[2])
worker = subprocess.Popen(["sleep", "60"], start_new_session=True)
with open(name, "w") as file: print(os.getpid(), worker.pid, file=file)
def states():
    others = open("ab"[name == "a"]).read().split()
    return [open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[0] for pid in others]
for number in range(blocks):
    with WallTimeEvent("step"):
        time.sleep(0.004)
        if number < blocks - 2:  # In the last round the other side may have ended.
            deadline = time.monotonic() + 20  # A process stops only once it gets a core.
            while states() != ["T", "T"] and time.monotonic() < deadline: time.sleep(0.001)
            with open("order", "a") as order: order.write("".join(states()))
worker.kill()
"""


def test_the_waiting_side_is_frozen_with_a_worker_that_has_left_its_process_group(project):
    assert play(project, WATCHING, (6, 6), 0) == "T" * 16


SPANNING = """
import multiprocessing, os, sys, threading, time
name, seconds = sys.argv[1], float(sys.argv[3])
kind = multiprocessing.get_context("fork") if sys.argv[2] == "1" else threading
opened, done = kind.Event(), kind.Event()
def other():
    with WallTimeEvent("other") as block:
        opened.set()
        started = time.monotonic()
        done.wait()
    if name == "a":
        with open("order", "a") as order: print(block.time, time.monotonic() - started, file=order)
(helper := (kind.Thread if kind is threading else kind.Process)(target=other)).start()
opened.wait()
for _ in range(4):
    with WallTimeEvent("step"): time.sleep(0.004 if name == "a" else seconds)
done.set(), helper.join()
"""


@pytest.mark.parametrize("in_a_process", [0, 1])
def test_a_block_that_another_thread_or_process_has_open_leaves_the_frozen_time_out(project, in_a_process):
    """The side a is frozen for at least two of b's slow steps."""
    seconds, by_its_own_clock = map(float, play(project, SPANNING, (in_a_process,) * 2, 0.25).split())
    assert 0.016 <= seconds < by_its_own_clock - 0.45


QUEUEING = """
import os, sys, time
from benchlog.record import probe
log = os.open("order", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
class Device(probe.Probe):
    queued = b""
    def has_queue(self): return True
    def synchronize(self): self.queued = self.queued[os.write(log, self.queued):]
probe.current.add(device := Device())
for _ in range(int(sys.argv[2])):
    with WallTimeEvent("step", sync=False):
        device.queued += sys.argv[1].encode()
        os.write(log, sys.argv[1].encode())
        time.sleep(0.004)
device.synchronize()
"""


def test_a_side_waits_for_its_device_before_the_other_has_its_turn(project):
    order = play(project, QUEUEING, (6, 6), 0)
    assert len(order) == 24 and order[::2] == order[1::2]


def test_an_ordinary_recording_loads_nothing_for_turns(project):
    loaded = project.python("import sys\nwith WallTimeEvent('step'): pass\nprint(*sys.modules)").stdout.split()
    assert recorder.__name__ in loaded and turn_client.__name__ not in loaded


@pytest.mark.parametrize(
    ("of_gpu", "share_of_memory", "reason"), [(0.75, 0, "GPU"), (0.4, 0, ""), (0, 0.6, "memory"), (0, 0.1, "")]
)
def test_two_sides_are_not_alive_at_once_without_the_memory(monkeypatch, of_gpu, share_of_memory, reason):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e9))
    run = Run("id", "b", 0, 0, metrics=(Metric("command_total_memory", share_of_memory * 1e9, "B"),))
    look = Look(None, [run], Behaviour(blocks={("b", "step_wall")}, held={activity.GPU}, gpu_memory=of_gpu))
    choice = Methods(look, look, []).of("b", Metric("step_wall", 1))
    if reason:
        assert choice.method == "whole processes" and reason in choice.reason
    else:
        assert choice.method.startswith("turns") and choice.reason == ""


@pytest.mark.parametrize(
    ("steps", "is_left_out", "blocks"),
    [
        (Steps(Usage(1, 0), turns=9, turns_with_helpers=9, helpers=2, cpu=1, own_cpu=0.8), True, 4),
        (Steps(Usage(1, 0), turns=9, turns_with_helpers=9, helpers=2, cpu=1, own_cpu=0.4), False, 4),
        (Steps(Usage(1, 0.5), turns=9, turns_with_helpers=2, helpers=8, cpu=1, own_cpu=0.8), False, 32),
        (Steps(Usage(1, 0.5), turns=9, cpu=1, own_cpu=1), True, None),
    ],
)
def test_the_wait_for_a_core_is_left_out_only_where_helpers_neither_do_much_nor_sleep(steps, is_left_out, blocks):
    look = Look(None, [], Behaviour(blocks={("b", "step_wall")}, steps={"b": steps}))
    methods = Methods(look, look, [])
    assert ("b" in methods.led_by_one_thread, methods.blocks_in_turn.get("b")) == (is_left_out, blocks)


def test_a_port_that_another_language_listens_on_is_seen():
    code = "import socket, sys; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        port = int(server.stdout.readline())
        assert list(activity.held_by(server.pid)) == [f"port {port}"]


STALLING = """
import os, subprocess, time, benchlog
if "BENCHLOG_TURNS" in os.environ and "BENCHLOG_WITNESS" not in os.environ:
    worker = subprocess.Popen(["sleep", "600"], start_new_session=True)
    with open(os.environ["PIDS"], "a") as pids: pids.write(f"{os.getpid()} {worker.pid}\\n")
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
        ("supervisor", signal.SIGKILL),
    ],
)
def test_no_process_is_left_frozen_or_waiting_for_its_turn(project, tmp_path, victim, number):
    pids = tmp_path / "pids"
    pids.touch()
    project.env["PIDS"] = str(pids)
    project.write("bench.py", STALLING)
    project.write("benchlog.yaml", "rules: [{min_change: 10000%}]")
    project.commit()
    project.git("add", ".")
    project.commit()
    project.write("bench.py", f"EDITED = True{STALLING}")
    project.git("add", ".")
    project.commit()
    project.execute([sys.executable, "bench.py"])
    with project.start(["benchlog", "check", "--confirm"]) as check:
        *both, running = map(int, wait_for(lambda: len(noted := pids.read_text().split()) == 5 and noted))
        sides = [psutil.Process(pid) for pid in both]
        waiting, its_worker = sides[2:] if both[0] == running else sides[:2]
        wait_for(lambda: waiting.status() == its_worker.status() == psutil.STATUS_STOPPED)
        supervisor = next(parent.pid for parent in waiting.parents() if "supervisor.py" in " ".join(parent.cmdline()))
        victims = {"benchlog": check.pid, "running": running, "waiting": waiting.pid, "supervisor": supervisor}
        os.kill(victims[victim], number)
        printed = check.communicate(timeout=120)[0]
    if victim == "supervisor":  # Nobody is left to end this side, but it goes on.
        status = its_worker.status()
        its_worker.kill()
        assert status not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
        with suppress(psutil.NoSuchProcess):  # Linux hangs up on a stopped process group that has lost its parent.
            assert waiting.status() != psutil.STATUS_STOPPED
            waiting.kill()
    wait_for(lambda: not any(side.is_running() and side.status() != psutil.STATUS_ZOMBIE for side in sides))
    if victim == "benchlog":
        assert check.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[number]
    else:
        assert check.returncode == 0 and "as whole processes" in printed
