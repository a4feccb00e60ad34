"""Runs a benchmark's command once, with its analysis, and stores what it measured, however it ended."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.importers.patterns import Matcher
from benchlog.model import secrets
from benchlog.model.suites import Outcome, Stage
from benchlog.process import instruction_counts
from benchlog.process.command_recording import MOST_SAMPLES, Recording
from benchlog.process.execution import Ending, Interruption
from benchlog.process.instruction_counts import Counting
from benchlog.record import launch, run_identity
from benchlog.record.journal import process_tree
from benchlog.sides import service
from benchlog.sides.stage_runner import StageRunner, shell
from benchlog.sides.suite_variants import Variant

ENOUGH = "BENCHLOG_ENOUGH"
"""Says after how many samples the command is to be ended. `record/early_end.py` reads it."""
_ENOUGH_FILE = "BENCHLOG_ENOUGH_FILE"


def measure(runner: StageRunner, variant: Variant, outcome: Outcome, under: Sequence[str] = ()) -> bool:
    """Make one run, add its stages and ids to the outcome, and return whether it ended well.

    `under` is a program that is to start the command, such as a profiler.
    """
    with instruction_counts.counting(variant.is_counted) as counter:
        measurement = Measurement(runner, variant, outcome, counter)
        return measurement.finish(measurement.execute(under=under))


class Measurement:
    """One run in two steps, so that the two sides of a pair can execute at the same time."""

    def __init__(
        self, runner: StageRunner, variant: Variant, outcome: Outcome, counter: Counting | None = None
    ) -> None:
        self._runner, self._variant, self._outcome, self._counter = runner, variant, outcome, counter
        about = variant.about
        self._number = sum(stage.name == "run" for stage in outcome.stages) + 1
        own_result = runner.kept / variant.slug / f"result-{self._number}"
        self._result = runner.folder / about.result if about.result else own_result
        self._earlier_result = _signature(self._result)
        self._matcher = Matcher(about.patterns, keeps_not_finite=True)
        self._env = runner.env_of(variant, variant.chosen) | {
            "BENCHMARK_LOG": variant.name,
            "BENCHLOG_RESULT": str(self._result),
            "BENCHLOG_VARIANT": variant.name.removeprefix(variant.entry),
            "BENCHLOG_KNOBS": " ".join([runner.env.get("BENCHLOG_KNOBS", ""), *variant.chosen]),
            **(counter.env if counter else {}),
        }
        if about.service:
            self._env[service.PORT] = str(service.free_port())
        if runner.records_into.folder != runner.workspace.folder:  # It is a side, which runs many times.
            self._env[run_identity.KNOWN] = run_identity.passed_on(str(runner.root), self._env)
        started_by = launch.of_variant(variant.name)
        self._recording = Recording(runner.records_into, variant.name, runner.root, self._env, started_by, variant.cpus)
        self._env[process_tree.VARIABLE] = self._recording.tree.variable(variant.name, self._env)
        self._enough: Path | None = None
        if ENOUGH in self._env:
            self._enough = runner.records_into.folder / f"enough-{self._recording.tree.id}"
            self._env[_ENOUGH_FILE] = str(self._enough)

    def execute(
        self,
        cpus: Sequence[int] = (),
        on_start: Callable[[int], None] | None = None,
        sides: int = 1,
        under: Sequence[str] = (),
    ) -> Ending:
        """Run the command. `on_start` gets each supervisor's pid. Two `sides` have twice the timeout."""
        about, cpus = self._variant.about, cpus or self._variant.cpus
        timeout = sides * (about.timeout or self._runner.workspace.config.suite.timeout)
        if under and self._enough:  # A profiler must outlive the early end, to write what it has.
            under = ["bash", "-c", 'trap "" TERM; exec "$@"', "-", *under, "env", "--default-signal=TERM"]
        start = partial(self._runner.command, "run", cpus=cpus, on_start=on_start, watches_memory=not self._counter)

        def run() -> tuple[Stage, Ending]:
            command: Sequence[str] = [*under, *shell(about.run)]
            if self._counter:
                command = self._counter.start(command)
            env = {name: value for name, value in self._env.items() if name != service.SAMPLES}
            stop = Interruption(self._runner.interruption, self._enough)
            stage, ending, _ = start(command, self._log("run"), env, timeout, stop, on_lines=self._take_lines)
            if self._has_had_enough() and not self._runner.interruption:
                return replace(stage, state="ok", note=""), replace(ending, state="ok", status=0, note="")
            return stage, ending

        if about.service is None:
            stage, ending = run()
        else:
            served, log = replace(about.service, timeout=sides * about.service.timeout), self._log("service")
            env = {name: value for name, value in self._env.items() if name != "BENCHLOG_PROFILE"}
            start_service = partial(start, shell(served.run), log, env, served.timeout + 2 * timeout)
            stage, ending = service.serve(served, env, log, self._runner.interruption, start_service, run)
        self._outcome.stages.append(stage)
        return ending

    def finish(self, ending: Ending) -> bool:
        """Analyse and store the run, and return whether it ended well."""
        recording, stages = self._recording, self._outcome.stages
        recording.add_ending(ending, with_figures=self._variant.asv is None)
        if self._counter and stages[-1].state == "ok":
            try:
                recording.add_count(self._counter.finish([self._variant.about.run], self._env, self._runner.folder))
            except BenchlogError as error:
                stages[-1].state, stages[-1].note = "failed", str(error).removesuffix(".")
        recording.stop_watching()
        is_whole = not self._has_had_enough()  # A job that was ended early has left no results.
        if stages[-1].state == "ok" and self._variant.about.analysis and is_whole:
            stages.append(self._analyse())
        problem = secrets.hide(self._take_results(), self._env)
        if stages[-1].state == "ok" and problem and is_whole:
            stages.append(replace(stages[-1], name="analysis", state="failed", seconds=0, note=problem))
        last = stages[-1]
        if recording.samples > MOST_SAMPLES:
            last.note = f"only its first {MOST_SAMPLES:,} samples are kept. {last.note}".strip()
        try:
            self._outcome.runs += recording.finish(last.state, suite_run=self._runner.all_logs.name)
        except BenchlogError as error:
            stages.append(Stage("analysis", "failed", note=f"{error} The run is kept in its journal"))
        is_good = stages[-1].state == "ok"
        self._outcome.repeats += is_good
        return is_good

    def abandon(self) -> None:
        """End the recording of a command that was never started."""
        self._recording.stop_watching()
        self._recording.finish("interrupted")

    def _log(self, stage: str) -> str:
        return f"{self._variant.slug}/{stage}-{self._number}.log"

    def _has_had_enough(self) -> bool:
        return bool(self._enough and self._enough.exists())

    def _analyse(self) -> Stage:
        about, log = self._variant.about, self._log("analysis")
        command = shell(about.analysis)
        return self._runner.command("analysis", command, log, self._env, about.timeout, on_lines=self._take_lines)[0]

    def _take_lines(self, lines: str) -> None:
        if self._recording.samples <= MOST_SAMPLES:
            for sample in self._matcher.samples(lines):
                self._recording.add(sample)

    def _take_results(self) -> str:
        """Take in the results, and return what is wrong with them, such as that a promised one is absent."""
        about = self._variant.about
        if _signature(self._result) not in (None, self._earlier_result):
            from benchlog.importers import result_file  # It loads every importer, a tenth of a check's start-up.

            try:
                for sample in result_file.samples(self._result):
                    self._recording.add(sample)
            except BenchlogError as error:
                return str(error).removesuffix(".")
        elif about.result:
            return f"it did not write {about.result}; check the command, or take out result"
        if unmatched := [metric for metric in about.patterns if metric not in self._recording.metrics]:
            return f"no line of its output matches the pattern of {', '.join(unmatched)}"
        return ""


def _signature(path: Path) -> tuple[int, int, int] | None:
    """Return what tells a file that this run wrote from one that an earlier run left."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
