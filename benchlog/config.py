"""`benchlog.yaml` as typed values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

FILE_NAME = "benchlog.yaml"
_AMOUNT = re.compile(r"(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) *(\D*)", re.I)
_SCALES = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60, "h": 3600}
_SCALES |= {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def _amount(text: object) -> float:
    found = _AMOUNT.fullmatch(" ".join(str(text).split()))
    if not found or found[2].lower() not in _SCALES:
        raise ValueError("write a number in the metric's own unit, or a time or size such as 250ms or 1.5GB")
    return float(found[1]) * _SCALES[found[2].lower()]


def _share(text: object) -> float:
    found = _AMOUNT.fullmatch(" ".join(str(text).split()))
    if not found or found[2] not in ("", "%") or float(found[1]) < 0 or (not found[2] and float(found[1]) >= 1):
        raise ValueError("write a share such as 5% or 0.05")
    return float(found[1]) / (100 if found[2] else 1)


def _commit(text: object) -> str:
    if len(commit := str(text).strip()) < 4:
        raise ValueError("write at least the first four characters of a commit")
    return commit


@dataclass(frozen=True)
class HighSD:
    """relay-bench's rule: over `k` standard deviations from the mean of the runs of the last `days`, or of all."""

    k: float = 1
    days: float | None = None


@dataclass(frozen=True)
class Rule:
    """Settings for the series whose names match. None leaves a setting as earlier rules have it."""

    benchmark: str = "*"
    metric: str = "*"
    device: str = "*"
    machine: str = "*"
    warmup: int | None = None
    min_change: Annotated[float, _share] | None = None
    limit: Annotated[float, _amount] | None = None
    mute: bool | None = None
    accept: tuple[Annotated[str, _commit], ...] = ()
    accept_up_to: Annotated[float, _amount] | None = None
    high_sd: HighSD | None = None
    check_warmup_cost: bool | None = None


_PATTERNS = ("benchmark", "metric", "device", "machine")


@dataclass(frozen=True)
class Benchmark:
    title: str = ""
    group: str = ""
    description: str = ""
    metric: str = ""
    """The one on its card."""


@dataclass(frozen=True)
class Config:
    """What a team shares. Every key is optional, and so is the file."""

    machines: Mapping[str, str] = field(default_factory=dict)
    """The name to store for each detected machine name."""
    base: str = ""
    rules: tuple[Rule, ...] = ()
    title: str = ""
    benchmarks: Mapping[str, Benchmark] = field(default_factory=dict)

    def machine(self, detected: str) -> str:
        return self.machines.get(detected, detected)

    def about(self, name: str) -> Benchmark:
        """A benchmark's entry. A variant takes that of its benchmark, and a pattern's gives no title."""
        if (key := self._entry(name)) is None:
            return Benchmark()
        found = self.benchmarks[key]
        title = found.title and f"{found.title} {name.removeprefix(key)}".strip() if name.startswith(key) else ""
        return replace(found, title=title)

    def place(self, name: str) -> int:
        """Of its entry in the file; after all of them if it has none."""
        return [*self.benchmarks, None].index(self._entry(name))

    def _entry(self, name: str) -> str | None:
        own = (each for each in (name, name.partition("[")[0]) if each in self.benchmarks)
        return next(own, None) or next((pattern for pattern in self.benchmarks if matches(name, pattern)), None)

    def rule(self, benchmark: str, metric: str, device: str, machine: str) -> Rule:
        """Every matching rule in one. A later one wins, and accepted commits add up."""
        merged = Rule()
        for rule in self.rules:
            if all(map(matches, (benchmark, metric, device, machine), (getattr(rule, key) for key in _PATTERNS))):
                given: dict[str, Any] = {key: value for key, value in vars(rule).items() if value is not None}
                given["accept"] = merged.accept + rule.accept
                merged = replace(merged, **given)
        return merged


def matches(name: str, pattern: str) -> bool:
    """* and ? match others. A bracket is a part of a variant's name, such as gpt2[BEAM=2]."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def load(root: Path, env: Mapping[str, str]) -> Config:
    chosen = env.get("BENCHLOG_CONFIG")
    path = Path(chosen) if chosen else root / FILE_NAME
    if not chosen and not path.exists():
        return Config()
    from benchlog import yaml_reader  # PyYAML is a third of a command's start-up.

    return yaml_reader.read(path, Config)
