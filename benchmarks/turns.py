"""How well pairs in turns read a planted 10% in programs that are more than one thread, on a busy machine.

Each step repeats one piece of work 10 times at the base and 11 times at the commit. The pieces are large, so that the
rest of a step is small beside them.
"""

import argparse
import json
import os
import sys
from contextlib import nullcontext

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, in_new_repository, load_in_spells

TINYGRAD = """
from tinygrad import Tensor, TinyJit
weights = Tensor.rand(320, 320).realize()
@TinyJit
def step(hidden):
    for _ in range(REPEATS):
        hidden = (hidden @ weights).tanh().realize()
    return hidden
start = Tensor.rand(320, 320).realize()
for _ in range(80):
    with WallTimeEvent("step"):
        step(start)
"""
JAX = """
import jax
start = jax.numpy.ones((512, 512))
step = jax.jit(lambda hidden: jax.lax.fori_loop(0, REPEATS, lambda _, x: jax.numpy.tanh(x @ start), hidden))
for _ in range(80):
    with WallTimeEvent("step"):
        step(start)
"""
RANKS = """
import torch
torch.distributed.init_process_group("gloo")
weights, total = torch.rand(480, 480), torch.ones(16)
for _ in range(60):
    with WallTimeEvent("step"):
        for _ in range(REPEATS):
            weights @ weights
        torch.distributed.all_reduce(total)
torch.distributed.destroy_process_group()
"""
CLIENT = """
import http.client, os
from concurrent.futures import ThreadPoolExecutor
def call(_):
    connection = http.client.HTTPConnection("localhost", int(os.environ["BENCHLOG_PORT"]))
    for _ in range(40):
        with WallTimeEvent("step"):
            connection.request("GET", "/")
            connection.getresponse().read()
with ThreadPoolExecutor(4) as threads:
    list(threads.map(call, range(4)))
"""
SERVER = """
from fastapi import FastAPI
from library import REPEATS
app = FastAPI()
@app.get("/")
async def answer():
    for _ in range(REPEATS):
        sum(range(100_000))
"""
PROGRAMS = {
    "tinygrad": (TINYGRAD, {"run": "python bench.py", "env": {"DEV": "CPU", "HCQ2": "1"}}),
    "jax": (JAX, {"run": "python bench.py"}),
    "ranks": (RANKS, {"run": "python -m torch.distributed.run --nproc-per-node 2 bench.py"}),
    "service": (CLIENT, {"run": "python bench.py", "service": "python -m uvicorn server:app --port $BENCHLOG_PORT"}),
}
ONLY_STEPS = [{"metric": "*", "mute": True}, {"metric": "step_wall", "mute": False}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--no-load", action="store_true", help="the machine is busy already")
    options = parser.parse_args()
    targets = Targets("A planted 10% in turns")
    env = {"PATH": f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"}
    for name in options.programs:
        program, benchmark = PROGRAMS[name]
        with in_new_repository(), nullcontext() if options.no_load else load_in_spells():
            files = {
                "bench.py": f"from benchlog import WallTimeEvent\nfrom library import REPEATS\n{program}",
                "server.py": SERVER,
                "benchlog.yaml": json.dumps({"benchmarks": {name: benchmark}, "rules": ONLY_STEPS}),
            }
            commit(files | {"library.py": "REPEATS = 10\n"})
            commit({"library.py": "REPEATS = 11\n"})
            python(["-m", "benchlog", "run"], env)
            done = python(["-m", "benchlog", "check", "--json"], env)
        step = next(each for each in json.loads(done.printed)["results"] if each["metric"] == "step_wall")
        print(f"  {name}: {step['verdict']} in {done.seconds:.0f} s; {'; '.join(step['notes'])}")
        percent = 100 * step["change"] if (step["method"] or "").startswith("turns") else 0
        targets.at_least(f"{name}, percent read in turns", percent, 8)
        targets.at_most(f"{name}, percent read in turns", percent, 12)
    targets.finish()


if __name__ == "__main__":
    main()
