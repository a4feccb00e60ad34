"""A team's store for the board's tests: 30 benchmarks on 3 machines, and one of them with 400 runs on each."""

from datetime import UTC, datetime, timedelta
from hashlib import sha1
from random import Random

from benchlog.model.kernels import Inspection, Kernel, SourceLine
from benchlog.model.plain import plain

MACHINES = ("red", "green", "blue")
LAST = 399
FIRST_OF_MOST = LAST - 35
OPEN, FIXED, FIX, ACCEPTED = LAST - 8, LAST - 26, LAST - 18, LAST - 14
NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
"""The browser's clock."""


def commit(number):
    return sha1(f"commit {number}".encode()).hexdigest()


def run_id(benchmark, machine, number):
    return sha1(f"{benchmark} {machine} {number}".encode()).hexdigest()[:32]


CONFIG = f"""
benchmarks:
  gpt2: {{title: GPT-2}}
  zip: {{matrix: {{N: [1, 2, 4]}}, baseline: {{N: 1}}}}
rules:
  - {{benchmark: known, accept: "{commit(ACCEPTED)[:8]}"}}
deadlines:
  Soon: {(NOW + timedelta(minutes=49, seconds=30)).isoformat()}
  Tokyo: 2027-03-01T02:00:00+09:00
"""
NAMES = [
    "gpt2",
    "rate",
    "memory",
    "sort",
    "crash",
    "merged",
    "fixed",
    "known",
    "steps",
    "zip[N=1]",
    "zip[N=2]",
    "zip[N=4]",
]
NAMES += [f"calm-{number}" for number in range(30 - len(NAMES))]


def factor(name, machine, number):
    """How many times its usual time a benchmark takes."""
    if number == LAST and (name in ("gpt2", "rate") or (name, machine) == ("sort", "green")):
        return {"gpt2": 1.21, "rate": 1 / 0.46, "sort": 1.5}[name]
    if (name, number) == ("gpt2", LAST - 1):
        return 1.4  # A spike, against which the regression after it is an improvement.
    if name == "steps":
        return 1.3 ** (number // 40 % 2)
    if name.startswith("zip"):
        return {
            "zip[N=1]": 0.1 if number > LAST - 3 else 1,
            "zip[N=2]": 0.5,
            "zip[N=4]": 0.025 if number > LAST - 3 else 0.25,
        }[name]
    is_slow = {"merged": number >= OPEN, "fixed": FIXED <= number < FIX, "known": number >= ACCEPTED}.get(name)
    return 1.3 if is_slow else 1


def lines():
    """At the last commit `blue` has not reported yet, and `crash` has failed on `green`."""
    random = Random(0)
    for number in range(LAST + 1):
        at = NOW.timestamp() - 3600 * 24 * (LAST - number) - 7200
        for machine in MACHINES[: 2 if number == LAST else 3]:
            for place, name in enumerate(NAMES if number >= FIRST_OF_MOST else ["steps"]):
                if name == "zip[N=2]" and number > LAST - 3:
                    continue
                about = {"id": run_id(name, machine, number), "benchmark": name, "machine": machine, "device": "CPU"}
                about |= {"commit": commit(number), "ref": "main", "run": str(1000 + number), "commit_time": at}
                about |= {"time": at + 60 + place, "knobs": {"BEAM": "4"} if factor(name, machine, number) > 1 else {}}
                seconds = (
                    0.1 * factor(name, machine, number) * (1 if name.startswith("zip") else random.gauss(1, 0.002))
                )
                if (name, machine, number) == ("crash", "green", LAST):
                    yield about | {"format": 1, "status": "failed"}
                elif name == "rate":
                    yield about | {"metric": "tokens", "value": 1 / seconds, "unit": "tok/s", "better": "higher"}
                else:
                    yield about | {"metric": "step_wall", "value": seconds}
                if name == "memory":
                    yield about | {"metric": "step_peak_memory", "value": 2**30 * (1 + (number == LAST)), "unit": "B"}
    for number in (1, 2):
        curve = {"title": "Training", "series": "loss", "steps": [0, 1], "values": [3, number]}
        yield {"id": f"drawn-{number}", "benchmark": "train", "ref": "main", "time": 1e9 + number, "curves": [curve]}
    yield {"id": "inspected", "benchmark": "train", "ref": "main", "time": 1e9, "inspections": plain(inspections())}


def inspections():
    source = tuple(SourceLine(n, f"    x = layer{n}(x)", ("add",), (f"k{n}",), 0.001) for n in range(1, 151))
    kernels = tuple(Kernel(f"k{n}", f"E_{n}", "compute", 1, n / 1e3, 8, 8) for n in range(1, 151))
    return [
        Inspection("forward", file, 1, source[:size], kernels[:size], {}) for file, size in (("a.py", 2), ("b.py", 150))
    ]
