"""Runs what follows the benchmarks: each one's summary and chart, and then the suite's own steps.

The results are in the store before any of this begins, so nothing here can lose them or fail a run.
"""

import json
import os
import sys
import tarfile
import time
import warnings
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from benchlog.config.suite_settings import Step
from benchlog.config.text_files import open_text
from benchlog.errors import BenchlogError
from benchlog.importers.source import ARCHIVED_RUNS
from benchlog.judging import lineage
from benchlog.model import export, progress, secrets
from benchlog.model.redaction import redacted
from benchlog.model.series import Point, SeriesKey, direction
from benchlog.model.suites import Outcome, Stage, SuiteRun
from benchlog.model.text import amount, printable, short
from benchlog.sides.stage_runner import StageRunner, shell
from benchlog.sides.suite_variants import Variant, slug
from benchlog.store import listings, run_reader, series_history
from benchlog.store.suite_history import ID, SuiteHistory

_LONGEST_SUMMARY = 1500
_CHARTED_RUNS = 90
_MOST_VALUES, _LONGEST_VALUE = 20, 300


def present(runner: StageRunner, variant: Variant, outcome: Outcome) -> None:
    """Make a benchmark's summary and visualization, by the user's commands or else benchlog's own."""
    about, output = variant.about, runner.output_of(variant)
    outcome.stages = [stage for stage in outcome.stages if stage.name not in ("summary", "visualization")]
    env = {"BENCHLOG_RUNS": str(output.with_name("runs.jsonl"))}
    try:
        if about.summary or about.visualization:
            _write_export(runner, outcome.runs, Path(env["BENCHLOG_RUNS"]))
        if about.summary:
            outcome.summary = (runner.stage(variant, "summary", outcome, env) or "")[-_LONGEST_SUMMARY:]
        if about.visualization:
            runner.stage(variant, "visualization", outcome, env)
        else:
            outcome.stages.append(_chart(runner, variant, outcome, output / "history.png"))
    except (BenchlogError, OSError) as error:
        outcome.stages.append(Stage("visualization", "failed", note=str(error)))
    outcome.images = [str(path.relative_to(runner.kept)) for path in sorted(output.glob("*.png"))]


def _write_export(runner: StageRunner, ids: Iterable[str], path: Path) -> None:
    with runner.workspace.reading() as store, path.open("w") as file:
        for run in run_reader.with_ids(store, ids, with_samples=True):
            file.writelines(f"{json.dumps(line)}\n" for line in export.lines(redacted(run)))


def _chart(runner: StageRunner, variant: Variant, outcome: Outcome, path: Path) -> Stage:
    if not find_spec("matplotlib"):
        return Stage("visualization", "skipped", note="images need matplotlib")
    start = time.monotonic()
    with runner.workspace.reading() as store:
        for run in run_reader.with_ids(store, outcome.runs[-1:]):
            span = lineage.whole_ref(runner.workspace.sources(store), run.ref)
            for metric in listings.metrics(store, run.benchmark, span, variant.about.metric)[:1]:
                key = SeriesKey(run.benchmark, metric, run.device, run.machine)
                if points := series_history.points(store, key, span, _CHARTED_RUNS):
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
    remark = "" if better == "unknown" else f" ({better} is better)"
    axes.set_title(text(title) + remark, loc="left", fontsize=11)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(commit)
    axes.yaxis.set_major_formatter(lambda value, _: text(amount(value, points[-1].unit)))
    axes.grid(axis="y", color="#e5e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings(action="ignore"):  # Of letters that its font lacks.
        figure.savefig(path, dpi=110)


def run_steps(runner: StageRunner, suite: SuiteRun) -> None:
    settings, history = runner.workspace.config.suite, SuiteHistory(runner.workspace.folder)
    runs = runner.kept / ARCHIVED_RUNS

    def done(stage: Stage) -> None:
        suite.steps.append(stage)
        history.save(suite)
        progress.say(f"{stage.name}: {stage.state}, {stage.seconds:.1f} s")

    def own(*arguments: str) -> None:
        command = [sys.executable, "-P", "-m", "benchlog", *arguments]
        stage, _, printed = runner.command(arguments[0], command, f"after/{arguments[0]}.log", runner.env, None)
        if stage.state == "ok":
            stage.note = printed.rpartition("\n")[2]
        done(stage)

    if runner.env.get("INFLUXDB_HOST", "").strip():
        own("push")
    if settings.site:
        own("site", str(runner.folder / settings.site))
    try:
        if settings.archive or settings.after:
            _write_export(runner, (id for outcome in suite.outcomes for id in outcome.runs), runs)
        if settings.archive:
            done(_archive(runner.kept, (runner.folder / settings.archive).resolve(), settings.keep))
    except (BenchlogError, OSError) as error:
        done(Stage("archive" if settings.archive else "export", "failed", note=str(error)))
    waiting = dict(settings.after)
    while waiting:  # In the file's order, as far as their needs allow. The config has refused a circle.
        name = next(name for name, step in waiting.items() if waiting.keys().isdisjoint(step.needs))
        step, states = waiting.pop(name), {stage.name: stage.state for stage in suite.steps}
        if unmet := [needed for needed in step.needs if states.get(needed) != "ok"]:
            done(Stage(name, "skipped", note=f"it needs {', '.join(unmet)}"))
        elif not runner.interruption:
            done(_users_step(runner, name, step, runs))


def _users_step(runner: StageRunner, name: str, step: Step, runs: Path) -> Stage:
    values = runner.kept / "after" / f"{slug(name)}.txt"
    values.unlink(missing_ok=True)
    env = runner.env | {"BENCHLOG_REPORT": str(values), "BENCHLOG_RUNS": str(runs)}
    stage = runner.command(name, shell(step.run), f"after/{slug(name)}.log", env, step.timeout)[0]
    if values.is_file():
        with values.open("rb") as file:
            written = secrets.hide(open_text(file).read(1 << 16), env)
        lines = [line.partition(":") for line in written.splitlines() if line.strip()][:_MOST_VALUES]
        stage.values = {title.strip()[:_LONGEST_VALUE]: text.strip()[:_LONGEST_VALUE] for title, _, text in lines}
    return stage


def _archive(kept: Path, folder: Path, keep: int) -> Stage:
    start = time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"benchlog-{kept.name}.tar.gz"
    with tarfile.open(new := path.with_suffix(".new"), "w:gz", compresslevel=6) as archive:
        # The runs come first, so that an import need not read through the logs.
        for name in sorted(os.listdir(kept), key=lambda name: (name != ARCHIVED_RUNS, name)):
            archive.add(kept / name, f"{kept.name}/{name}")
    new.replace(path)
    ours = sorted(archive for archive in folder.glob("benchlog-*.tar.gz") if ID.fullmatch(archive.name[9:-7]))
    for old in ours[:-keep]:  # With 0, that is none.
        old.unlink()
    return Stage("archive", "ok", time.monotonic() - start, str(path))
