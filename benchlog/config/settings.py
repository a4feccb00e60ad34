"""`benchlog.yaml` as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from benchlog.config import value_readers
from benchlog.config.suite_settings import Benchmark, Suite
from benchlog.config.value_readers import ANY_CASE, Convert, Count, Number, OneOrMore, Section, Text, parsed_by
from benchlog.model.benchmark_names import with_parents
from benchlog.model.machine_names import hardware_of
from benchlog.model.runs import Better, StatedBetter
from benchlog.model.statistics import Statistic, at_bad_end
from benchlog.model.text import matches


@dataclass(frozen=True)
class HighSD(Section):
    """relay-bench's rule: over `k` standard deviations from the mean of the runs of the last `days`, or of all."""

    k: Number = 1
    """How many standard deviations."""
    days: Number | None = None
    """How far to look back."""


def _on_or_settings(written: Any) -> Any:
    """Read a rule that is either on, off, or a mapping. `high_sd: true` is the rule with its defaults."""
    if not isinstance(written, str):
        return written
    if (word := written.strip().lower()) not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("write true, false, or keys such as {k: 2}")
    return {} if word in ("true", "yes", "on") else None


_ON_OR_SETTINGS = Convert(_on_or_settings, lambda schema: {"anyOf": [schema, {"type": "boolean"}]})


@dataclass(frozen=True)
class Rule(Section):
    """Settings for the series whose names match. None leaves a setting as earlier rules have it."""

    benchmark: Text = "*"
    """A name, or a pattern with * and ?."""
    metric: Text = "*"
    """A name or a pattern."""
    device: Text = "*"
    """A name or a pattern."""
    machine: Text = "*"
    """A name or a pattern."""
    better: Annotated[StatedBetter, ANY_CASE] | None = None
    """Which way is better, in place of what the runs say."""
    warmup: Count | None = None
    """A fixed count of warm-up samples."""
    min_change: Annotated[float, parsed_by(value_readers.share)] | None = None
    """The smallest change that matters, such as 5%."""
    tolerance: Annotated[float, parsed_by(value_readers.positive_share)] | None = None
    """The slowdown that a pass must rule out: 5%, or 20% for a tail or a warm-up."""
    limit: Annotated[float, parsed_by(value_readers.amount)] | None = None
    """A worse value is a regression whatever the history, such as 250ms."""
    limit_on: Annotated[Literal["value", "fastest"], ANY_CASE] | None = None
    """What the limit applies to: the run's value, or its fastest sample."""
    mute: bool | None = None
    """Never fail a check."""
    accept: OneOrMore[Annotated[str, parsed_by(value_readers.commit)]] = ()
    """Commits whose regression is known."""
    accept_up_to: Annotated[float, parsed_by(value_readers.amount)] | None = None
    """Accept a regression as far as this value."""
    accept_once: Annotated[float, parsed_by(value_readers.share_or_any)] | None = None
    """Accept a regression of up to this size, such as 25% or any, in the change that adds this rule."""
    high_sd: Annotated[HighSD | None, _ON_OR_SETTINGS] = None
    """Also alert on a value that is far from the mean, either way."""
    check_warmup_cost: bool | None = None
    """Also judge what the warm-up costs."""
    statistics: OneOrMore[Annotated[Statistic, ANY_CASE]] | None = None
    """Other figures of the samples to judge beside their median, each as a metric such as step_wall.p99."""
    target: Annotated[float, parsed_by(value_readers.amount)] | None = None
    """Also judge the time to the first sample that is as good as this."""

    @property
    def asks_for_statistics(self) -> bool:
        return bool(self.statistics) or self.target is not None

    def statistics_for(self, better: Better) -> tuple[Statistic, ...]:
        """Return the statistics that it asks of a metric which was stored with this direction."""
        return at_bad_end(self.statistics or (), self.better or better)

    def applies_to(self, benchmark: str, metric: str, device: str, machine: str) -> bool:
        """Say whether the rule picks a series. A benchmark's rule holds for its variants too."""
        if not any(matches(name, self.benchmark) for name in with_parents(benchmark)):
            return False
        names = (metric, device, machine if "+" in self.machine else hardware_of(machine))
        return all(map(matches, names, (self.metric, self.device, self.machine)))


@dataclass(frozen=True)
class Config(Section):
    """What a team shares. Every key is optional, and so is the file."""

    machines: Mapping[str, Text] = field(default_factory=dict)
    """The name to store for each detected machine name."""
    base: Text = ""
    """The ref that history is on."""
    rules: OneOrMore[Rule] = ()
    """How series are judged."""
    renamed: Mapping[str, Text] = field(default_factory=dict)
    """The new name of each benchmark that goes on from an old one's history. A * in both stands for the same text."""
    title: Text = ""
    """For the board and reports."""
    benchmarks: Mapping[str, Benchmark] = field(default_factory=dict)
    """By name: labels, and how to run each."""
    suite: Suite = field(default_factory=Suite)
    """Settings for benchlog run."""
    deadlines: Mapping[str, Annotated[value_readers.Deadline, parsed_by(value_readers.deadline)]] = field(
        default_factory=dict
    )
    """Dates that the board counts down to, by title."""

    def __post_init__(self) -> None:
        for name, benchmark in self.benchmarks.items():
            if benchmark.run and (not name or name != name.strip() or not name.isprintable()):
                raise ValueError(f"{name!r} cannot name a benchmark; use printable text with no space at its ends")
        for old, new in self.renamed.items():
            if not new or ("*" in old and old.count("*") != new.count("*")):
                raise ValueError(
                    f"renamed gives {old!r} the name {new!r}; write a name, with a * for each of the old one's"
                )

    def machine(self, detected: str) -> str:
        hardware, plus, rest = detected.partition("+")
        return self.machines.get(detected) or self.machines.get(hardware, hardware) + plus + rest

    def about(self, name: str) -> Benchmark:
        """Return a benchmark's entry. A variant takes that of its benchmark, and a pattern's gives no title."""
        if (key := self.entry(name)) is None:
            return Benchmark()
        entry = self.benchmarks[key]
        if entry.title and name.startswith(key):
            return replace(entry, title=f"{entry.title} {name.removeprefix(key)}".strip())
        return replace(entry, title="")

    def place(self, name: str) -> int:
        """Return the position of a benchmark's entry in the file, which is after all of them if it has none."""
        return [*self.benchmarks, None].index(self.entry(name))

    def entry(self, name: str) -> str | None:
        """Return the key in `benchmarks` that a name comes under."""
        starts = [name[:at] for at in reversed(range(len(name))) if name[at] == "["]
        own = (candidate for candidate in (name, *starts) if candidate in self.benchmarks)
        return next(own, None) or next((pattern for pattern in self.benchmarks if matches(name, pattern)), None)

    @property
    def has_suite(self) -> bool:
        """Whether any benchmark has a command, and not only labels."""
        return any(benchmark.run for benchmark in self.benchmarks.values())

    @property
    def asks_for_statistics(self) -> bool:
        return any(rule.asks_for_statistics for rule in self.rules)

    def rule(self, benchmark: str, metric: str, device: str, machine: str) -> Rule:
        """Return every matching rule in one. A later one wins, and accepted commits add up."""
        merged = Rule()
        for rule in self.rules:
            if rule.applies_to(benchmark, metric, device, machine):
                given: dict[str, Any] = {key: value for key, value in vars(rule).items() if value is not None}
                given["accept"] = merged.accept + rule.accept
                merged = replace(merged, **given)
        return merged
