"""The kernels of one block, and of all the blocks of one event."""

from __future__ import annotations

from collections.abc import Iterable
from operator import add

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SINGLE_STEPS = 8
_MAX_SPANS = 32
Rows = dict["Any", list[float]]
"""Calls, seconds, FLOPs and bytes for each of the probe's programs."""


class Step:
    """What the probe saw in one block."""

    def __init__(self) -> None:
        self.rows: Rows = {}
        self.replayed = self.peak_memory = 0
        self.is_whole = self.is_open = True

    def on_first_call(self, program: Any) -> None:
        """For a subclass that wants to see where a kernel was run from."""

    def close(self) -> None:
        self.is_open = False
        # Sum each column. The row of zeros gives the columns when no kernel ran.
        self.calls, self.seconds, self.flops, _ = map(sum, zip((0, 0, 0, 0), *self.rows.values(), strict=True))


class Spans:
    """An event's kernels, summed over spans of steps. One total would not do: the warm-up is found only later.

    The first steps have a span each, and later spans double up to a fixed number, so memory grows with the number of
    distinct kernels and not with steps.
    """

    def __init__(self) -> None:
        self.steps = 0
        self._spans: list[dict[str, Any]] = []

    def add(self, step: Step) -> bool:
        """Add a step. Return whether it began one of the longer spans, which is when the caller saves a snapshot."""
        is_power_of_two = self.steps.bit_count() == 1
        is_new = self.steps < _SINGLE_STEPS or (is_power_of_two and len(self._spans) < _MAX_SPANS)
        if is_new:
            self._spans.append({"steps": 0, "replayed": 0, "rows": {}})
        span = self._spans[-1]
        add_rows(span["rows"], step.rows)
        span["steps"] += 1
        span["replayed"] += step.replayed
        self.steps += 1
        return is_new and self.steps > _SINGLE_STEPS

    def snapshot(self) -> dict[str, object]:
        programs = {program: None for span in self._spans for program in span["rows"]}
        spans = [span | {"rows": {program.id: row for program, row in span["rows"].items()}} for span in self._spans]
        return {"steps": self.steps, "programs": describe(programs), "spans": spans}


def add_rows(totals: Rows, rows: Rows) -> None:
    for program, row in rows.items():
        totals[program] = list(map(add, totals.get(program, (0, 0, 0, 0)), row))


def describe(programs: Iterable[Any]) -> list[dict[str, Any]]:
    return [
        {key: getattr(program, key) for key in ("id", "name", "kind", "buffers", "formula")} for program in programs
    ]
