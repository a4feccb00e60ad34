"""Real programs with real clocks: each gets a method that is valid for it, and the right verdict."""

import sys

import pytest

from tests.support import influxd

pytestmark = pytest.mark.usefixtures("few_pairs", "no_profiles")
SPIN = """
import os, sys, threading, time
from benchlog import *
from library import COST
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
"""
STEPS = "for _ in range(6):\n    with WallTimeEvent('step'): spin(0.003 * COST)\n"


def two_commits(project, program, costs=(1, 3), prelude=SPIN):
    project.git("init", "-b", "main")
    project.write("bench.py", prelude + program)
    for cost in costs:
        project.write("library.py", f"COST = {cost}\n")
        project.git("add", "bench.py", "library.py")
        project.commit()


def only(metric):
    return [{"metric": "*", "mute": True}, {"metric": metric, "mute": False}]


def confirmed(project, command=(sys.executable, "bench.py"), status=1, **env):
    project.execute(command, **env)
    results = project.json("check", "--confirm", status=status, **env)["results"]
    return {each["metric"]: each | {"note": "; ".join(each["notes"])} for each in results}


def test_a_block_around_the_turns_leaves_the_waiting_out_and_a_figure_of_the_programs_own_takes_no_turns(project):
    """With the waiting in it, each side's total would be the sum of both, and the slowdown would vanish."""
    program = """
started = time.perf_counter()
with WallTimeEvent("full"):
    for _ in range(6):
        with WallTimeEvent("step"): time.sleep(0.01 * COST)
log_event_instant("own", time.perf_counter() - started, unit="s")
log_event_instant("loss", 0.25)
"""
    two_commits(project, program, costs=(1, 4))
    results = confirmed(project)
    assert {name: (each["verdict"], each["method"]) for name, each in results.items()} == {
        "step_wall": ("regressed", "turns on one core"),
        "full_wall": ("regressed", "turns on one core"),
        "own": ("regressed", "whole processes"),
        "loss": ("unchanged", "whole processes"),
    }
    assert results["full_wall"]["change"] > 1.5 and "might count the waiting" in results["own"]["note"]


WITH_HELPERS = {
    "threads": """
def work():
    for _ in range(24):
        with WallTimeEvent("step"): time.sleep(0.002 * COST)
threads = [threading.Thread(target=work) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
""",
    # With a turn for each step, this loader's sleep would end in the other side's turn, and hide its own slowdown.
    "a loader that sleeps": """
import queue
batches = queue.Queue(1)
def load():
    while True:
        time.sleep(0.004 * COST)
        batches.put(1)
threading.Thread(target=load, daemon=True).start()
for _ in range(24):
    with WallTimeEvent("step"): batches.get()
""",
    "async tasks": """
import asyncio
async def work():
    for _ in range(24):
        async with WallTimeEvent("step"): await asyncio.sleep(0.002 * COST)
async def main(): await asyncio.gather(work(), work())
asyncio.run(main())
""",
}


@pytest.mark.parametrize("helpers", WITH_HELPERS)
def test_a_program_of_several_threads_or_tasks_takes_turns(project, helpers):
    two_commits(project, WITH_HELPERS[helpers], costs=(1, 4))
    result = confirmed(project)["step_wall"]
    assert result["verdict"] == "regressed" and result["method"].startswith("turns") and result["change"] > 0.7


UNSAFE = {
    # Frozen or not, the timer runs out while the other side has its turn.
    "goes on while they are frozen": """
(timer := threading.Timer(0.25 * COST, int)).start()
ticks = threading.Thread(target=lambda: [time.sleep(0.02) for _ in range(10**6)], daemon=True).start()
with WallTimeEvent("step"):
    for _ in range(8):
        with WallTimeEvent("poll"): time.sleep(0.03)
    timer.join()
""",
    # The second server would share the port without an error, and either could answer either side.
    "both sides use port": """
import socket
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])), reuse_port=True)
def serve():
    while connection := server.accept()[0]:
        time.sleep(0.01 * COST)
        connection.close()
threading.Thread(target=serve, daemon=True).start()
for _ in range(3):
    with WallTimeEvent("step"), socket.create_connection(server.getsockname()) as client: client.recv(1)
""",
    "both sides use /": f"open(os.environ['SHARED'], 'w').close()\n{STEPS}",
    "one side hangs": f"import fcntl\nfcntl.flock(lock := open(os.environ['SHARED'], 'a'), fcntl.LOCK_EX)\n{STEPS}",
    "fails when both sides are running": (
        f"import fcntl\nfcntl.flock(lock := open(os.environ['SHARED'], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)\n{STEPS}"
    ),
}


@pytest.mark.parametrize("reason", UNSAFE)
def test_where_turns_are_unsafe_whole_processes_give_the_verdict(project, tmp_path, reason):
    two_commits(project, UNSAFE[reason], costs=(1, 4))
    result = confirmed(project, PORT=str(influxd.free_port()), SHARED=str(tmp_path / "shared"))["step_wall"]
    assert (result["verdict"], result["method"]) == ("regressed", "whole processes") and reason in result["note"]


def test_two_ranks_take_turns(project, suite):
    """They meet at a barrier in each step, so one that waited for its turn alone would be in the other's time."""
    program = """
rank = int(os.environ["RANK"])
with open("01", "rw"[rank] + "b", 0) as first, open("10", "wr"[rank] + "b", 0) as second:
    hear, say = (second, first) if rank else (first, second)
    for _ in range(20):
        with WallTimeEvent("step"):
            time.sleep(0.003 * COST * rank), say.write(b"."), hear.read(1)
"""
    run = "rm -f 01 10; mkfifo 01 10; export WORLD_SIZE=2; RANK=0 python bench.py & RANK=1 python bench.py; wait"
    suite({"ranks": run}, rules=[{"metric": "command_*", "mute": True}])
    two_commits(project, program, costs=(1, 4))
    result = confirmed(project, ["benchlog", "run"])["step_wall"]
    assert (result["verdict"], result["method"]) == ("regressed", "turns") and result["change"] > 0.7


def test_a_program_that_uses_several_cores_keeps_them(project, tmp_path):
    program = """
import hashlib
data = bytes(4_000_000 * COST)
for _ in range(4):
    with WallTimeEvent("step"):
        threads = [threading.Thread(target=hashlib.sha512, args=[data]) for _ in range(2)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
with open(os.environ["CORES"], "a") as cores: print(len(os.sched_getaffinity(0)), file=cores)
"""
    two_commits(project, program, costs=(1, 4))
    result = confirmed(project, CORES=str(tmp_path / "cores"))["step_wall"]
    assert (result["verdict"], result["method"]) == ("regressed", "turns")
    assert len(set((tmp_path / "cores").read_text().split())) == 1


@pytest.mark.parametrize(
    ("work", "method"), [("spin(0.05 * COST)", "CPU time on one core"), ("time.sleep(0.1 * COST)", "whole processes")]
)
def test_cpu_time_stands_in_for_a_commands_wall_time_only_where_they_agree(project, suite, work, method):
    prelude = SPIN.replace("from benchlog import *", "")
    suite({"tool": "python -S bench.py"}, rules=only("command_wall"))
    two_commits(project, work, prelude=prelude)
    result = confirmed(project, ["benchlog", "run"])["command_wall"]
    assert (result["verdict"], result["method"]) == ("regressed", method)


def test_a_commands_own_time_leaves_the_waiting_out(project, suite):
    suite({"steps": "python bench.py"}, rules=only("command_wall"))
    two_commits(project, "for _ in range(4):\n    with WallTimeEvent('step'): time.sleep(0.08 * COST)", costs=(0.01, 1))
    result = confirmed(project, ["benchlog", "run"])["command_wall"]
    assert (result["verdict"], result["method"]) == ("regressed", "turns")
    assert result["value"] > result["baseline"] + 0.15


def test_a_tinygrad_models_kernels_take_turns(project):
    """On the NULL device each kernel takes a millisecond."""
    program = """
from tinygrad import Tensor, nn
layers = [nn.Linear(8, 8) for _ in range(COST)]
for _ in range(3):
    with KernelTimeEvent("step"): Tensor.empty(4, 8).sequential([lambda x, f=f: f(x).realize() for f in layers])
"""
    project.write("benchlog.yaml", "rules: [{metric: '*', mute: true}, {metric: step_kernel, mute: false}]")
    two_commits(project, program, costs=(1, 2))
    result = confirmed(project, DEV="NULL")["step_kernel"]
    assert (result["verdict"], result["change"]) == ("regressed", pytest.approx(1))
    assert result["method"].startswith("turns")


def test_the_sides_of_a_pair_share_a_hash_seed(project):
    two_commits(project, "log_event_instant('work', 10_000 + hash('key') % 1000, unit='s')")
    result = confirmed(project, status=0)["work"]
    assert (result["verdict"], result["change"], result["history"]) == ("unchanged", 0, 3)
