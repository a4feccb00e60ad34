"""Lists what a suite runs: each variant of each benchmark, in order."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random, SystemRandom

from benchlog.config.settings import Config, matches
from benchlog.config.suite import Benchmark
from benchlog.errors import BenchlogError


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

    @property
    def slug(self) -> str:
        """For a file's name."""
        return slug(self.name)

    def counted(self, is_counted: bool) -> "Variant":
        return replace(self, is_counted=is_counted)

    def is_named_by(self, pattern: str) -> bool:
        return matches(self.name, pattern) or matches(self.entry, pattern)

    @property
    def cpus(self) -> list[int]:
        return sorted({cpu for span in self.about.cpus for cpu in span})


def slug(name: str) -> str:
    """Safe as a file's name, and different for different names even where letter case is not told apart."""
    safe = re.sub(r"[^a-z0-9_=,-]+", "-", name.lower()).strip("-")[:60]
    return safe if safe == name else f"{safe}-{zlib.crc32(name.encode(errors='replace')):08x}".lstrip("-")


def new_seed() -> int:
    return SystemRandom().randrange(10**6)


def variants(config: Config, only: Sequence[str] = (), seed: int | None = None) -> list[Variant]:
    """`only` has names or patterns, of benchmarks or variants. One that is named exactly runs even if inactive."""
    listed = []
    for entry, about in config.benchmarks.items():
        for values in product(*about.matrix.values()) if about.run else ():
            name = about.variant_name(entry, chosen := dict(zip(about.matrix, values, strict=True)))
            listed.append(Variant(name, entry, about, chosen, about.active or entry in only or name in only))
    if not listed:
        raise BenchlogError('there is no suite; give a benchmark in benchlog.yaml a "run" command (docs/suite.md).')

    for pattern in only:
        if not any(variant.is_named_by(pattern) for variant in listed):
            raise BenchlogError(f'no benchmark of the suite is "{pattern}"; "benchlog run --dry-run" lists them.')
    listed = [variant for variant in listed if not only or any(variant.is_named_by(pattern) for pattern in only)]
    if seed is None:
        return sorted(listed, key=lambda variant: -variant.about.priority)
    Random(seed).shuffle(listed)
    return listed
