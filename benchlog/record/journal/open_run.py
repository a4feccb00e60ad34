"""Writes a run's identity into the journal, and updates it when the program opens a device or sets knobs."""

import os
import platform
import sys
import uuid
from collections.abc import Mapping
from typing import Literal

from benchlog.record import __version__, clock, launch, probe
from benchlog.record.journal.process_tree import ProcessTree, Rank, rank_of
from benchlog.record.journal.writer import Note, Writer
from benchlog.record.run_identity import identify, identity_in

TestStatus = Literal["ok", "failed", "interrupted", "discarded"]
"""A skipped test is "discarded", and leaves no run."""
_LIBRARIES = ("numpy", "torch", "jax")


def run_id(tree: ProcessTree, benchmark: str) -> str:
    """Return the id of a benchmark's run.

    Every process of the tree derives the same id, with no need to talk to the others.
    """
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{tree.id}/{benchmark}"))


class OpenRun:
    """This process's share of the run of one benchmark."""

    def __init__(self, writer: Writer, tree: ProcessTree, benchmark: str, env: Mapping[str, str] | None = None) -> None:
        """Begin a run in the journal.

        When the run measures another command and not this process, `env` is that command's environment.
        """
        began = round(clock.now(), 6)
        self.id = run_id(tree, benchmark)
        self.benchmark = benchmark
        self.writer = writer
        if env is None:
            self._env: Mapping[str, str] = os.environ
            self.rank, identity = rank_of(os.environ), identify(tree.root)
        else:
            self._env = env
            self.rank, identity = None, identity_in(tree.root, env)
        self._knob_names = launch.knob_names(self._env)
        self._device = self._env.get("BENCHLOG_DEVICE", "").strip()
        self.knobs: dict[str, str] = {}
        """Those that the program has set from code. They outrank variables of the same name."""
        self._seen: list[Note] = []
        self.is_over = False
        """Whether only totals are still to come. The device and knobs in force by then may be another run's."""
        self._declare("run", benchmark=benchmark, time=began, identity=identity)
        if counting := self._env.get("BENCHLOG_COUNTING"):
            self.note_counter(counting.partition(":")[0])
        self.observe()

    def observe(self) -> None:
        """Note the device, knobs and versions if they are new to this run."""
        self.observed = clock.perf_counter()
        if self.is_over:
            return
        knobs = launch.knobs_in_force(self._knob_names, self._env)
        if self.rank:
            knobs["WORLD_SIZE"] = str(self.rank.world_size)
        state: Note = {
            "device": self._device or probe.current.device(),
            "knobs": knobs | self.knobs,
            "versions": self._versions(),
        }
        if conditions := probe.current.conditions():
            state["conditions"] = " and ".join(sorted(conditions))
        self._declare_once("state", **state)

    def set_knob(self, name: str, value: str) -> None:
        if self.knobs.get(name) != value:
            self.knobs[name] = value
            self._declare("state", device="", knobs={name: value}, versions={})

    def note_rank(self, number: int, world_size: int) -> None:
        """Make this process a rank, whose launcher has not said so in the usual variables. Lightning's does not."""
        if self.rank is None and world_size > 1:
            self.rank = Rank("", number, world_size, world_size)
            self.observe()

    def note_dependencies(self, versions: Mapping[str, str]) -> None:
        """Add the packages and libraries that the process has loaded. A library's own word on its version stays."""
        known = self._versions()
        added = {name: version for name, version in versions.items() if name not in known}
        self._declare_once("state", device="", knobs={}, versions=known | added)

    def note_counter(self, name: str) -> None:
        """Mark the run as one that counts instructions. The store then keeps none of its times."""
        self._declare_once("counter", name=name)

    def note_test(self, status: TestStatus, knobs: Mapping[str, str]) -> None:
        """Mark the run as a test's, which has a status of its own. The last such note counts."""
        self._declare("test", status=status, knobs=dict(knobs))

    def note_new_attempt(self) -> None:
        """Withdraw what all processes have recorded of this test so far."""
        self._declare("test", status="interrupted", knobs={}, since=clock.now())

    def _declare(self, kind: str, **fields: object) -> None:
        self.writer.declare({"kind": kind, "id": self.id, **fields})

    def _declare_once(self, kind: str, **fields: object) -> None:
        if fields not in self._seen:
            self._seen.append(fields)
            self._declare(kind, **fields)

    def _versions(self) -> dict[str, str]:
        versions = {"python": platform.python_version(), "benchlog": __version__}
        if sys.implementation.name == "pypy":
            versions["pypy"] = ".".join(map(str, sys.implementation.version[:3]))
        if "t" in getattr(sys, "abiflags", ""):
            versions["free-threading"] = "1"
        if self._env is os.environ:  # What a runner has loaded says nothing of its command's libraries.
            for name in _LIBRARIES:
                if version := getattr(sys.modules.get(name), "__version__", None):
                    versions[name] = str(version)
        return versions | probe.current.versions()
