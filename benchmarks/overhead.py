"""What a recorded empty block costs, beside codetiming and an empty context manager."""

import json
from statistics import median

from benchmarks.harness import Targets, python, scratch

ROUNDS, BLOCKS = 101, 10_000
STATEMENTS = {
    "benchlog": "with WallTimeEvent(BenchEvent.STEP): pass",
    "empty": "with nullcontext(BenchEvent.STEP): pass",
    "codetiming": "with Timer('step', logger=None): pass",
    "benchlog, named by a string": "with WallTimeEvent('named'): pass",
    "empty, named by a string": "with nullcontext('named'): pass",
}
# The statements take turns, so that a slow spell of the machine falls on all of them.
PROGRAM = f"""
import json, timeit
from contextlib import nullcontext
from codetiming import Timer
from benchlog import BenchEvent, WallTimeEvent
timers = {{name: timeit.Timer(code, globals=globals()) for name, code in {STATEMENTS!r}.items()}}
print(json.dumps([{{name: each.timeit({BLOCKS}) for name, each in timers.items()}} for _ in range({ROUNDS})]))
"""


def main() -> None:
    targets = Targets("A recorded empty block")
    with scratch() as folder:
        env = {"BENCHMARK_LOG": "overhead", "BENCHLOG_DIR": str(folder), "BENCHLOG_DEADLINE": "120"}
        rounds = json.loads(python(["-c", PROGRAM], env).printed)
        stored = [line["n"] for line in json.loads(python(["-m", "benchlog", "show", "--json"], env).printed)]
    assert stored == [ROUNDS * BLOCKS] * 2, f"the blocks were not all recorded: {stored}"

    def ratio(ours: str, theirs: str) -> float:
        return float(median(each[ours] / each[theirs] for each in rounds))

    for name in STATEMENTS:
        print(f"  {name}: {median(each[name] for each in rounds) / BLOCKS * 1e9:.0f} ns")
    print(f"  named by a string, × empty: {ratio('benchlog, named by a string', 'empty, named by a string'):.2f}")
    targets.at_most("× codetiming.Timer", ratio("benchlog", "codetiming"), 1)
    targets.at_most("× an empty context manager", ratio("benchlog", "empty"), 2)
    targets.finish()


if __name__ == "__main__":
    main()
