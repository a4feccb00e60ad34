"""The parts of `benchlog.yaml` that describe benchmarks and how to run them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, ClassVar, Literal

from benchlog.config import value_readers
from benchlog.config.value_readers import ANY_CASE, Count, OneOrMore, Section, Text, parsed_by
from benchlog.model.runs import StatedBetter

Duration = Annotated[float, parsed_by(value_readers.duration)]
STAGES = ("precheck", "setup", "run", "analysis", "summary", "visualization")
OWN_STEPS = ("push", "site", "archive")
MOST_VARIANTS = 1000
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Pattern(Section):
    """Finds a metric's samples in a command's output or in a log."""

    SHORT: ClassVar[str] = "text"
    text: Text = ""
    """A piece of a line, with {} where the number stands."""
    regex: Text = ""
    """In place of text: a Python regular expression whose first group is the number."""
    unit: Text = ""
    """By default, the unit that follows the number."""
    better: Annotated[StatedBetter, ANY_CASE] | None = None
    """By default, higher for a rate and lower for anything else."""

    def __post_init__(self) -> None:
        if bool(self.text) == bool(self.regex) or (self.text and self.text.count("{}") != 1):
            raise ValueError(
                'write a pattern such as "step in {} ms", with one {} for the number, or else give a regex'
            )
        try:
            if self.regex and not re.compile(self.regex).groups:
                raise ValueError("put brackets around the number in the regex, as in took ([0-9.]+)")
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"the regex is wrong ({error}); mend it") from None


@dataclass(frozen=True)
class Service(Section):
    """A server that is started before each run, on the free port in $BENCHLOG_PORT, and ended after it."""

    SHORT: ClassVar[str] = "run"
    run: Text
    """The shell command. It must stay in the foreground."""
    ready: Text = ""
    """A URL that answers once it is ready, such as http://localhost:$BENCHLOG_PORT/health. By default, an open port."""
    timeout: Duration = 300
    """How long it may take to get ready."""

    def __post_init__(self) -> None:
        if not self.run.strip():
            raise ValueError('the service has no "run"; add the command that starts it')
        if self.ready and not re.match(r"https?://[^/]", self.ready):
            raise ValueError("ready is no URL; write one such as http://localhost:$BENCHLOG_PORT/health")


@dataclass(frozen=True)
class Benchmark(Section):
    """With no run, the entry only labels a benchmark, or all that match a pattern."""

    title: Text = ""
    """Shown in place of the name."""
    group: Text = ""
    """Its heading on the board."""
    description: Text = ""
    """Shown on its page."""
    metric: Text = ""
    """Its main metric, for its card and the score."""
    run: Text = ""
    """The shell command that is measured."""
    service: Service | None = None
    """A server of this repository that the command calls."""
    active: bool = True
    """If false, it is not run, and the report says so."""
    priority: Annotated[int, parsed_by(value_readers.integer)] = 0
    """Higher runs first."""
    notify: OneOrMore[Text] = ()
    """Slack ids of the members or groups to ping when it fails or regresses."""
    env: Mapping[str, Text] = field(default_factory=dict)
    """Variables for every stage."""
    timeout: Duration | None = None
    """For each stage and repeat, such as 10min."""
    repeats: Count = 1
    """How many runs to make."""
    cpus: OneOrMore[Annotated[tuple[int, ...], parsed_by(value_readers.cpus)]] = ()
    """Pins the run to these CPUs, such as 0-3."""
    matrix: Mapping[str, OneOrMore[Text]] = field(default_factory=dict)
    """Variables with the values to try. Each combination is a variant."""
    baseline: Mapping[str, Text] = field(default_factory=dict)
    """The variant that the others are compared with."""
    precheck: Text = ""
    """A command that must succeed first."""
    setup: Text = ""
    """A command that is kept until it, or one of its inputs, changes."""
    setup_inputs: OneOrMore[Text] = ()
    """Files, folders or globs that setup depends on, besides the files that its command names."""
    rerun_setup: bool = False
    """Run setup every time."""
    analysis: Text = ""
    """A command after each run, which can print or write its results."""
    summary: Text = ""
    """A command whose output stands for the results in the report."""
    visualization: Text = ""
    """A command that writes PNG files into $BENCHLOG_OUTPUT."""
    patterns: Mapping[str, Pattern] = field(default_factory=dict)
    """For each metric, how to find it in the output."""
    result: Text = ""
    """A file of results that the run writes, in place of $BENCHLOG_RESULT."""

    def __post_init__(self) -> None:
        if not self.run and (given := [stage for stage in (*STAGES, "service") if getattr(self, stage)]):
            raise ValueError(f'this benchmark has {given[0]} and no "run"; add the command to measure')
        if self.repeats < 1:
            raise ValueError("repeats is 0; write 1 or more, or active: false")
        _check_variables({**self.env, **{name: "".join(choices) for name, choices in self.matrix.items()}})
        if empty := [name for name, choices in self.matrix.items() if not choices or len(set(choices)) < len(choices)]:
            raise ValueError(f"give {empty[0]} in the matrix a list of different values, such as [0, 2]")
        if math.prod(map(len, self.matrix.values())) > MOST_VARIANTS:
            raise ValueError(f"the matrix has over {MOST_VARIANTS:,} variants; give it fewer values")
        is_variant = all(
            self.baseline[name] in choices if name in self.baseline else len(choices) == 1
            for name, choices in self.matrix.items()
        )
        if self.baseline and not (is_variant and self.baseline.keys() <= self.matrix.keys()):
            raise ValueError("the baseline is not a variant; give it one of the matrix's values for each variable")

    @property
    def commands(self) -> str:
        """The shell commands that run while it is measured, a line for each."""
        return f"{self.run}\n{self.service.run}" if self.service else self.run

    def variant_name(self, name: str, chosen: Mapping[str, str]) -> str:
        parts = ",".join(f"{variable}={chosen.get(variable, choices[0])}" for variable, choices in self.matrix.items())
        return f"{name}[{parts}]" if parts else name


@dataclass(frozen=True)
class Step(Section):
    """A command after the suite. Its lines of "title: value" in $BENCHLOG_REPORT join the report."""

    SHORT: ClassVar[str] = "run"
    run: Text
    """The shell command."""
    needs: OneOrMore[Text] = ()
    """Steps that must succeed first: your own, or push, site and archive."""
    timeout: Duration | None = None
    """Such as 10min."""


@dataclass(frozen=True)
class Suite(Section):
    """How benchlog run goes through the benchmarks, and what follows."""

    order: Annotated[Literal["priority", "shuffled"], ANY_CASE] = "priority"
    """Shuffled takes a seed, which the report gives."""
    timeout: Duration = 3600
    """For whatever has no timeout of its own."""
    env: Mapping[str, Text] = field(default_factory=dict)
    """Variables for every command."""
    telemetry: Duration = 15
    """The time between readings of the machine."""
    site: Text = ""
    """A folder to write the board to."""
    archive: Text = ""
    """A folder for an archive of each suite run."""
    keep: Count = 30
    """How many suite runs keep their logs and archives. 0 keeps all."""
    after: Mapping[str, Step] = field(default_factory=dict)
    """Your own steps after the benchmarks."""
    slack_channel: Text = ""
    """Where a bot token posts."""

    def __post_init__(self) -> None:
        _check_variables(self.env)
        known = {*self.after, "push", *(name for name in OWN_STEPS[1:] if getattr(self, name))}
        for name, step in self.after.items():
            if name in OWN_STEPS:
                raise ValueError(f'"{name}" is a step of benchlog\'s own; give yours another name')
            if unknown := [needed for needed in step.needs if needed not in known]:
                raise ValueError(
                    f'{name} needs "{unknown[0]}", which is no step; the steps are {", ".join(sorted(known))}'
                )
        try:
            TopologicalSorter({name: step.needs for name, step in self.after.items()}).prepare()
        except CycleError as error:
            raise ValueError(f"the steps {', '.join(error.args[1][1:])} need each other; take out one need") from None


def _check_variables(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if not _VARIABLE.fullmatch(name) or "\0" in value:
            raise ValueError(f'"{name}" cannot be a variable; use letters, digits and _ for its name')
