"""What a KernelTimeEvent costs on a JIT step of few or many small kernels, beside tinygrad's DEBUG=2 and PROFILE=1."""

import json
from statistics import median

from benchmarks.harness import Targets, python, scratch

WORK = {"adding to 16 numbers": "x + n % 20", "multiplying 64 × 64 matrices": "(x @ x).tanh()"}
# One process takes turns, so that a slow spell of the machine falls on all. Each way has its own JIT, since with HCQ2=1
# a queue that takes times is compiled differently. Every step waits for its result, as a program that reads it does.
PROGRAM = """
import contextlib, io, json, time
from benchlog import BenchEvent, KernelTimeEvent
from tinygrad import Context, Device, Tensor, TinyJit, helpers

def work(x):
    for n in range({kernels}):
        x = ({work}).realize()
    return x

blocks = {{
    "unobserved": contextlib.nullcontext,
    "KernelTimeEvent": lambda: KernelTimeEvent(BenchEvent.STEP),
    "DEBUG=2": lambda: Context(DEBUG=2),
    "PROFILE=1": lambda: Context(PROFILE=1),
}}
steps = {{name: TinyJit(work) for name in blocks}}
def timed(name):
    start = time.perf_counter()
    with blocks[name]():
        steps[name](x)
        Device.default.synchronize()
    return time.perf_counter() - start

x, rounds = Tensor.ones({shape}).contiguous().realize(), []
for _ in range(65):
    with contextlib.redirect_stdout(io.StringIO()):
        # Five in a row, as in a program's loop. Each way's first step would pay for the caches that the others used.
        rounds.append({{name: sorted(timed(name) for _ in range(5))[2] for name in blocks}})
    helpers.cpu_events.clear()
print(json.dumps(rounds[4:]))
"""


def main() -> None:
    targets = Targets("A KernelTimeEvent around a JIT step, as a multiple of the step unobserved")
    for words, work in WORK.items():
        for kernels, queues in ((20, "0"), (20, "1"), (200, "0")):
            program = PROGRAM.format(kernels=kernels, work=work, shape="64, 64" if "@" in work else "16")
            with scratch() as folder:
                env = {"BENCHMARK_LOG": "tiny", "BENCHLOG_DIR": str(folder), "DEV": "CPU", "JIT": "2", "HCQ2": queues}
                rounds = json.loads(python(["-c", program], env).printed)
                lines = json.loads(python(["-m", "benchlog", "show", "--json"], env).printed)
            assert {line["metric"]: line["value"] for line in lines}["step_kernel_count"] == kernels
            ratios = {name: median(times[name] / times["unobserved"] for times in rounds) for name in rounds[0]}
            step = f"{median(times['unobserved'] for times in rounds) * 1e6:.0f} µs"
            peers = f"DEBUG=2 {ratios['DEBUG=2']:.2f}, PROFILE=1 {ratios['PROFILE=1']:.2f}"
            targets.at_most(
                f"{kernels} kernels {words}, HCQ2={queues} ({step}; {peers})", ratios["KernelTimeEvent"], 1.1
            )
    targets.finish()


if __name__ == "__main__":
    main()
