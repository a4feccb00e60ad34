"""Feeds the store's series to analysis: the check of a commit, the changes of a ref, the comparison of two sides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from benchlog.analysis import absence, why
from benchlog.analysis.changes import Change, find_changes
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.judging import comparing as comparison
from benchlog.judging import lineage
from benchlog.judging.lineage import Git
from benchlog.judging.rules import Check, Result, missing, result
from benchlog.model.kernels import KernelTable
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey, by_commit, points_of
from benchlog.model.text import short
from benchlog.store import history, reading
from benchlog.store.database import Store
from benchlog.store.history import HistoryRange
from benchlog.store.reading import Selection

WARMUP_COST = ".warmup_cost"
"""Ends the name of the series of a metric's warm-up costs."""


def check(store: Store, git: Git, config: Config, commit: str, selection: Selection, base: str = "") -> Check:
    """An empty `commit` stands for runs that have none; each benchmark's newest is then judged."""
    return _check(store, git, config, commit, *latest_work(history.runs_of(store, commit, selection)), selection, base)


def check_runs(store: Store, git: Git, config: Config, runs: list[Run]) -> Check:
    """Only these runs of their commit. Its earlier ones join the baseline: a nightly suite may find no new one."""
    commit, began = runs[-1].commit, min(run.time for run in runs)
    earlier = [run for run in history.runs_of(store, commit) if run.time < began] if commit else []
    return _check(store, git, config, commit, runs, earlier, Selection(), "")


def _check(
    store: Store,
    git: Git,
    config: Config,
    commit: str,
    runs: list[Run],
    earlier: list[Run],
    selection: Selection,
    base: str,
) -> Check:
    found = lineage.find_base(store, git, commit, runs, base, config.base)
    past, judged = found.past, {run.id for run in runs}
    present = points_of(runs)
    committed = points_of(run for run in earlier if commit and not run.dirty and run.ref == past.ref)

    def history_of(key: SeriesKey) -> list[Point]:
        most = history.MOST_RUNS if config.rule(*key).high_sd is None else None
        return [each for each in history.points(store, key, past, most) if each.run_id not in judged] + committed.get(
            key, []
        )

    cases = [case for key, points in present.items() for case in _cases(key, history_of(key), points, config)]
    head = runs[-1].head if runs else ""
    results = [result(key, old, new, config.rule(*key), len(cases), head) for key, old, new in cases]
    results = [_explained(store, each, old, new) for each, (_, old, new) in zip(results, cases, strict=True)]
    results = _with_caveats(results, runs)
    recent = history.recent_series(store, selection, past, absence.RECENT_COMMITS) if commit else []
    for key, reason in _absences(recent, present, runs).items():
        results.append(missing(key, history_of(key), config.rule(*key), reason))
    if not results:
        what = f"the commit {short(commit)} has" if commit else "there are"
        raise BenchlogError(f"{what} no runs to check; run the benchmarks with BENCHMARK_LOG set, or give --commit.")
    notes = [found.assumed] if found.assumed else []
    return Check(commit, past.ref, past.last, any(run.dirty for run in runs), sorted(results, key=Result.rank), notes)


def latest_work(all_runs: Iterable[Run]) -> tuple[list[Run], list[Run]]:
    """Of one commit's runs, those of the tree as each benchmark last saw it, and those of other edits."""

    def series(run: Run) -> tuple[str, str, str]:
        return run.benchmark, run.device, run.machine

    def tree(run: Run) -> object:
        return (run.dirty, run.edits) if run.commit else run.id

    runs = [run for run in all_runs if run.metrics or run.status != "ok"]  # Not those that only drew or inspected.
    latest = {series(run): tree(run) for run in runs}
    is_latest = [tree(run) == latest[series(run)] for run in runs]
    return [r for r, it in zip(runs, is_latest, strict=True) if it], [
        r for r, it in zip(runs, is_latest, strict=True) if not it
    ]


def _cases(
    key: SeriesKey, old: list[Point], new: list[Point], config: Config
) -> Iterator[tuple[SeriesKey, list[Point], list[Point]]]:
    yield key, old, new
    if config.rule(*key).check_warmup_cost and new[-1].unit == "s":
        old, new = ([replace(point, value=point.warmup_cost or 0.0) for point in side] for side in (old, new))
        yield key._replace(metric=key.metric + WARMUP_COST), old, new


def _explained(store: Store, found: Result, old: list[Point], new: list[Point]) -> Result:
    if not old:
        return found
    found = replace(found, against=(old[-1].run_id, new[-1].run_id))
    if found.judgement.verdict != "regressed":
        return found
    at_level = [point for commit in by_commit(old)[-min(found.judgement.history, 3) or -1 :] for point in commit]
    before, after = (
        _with_lines(store, [reading.by_id(store, each.run_id) for each in side[-5:]]) for side in (at_level, new)
    )
    if (event := why.event_of(found.key.metric, after[-1])) is None:
        return found
    if found.key.metric.endswith(WARMUP_COST):
        return replace(found, why=why.explain_warmup(event, before, after))
    # A count or a size that moved does not make a change of time clear.
    return replace(found, why=why.explain(event, before, after, found.unit not in ("", "B") or None))


def _with_lines(store: Store, runs: list[Run]) -> list[Run]:
    """Give kernels their source lines from any inspection of the same commit, which may be a run of its own."""
    lines = {
        kernel.id: kernel.line
        for commit in {run.commit for run in runs if run.commit and run.kernel_tables}
        for inspection in history.inspections_of(store, commit)
        for kernel in inspection.kernels
    }

    def placed(table: KernelTable) -> KernelTable:
        return replace(table, kernels=tuple(replace(k, line=k.line or lines.get(k.id, "")) for k in table.kernels))

    return [replace(run, kernel_tables=tuple(map(placed, run.kernel_tables))) for run in runs]


def _with_caveats(results: list[Result], runs: Sequence[Run]) -> list[Result]:
    notes: dict[SeriesKey, dict[str, str]] = {}
    for run in runs:
        for metric in run.metrics:
            own = notes.setdefault(SeriesKey(run.benchmark, metric.name, run.device, run.machine), {})
            if run.conditions:
                own["machine"] = f"the machine was {run.conditions}"
            if metric.caveat and metric.n > 1:
                own["samples"] = f"within the run: {metric.caveat}"
    return [replace(each, notes=(*each.notes, *notes.get(each.key, {}).values())) for each in results]


def _absences(
    recent: list[set[SeriesKey]], present: dict[SeriesKey, list[Point]], runs: Sequence[Run]
) -> dict[SeriesKey, str]:
    found = dict.fromkeys(absence.absent(recent, present), "it reported for earlier commits, and not for this one")
    succeeded = {(run.benchmark, run.device) for run in runs if run.status == "ok"}
    for run in runs:
        if (run.benchmark, run.device) not in succeeded:
            usual = [key for key in found if (key.benchmark, key.device) == (run.benchmark, run.device)]
            own = [
                SeriesKey(run.benchmark, name, run.device, run.machine)
                for name in [m.name for m in run.metrics] or [""]
            ]
            found |= dict.fromkeys(usual or own, f"its run is marked {run.status}")
    return found


def changes(store: Store, config: Config, selection: Selection, ref: str) -> list[Change]:
    """Oldest first. Muted series are left out."""
    found = [change for key in history.keys(store, selection, ref) for change in changes_of(store, config, key, ref)]
    return sorted(found, key=lambda change: (change.first.commit_time, change.key))


def changes_of(store: Store, config: Config, key: SeriesKey, ref: str) -> list[Change]:
    rule = config.rule(*key)
    points = [] if rule.mute else history.points(store, key, HistoryRange(ref), None)
    return find_changes(key, points, rule.min_change) if points else []


def side(store: Store, git: Git, name: str, selection: Selection) -> list[Run]:
    """The `ok` runs of a commit, a ref or a run id."""
    ids = history.beginning_with(store, "id", name) if name else []
    commit = lineage.find_commit(store, git, name) if name and ids != [name] else None
    if commit is not None:
        found = latest_work([run for run in history.runs_of(store, commit, selection) if commit or run.ref == name])[0]
    elif len(ids) == 1:
        found = [reading.by_id(store, ids[0])]
    else:
        problem = "more than one run's id begins with" if ids else "no commit, ref or run id is"
        raise BenchlogError(f'{problem} "{name}"; "benchlog show" lists the runs, and "benchlog pull" fetches more.')
    if not (succeeded := [run for run in found if run.status == "ok"]):
        raise BenchlogError(f'"{name}" has no ok run to compare; "benchlog show" lists the runs.')
    return succeeded


def compare(store: Store, before: list[Run], after: list[Run], ref: str) -> comparison.Comparison:
    """The noise of each series comes from its history on `ref`, less the two sides."""
    sides = {run.id for run in (*before, *after)}

    def history_of(key: SeriesKey) -> list[Point]:
        return [point for point in history.points(store, key, HistoryRange(ref)) if point.run_id not in sides]

    return comparison.compare(_with_lines(store, before), _with_lines(store, after), history_of)
