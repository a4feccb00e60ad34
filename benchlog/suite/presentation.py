"""A benchmark's summary and visualization: the user's commands, or else benchlog's own. Neither can fail a run."""

import json
import time
import warnings
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.judging import lineage
from benchlog.model import export
from benchlog.model.redaction import redacted
from benchlog.model.series import Point, SeriesKey, direction
from benchlog.model.suites import Outcome, Stage
from benchlog.model.text import amount, printable, short
from benchlog.stages.stage_runner import StageRunner
from benchlog.stages.suite_variants import Variant
from benchlog.store import listings, run_reader, series_history
from benchlog.store.database import Store

_LONGEST_SUMMARY = 1500
_CHARTED_RUNS = 90


def present(runner: StageRunner, variant: Variant, outcome: Outcome) -> None:
    about, output = variant.about, runner.output_of(variant)
    outcome.stages = [stage for stage in outcome.stages if stage.name not in ("summary", "visualization")]
    env = {"BENCHLOG_RUNS": str(output.with_name("runs.jsonl"))}
    try:
        if about.summary or about.visualization:
            with runner.workspace.reading() as store:
                write_export(store, outcome.runs, Path(env["BENCHLOG_RUNS"]))
        if about.summary:
            outcome.summary = (runner.stage(variant, "summary", outcome, env) or "")[-_LONGEST_SUMMARY:]
        if about.visualization:
            runner.stage(variant, "visualization", outcome, env)
        else:
            outcome.stages.append(_chart(runner, variant, outcome, output / "history.png"))
    except (BenchlogError, OSError) as error:
        outcome.stages.append(Stage("visualization", "failed", note=str(error)))
    outcome.images = [str(path.relative_to(runner.kept)) for path in sorted(output.glob("*.png"))]


def write_export(store: Store, ids: Iterable[str], path: Path) -> None:
    with path.open("w") as file:
        for run in run_reader.with_ids(store, ids, with_samples=True):
            file.writelines(f"{json.dumps(line)}\n" for line in export.lines(redacted(run)))


def _chart(runner: StageRunner, variant: Variant, outcome: Outcome, path: Path) -> Stage:
    if not find_spec("matplotlib"):
        return Stage("visualization", "skipped", note="images need matplotlib")
    start = time.monotonic()
    with runner.workspace.reading() as store:
        series = {}
        for run in run_reader.with_ids(store, outcome.runs[-1:]):
            span = lineage.whole_ref(runner.workspace.sources(store), run.ref)
            for metric in listings.metrics(store, run.benchmark, span, variant.about.metric)[:1]:
                key = SeriesKey(run.benchmark, metric, run.device, run.machine)
                series[key] = series_history.points(store, key, span, _CHARTED_RUNS)
    for key, points in series.items():
        if points:
            _draw_history(f"{key.benchmark}: {key.metric}", points, path)
            return Stage("visualization", "ok", time.monotonic() - start)
    return Stage("visualization", "failed", note="it has no value of its main metric")


def _draw_history(title: str, points: Sequence[Point], path: Path) -> None:
    from matplotlib.figure import Figure  # It is optional, and slow to import.
    from matplotlib.ticker import MaxNLocator

    def text(words: str) -> str:
        return printable(words)[:100].replace("$", r"\$")  # Matplotlib reads what is between two as mathematics.

    def commit(place: float, _: object) -> str:
        return text(short(points[int(place)].commit)) if place in range(len(points)) else ""

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([point.value for point in points], marker="o", markersize=3, color="#0072b2")
    better = direction([point.better for point in points])
    axes.set_title(
        text(title) if better == "unknown" else f"{text(title)} ({better} is better)", loc="left", fontsize=11
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(commit)
    axes.yaxis.set_major_formatter(lambda value, _: text(amount(value, points[-1].unit)))
    axes.grid(axis="y", color="#e5e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings(action="ignore"):  # Of letters that its font lacks.
        figure.savefig(path, dpi=110)
