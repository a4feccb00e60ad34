"""Slowdowns made in a copy of tinygrad itself, under its own unedited program: `python -m tinygrad.llm --benchmark`.

Usage: python -m benchmarks.tinygrad_slowdowns CLONE [JIT ...]
"""

import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, git, in_new_repository
from tests.support import small_llama

HISTORY = 8
_LOWERING = "    full_sink = full_rewrite_to_sink(ast, renderer, optimize=ast.tag is None)\n"


class Slowdown(NamedTuple):
    name: str
    file: str
    old: str
    new: str
    metric: str
    """It must regress, and its explanation must have the `words`."""
    words: str


# By the value of JIT. tinygrad's CI runs models both ways, and a JIT leaves the schedule cache almost nothing to do.
SLOWDOWNS = {
    "1": [
        Slowdown(
            "optimisations off", "codegen", "optimize=ast.tag is None", "optimize=False", "step_wall", "other code"
        ),
        Slowdown(
            "lowering repeated",
            "codegen",
            _LOWERING,
            f"    for _ in range(6):\n  {_LOWERING}",
            "tinygrad_lower",
            "lowering",
        ),
    ],
    "0": [
        Slowdown(
            "the schedule cache off",
            "schedule",
            "if SCACHE: schedule_cache[",
            "if False: schedule_cache[",
            "tinygrad_schedule",
            "scheduling",
        ),
    ],
}


def main() -> None:
    targets = Targets("Slowdowns in tinygrad itself")
    package = Path(sys.argv[1], "tinygrad").resolve()
    for jit in sys.argv[2:] or SLOWDOWNS:
        with in_new_repository():
            shutil.copytree(package, "tinygrad", ignore=shutil.ignore_patterns("__pycache__"))
            git("add", "tinygrad")
            small_llama.write("model.gguf", blocks=16 if jit == "1" else 4)
            for number in range(HISTORY):
                _regressed({"notes.txt": str(number)}, jit)
            base = git("rev-parse", "HEAD")
            targets.at_most(
                "series that a cold cache made regress", len(_regressed({"notes.txt": ""}, jit, "cold.db")), 0
            )
            for slowdown in SLOWDOWNS[jit]:
                git("checkout", "--quiet", "-b", slowdown.name.replace(" ", "-"), base)
                text = Path(file := f"tinygrad/{slowdown.file}/__init__.py").read_text()
                assert text.count(slowdown.old) == 1, f"this tinygrad has no {slowdown.old!r}"
                summaries = _regressed({file: text.replace(slowdown.old, slowdown.new)}, jit)
                if slowdown.metric not in summaries:
                    print("  The history alone does not convict it, so it is confirmed:")
                    summaries = _check(jit, "--confirm")
                print(python(["-m", "benchlog", "check", "--no-confirm"], {}).printed)
                targets.at_least(
                    f"{slowdown.name}: caught and named", slowdown.words in summaries.get(slowdown.metric, ""), 1
                )
    targets.finish()


def _regressed(files: dict[str, str], jit: str, cache: str = "cache.db") -> dict[str, str]:
    """Commit, run and check. Return the explanation of each metric that regressed."""
    commit(files)
    arguments = ["--model", str(Path("model.gguf").resolve()), "--benchmark", "30" if jit == "1" else "16"]
    python(["-m", "tinygrad.llm", *arguments], _variables(jit, cache) | {"BENCHMARK_LOG": "llm"})
    return _check(jit)


def _check(jit: str, *options: str) -> dict[str, str]:
    results = json.loads(
        python(["-m", "benchlog", "check", "--no-confirm", "--json", *options], _variables(jit)).printed
    )["results"]
    return {result["metric"]: result["why"]["summary"] for result in results if result["verdict"] == "regressed"}


def _variables(jit: str, cache: str = "cache.db") -> dict[str, str]:
    ours = {"BENCHLOG_DROP_IN": "1", "BENCHLOG_PROFILE": "1"}
    return ours | {"DEV": "CPU", "JIT": jit, "CACHEDB": str(Path(cache).resolve())}


if __name__ == "__main__":
    main()
