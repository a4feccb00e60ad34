"""Step 4: gathers the runs of both sides, and asks `analysis` why they differ."""

from dataclasses import replace

from benchlog.analysis import why
from benchlog.judging.selecting import Case
from benchlog.model.explanations import Explanation
from benchlog.model.kernels import KernelTable
from benchlog.model.runs import Run
from benchlog.model.series import by_commit
from benchlog.store import history, reading
from benchlog.store.database import Store

_BASELINE_COMMITS = 3
_MOST_RUNS = 5  # Of each side, against history. Their median is steady enough, and each has kernel tables to load.


def explain(store: Store, case: Case, commits_at_level: int, has_moved: bool | None) -> Explanation | None:
    """`has_moved` says whether the series' change stands out of its noise. It is None if the noise is unknown."""
    if (event := why.event_of(case.metric, case.run)) is None or not (case.before or case.history):
        return None
    before, after = [run for run, _ in case.before], [run for run, _ in case.measurements]
    if not before:
        commits = by_commit(case.history)[-min(max(commits_at_level, 1), _BASELINE_COMMITS) :]
        ids = [point.run_id for runs in commits for point in runs]
        before, after = list(reading.with_ids(store, ids[-_MOST_RUNS:])), after[-_MOST_RUNS:]
    before, after = _with_lines(store, before), _with_lines(store, after)
    if case.is_warmup_cost:
        return why.explain_warmup(event, before, after)
    is_count_or_size = case.metric.unit in ("", "B")  # That one of those moved does not make a change of time clear.
    return why.explain(event, before, after, None if is_count_or_size else has_moved)


def _with_lines(store: Store, runs: list[Run]) -> list[Run]:
    """Give kernels their source lines from any inspection of the same commit, which may be a run of its own."""
    lines = {
        kernel.id: kernel.line
        for commit in {run.commit for run in runs if run.commit and run.kernel_tables}
        for inspection in history.inspections_of(store, commit)
        for kernel in inspection.kernels
    }

    def placed(table: KernelTable) -> KernelTable:
        kernels = (replace(kernel, line=kernel.line or lines.get(kernel.id, "")) for kernel in table.kernels)
        return replace(table, kernels=tuple(kernels))

    return [replace(run, kernel_tables=tuple(map(placed, run.kernel_tables))) for run in runs]
