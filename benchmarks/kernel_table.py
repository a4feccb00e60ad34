"""What the kernel table costs on a step of many tiny kernels, beside tinygrad's own DEBUG=2 and PROFILE=1."""

import json
from statistics import median

from benchmarks.harness import Targets, python, scratch

KERNELS = 200
# One process takes turns, so that a slow spell of the machine falls on all.
PROGRAM = f"""
import contextlib, io, json, time
from benchlog import BenchEvent, KernelTimeEvent
from tinygrad import Context, Tensor, TinyJit, helpers

@TinyJit
def step(x):
    for n in range({KERNELS}):
        x = (x + n % 20).realize()
    return x

blocks = {{
    "unobserved": contextlib.nullcontext,
    "the kernel table": lambda: KernelTimeEvent(BenchEvent.STEP),
    "DEBUG=2": lambda: Context(DEBUG=2),
    "PROFILE=1": lambda: Context(PROFILE=1),
}}
def timed(block):
    start = time.perf_counter()
    with block():
        step(x)
    return time.perf_counter() - start

x, rounds = Tensor.ones(16).contiguous().realize(), []
for _ in range(205):
    with contextlib.redirect_stdout(io.StringIO()):
        rounds.append({{name: timed(block) for name, block in blocks.items()}})
    helpers.cpu_events.clear()
print(json.dumps(rounds[4:]))
"""


def main() -> None:
    targets = Targets(f"A step of {KERNELS} tiny kernels")
    with scratch() as folder:
        env = {"BENCHMARK_LOG": "tiny", "BENCHLOG_DIR": str(folder), "DEV": "CPU", "JIT": "2"}
        rounds = json.loads(python(["-c", PROGRAM], env).printed)
        lines = json.loads(python(["-m", "benchlog", "show", "--json"], env).printed)
    assert {line["metric"]: line["value"] for line in lines}["step_kernel_count"] == KERNELS
    ratios = {name: median(each[name] / each["unobserved"] for each in rounds) for name in rounds[0]}
    for name, ratio in ratios.items():
        print(f"  {name}: {median(each[name] for each in rounds) / KERNELS * 1e6:.1f} µs a kernel, {ratio:.2f}×")
    targets.at_most("the kernel table, × unobserved", ratios["the kernel table"], 1.1)
    targets.finish()


if __name__ == "__main__":
    main()
