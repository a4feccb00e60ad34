"""Times the kernels of each open block, in the better of two tiers that this tinygrad allows.

The tier "hooks" sees each kernel. The tier "counters" has only tinygrad's own totals. After each block the totals check
the hooks, and hooks that fail or disagree are dropped for the rest of the process.
"""

import math
import threading
from collections.abc import Callable
from contextlib import suppress

from benchlog.probes.tinygrad import counters, hooks
from benchlog.probes.tinygrad.hooks import Replacement, open_steps
from benchlog.record.libraries.kernel_steps import Step
from benchlog.record.libraries.probe import NO_KERNEL
from benchlog.record.problems import tell

_UNTIMED = "the device gave no time for its kernels; run a TinyJit's first two calls inside a KernelTimeEvent too"


class KernelTimer:
    """Keeps its replacements in tinygrad's engine while any block is open, and the originals at all other times."""

    def __init__(self, version: str) -> None:
        self._version, self._counters = version, counters.Counters()
        self._lock, self._watch = threading.Lock(), hooks.Watch()
        self._originals: list[Replacement] = []
        self.has_hooks = True
        try:
            self._use(hooks.replacements(self._watch))
        except Exception:
            self._drop_hooks("are not of a shape that benchlog knows")

    def start(self, step: Step | None = None) -> Callable[[], Step | str]:
        """Start adding kernels to a step. Return a function that stops, and gives the step or why it has no time."""
        counted = step or Step()
        open_steps.set((*open_steps.get(), counted))
        self._hold(+1)
        had_hooks, shared_calls, before = self.has_hooks, self._watch.shared_calls, self._counters.read()

        def stop() -> Step | str:
            self._hold(-1)
            steps = open_steps.get()
            open_steps.set(
                tuple(other for other in steps if other.is_open and other is not counted) if steps[1:] else ()
            )
            seconds, calls, flops = self._counters.read()
            totals = (seconds - before[0], calls - before[1], flops - before[2])
            if self.has_hooks:
                self._check(counted, totals if shared_calls == self._watch.shared_calls else None)
            counted.is_open = False
            if had_hooks and not counted.is_whole:
                return _UNTIMED
            return _outcome(counted, counted.reported) if self.has_hooks else _from_totals(*totals)

        return stop

    def _check(self, step: Step, totals: counters.Reading | None) -> None:
        """Check a step against tinygrad's own counters.

        `totals` is None if other threads or tasks have added to them.
        """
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
            self._use(counters.timing_replacements())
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


def _from_totals(seconds: float, calls: int, flops: int) -> Step | str:
    if min(seconds, calls) < 0:
        return "the program set GlobalCounters inside the block; call GlobalCounters.reset() instead"
    if calls and not seconds:
        return "tinygrad took no times; set DEBUG=2"
    step = Step()
    step.seconds, step.flops = seconds, flops
    return _outcome(step, calls)


def _outcome(step: Step, calls: int) -> Step | str:
    if not calls:
        return f"{NO_KERNEL}; tinygrad is lazy, so call .realize() inside it"
    return step if step.seconds > 0 else _UNTIMED
