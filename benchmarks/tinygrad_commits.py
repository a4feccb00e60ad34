"""Kernel time beside tinygrad's own `extra/bench_log.py`, and tinygrad's own test of it, on commits of its master.

Usage: python -m benchmarks.tinygrad_commits CLONE [COMMIT ...]
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median, quantiles

from benchmarks.harness import Targets, scratch

COMMITS = """
6a40216724 b8cf35fb77 a5ec3b24be a0dd9d2146 ccbbca05ef 58646f9569 e9983e3516
a88feef40f 30830850a9 19c4d736f2 7c1ce50f63 00d6eed43c a9069c177a
"""
# One process takes turns, so that a slow spell of the machine falls on all. The original needs DEBUG=2.
PROGRAM = """
import contextlib, io, json, sys
from tinygrad import Context, Tensor, TinyJit
from extra import bench_log as original

def layers(x):
    for _ in range(4):
        x = (x @ x).tanh().realize()
    return x

def with_original(step):
    with Context(DEBUG=2), original.KernelTimeEvent(original.BenchEvent.STEP):
        step(x)
    return original._events[original.BenchEvent.STEP]["kernel"][-1]

def with_ours(step, debug):
    with Context(DEBUG=debug), benchlog.KernelTimeEvent("step") as block:
        step(x)
    return block.time

x, ways = Tensor.ones(96, 96).contiguous().realize(), {"original": with_original}
if sys.argv[1] == "both":
    import benchlog
    benchlog.BENCHMARK_LOG.value = "trial"
    ways |= {"DEBUG=2": lambda step: with_ours(step, 2), "quiet": lambda step: with_ours(step, 0)}
steps = {name: TinyJit(layers) for name in ways}
with contextlib.redirect_stdout(io.StringIO()):
    rounds = [{name: way(steps[name]) for name, way in ways.items()} for _ in range(44)]
print(json.dumps(rounds[3:]))
"""


def main() -> None:
    clone, *commits = sys.argv[1:]
    targets = Targets("Kernel time and test_bench_log.py, with the original and with benchlog")
    print("  commit      date        HCQ2  tier      original, µs  DEBUG=2   quiet  passed: original, benchlog")
    faults = 0
    for commit in commits or COMMITS.split():
        with scratch() as folder:
            archive = subprocess.run(["git", "-C", clone, "archive", commit], capture_output=True, check=True).stdout
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
            date = subprocess.check_output(["git", "-C", clone, "log", "-1", "--format=%as", commit], text=True).strip()
            for queues in "01":
                words, is_right = _try(folder, queues)
                faults += not is_right
                print(f"  {commit[:10]}  {date}  {queues}     {words}{'' if is_right else '  WRONG'}", flush=True)
    targets.at_most("rows that raise, are off by over 10% and the noise, or pass fewer tests", faults, 0)
    targets.finish()


def _try(folder: Path, queues: str) -> tuple[str, bool]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("BENCH", "INFLUXDB_"))}
    env = inherited | {"HCQ2": queues, "DEV": "CPU", "PYTHONPATH": str(folder), "BENCHLOG_DIR": str(folder / "store")}

    def python(*arguments: str, **more: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([sys.executable, *arguments], env=env | more, cwd=folder, capture_output=True, text=True)

    test = str(next(folder.glob("test/**/test_bench_log.py")))
    passed = [_passed(python(test, BENCHLOG_DROP_IN=drop_in).stderr) for drop_in in "01"]
    tests = f"{passed[0]}, {passed[1]}"
    if (done := python("-c", PROGRAM, "both")).returncode:
        fails_alone = python("-c", PROGRAM, "original").returncode != 0
        reason = "tinygrad fails without benchlog too" if fails_alone else done.stderr.splitlines()[-1]
        return f"{reason:40}  {tests}", fails_alone and passed[1] >= passed[0]
    rounds = json.loads(done.stdout.splitlines()[-1])
    low, middle, high = quantiles([times["original"] for times in rounds])
    ratios = [median(times[way] for times in rounds) / middle for way in ("DEBUG=2", "quiet")]
    is_close = all(abs(ratio - 1) <= max(0.1, (high - low) / middle) for ratio in ratios)
    tier = "counters" if "GlobalCounters" in done.stderr else "hooks"
    figures = f"{middle * 1e6:6.0f} ±{(high - low) / 2 / middle:<4.0%}  {ratios[0]:6.2f}×  {ratios[1]:5.2f}×"
    return f"{tier:8}  {figures}  {tests}", is_close and passed[1] >= passed[0]


def _passed(report: str) -> int:
    ran = re.search(r"^Ran (\d+) test", report, re.M)
    return int(ran[1]) - len(re.findall(r"^(FAIL|ERROR): ", report, re.M)) if ran else 0


if __name__ == "__main__":
    main()
