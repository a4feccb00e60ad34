"""Measures a variant against its baseline in pairs, as `ab` does, so that its speed-up has an interval."""

import time
from collections.abc import Mapping
from dataclasses import replace

from benchlog.errors import BenchlogError
from benchlog.judging import lineage
from benchlog.model import progress
from benchlog.model.series import SeriesKey
from benchlog.model.suites import Outcome, PairedSpeed, SuiteRun
from benchlog.pairs import ab, plan
from benchlog.sides import stage_runner
from benchlog.sides.stage_runner import StageRunner
from benchlog.sides.suite_variants import Variant
from benchlog.sides.tasks import Task
from benchlog.store import listings, run_reader

_BUDGET = 60.0
"""Seconds for each variant."""


def measure_ready(runner: StageRunner, suite: SuiteRun, variants: Mapping[str, Variant], budget: float | None) -> None:
    """Measure each variant once it and its baseline have run, before another set-up can replace their files.

    A `budget` is shared equally among all the suite's variants that have a baseline.
    """
    baselines = {
        name: baseline
        for name, variant in variants.items()
        if variant.about.baseline and not variant.is_counted
        if (baseline := variant.about.variant_name(variant.entry, variant.about.baseline)) != name
    }
    good = {outcome.benchmark: outcome for outcome in suite.outcomes if outcome.state == "ok"}
    for name, baseline in baselines.items():
        if name not in good or baseline not in good or good[name].against_baseline or runner.interruption:
            continue
        progress.step(f"measuring {name} against {baseline}")
        seconds = budget / len(baselines) if budget else _BUDGET
        try:
            plan.require_fit(max(map(_seconds_of_run, (good[name], good[baseline]))), seconds, len(baselines))
            good[name].against_baseline = _measure(runner, variants[baseline], variants[name], good[name], seconds)
        except BenchlogError as error:
            good[name].against_baseline = PairedSpeed(problem=str(error).removesuffix("."))
        except KeyboardInterrupt:
            return  # The runner knows, and a resumed suite measures it.


def _seconds_of_run(outcome: Outcome) -> float:
    return next((stage.seconds for stage in reversed(outcome.stages) if stage.name == "run"), 0)


def _measure(runner: StageRunner, baseline: Variant, variant: Variant, outcome: Outcome, seconds: float) -> PairedSpeed:
    if stage_runner.setup_variables(baseline) != stage_runner.setup_variables(variant):
        raise BenchlogError("the two have different set-ups, which one working tree cannot hold at once")
    if any(name in variant.about.commands for name in ("BENCHLOG_VARIANT", "BENCHMARK_LOG")):
        raise BenchlogError("its command uses the variant's name, which both sides of a pair share")
    main = _main_metric(runner, variant, outcome)

    def is_main(key: SeriesKey) -> bool:
        return (key.benchmark, key.metric) == (variant.entry, main)

    # The set-up has run. But pairs have a BENCHLOG_DIR and a BENCHLOG_OUTPUT of their own, which lack its files.
    setup = variant.about.setup if "BENCHLOG_" in variant.about.setup else ""
    about = replace(variant.about, precheck="", setup=setup, rerun_setup=True)
    a, b = (Task(replace(each, name=each.entry, about=about)) for each in (baseline, variant))
    logs, deadline = runner.kept / variant.slug / "pairs", time.monotonic() + seconds
    with ab.trial_of(runner.workspace, a, b, logs, deadline, runner.interruption, is_main) as trial:
        ab.settle(trial, label=f"{variant.name} against {baseline.name}: ")
    test = trial.tests[0]
    problem = "" if test.is_judged else test.notes[0]
    if (costs := test.bounds_of_slowdown) is None or min(costs) <= -1:
        return PairedSpeed(main, len(test.rounds), problem=problem or "a value is 0")
    factor, high, low = (1 / (1 + cost) for cost in (test.slowdown, *costs))
    return PairedSpeed(main, len(test.rounds), factor, low, high, test.has_moved, problem)


def _main_metric(runner: StageRunner, variant: Variant, outcome: Outcome) -> str:
    with runner.workspace.reading() as store:
        for run in run_reader.with_ids(store, outcome.runs[-1:]):
            span = lineage.whole_ref(runner.workspace.sources(store), run.ref)
            return next(iter(listings.metrics(store, variant.name, span, variant.about.metric)), "")
    return ""
