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
from benchlog import KernelTimeEvent, WallTimeEvent
model = torch.nn.Sequential(*(part for _ in range(4) for part in (torch.nn.Linear({0}, {0}), torch.nn.ReLU())))
x, rounds = torch.ones(128, {0}), []
def timed(block):
    started = time.perf_counter()
    with WallTimeEvent("step") as step, block:
        model(x).sum().backward()
    return step.time, time.perf_counter() - started
for _ in range(100):
    plain = [timed(contextlib.nullcontext()) for _ in range(3)][-1]
    rounds.append([plain[0], *timed(KernelTimeEvent("step"))])
print(json.dumps(rounds[5:]))
"""


def main() -> None:
    targets = Targets("PyTorch on the CPU")
    with in_new_repository():
        for width in (256, 1024):
            rounds = json.loads(
                python(["-c", COST.format(width)], {"BENCHMARK_LOG": "cost", "BENCHLOG_DIR": "cost"}).printed
            )
            recorded, waited = (median(times[column] / times[0] for times in rounds) for column in (1, 2))
            step = f"{median(times[0] for times in rounds) * 1000:.1f} ms"
            print(f"  a step of {step} is recorded as {recorded:.2f}× with a KernelTimeEvent, and takes {waited:.1f}×")
        for number in range(HISTORY):
            base = _run(f"{BASE}# {number}\n")
        named = 0
        for name, (edits, words) in SLOWDOWNS.items():
            source = BASE
            for old, new in edits.items():
                assert old in source, old
                source = source.replace(old, new)
            _run(source)
            printed = python(["-m", "benchlog", "check", "--base", base], {}).printed
            named += "regressed" in printed.partition("\n")[0] and words in printed
            print(f"  {name}:\n{printed}", flush=True)
    targets.at_least("slowdowns that were caught and named", named, len(SLOWDOWNS))
    targets.finish()


def _run(source: str) -> str:
    made = commit({"train.py": source})
    python(["train.py"], {"BENCHMARK_LOG": "digits", "STEPS": "40"})
    return made


if __name__ == "__main__":
    main()
