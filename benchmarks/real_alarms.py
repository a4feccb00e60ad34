"""Alarms on real runs: the digits example unchanged for 20 commits after 10 of history, and then made slower."""

import json
from pathlib import Path

from benchmarks.harness import Targets, python, scratch

EXAMPLE = Path("examples/digits.py")
HISTORY, UNCHANGED = 10, 20


def main() -> None:
    targets = Targets("Alarms on real runs")
    with scratch() as folder:

        def regressions(number: int, script: Path) -> list[str]:
            env = {"BENCHMARK_LOG": "digits", "BENCHLOG_DIR": str(folder / "store"), "STEPS": "100"}
            env |= {"GITHUB_SHA": f"c{number:04}", "GITHUB_REF_NAME": "main"}
            python([str(script)], env)
            results = json.loads(python(["-m", "benchlog", "check", "--no-confirm", "--json"], env).printed)["results"]
            found = [each for each in results if each["verdict"] == "regressed"]
            for each in found:
                print(
                    f"  commit {number}: {each['metric']} {each['change']:+.0%} (detectable: {each['detectable']:.0%})"
                )
            for why in {each["why"]["summary"] for each in found if each["why"]}:
                print(f"    {why}")
            return [each["metric"] for each in found]

        alarms = [bool(regressions(number, EXAMPLE)) for number in range(HISTORY + UNCHANGED)]
        (slower := folder / "slower.py").write_text(EXAMPLE.read_text().replace("256", "512"))
        caught = regressions(HISTORY + UNCHANGED, slower)
    targets.at_most(f"alarms in {UNCHANGED} unchanged commits", sum(alarms[HISTORY:]), 1)
    targets.at_least("layers twice as wide are caught in step_wall", "step_wall" in caught, 1)
    targets.finish()


if __name__ == "__main__":
    main()
