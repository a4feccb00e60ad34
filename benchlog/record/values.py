"""Records what the program states itself: its benchmark's name, samples, points of curves, knobs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from benchlog.record.clock import perf_counter
from benchlog.record.names import InstantBenchEvent, name_of
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

_INFINITY = float("inf")
_LONGEST_KNOB = 200
_NO_STEP = float("nan")
_STANDARD_UNITS = {InstantBenchEvent.GFLOPS.value: "GFLOPS"}


class Label:
    """The benchmark's name, true while recording is on. With tinygrad loaded it is also a `ContextVar`."""

    key = "BENCHMARK_LOG"

    @property
    def value(self) -> str:
        return recorder.label

    @value.setter
    def value(self, name: str) -> None:
        recorder.relabel(str(name or ""))

    def __bool__(self) -> bool:
        return bool(recorder.label)

    def __eq__(self, other: object) -> bool:
        return recorder.label == other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"BENCHMARK_LOG({recorder.label!r})"


BENCHMARK_LOG = Label()
recorder.start()


def log_event_instant(
    event: Enum | str, value: object, unit: str | None = None, better: Literal["lower", "higher"] | None = None
) -> None:
    """Record one sample of the metric `event`: an int, a float, a numpy scalar or a one-element Tensor.

    A metric's first sample sets its unit (none by default) and which way is better (by default, what its unit
    and name suggest). NaN and infinity are reported once and left out.
    """
    if not recorder.label:
        return
    name = name_of(event)
    number = _number(name, value)
    if number is None:
        return
    if not -_INFINITY < number < _INFINITY:
        tell(f"{name} was {number}, which a metric leaves out. Its other samples are kept.", once=f"finite {name}")
        if channel := recorder.channel("not finite", name):
            recorder.sample(channel, perf_counter(), sign(number))
        return
    unit = _STANDARD_UNITS.get(name, "") if unit is None else str(unit)
    if better in ("lower", "higher"):
        channel = recorder.channel("metric", name, unit=unit, better=better, stated="better")
    else:
        if better is not None:
            tell(f'{name}: better={better!r} is not "lower" or "higher", so it is ignored.', once=f"better {name}")
        # The store works the direction out, which spares the program the rule's imports.
        channel = recorder.channel("metric", name, unit=unit, better="lower")
    if channel and recorder.takes(channel, now := perf_counter()):
        recorder.sample(channel, now, number)


def log_graph(title: str, values: Mapping[str, object], step: float | None = None) -> None:
    """Add a point to each named curve of the chart `title`, at `step` or else one step after the curve's last."""
    log_chart(title, values, step, "line")


def log_chart(title: str, values: Mapping[str, object], step: float | None, chart: str) -> None:
    """Do as `log_graph`, for any of the model's `CHARTS`. A curve's first point sets its kind."""
    if not recorder.label:
        return
    title = name_of(title)
    if not isinstance(values, Mapping):
        tell(f'log_graph({title!r}) takes a dict such as {{"loss": 0.3}}; nothing is kept.', once=f"graph {title}")
        return
    if step is None or (position := _number(f"the step of {title}", step)) is None:
        position = _NO_STEP
    for series, value in values.items():
        number = _number(f"{title}/{series}", value)
        if number is not None and (channel := recorder.channel("curve", title, series=name_of(series), chart=chart)):
            recorder.sample(channel, perf_counter(), number, position)


def set_knob(name: str, value: object) -> None:
    """Give the current run a knob, such as its batch size. Runs of one commit that differ in a knob are variants.

    In the name, `_` replaces all but letters and digits. The value is kept as text.
    """
    if not (label := recorder.label):
        return
    import re

    from benchlog.model import secrets

    name = re.sub(r"\W", "_", name_of(name))
    try:
        text = str(value.value if isinstance(value, Enum) else value)[:_LONGEST_KNOB]
        if not isinstance(value, int | float) and secrets.is_secret(name, text):
            tell(f"the knob {name} looks like a secret and is not recorded; give it another name.", once=name)
        elif run := recorder.run(label, create=True):
            if run.knobs.get(name, text) != text and recorder.has_wall_sample():
                tell(
                    f"the knob {name} changed within a run, whose samples now mix both settings. Call "
                    "benchlog.new_run() between them.",
                    once="knob changed",
                )
            run.set_knob(name, text)
    except Exception as error:  # A value's own `__str__` may raise anything.
        tell(f"the knob {name} is not recorded ({error!r}). Pass text or a number.", once=name)


def log_output(name: str, value: object, rtol: float | None = None, atol: float = 0.0) -> None:
    """Record a result that must equal the base's: a number, text, bytes, or a list, array or tensor.

    Text and bytes must be exactly the same. Numbers may move either way by `rtol` of their size, plus `atol`. By
    default `rtol` is 0 for whole numbers, 2e-2 for floats of 16 bits, and else 1e-4. Only a summary is kept.
    Calls with one name add up to one output, but for a call that repeats the one before.
    """
    if not recorder.label:
        return
    from benchlog.record import outputs

    name = name_of(name)
    try:
        if not (0 <= atol < 1e90 and (rtol is None or 0 <= rtol < 1e90)):
            raise ValueError("rtol and atol must be numbers of 0 or more")
        summary = outputs.summarize(value, rtol, atol)
    except Exception as error:  # A tensor library may raise anything.
        tell(
            f"the output {name} is left out ({str(error)[:120]}). "
            "Pass a number, text, bytes, a list, an array or a tensor.",
            once=f"output {name}",
        )
        return
    recorder.attach(recorder.label, "output", name, outputs.Calls, summary)


def sign(number: float) -> float:
    """Return what stands in the journal for a figure that is not finite: 0 for NaN, and else its sign."""
    return float((number > 0) - (number < 0))


def _number(name: str, value: Any) -> float | None:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except Exception as error:  # A tensor library may raise anything.
        tell(
            f"{name} got a {type(value).__name__} that is not one number ({str(error)[:80]}), so it is left out. "
            "Pass an int, a float or a one-element tensor.",
            once=f"number {name}",
        )
        return None
