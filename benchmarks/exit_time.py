"""How long a small recording program takes from start to exit, beside an earlier release in the same run.

The argument is that release's commit. Each execution has a new store, as on a throwaway runner.
"""

import sys
from pathlib import Path
from statistics import median

from benchmarks.harness import RELEASE, Targets, python, scratch, unpack_release

PROGRAM = "import os; os.chdir(os.environ['FOLDER'])\nimport benchlog\nwith benchlog.WallTimeEvent('step'): pass"
TURNS = 21
CASES = {"no benchlog.yaml": "", "a benchlog.yaml": "machines: {a: b}\nrules: [{min_change: 2%}, {warmup: 1}]"}


def main(release: str = RELEASE) -> None:
    targets = Targets(f"A small recording program, against {release}")
    with scratch() as folder:
        earlier = unpack_release(folder, release)
        for number, (case, config) in enumerate(CASES.items()):
            (project := folder / str(number)).mkdir()
            if config:
                (project / "benchlog.yaml").write_text(config)
            turns = []
            for turn in range(TURNS):
                env = {"BENCHMARK_LOG": "small", "FOLDER": str(project), "PYTHONDONTWRITEBYTECODE": ""}
                stores = [str(project / f"{side}-{turn}") for side in ("ours", "theirs")]
                sides = zip((Path.cwd(), earlier), stores, strict=True)
                turns.append(
                    [
                        python(["-c", PROGRAM], env | {"PYTHONPATH": str(code), "BENCHLOG_DIR": store}).seconds
                        for code, store in sides
                    ]
                )
            print(f"  {case}: {median(ours for ours, _ in turns) * 1000:.0f} ms")
            targets.at_most("× the release's time", median(ours / theirs for ours, theirs in turns), 1)
    targets.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
