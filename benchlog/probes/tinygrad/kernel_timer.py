"""Times the kernels of each open block, in the better of two tiers that this tinygrad allows.

The tier "hooks" sees each kernel. The tier "counters" has only tinygrad's own totals. After each block the totals check
the hooks, and hooks that fail or disagree are dropped for the rest of the process.
"""

import math
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from benchlog.probes.tinygrad import hooks, programs
from benchlog.probes.tinygrad.hooks import Replacement, open_steps, with_executors
from benchlog.record.kernel_steps import KernelStep
from benchlog.record.probe import NoKernel
from benchlog.record.problems import tell

Reading = tuple[float, int, int]
"""Seconds, calls and FLOPs."""
_TIMING_LEVEL = 2
_UNTIMED = "the device gave no time for its kernels; run a TinyJit's first two calls inside a KernelTimeEvent too"


class KernelTimer:
    """Keeps its replacements in tinygrad's engine while any block is open, and the originals at all other times."""

    def __init__(self, version: str) -> None:
        self._version, self._counters = version, _Counters()
        self._lock, self._watch = threading.Lock(), hooks.Watch()
        self._originals: list[Replacement] = []
        self.has_hooks = True
        try:
            self._use(hooks.replacements(self._watch))
        except Exception:
            self._drop_hooks("are not of a shape that benchlog knows")

    def start(self, step: KernelStep | None = None) -> Callable[[], KernelStep | str]:
        """Start adding kernels to a step. Return a function that stops, and gives the step or why it has no time."""
        counted = step or KernelStep()
        open_steps.set((*open_steps.get(), counted))
        self._hold(+1)
        had_hooks, shared_calls, before = self.has_hooks, self._watch.shared_calls, self._counters.read()

        def stop() -> KernelStep | str:
            self._hold(-1)
            counted.is_open = False
            open_steps.set(tuple([other for other in open_steps.get() if other.is_open]))
            seconds, calls, flops = self._counters.read()
            totals = (seconds - before[0], calls - before[1], flops - before[2])
            if self.has_hooks:
                self._check(counted, totals if shared_calls == self._watch.shared_calls else None)
            if had_hooks and not counted.is_whole:
                return _UNTIMED
            return _outcome(counted, counted.reported) if self.has_hooks else _from_totals(*totals)

        return stop

    def _check(self, step: KernelStep, totals: Reading | None) -> None:
        """Check a step against tinygrad's counters. `totals` is None if other threads or tasks have added to them."""
        try:
            step.close()
        except Exception as error:
            self._watch.fault = repr(error)
        if self._watch.fault:
            self._drop_hooks(f"failed ({self._watch.fault})")
        elif totals and step.is_whole:
            seconds, calls, _ = totals
            # In a queue, tinygrad counts a kernel on several devices once.
            if calls > step.reported or not math.isclose(seconds, step.seconds, rel_tol=0.01, abs_tol=1e-8):
                seen = f"{step.reported} calls in {step.seconds:.3g} s"
                self._drop_hooks(f"saw {seen} where its counters have {calls} in {seconds:.3g} s")

    def _drop_hooks(self, fault: str) -> None:
        self.has_hooks = False
        self._use([])
        with suppress(Exception):  # Then there are times only if the program runs under DEBUG=2.
            self._use(_timing_replacements())
        tell(
            f"the hooks of tinygrad {self._version} {fault}. Kernel time now comes from GlobalCounters, with no kernel "
            "table or count; upgrade benchlog.",
            once="tinygrad hooks",
        )

    def _use(self, replacements: list[Replacement]) -> None:
        with self._lock:
            _put(self._originals)
            self._originals = [(owner, name, vars(owner)[name]) for owner, name, _ in replacements]
            self._replacements = replacements
        self._hold(0)

    def _hold(self, change: int) -> None:
        with self._lock:
            self._watch.blocks += change
            _put(self._replacements if self._watch.blocks else self._originals)


def _put(replacements: list[Replacement]) -> None:
    for owner, name, value in replacements:
        setattr(owner, name, value)


def _from_totals(seconds: float, calls: int, flops: int) -> KernelStep | str:
    if min(seconds, calls) < 0:
        return "the program set GlobalCounters inside the block; call GlobalCounters.reset() instead"
    if calls and not seconds:
        return "tinygrad took no times; set DEBUG=2"
    step = KernelStep()
    step.seconds, step.flops = seconds, flops
    return _outcome(step, calls)


def _outcome(step: KernelStep, calls: int) -> KernelStep | str:
    if not calls:
        return NoKernel("no kernel ran in the block; tinygrad is lazy, so call .realize() inside it")
    return step if step.seconds > 0 else _UNTIMED


class _Counters:
    """Reads tinygrad's `GlobalCounters`. The readings only grow, though programs call `reset()` inside their blocks."""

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


def _timing_replacements() -> list[Replacement]:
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

    def __eq__(self, level: object) -> bool:
        return bool(self._debug.value == level)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self._debug)
