"""`benchlog.yaml` as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from benchlog.config import values
from benchlog.config.suite import Benchmark, Suite

FILE_NAME = "benchlog.yaml"


@dataclass(frozen=True)
class HighSD:
    """relay-bench's rule: over `k` standard deviations from the mean of the runs of the last `days`, or of all."""

    k: float = 1
    """How many standard deviations."""
    days: float | None = None
    """How far to look back."""


@dataclass(frozen=True)
class Rule:
    """Settings for the series whose names match. None leaves a setting as earlier rules have it."""

    benchmark: str = "*"
    """A name, or a pattern with * and ?."""
    metric: str = "*"
    """A name or a pattern."""
    device: str = "*"
    """A name or a pattern."""
    machine: str = "*"
    """A name or a pattern."""
    warmup: int | None = None
    """A fixed count of warm-up samples."""
    min_change: Annotated[float, values.share] | None = None
    """The smallest change that matters, such as 5%."""
    limit: Annotated[float, values.amount] | None = None
    """A worse value is a regression whatever the history, such as 250ms."""
    mute: bool | None = None
    """Never fail a check."""
    accept: tuple[Annotated[str, values.commit], ...] = ()
    """Commits whose regression is known."""
    accept_up_to: Annotated[float, values.amount] | None = None
    """Accept a regression as far as this value."""
    high_sd: HighSD | None = None
    """Also alert on a value that is far from the mean, either way."""
    check_warmup_cost: bool | None = None
    """Also judge what the warm-up costs."""


_PATTERNS = ("benchmark", "metric", "device", "machine")


@dataclass(frozen=True)
class Config:
    """What a team shares. Every key is optional, and so is the file."""

    machines: Mapping[str, str] = field(default_factory=dict)
    """The name to store for each detected machine name."""
    base: str = ""
    """The ref that history is on."""
    rules: tuple[Rule, ...] = ()
    """How series are judged."""
    title: str = ""
    """For the board and reports."""
    benchmarks: Mapping[str, Benchmark] = field(default_factory=dict)
    """By name: labels, and how to run each."""
    suite: Suite = field(default_factory=Suite)
    """Settings for benchlog run."""
    deadlines: Mapping[str, Annotated[float, values.deadline]] = field(default_factory=dict)
    """Dates that the board counts down to, by title."""

    def __post_init__(self) -> None:
        if odd := [
            name
            for name, each in self.benchmarks.items()
            if each.run and not (name.strip() == name != "" and name.isprintable())
        ]:
            raise ValueError(f"{odd[0]!r} cannot name a benchmark; use printable text with no space at its ends")

    def machine(self, detected: str) -> str:
        return self.machines.get(detected, detected)

    def about(self, name: str) -> Benchmark:
        """A benchmark's entry. A variant takes that of its benchmark, and a pattern's gives no title."""
        if (key := self.entry(name)) is None:
            return Benchmark()
        found = self.benchmarks[key]
        title = found.title and f"{found.title} {name.removeprefix(key)}".strip() if name.startswith(key) else ""
        return replace(found, title=title)

    def place(self, name: str) -> int:
        """Of its entry in the file; after all of them if it has none."""
        return [*self.benchmarks, None].index(self.entry(name))

    def entry(self, name: str) -> str | None:
        """The key in `benchmarks` that a name comes under."""
        starts = [name[:at] for at in reversed(range(len(name))) if name[at] == "["]
        own = (each for each in (name, *starts) if each in self.benchmarks)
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
    from benchlog.config import reader

    return reader.read(path, Config)
