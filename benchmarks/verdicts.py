"""How often `check` cries wolf and what it catches, on seeded noise. Constants were tuned on seeds below 1000.

Arguments: another seed, and the number of trials.
"""

import sys
from collections import Counter
from functools import partial
from itertools import product
from multiprocessing import Pool
from random import Random

from benchlog.analysis.history_judgement import Criteria, judge
from benchmarks import noise
from benchmarks.harness import Targets

SEED, TRIALS = 2000, 6000
ALONE, AMONG_30 = Criteria(), Criteria(series=30)
HISTORIES = (10, 30, 100)
SYMMETRIC = ("normal", "bimodal", "autocorrelated")
Case = tuple[str, float, int]


def rates(case: Case, seed: int, trials: int) -> dict[str, float]:
    family, size, length = case
    random = Random(f"{seed} {case}")
    counts: Counter[str] = Counter()
    failed_checks = set()
    for trial in range(trials):
        *values, first, second = noise.series(random, family, size, length + 2)
        history = [[value] for value in values]
        alone = judge(history, [first], ALONE)
        counts["one run"] += alone.verdict == "regressed"
        both = judge(history, [first, second], ALONE)
        counts["two runs"] += both.verdict == "regressed"
        if length != 30:
            continue
        if judge(history, [first], AMONG_30).verdict == "regressed":
            failed_checks.add(trial // 30)
        if family == "normal":
            slow = first * (1 + 6 * size)
            counts["6 sigma"] += judge(history, [slow], ALONE).verdict == "regressed"
            counts["6 sigma of 30"] += judge(history, [slow], AMONG_30).verdict == "regressed"
        counts["detectable"] += judge(history, [first * (1 + (alone.detectable or 0))], ALONE).verdict == "regressed"
        slower = [run * (1 + (both.detectable or 0)) for run in (first, second)]
        counts["detectable twice"] += judge(history, slower, ALONE).verdict == "regressed"
    counts["whole check"] = 30 * len(failed_checks)
    return {name: 100 * count / trials for name, count in counts.items()}


def main(seed: int = SEED, trials: int = TRIALS) -> None:
    targets = Targets(f"Verdicts on {trials:,} series for each noise, size and history, in %")
    cases: list[Case] = list(product(noise.FAMILIES, noise.SIZES, HISTORIES))
    with Pool() as pool:
        found = dict(zip(cases, pool.map(partial(rates, seed=seed, trials=trials), cases, chunksize=1), strict=True))

    def over(rate: str, family: str, lengths: tuple[int, ...] = HISTORIES) -> list[float]:
        return [found[family, size, length][rate] for size in noise.SIZES for length in lengths]

    for family in noise.FAMILIES:
        by_history = ", ".join(f"{length}: {max(over('one run', family, (length,))):.2f}" for length in HISTORIES)
        whole = sum(over("whole check", family, (30,))) / len(noise.SIZES)
        print(f"  {family}: false alarms by history, worst size ({by_history}); checks of 30 that fail: {whole:.1f}")
        if family in SYMMETRIC:
            targets.at_most("false alarms with one run, worst case", max(over("one run", family)), 1)
            targets.at_most("checks of 30 series that fail", whole, 5)
        targets.at_most("false alarms with two runs, worst case", max(over("two runs", family)), 0.5)
        caught = over("detectable", family, (30,)) + over("detectable twice", family, (30,))
        targets.at_least("caught at `detectable` with one run or two, worst case", min(caught), 80)
    for size, (rate, name) in product(noise.SIZES[:2], [("6 sigma", "alone"), ("6 sigma of 30", "among 30 series")]):
        targets.at_least(f"6 sigma caught in normal noise of {size:.0%}, {name}", found["normal", size, 30][rate], 90)
    targets.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
