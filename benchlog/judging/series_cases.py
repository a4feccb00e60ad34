"""Chooses the runs that are judged, and makes a case of each series."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from benchlog.analysis.levels import SHORTEST_LEVEL
from benchlog.analysis.scale import middle
from benchlog.config.settings import Rule
from benchlog.judging import training_figures
from benchlog.judging.sources import Sources
from benchlog.model import asv_names, statistics, units
from benchlog.model.metric_names import PHASES
from benchlog.model.outputs import Output
from benchlog.model.pytest_names import is_side_figure
from benchlog.model.runs import COMMAND, UNKNOWN, Better, Metric, Run, is_instruction_count, mean_the_same
from benchlog.model.series import SITTING_GAP, Point, SeriesKey, by_commit, direction, in_unit
from benchlog.model.verdicts import MIN_HISTORY, TOLERANCE, TOLERANCE_OF_TAILS
from benchlog.store import run_reader, series_history
from benchlog.store.series_history import HistoryRange

WARMUP_COST = ".warmup_cost"
"""Ends the name of the series of a metric's warm-up costs."""
MOST_HISTORY = 100
"""Commits of a series that a test looks back on."""
_MOST_OUTPUTS = 3

Measurement = tuple[Run, Metric]


@dataclass(frozen=True)
class Case:
    """All that is needed to judge one series."""

    key: SeriesKey
    rule: Rule
    measurements: list[Measurement]
    """Of the side that is judged, oldest first."""
    history: list[Point]
    """Of the base, oldest first."""
    before: Sequence[Measurement] = ()
    """Of the other side, in a comparison or in pairs."""
    is_warmup_cost: bool = False
    unlike: int = 0
    """How many points of a total are not in `history`, since their runs compiled another number of kernels."""
    has_direction: bool = True
    """If nothing says which way is better, its metrics' `better` opposes the move, so that any move is tested."""
    base_outputs: Sequence[Output] = ()
    """For an output, what the runs of the history's last commit gave."""

    @property
    def direction(self) -> Better:
        return self.metric.better if self.has_direction else "unknown"

    @property
    def run(self) -> Run:
        return self.measurements[-1][0]

    @property
    def metric(self) -> Metric:
        return self.measurements[-1][1]

    @property
    def is_count(self) -> bool:
        return is_instruction_count(self.metric.name, self.metric.unit, self.metric.better)

    @property
    def is_total(self) -> bool:
        return self.metric.name in PHASES

    @property
    def tolerance(self) -> float:
        is_tail = statistics.split(self.metric.name)[1] in statistics.OF_SINGLE_CALLS or self.is_warmup_cost
        is_rough = is_tail or self.is_side_figure or self._is_of_few_blocks_on_cpu()
        return self.rule.tolerance or (TOLERANCE_OF_TAILS if is_rough else TOLERANCE)

    def _is_of_few_blocks_on_cpu(self) -> bool:
        """Say whether it is a kernel figure of a few watched blocks, beside a wall time of all the other blocks."""
        if self.metric.kind not in ("kernel", "gflops") or self.run.device != "CPU":
            return False
        return any(own.name == f"{self.metric.event}_wall" and own.n > self.metric.n for own in self.run.metrics)

    @property
    def is_side_figure(self) -> bool:
        return is_side_figure(self.key.benchmark, self.metric.name)

    def as_recorded(self) -> "Case":
        """Return the case under the name that its program gives when it is run again."""
        measurements = [(run.as_recorded(), metric) for run, metric in self.measurements]
        return replace(self, key=self.key._replace(benchmark=self.run.recorded_name), measurements=measurements)


def by_series(runs: Iterable[Run], *, any_status: bool = False) -> dict[SeriesKey, list[Measurement]]:
    """Return the `ok` runs' metrics. Of a series whose unit changed, only those that can be put in its latest unit."""
    series: dict[SeriesKey, list[Measurement]] = {}
    for run in runs:
        if run.status != "ok" and not any_status:
            continue
        for metric in run.metrics:
            series.setdefault(SeriesKey(run.benchmark, metric.name, run.device, run.machine), []).append((run, metric))
    return {key: _in_unit(pairs, pairs[-1][1].unit) for key, pairs in series.items()}


def _in_unit(measurements: Iterable[Measurement], unit: str) -> list[Measurement]:
    converted = ((run, units.metric_in(metric, unit)) for run, metric in measurements)
    return [(run, metric) for run, metric in converted if metric.unit == unit]


def values_of(measurements: Iterable[Measurement]) -> list[float]:
    return [metric.value for _, metric in measurements]


def points_of(measurements: Iterable[Measurement]) -> list[Point]:
    return [Point.of(run, metric) for run, metric in measurements]


def history_of(sources: Sources, key: SeriesKey, span: HistoryRange, without: Container[str] = ()) -> list[Point]:
    """Return a series' points in the range, as far back as a test looks, less the runs whose ids are in `without`."""

    def read(most: int | None) -> list[Point]:
        return [point for point in sources.points(key, span, most) if point.run_id not in without]

    if sources.config.rule(*key).high_sd is not None:
        return _without_cleared(read(None))
    points = read(MOST_HISTORY + 1)  # A comparison takes the noise from those before the last.
    commits = {point.commit for point in points if point.method == points[-1].method and not point.is_cleared}
    if len(commits) == len(points):
        return points  # Each commit has one run, and each run counts.
    return _without_cleared(read(series_history.MOST_RUNS))


def _without_cleared(points: list[Point]) -> list[Point]:
    """Leave out the runs that pairs have cleared, since such a spike says nothing of its commit.

    If commit after commit is cleared, the machine itself has become slower, and those runs are its new level.
    """
    kept: list[Point] = []
    for is_cleared, group in groupby(points, lambda point: point.is_cleared):
        stretch = list(group)
        if not is_cleared or len({point.commit for point in stretch}) >= SHORTEST_LEVEL:
            kept += stretch
    return kept


def cases_of(
    sources: Sources,
    key: SeriesKey,
    measurements: list[Measurement],
    earlier: Iterable[Point],
    before: Sequence[Measurement] = (),
) -> Iterator[Case]:
    """Yield the series' own case, and that of its warm-up's cost if a rule asks for it."""
    unit = measurements[-1][1].unit
    method = measurements[-1][1].method
    alike = [point for point in earlier if point.method == method or mean_the_same(point.method, method)]
    measurements = [pair for pair in measurements if mean_the_same(pair[1].method, method)]
    if version := measurements[-1][0].versions.get(asv_names.VERSION):
        ids = [point.run_id for point in alike]
        outdated = series_history.with_other_version(sources.store, ids, asv_names.VERSION, version)
        alike = [point for point in alike if point.run_id not in outdated]
    if {point.unit for point in alike} != {unit}:
        alike = [point for point in in_unit(alike, unit) if point.unit == unit]
    before = _in_unit(before, unit)
    runs, runs_before = ([run for run, _ in side] for side in (measurements, before))
    rule = training_figures.rule_for(sources.store, sources.config.rule(*key), key.metric, runs, runs_before, alike)
    if key.metric == f"{COMMAND}_cpu" and sources.config.about(key.benchmark).service:
        # It is the client's alone, and varies so much beside a busy server that 30 pairs did not rule out 5%.
        rule = replace(rule, tolerance=rule.tolerance or TOLERANCE_OF_TAILS)
    case = _with_direction(Case(key, rule, measurements, alike, before))
    if case.metric.output:
        rule = replace(case.rule, limit=None, accept_up_to=None, high_sd=None)  # Those are about a value.
        case = replace(case, rule=rule, base_outputs=_last_outputs(sources, case))
    yield _with_like_totals(case) if case.is_total else case
    if case.rule.check_warmup_cost and unit == "s" and not case.is_total:
        key = key._replace(metric=key.metric + WARMUP_COST)
        points = [point._replace(value=point.warmup_cost or 0.0) for point in case.history]
        yield Case(key, sources.config.rule(*key), _as_costs(measurements), points, _as_costs(before), True)


def _last_outputs(sources: Sources, case: Case) -> list[Output]:
    points = [point for runs in by_commit(case.history)[-1:] for point in runs[-_MOST_OUTPUTS:]]
    runs = run_reader.with_ids(sources.store, [point.run_id for point in points])
    found: list[Output] = []
    for metric in (metric for run in runs for metric in run.metrics if metric.name == case.metric.name):
        found += [own for _, own in metric.proof.outputs] if metric.proof else []
        found += [metric.output] if metric.output else []
    return found


def _with_direction(case: Case) -> Case:
    """Return the case with its series' direction on every metric, whatever each run said."""
    better = case.rule.better or case.metric.better
    if better == "unknown":
        earlier = [*case.history, *points_of([*case.before, *case.measurements])]
        better = direction([point.better for point in earlier])
    if better == "unknown":
        reference = values_of(case.before) or [point.value for point in case.history[-MIN_HISTORY:]]
        has_fallen = bool(reference) and middle(values_of(case.measurements)) < middle(reference)
        case, better = replace(case, has_direction=False), "higher" if has_fallen else "lower"
    if all(metric.better == better for _, metric in (*case.before, *case.measurements)):
        return case
    measurements, before = (
        [(run, replace(metric, better=better)) for run, metric in side] for side in (case.measurements, case.before)
    )
    return replace(case, measurements=measurements, before=before)


def _with_like_totals(case: Case) -> Case:
    """Return the case with only the totals that can be compared.

    A cold cache's total is never set against a warm one's. Pairs are left whole: both sides had the same chance.
    """
    method = case.metric.method
    alike = [point for point in case.history if point.method == method]
    own = case.measurements if case.before else [pair for pair in case.measurements if pair[1].method == method]
    return replace(case, measurements=own, history=alike, unlike=len(case.history) - len(alike))


def ended_badly(runs: Sequence[Run], recent: Iterable[Collection[SeriesKey]] = ()) -> list[Run]:
    """Return the runs that did not end well, less those that an `ok` run has made good.

    A retry can land on another machine. It is no retry if both machines ran in one job, or for one of the commits whose
    series are in `recent`.
    """
    succeeded: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        if run.status == "ok":
            succeeded.setdefault((run.benchmark, run.device), []).append(run)
    machines = [{key.machine for key in keys} for keys in recent]

    def makes_good(good: Run, bad: Run) -> bool:
        is_same_job = bool(bad.run) and (good.run, good.attempt) == (bad.run, bad.attempt)
        is_beside = is_same_job or any({good.machine, bad.machine} <= together for together in machines)
        return good.machine == bad.machine or bad.machine == UNKNOWN or not is_beside

    return [
        run
        for run in runs
        if run.status != "ok"
        and not any(makes_good(good, run) for good in succeeded.get((run.benchmark, run.device), ()))
    ]


def _as_costs(measurements: Sequence[Measurement]) -> list[Measurement]:
    return [(run, replace(metric, value=metric.warmup_cost or 0.0)) for run, metric in measurements]


def latest_work(runs: Iterable[Run], working_tree: Callable[[], tuple[str, str]]) -> tuple[list[Run], list[Run]]:
    """Split one commit's runs into those of its latest edit, and those of other edits.

    The latest edit is the one that git finds in the working tree, whatever the clock said when it ran. For a
    benchmark that has not run on that, it is the edit of its last run.
    """

    def benchmark(run: Run) -> tuple[str, str, str]:
        return run.benchmark, run.device, run.machine

    def edit(run: Run) -> object:
        return (run.dirty, run.edits) if run.commit else run.suite_run or run.id

    def has_measured(run: Run) -> bool:
        return bool(run.metrics) or run.status != "ok" or bool(run.not_finite)

    runs = list(filter(has_measured, runs))  # Not those that only drew or inspected.
    latest = {benchmark(run): edit(run) for run in runs}
    if any(run.dirty for run in runs):
        commit, edits = working_tree()
        current = (run for run in runs if (run.commit, edit(run)) == (commit, (bool(edits), edits)))
        latest |= {benchmark(run): edit(run) for run in current}
    chosen = [run for run in runs if edit(run) == latest[benchmark(run)]]
    return chosen, [run for run in runs if edit(run) != latest[benchmark(run)]]


def sittings(measurements: Sequence[Measurement]) -> list[list[Measurement]]:
    """Split a commit's runs by when they were made: in one CI attempt, one suite run, or one after the other."""
    groups = [[measurements[0]]]
    for (previous, _), (run, metric) in pairwise(measurements):
        starter = (run.run, run.attempt, run.suite_run)
        is_same = starter == (previous.run, previous.attempt, previous.suite_run)
        if not is_same or (not any(starter) and run.time - previous.time > SITTING_GAP):
            groups.append([])
        groups[-1].append((run, metric))
    return groups
