"""`benchlog time` beside hyperfine, in turns, on a short, a sleeping and a busy command."""

import json
import shlex
import subprocess
import sys
from statistics import median

from benchmarks.harness import Targets, python, scratch

TURNS, REPEATS = 60, 3
COMMANDS = (["true"], ["sleep", "0.1"], [sys.executable, "-S", "-c", "sum(range(5_000_000))"])


def main() -> None:
    targets = Targets("Wall time of a command")
    with scratch() as folder:
        for command in COMMANDS:
            turns = []
            for _ in range(TURNS):
                options = ["--warmup", "1", "--repeats", str(REPEATS), "--json", "--", *command]
                ours = json.loads(python(["-m", "benchlog", "time", *options], {"BENCHLOG_DIR": str(folder)}).printed)
                options = ["-N", "--warmup", "1", "--runs", str(REPEATS), "--export-json", str(folder / "theirs.json")]
                subprocess.run(["hyperfine", *options, shlex.join(command)], check=True, capture_output=True)
                turns.append(
                    (ours[0]["value"], json.loads((folder / "theirs.json").read_text())["results"][0]["median"])
                )
            own, theirs = (1000 * median(side) for side in zip(*turns, strict=True))
            print(f"  {shlex.join(command)[-40:]}: {own:.2f} ms, and by hyperfine {theirs:.2f} ms")
            # Turn by turn, since the machine's speed drifts by more than the target.
            apart = 1000 * median(ours - other for ours, other in turns)
            targets.at_most("ms apart", abs(apart), max(0.05 * theirs, 1))
    targets.finish()


if __name__ == "__main__":
    main()
