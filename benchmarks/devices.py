"""What waiting for a device does to a block's figure and to a loop, on JAX and on tinygrad with HCQ2=1."""

import json

from benchmarks.harness import Targets, python, scratch

LIBRARIES = {
    "JAX": """
import jax
square, product = jax.numpy.ones((SIZE * 3,) * 2), jax.jit(lambda a: a @ a)
def queue(): global last; last = product(square)
def wait(): last.block_until_ready()
""",
    "tinygrad": """
from tinygrad import Device, Tensor, TinyJit
square, product = Tensor.ones(SIZE, SIZE).contiguous().realize(), TinyJit(lambda a: (a @ a).realize())
def queue(): product(square)
wait = Device["CPU"].synchronize
""",
}
# Both loops of each comparison take turns, so that a slow spell of the machine falls on both.
PROGRAM = """
import json, threading
from contextlib import nullcontext
from statistics import median
from time import perf_counter, sleep
from benchlog import WallTimeEvent
def seconds(function, *arguments):
    started = perf_counter(); function(*arguments); return perf_counter() - started
for _ in range(4): queue(); wait()
ratios, steps = [], []
for _ in range(101):
    steps.append(seconds(lambda: (queue(), wait())))
    with WallTimeEvent("plain") as block: queue()
    ratios.append(block.time / steps[-1])
step = median(steps)

def loop(Event):
    "The host works for as long as the device does, and the loop reads its result in each step."
    done = threading.Event()
    def load():
        while not done.is_set():
            with Event("load"): sleep(step)
    loader = threading.Thread(target=load); loader.start()
    for _ in range(20):
        with Event("step"):
            with Event("forward"): queue()
            with Event("host"): sleep(step)
            wait()
    done.set(); loader.join()
loops = [(seconds(loop, WallTimeEvent), seconds(loop, nullcontext)) for _ in range(15)]
print(json.dumps([step, median(ratios), sum(own for own, _ in loops) / sum(plain for _, plain in loops)]))
"""


def main() -> None:
    targets = Targets("A plain block on an asynchronous device")
    for name, library in LIBRARIES.items():
        for size in (384, 512):
            with scratch() as folder:
                env = {"BENCHMARK_LOG": "device", "BENCHLOG_DIR": str(folder), "DEV": "CPU", "HCQ2": "1"}
                printed = python(["-c", f"SIZE = {size}{library}{PROGRAM}"], env).printed
            step, recorded, slowed = json.loads(printed)
            about = f"{name}, {1000 * step:.1f} ms"
            targets.at_most(f"{about}: % from a hand-written loop that waits", 100 * abs(recorded - 1), 5)
            targets.at_most(f"{about}: % added to a loop whose host and device overlap", 100 * (slowed - 1), 3)
    targets.finish()


if __name__ == "__main__":
    main()
