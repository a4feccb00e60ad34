"""One slow call in 50, with `statistics: [p99]`: does `--confirm` prove it, does `bisect` find it, and what else fails?

Usage: python -m benchmarks.tails [UNCHANGED_COMMITS]
"""

import json
import sys
from typing import Any

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, in_new_repository, load_in_spells

_BENCH = """
import benchlog, work
for step in range(400):
    with benchlog.WallTimeEvent("step"):
        work.step(step)
"""
_WORK = """
def spin(loops):
    for _ in range(loops): pass
VERSION = {number}  # So that no commit passes as identical.
def step(number):
    spin(10_000 * ({factor} if number % 50 == 49 else 1))
"""
_SLOW_COMMITS, _RANGE = 5, 16


def _commit(number: int, is_slow: bool) -> str:
    files = {"bench.py": _BENCH, "benchlog.yaml": "rules: [{statistics: [p99]}]", ".gitignore": "__pycache__\n"}
    return commit(files | {"work.py": _WORK.format(number=number, factor=20 if is_slow else 1)})


def _benchlog(*arguments: str) -> Any:
    return json.loads(python(["-m", "benchlog", *arguments], {}).printed)


def _confirmed(is_slow: bool) -> list[Any]:
    with in_new_repository():
        _commit(0, is_slow=False)
        _commit(1, is_slow)
        python(["bench.py"], {"BENCHMARK_LOG": "steps"})
        results: list[Any] = _benchlog("check", "--confirm", "--budget", "60s", "--json")["results"]
    return results


def main() -> None:
    targets, count = Targets("A tail, under a load that comes and goes"), int(sys.argv[1]) if sys.argv[1:] else 50
    with load_in_spells():
        slow = [result for _ in range(_SLOW_COMMITS) for result in _confirmed(is_slow=True)]
        proven = [
            r for r in slow if (r["metric"], r["verdict"], r["evidence"]) == ("step_wall.p99", "regressed", "paired")
        ]
        targets.at_least(f"proven, of {_SLOW_COMMITS}", len(proven), _SLOW_COMMITS)
        with in_new_repository():
            commits = [_commit(number, is_slow=number >= 11) for number in range(_RANGE)]
            command = ["--metric", "step_wall.p99", "--json", "--", sys.executable, "bench.py"]
            found = _benchlog("bisect", commits[0], commits[-1], *command)["commit"]
        targets.at_least("found by bisect", found == commits[11], 1)
        checks = []
        for _ in range(count):
            checks.append(_confirmed(is_slow=False))
            print(
                " ",
                *(f"{r['metric']} {'unproven' if r['unproven'] else r['verdict']};" for r in checks[-1]),
                flush=True,
            )
    failed = sum(any(result["verdict"] == "regressed" for result in results) for results in checks)
    print(f"  left unproven: {sum(any(result['unproven'] for result in results) for results in checks)} of {count}")
    targets.at_most(f"unchanged commits that fail, of {count}", failed, count / 50)
    targets.finish()


if __name__ == "__main__":
    main()
