"""How long a small recording program takes from start to exit, beside one that only loads InfluxDB's client.

tinygrad's `extra/bench_log.py` loads that client to deliver. Each execution has a new store, as on a throwaway runner.
"""

from contextlib import chdir
from pathlib import Path
from statistics import median

from benchmarks.harness import Targets, python, scratch

PROGRAM = "import benchlog\nwith benchlog.WallTimeEvent('step'): pass"
PEER = "import influxdb_client_3"
TURNS = 21
CASES = {"no benchlog.yaml": "", "a benchlog.yaml": "machines: {a: b}\nrules: [{min_change: 2%}, {warmup: 1}]"}


def main() -> None:
    targets = Targets("A small recording program")
    for case, config in CASES.items():
        with scratch() as folder, chdir(folder):
            if config:
                Path("benchlog.yaml").write_text(config)
            turns = []
            for turn in range(TURNS):
                env = {"BENCHMARK_LOG": "small", "BENCHLOG_DIR": f"store-{turn}", "PYTHONDONTWRITEBYTECODE": ""}
                turns.append([python(["-c", code], env).seconds for code in (PROGRAM, PEER)])
        ours, theirs = map(median, zip(*turns, strict=True))
        print(f"  {case}: {ours * 1000:.0f} ms, and the peer {theirs * 1000:.0f} ms")
        targets.at_most("× the peer's time", median(ours / theirs for ours, theirs in turns), 1)
    targets.finish()


if __name__ == "__main__":
    main()
