"""Says when pairs that show no slowdown could not have seen one. They must then clear nothing."""

from collections.abc import Collection
from dataclasses import replace

from benchlog.analysis.causes.run_differences import differences
from benchlog.judging.paired_series import PairedTest
from benchlog.model import statistics
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import COMMAND, Metric, Run
from benchlog.model.series import slowdown
from benchlog.model.text import amount, listed
from benchlog.model.verdicts import LARGE_CHANGE

# Choices, from a shared machine whose speed varies by a little over 2 times.
_SLOWER_MACHINE = 2.5
_BUSY_MACHINE = 5.0  # It can be in its slow state, and give half of the core to another program.
_LOST_WORKLOAD = 1.5
_RECENT = 20


def shared_difference(test: PairedTest, recorded_base: Run | None, changed_files: Collection[str]) -> str:
    """Name what differs between the recorded runs of the base and the commit, and was the same in the pairs.

    A runner's image and unpinned packages move by themselves. That is let pass only if the commit's run is not slower,
    and the commit changes nothing but Python, so that it cannot be what moved them.
    """
    history = test.history.judgement
    size = slowdown(history.change, test.case.metric.better) or 0
    is_slower = history.suspect or (history.verdict == "new" and size > LARGE_CHANGE)
    if recorded_base is None or not test.rounds or (not is_slower and all(f.endswith(".py") for f in changed_files)):
        return ""
    base, head = (next(run for run in runs if run.benchmark == test.key.benchmark) for runs in test.rounds[-1])
    in_pairs = {(found.kind, found.name) for found in differences(base, head)}
    shared = [
        f"{found.name} ({found.before or 'unset'} in the base's run, {found.after or 'unset'} in this one)"
        for found in differences(recorded_base, test.case.run)
        if (found.kind, found.name) not in in_pairs and found.name != "benchlog"
        if found.kind == "knob" or (found.kind == "version" and found.name in head.versions)
    ]
    if not shared:
        return ""
    return f"both sides had to share {listed(shared, 3)}; pin it in the repository, or run the base again"


def unlike_its_run(test: PairedTest, lost_variables: bool, is_edited: bool) -> str:
    """Say how the pairs' own values are further from what they repeat than a machine's speed can put them.

    `is_edited` says that the base ran another version of the benchmark than its history did.
    """
    case, (source, statistic) = test.case, statistics.split(test.key.metric)
    if statistic in statistics.OF_SINGLE_CALLS:
        # A run's tail has the time that other programs took from it, and pairs leave that out. The median has neither.
        usual = next((metric for metric in case.run.metrics if metric.name == source), case.metric)
        case = replace(case, measurements=[(case.run, usual)], history=[])
    metrics = [round_.metrics(test.key._replace(metric=case.metric.name)) for round_ in test.rounds]
    is_of_session = case.metric.event == COMMAND and any(is_test(run.benchmark) for run in test.rounds[-1].after)
    # A cache or a shortened session changes these.
    if case.is_total or case.is_warmup_cost or case.is_side_figure or is_of_session or case.metric.output:
        return ""
    bases, heads = ([pair[side].value for pair in metrics if pair] for side in (0, 1))
    slower = _LOST_WORKLOAD if lost_variables else _SLOWER_MACHINE
    faster = _LOST_WORKLOAD if lost_variables else _BUSY_MACHINE
    if case.run.conditions:
        faster = float("inf")
    checks = [("this commit", heads, _range_of(case.metric), "its run")]
    if not is_edited and (history := [point.value for point in case.history[-_RECENT:]]):
        checks.append(("the base", bases, history, "its history"))
        if lost_variables:
            del checks[0]  # The run may be a spike, and the history knows better what the work takes.
    up, down = (slower, faster) if case.metric.better == "lower" else (faster, slower)
    for side, now, then, source in checks:
        if now and min(*now, *then) > 0 and (min(now) > up * max(then) or max(now) * down < min(then)):
            figures = [amount(values[0], case.metric.unit) for values in (now, then)]
            return f"{side} gave {figures[0]} when run again and {figures[1]} in {source}, so it may do other work"
    return ""


def _range_of(metric: Metric) -> list[float]:
    return [metric.value, metric.spread.min, metric.spread.p75] if metric.spread else [metric.value]
