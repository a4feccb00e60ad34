"""Records a command from outside. The runner is the root process, so whatever the command records joins its run.

It writes an ordinary journal, so the board shows the run live, and it survives the runner's own death.
"""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from benchlog.config.settings import Rule
from benchlog.importers.patterns import Sample
from benchlog.model.runs import COMMAND, Status
from benchlog.model.suites import State
from benchlog.process.execution import Ending
from benchlog.process.instruction_counts import CommandCount
from benchlog.process.telemetry import Watch
from benchlog.record.journal import delivery
from benchlog.record.journal.channel import Channel
from benchlog.record.journal.open_run import OpenRun
from benchlog.record.journal.process_tree import ProcessTree
from benchlog.record.journal.writer import Writer
from benchlog.record.problems import tell
from benchlog.record.values import sign
from benchlog.store import intake
from benchlog.workspace import Workspace

MOST_SAMPLES = 500_000
"""Of one run, from patterns and result files."""


class Recording:
    def __init__(
        self,
        workspace: Workspace,
        benchmark: str,
        root: Path,
        env: Mapping[str, str],
        launch: Mapping[str, object],
        cpus: Sequence[int] = (),
    ) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self.tree = ProcessTree.rooted_here(str(root), str(workspace.folder))
        self._writer = Writer(self.tree)
        self._writer.declare({"kind": "launch", "launch": launch})
        delivery.start_live_sender(self.tree, env)
        self._run = OpenRun(self._writer, self.tree, benchmark, env)
        self._channels: dict[tuple[str, str, str], Channel] = {}
        """By kind, name and series."""
        self._cpu, self._was_killed = 0.0, False
        self._conditions = ""
        self.samples = 0
        self._watch = Watch(self._add_reading, workspace.config.suite.telemetry, cpus)

    @property
    def metrics(self) -> set[str]:
        return {name for kind, name, _ in self._channels if kind != "curve"}

    def add(self, sample: Sample) -> None:
        self.samples += 1
        if not math.isfinite(sample.value):
            self._add({"kind": "not finite", "name": sample.metric}, sign(sample.value))
        elif self.samples <= MOST_SAMPLES:
            self._add_sample(sample)

    def add_ending(self, ending: Ending, with_figures: bool = True) -> None:
        """Note how the command ended, and `with_figures` its own time and memory."""
        self._cpu += ending.all_cpu
        self._was_killed = ending.was_killed
        if with_figures and ending.cpu is not None and ending.peak_memory is not None:
            figures = [
                ("wall", ending.seconds, "s"),
                ("cpu", ending.cpu, "s"),
                ("peak_memory", ending.peak_memory, "B"),
                ("total_memory", max(ending.total_memory, ending.peak_memory), "B"),
            ]
            for kind, value, unit in figures:
                self._add_sample(Sample(f"{COMMAND}_{kind}", value, unit, "lower"), event=COMMAND, measures=kind)

    def add_count(self, count: CommandCount | None) -> None:
        if count is None:
            return
        sample = Sample(f"{COMMAND}_instructions", count.instructions, "instructions", "lower")
        self._add_sample(sample, event=COMMAND, measures="instructions")
        with self._lock:
            self._run.note_counter(count.counter)
            if count.by_function:
                about = {"kind": "attachment", "id": self._run.id, "what": "native", "name": COMMAND}
                self._writer.note(about | {"data": count.by_function})

    def stop_watching(self) -> None:
        self._conditions = self._watch.stop(self._cpu)

    def finish(self, state: State, warmup: int | None = None, suite_run: str = "") -> list[str]:
        """Store the runs, and give their ids. Raises BenchlogError if they have to stay in their journals."""
        status: Status = "interrupted"
        if state == "ok":
            status = "ok"
        elif state == "failed" and not self._was_killed:
            status = "failed"
        for channel in self._channels.values():
            channel.close_buffer()
        self._writer.note({"kind": "end", "status": status, "conditions": self._conditions, "suite_run": suite_run})
        workspace, config = self._workspace, self._workspace.config
        if warmup is not None:
            config = replace(config, rules=(*config.rules, Rule(metric=f"{COMMAND}_*", warmup=warmup)))
        try:
            # The journal stays locked meanwhile, so that no other command takes the runs in first.
            with workspace.writing() as store:
                unsaved = delivery.unsaved(self._writer)
                ids, problems = intake.take_own_tree(store, workspace.journal_folders(), config, self.tree.id, unsaved)
        finally:
            self._writer.close()
        for problem in problems:
            tell(problem)
        return sorted(ids, key=lambda id: id != self._run.id)

    def _add_sample(self, sample: Sample, **details: str) -> None:
        note = {"kind": "metric", "name": sample.metric, "unit": sample.unit, "better": sample.better}
        self._add(note | {"stated": "better"} | details, sample.value)

    def _add_reading(self, title: str, name: str, seconds: float, value: float) -> None:
        self._add({"kind": "curve", "name": title, "series": name}, value, seconds)

    def _add(self, note: Mapping[str, str], value: float, step: float = 0) -> None:
        key = note["kind"], note["name"], note.get("series", "")
        with self._lock:
            if key not in self._channels:
                self._channels[key] = Channel(self._run, dict(note))
            self._channels[key].add(perf_counter(), value, step)
