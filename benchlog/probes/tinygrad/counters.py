"""Reads tinygrad's own `GlobalCounters`, which give a block's kernel time when no hook fits, and check the hooks."""

import sys
from typing import Any

from benchlog.probes.tinygrad import programs
from benchlog.probes.tinygrad.hooks import Replacement, open_steps, with_executors

Reading = tuple[float, int, int]
"""Seconds, calls and FLOPs."""
_TIMING_LEVEL = 2


class Counters:
    """Its readings only grow, though programs call `GlobalCounters.reset()` inside their blocks."""

    def __init__(self) -> None:
        self._counters = sys.modules["tinygrad.helpers"].GlobalCounters
        self._carried: Reading = (0.0, 0, 0)
        self.read()
        reset = self._counters.reset

        def carrying_reset(*args: Any, **kwargs: Any) -> Any:
            self._carried = self.read()
            return reset(*args, **kwargs)

        self._counters.reset = staticmethod(carrying_reset)

    def read(self) -> Reading:
        counters, (seconds, calls, flops) = self._counters, self._carried
        return seconds + counters.time_sum_s, calls + counters.kernel_count, flops + counters.global_ops


def timing_replacements() -> list[Replacement]:
    """List the patches that make tinygrad time its kernels.

    Every tinygrad times its kernels under DEBUG=2. This makes its engine alone act so, and print nothing more.
    """
    realize = programs.engine()
    if not hasattr(debug := getattr(realize, "DEBUG", None), "value"):
        return []

    def quiet_print(*args: Any, **kwargs: Any) -> None:
        if debug >= _TIMING_LEVEL or not open_steps.get():  # type: ignore[operator]
            print(*args, **kwargs)

    vars(realize).setdefault("print", print)
    return with_executors(realize, {"DEBUG": _TimingLevel(debug), "print": quiet_print})


class _TimingLevel:
    """Stands in for DEBUG. Inside a block it has reached 2, and it is as it was for every other level."""

    def __init__(self, debug: Any) -> None:
        self._debug = debug

    def __getattr__(self, name: str) -> Any:
        return getattr(self._debug, name)

    def __ge__(self, level: int) -> bool:
        return bool(self._debug.value >= level or (level == _TIMING_LEVEL and open_steps.get()))

    def __gt__(self, level: int) -> bool:
        return self >= level + 1

    def __lt__(self, level: int) -> bool:
        return not self >= level

    def __le__(self, level: int) -> bool:
        return not self > level

    def __eq__(self, level: object) -> bool:
        return bool(self._debug.value == level)

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        return bool(self._debug)
