"""`benchlog run --against`, with its usual settings, while other processes take every CPU on and off."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, in_new_repository, load_in_spells

TRIALS, WORK = 20, 4_000_000
COMMAND = f"{sys.executable} -S work.py"
CONFIG = {"benchmarks": {"sum": {"run": COMMAND}}}


def slower_work() -> int:
    """As much as makes the whole command 10% slower on a quiet machine. Starting bash and Python is a part of it."""

    def seconds(work: int) -> float:
        Path("work.py").write_text(f"EDITED = True\nsum(range({work}))\n")  # With no edit it would pass as identical.
        timed = ["-m", "benchlog", "time", "--json", "--repeats", "5", "--", "bash", "-c", COMMAND]
        return float(json.loads(python(timed, {}).printed)[0]["value"])

    start_up = median(seconds(0) / seconds(WORK) for _ in range(15))
    return round(WORK * (1 + 0.1 / (1 - start_up)))


def alarms(work: int) -> int:
    Path("work.py").write_text(f"sum(range({work}))\n")
    checks = [python(["-m", "benchlog", "run", "--against", "HEAD", "--json"], {}) for _ in range(TRIALS)]
    results = [json.loads(check.printed)["results"] for check in checks]
    walls = [each for found in results for each in found if each["metric"] == "command_wall"]
    print(
        f"  {work / WORK - 1:.1%} more work: the median trial saw {median(each['change'] for each in walls):+.1%} "
        f"in {median(each['runs'] for each in walls):g} pairs and {median(each.seconds for each in checks):.0f} s"
    )
    return sum(any(each["verdict"] == "regressed" for each in found) for found in results)


def main() -> None:
    targets = Targets("A/B under a load that comes and goes")
    with in_new_repository(), ExitStack() as stack:
        commit({"benchlog.yaml": json.dumps(CONFIG), "work.py": f"sum(range({WORK}))\n"})
        more = slower_work()
        stack.enter_context(load_in_spells())
        targets.at_most(f"alarms in {TRIALS} on identical code", alarms(WORK), 1)
        targets.at_least(f"alarms in {TRIALS} on a command that is 10% slower", alarms(more), 16)
    targets.finish()


if __name__ == "__main__":
    main()
