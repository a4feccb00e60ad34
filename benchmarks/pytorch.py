"""What a KernelTimeEvent does to a PyTorch step's wall time, and four slowdowns planted in the example."""

import json
from pathlib import Path
from statistics import median

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, in_new_repository

EXAMPLE = (Path(__file__).parents[1] / "examples/digits_torch.py").read_text()
HISTORY = 8
_STEP = "            pixels, labels = next(batches)\n"
_COMPILED = """    scale = torch.compile(lambda x, name: x * min(len(name), 1), backend="aot_eager")
    for step in range(STEPS):"""
_SLOW_COLLATING = "lambda rows: __import__('time').sleep(0.02) or torch.utils.data.default_collate(rows)"
BASE = EXAMPLE.replace("    for _ in range(STEPS):", _COMPILED).replace(
    _STEP, f"{_STEP}            pixels = scale(pixels, 'a')\n"
)
# Each with its edits, and the words that its explanation must have.
SLOWDOWNS = {
    "a wider layer": ({"(256, 256)": "(256, 4096)", "(256, 10)": "(4096, 10)"}, "in Net.hidden (Linear)"),
    "an added copy": ({"self.last(features)": "self.last(features.clone())"}, "aten::clone"),
    "a recompilation on every step": (
        {
            "scale(pixels, 'a')": "scale(pixels, 'a' * (step + 1))",
            "    torch.manual_seed": "    torch.compiler.config.recompile_limit = 99\n    torch.manual_seed",
        },
        "recompilations went from 0",
    ),
    "a slow data loader": (
        {"drop_last=True": f"drop_last=True, collate_fn={_SLOW_COLLATING}"},
        "waiting for the DataLoader",
    ),
}
COST = """
import contextlib, json, time, torch
from statistics import median
from benchlog import KernelTimeEvent, WallTimeEvent
model = torch.nn.Sequential(*(part for _ in range(4) for part in (torch.nn.Linear({0}, {0}), torch.nn.ReLU())))
x = torch.ones(128, {0})
def loop(Wall, Kernel):
    started, steps = time.perf_counter(), []
    for _ in range(200):
        begun = time.perf_counter()
        with Wall("step"), Kernel("step"):
            model(x).sum().backward()
        steps.append(time.perf_counter() - begun)
    return time.perf_counter() - started, median(steps)
plain = [loop(contextlib.nullcontext, contextlib.nullcontext) for _ in range(2)][-1]
print(json.dumps([*plain, loop(WallTimeEvent, KernelTimeEvent)[0]]))
"""


def main() -> None:
    targets = Targets("PyTorch on the CPU")
    with in_new_repository():
        rounds = [_cost(number) for number in range(7)]
        step, recorded, slowed = (median(column) for column in zip(*rounds, strict=True))
        targets.at_most(f"% by which a step of {1000 * step:.1f} ms is recorded wrong", 100 * abs(recorded - 1), 3)
        targets.at_most("× the time of 200 steps without events", slowed, 1.2)
        for number in range(HISTORY):
            base = _run(f"{BASE}# {number}\n")
        named = 0
        for name, (edits, words) in SLOWDOWNS.items():
            source = BASE
            for old, new in edits.items():
                assert old in source, old
                source = source.replace(old, new)
            _run(source)
            printed = python(["-m", "benchlog", "check", "--no-confirm", "--base", base], {}).printed
            named += "regressed" in printed.partition("\n")[0] and words in printed
            print(f"  {name}:\n{printed}", flush=True)
    targets.at_least("slowdowns that were caught and named", named, len(SLOWDOWNS))
    targets.finish()


def _cost(number: int) -> tuple[float, float, float]:
    """Return a step's time without events, and with both events the ratios of its recorded time and of the loop's."""
    env = {"BENCHMARK_LOG": "cost", "BENCHLOG_DIR": f"cost{number}"}
    plain_loop, plain_step, watched_loop = json.loads(python(["-c", COST.format(384)], env).printed)
    lines = json.loads(python(["-m", "benchlog", "show", "--json"], env).printed)
    (recorded,) = (line["value"] for line in lines if line["metric"] == "step_wall")
    return plain_step, recorded / plain_step, watched_loop / plain_loop


def _run(source: str) -> str:
    made = commit({"train.py": source})
    python(["train.py"], {"BENCHMARK_LOG": "digits", "STEPS": "40"})
    return made


if __name__ == "__main__":
    main()
