"""Finding changes of level, beside Apache Otava, asv and plain PELT, each with its usual settings.

Arguments are github-action-benchmark `data.js` files to plant steps in. A plot of those goes to `.tools/`.
Constants were tuned on other seeds, and on other files than those that docs/figures.md reports.
"""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from pathlib import Path
from random import Random
from statistics import median

import numpy as np
import ruptures
from asv.step_detect import detect_steps
from matplotlib import pyplot
from otava.analysis import compute_change_points

from benchlog.analysis.history_judgement import DEFAULT_MIN_CHANGE
from benchlog.analysis.levels import find_steps
from benchlog.analysis.scale import Scale
from benchmarks import noise
from benchmarks.harness import Targets

LENGTH, WITHIN, EACH, SEED = 200, 5, 20, 2000
Case = tuple[list[float], list[int]]


def sigma_of(values: list[float]) -> float:
    return 1.4826 * median(abs(after - before) for before, after in pairwise(values)) / math.sqrt(2)


def pelt(values: list[float]) -> list[int]:
    """Least squares with the BIC's penalty."""
    found = ruptures.KernelCPD(kernel="linear", min_size=2).fit(np.array(values))
    return list(found.predict(pen=2 * math.log(len(values)) * sigma_of(values) ** 2 + 1e-30))[:-1]


def ours(values: list[float]) -> list[int]:
    scale = Scale.of(values)
    return find_steps(scale.costs(values), scale.distance(DEFAULT_MIN_CHANGE, 0))


FINDERS: dict[str, Callable[[list[float]], list[int]]] = {
    "benchlog": ours,
    "Otava": lambda values: [point.index for point in compute_change_points(values)[0]],
    "asv": lambda values: [step[0] for step in detect_steps(values)[1:]],
    "PELT": pelt,
}


def score(finder: Callable[[list[float]], list[int]], cases: list[Case]) -> tuple[int, int, int, float]:
    """Planted steps found, other points raised, steps planted, and seconds."""
    start = time.perf_counter()
    found = [finder(values) for values, _ in cases]
    seconds = time.perf_counter() - start
    pairs = zip(found, cases, strict=True)
    hits = sum(any(abs(each - step) <= WITHIN for each in points) for points, (_, steps) in pairs for step in steps)
    return hits, sum(map(len, found)) - hits, sum(len(steps) for _, steps in cases), seconds


def generated(length: int, each: int) -> Iterator[Case]:
    for family, size in product(noise.FAMILIES, noise.SIZES):
        random = Random(f"{SEED} {family} {size} {length}")
        for _ in range(each):
            yield noise.planted(random, noise.series(random, family, size, length), size)


def real(path: Path) -> Iterator[Case]:
    """Up to 25 stretches of 100 to 200 runs from one file. Their own changes count as other points."""
    text = path.read_text("utf-8")
    series: dict[tuple[str, str], list[float]] = {}
    for suite, entries in json.loads(text[text.index("{") :].rstrip().rstrip(";"))["entries"].items():
        for bench in (bench for entry in entries for bench in entry["benches"]):
            series.setdefault((suite, bench["name"]), []).append(float(bench["value"]))
    stretches = [values[at : at + LENGTH] for values in series.values() for at in range(0, len(values), LENGTH)]
    usable = [each for each in stretches if len(each) >= LENGTH // 2 and min(each) > 0 and sigma_of(each) > 0]
    random = Random(1000)
    for values in random.sample(usable, min(len(usable), 25)):
        yield noise.planted(random, values, sigma_of([math.log(value) for value in values]))


def plot(cases: list[Case], path: Path) -> None:
    figure, axes = pyplot.subplots(5, 4, figsize=(20, 13), layout="constrained")
    for axis, (values, steps) in zip(axes.flat, cases[:: max(len(cases) // 20, 1)], strict=False):
        axis.semilogy(values, ".", color="gray")
        for step in steps:
            axis.axvline(step, color="orange", linewidth=6, alpha=0.4)
        for found in FINDERS["benchlog"](values):
            axis.axvline(found, color="blue", linewidth=1)
    figure.suptitle("Public CI histories. Orange: planted. Blue: found by benchlog.")
    figure.savefig(path, dpi=80)


def main() -> None:
    targets = Targets("Changes of level")
    cases = list(generated(LENGTH, EACH))
    scores = {name: score(finder, cases) for name, finder in FINDERS.items()}
    f1 = {name: 2 * hits / (hits + others + steps) for name, (hits, others, steps, _) in scores.items()}
    for name, (*_, seconds) in scores.items():
        print(f"  {name}: F1 {f1[name]:.3f} on {len(cases)} series, {seconds / len(cases) * 1000:.2f} ms each")
    targets.at_least("F1", f1["benchlog"], 0.95)
    targets.at_least("× faster than Otava", scores["Otava"][3] / scores["benchlog"][3], 3)
    short, long = (list(generated(length, 2)) for length in (LENGTH, 10 * LENGTH))
    growth = median(score(ours, long)[3] / score(ours, short)[3] for _ in range(7))
    targets.at_most("× the time for 10× the history", growth, 15)

    if cases := [case for name in sys.argv[1:] for case in real(Path(name))]:
        for name, finder in FINDERS.items():
            hits, others, steps, _ = score(finder, cases)
            print(
                f"  {name} on {len(cases)} real stretches: {hits / steps:.0%} of {steps} found, {others} other points"
            )
        plot(cases, Path(".tools/change-points.png"))
    targets.finish()


if __name__ == "__main__":
    main()
