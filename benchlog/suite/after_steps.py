"""The steps after the benchmarks. The results are in the store before any begins, so none can lose them."""

import sys
import tarfile
import time
from graphlib import TopologicalSorter
from pathlib import Path

from benchlog.config.suite_settings import Step
from benchlog.config.text_files import open_text
from benchlog.errors import BenchlogError
from benchlog.importers.source import ARCHIVED_RUNS
from benchlog.model import progress, secrets
from benchlog.model.suites import Stage, SuiteRun
from benchlog.stages.stage_runner import StageRunner, shell
from benchlog.stages.suite_history import ID, SuiteHistory
from benchlog.stages.suite_variants import slug
from benchlog.suite import presentation

_MOST_VALUES, _LONGEST_VALUE = 20, 300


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
        stage.note = stage.note if stage.state != "ok" else printed.rpartition("\n")[2]
        done(stage)

    if runner.env.get("INFLUXDB_HOST", "").strip():
        own("push")
    if settings.site:
        own("site", str(runner.folder / settings.site))
    try:
        if settings.archive or settings.after:
            with runner.workspace.reading() as store:
                presentation.write_export(store, (id for outcome in suite.outcomes for id in outcome.runs), runs)
        if settings.archive:
            done(_archive(runner.kept, (runner.folder / settings.archive).resolve(), settings.keep))
    except (BenchlogError, OSError) as error:
        done(Stage("archive" if settings.archive else "export", "failed", note=str(error)))
    needs = {
        name: [needed for needed in step.needs if needed in settings.after] for name, step in settings.after.items()
    }
    for name in _in_order(needs):
        states = {stage.name: stage.state for stage in suite.steps}
        if unmet := [needed for needed in settings.after[name].needs if states.get(needed) != "ok"]:
            done(Stage(name, "skipped", note=f"it needs {', '.join(unmet)}"))
        elif not runner.interruption:
            done(_users_step(runner, name, settings.after[name], runs))


def _in_order(needs: dict[str, list[str]]) -> list[str]:
    """Sort the steps into the file's order, as far as their needs allow."""
    sorter, order, ready = TopologicalSorter(needs), [], set[str]()
    sorter.prepare()
    while ready := ready | set(sorter.get_ready()):
        order.append(name := next(step_name for step_name in needs if step_name in ready))
        ready.remove(name)
        sorter.done(name)
    return order


def _users_step(runner: StageRunner, name: str, step: Step, runs: Path) -> Stage:
    values = runner.kept / "after" / f"{slug(name)}.txt"
    values.unlink(missing_ok=True)
    env = runner.env | {"BENCHLOG_REPORT": str(values), "BENCHLOG_RUNS": str(runs)}
    stage = runner.command(name, shell(step.run), f"after/{slug(name)}.log", env, step.timeout)[0]
    if values.is_file():
        with values.open("rb") as file:
            written = secrets.hide(open_text(file).read(1 << 16), env)
        lines = [line.partition(":") for line in written.splitlines() if line.strip()]
        stage.values = {
            title.strip()[:_LONGEST_VALUE]: text.strip()[:_LONGEST_VALUE] for title, _, text in lines[:_MOST_VALUES]
        }
    return stage


def _archive(kept: Path, folder: Path, keep: int) -> Stage:
    start = time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"benchlog-{kept.name}.tar.gz"
    with tarfile.open(new := path.with_suffix(".new"), "w:gz", compresslevel=6) as archive:
        # The runs come first, so that an import need not read through the logs.
        for kept_path in sorted(
            kept.iterdir(), key=lambda kept_path: (kept_path.name != ARCHIVED_RUNS, kept_path.name)
        ):
            archive.add(kept_path, f"{kept.name}/{kept_path.name}")
    new.replace(path)
    ours = sorted(archive for archive in folder.glob("benchlog-*.tar.gz") if ID.fullmatch(archive.name[9:-7]))
    for old in ours[:-keep]:  # With 0, that is none.
        old.unlink()
    return Stage("archive", "ok", time.monotonic() - start, str(path))
