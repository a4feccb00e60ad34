"""Lists what a suite runs: each variant of each benchmark, in order."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random, SystemRandom

from benchlog.config.suite_settings import Benchmark
from benchlog.errors import BenchlogError
from benchlog.model import secrets
from benchlog.model.text import matches
from benchlog.sides import asv_project
from benchlog.sides.asv_project import AsvSuite
from benchlog.workspace import Workspace

_LONGEST_ASV_SUITE = 7 * 86400  # Each of its benchmarks has a timeout of its own.


@dataclass(frozen=True)
class Variant:
    name: str
    entry: str
    """Its benchmark's name in the file."""
    about: Benchmark
    chosen: Mapping[str, str]
    """Its value of each variable of the matrix."""
    is_active: bool
    is_counted: bool = False
    """Whether its instructions are counted, and its times left out."""
    asv: AsvSuite | None = None
    """Set if it is a whole asv suite, and no entry of benchlog.yaml."""

    @property
    def slug(self) -> str:
        """Its name for a file."""
        return slug(self.name)

    def counted(self, is_counted: bool) -> "Variant":
        if is_counted and self.asv:
            raise BenchlogError("the instructions of an asv suite cannot be counted; leave out --count.")
        # A count would leave out the service's work, so such a benchmark is timed.
        return replace(self, is_counted=is_counted and not self.about.service)

    def is_named_by(self, pattern: str) -> bool:
        return matches(self.name, pattern) or matches(self.entry, pattern)

    @property
    def cpus(self) -> list[int]:
        return sorted({cpu for span in self.about.cpus for cpu in span})


def slug(name: str) -> str:
    """Return a name that is safe for a file. Different names get different ones, even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_=,-]+", "-", name.lower()).strip("-")[:60]
    return safe if safe == name else f"{safe}-{zlib.crc32(name.encode(errors='replace')):08x}".lstrip("-")


def new_seed() -> int:
    return SystemRandom().randrange(10**6)


def has_suite(workspace: Workspace) -> bool:
    return workspace.config.has_suite or asv_project.config_file(workspace) is not None


def variants(workspace: Workspace, only: Sequence[str] = (), seed: int | None = None) -> list[Variant]:
    """List the suite's variants, in the order in which they run.

    `only` has names or patterns, of benchmarks or variants. One that is named exactly runs even if inactive.
    """
    config, listed = workspace.config, []
    if not config.has_suite and (path := asv_project.config_file(workspace)):
        return list(map(_of_asv, asv_project.suites(workspace, path, only)))
    for entry, about in config.benchmarks.items():
        if not about.run:
            continue
        for values in product(*about.matrix.values()):
            name = about.variant_name(entry, chosen := dict(zip(about.matrix, values, strict=True)))
            name = secrets.of_process().text(name)  # As its runs will have it.
            listed.append(Variant(name, entry, about, chosen, about.active or entry in only or name in only))
    if not listed:
        raise BenchlogError(
            'there is no suite; give a benchmark in benchlog.yaml a "run" command (docs/suite.md), or use asv.'
        )

    for pattern in only:
        if not any(variant.is_named_by(pattern) for variant in listed):
            raise BenchlogError(f'no benchmark of the suite is "{pattern}"; "benchlog run --dry-run" lists them.')
    listed = [variant for variant in listed if not only or any(variant.is_named_by(pattern) for pattern in only)]
    if seed is None:
        return sorted(listed, key=lambda variant: -variant.about.priority)
    Random(seed).shuffle(listed)
    return listed


def _of_asv(suite: AsvSuite) -> Variant:
    about = Benchmark(run=suite.command, env=suite.run_variables, timeout=_LONGEST_ASV_SUITE)
    return Variant(suite.name, suite.name, about, {}, is_active=True, asv=suite)
