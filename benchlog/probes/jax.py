"""Looks into a running JAX for its device and its compiler, and waits for its work. It never imports jax itself."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

from benchlog.model.naming.phases import JAX_COMPILE, JAX_RECOMPILATIONS, RECOMPILED
from benchlog.record.clock import perf_counter
from benchlog.record.libraries import probe
from benchlog.record.problems import tell, was_told
from benchlog.record.state.recorder import recorder

_COMPILING = "/jax/core/compile/"
_COMPILED, _CACHE_MISS = f"{_COMPILING}backend_compile_duration", "/jax/compilation_cache/cache_misses"
_MOST_SPANS = 10_000
_TOPIC = "jax's unfinished work"


def attach(jax: Any) -> None:
    probe.current.add(own := JaxProbe(jax))
    jax.monitoring.register_event_time_span_listener(own.note_span)
    jax.monitoring.register_event_listener(own.note_event)


class JaxProbe(probe.Probe):
    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._markers: list[tuple[Any, Any]] = []
        """For each device, a tiny program and its argument."""
        self._is_own_work = self._missed_cache = False
        self._spans: list[tuple[float, float]] = []
        self._compiled: set[str] = set()
        self._recompiled: dict[str, Counter[str]] = {}
        """By benchmark, after its first block. Before that, setting up compiles each operator for many shapes."""
        self._late_blocks = 0

    def device(self) -> str:
        if not sys.modules["jax._src.xla_bridge"].backends_are_initialized():
            return ""
        device = self._jax.local_devices()[0]
        return str(device).partition(":")[0].upper() if device.platform == "gpu" else str(device.platform).upper()

    def knobs(self, names: Iterable[str]) -> dict[str, str | None]:
        counts = self._recompiled.get(recorder.label)
        return {RECOMPILED: counts.most_common(1)[0][0]} if counts else {}

    def synchronize(self) -> None:
        """Queue a tiny program on each device, and wait for it.

        A device runs its programs in order. Waiting for the live arrays would miss a result that was not kept.
        """
        try:
            if self._markers or self._compile_markers():
                for result in [program(argument) for program, argument in self._markers]:
                    result.block_until_ready()
        except Exception as error:
            tell(f"cannot wait for JAX ({error!r}); call jax.block_until_ready(result) in the block.", once=_TOPIC)

    def _compile_markers(self) -> bool:
        if not self.device():
            return False
        self._is_own_work = True
        try:
            with self._jax.transfer_guard("allow"):
                arguments = [self._jax.device_put(True, device) for device in self._jax.local_devices()]
            self._markers = [(self._jax.jit(lambda flag: ~flag).lower(each).compile(), each) for each in arguments]
        finally:
            self._is_own_work = False
        return True

    def after_early_block(self, seconds: float) -> None:
        """Warn if JAX was still at work when the block ended."""
        self._recompiled.setdefault(recorder.label, Counter())
        if was_told(_TOPIC) or not self.device():
            return
        if not self._markers:
            self.synchronize()  # The work may end while this compiles, so only a later block can tell.
            return
        started = perf_counter()
        self.synchronize()
        waited = perf_counter() - started
        self.synchronize()
        idle = perf_counter() - started - waited
        # Once may be a stall of the machine.
        self._late_blocks += waited > max(seconds / 4, 10 * idle, 5e-4)
        if self._late_blocks > 1:
            cure = "give the event sync=True, or call jax.block_until_ready(result) inside it"
            tell(f"JAX was still at work when a block ended, so its time is too short; {cure}.", once=_TOPIC)

    def note_span(self, event: str, start: float, end: float, fun_name: str = "", **_: object) -> None:
        """Add tracing, lowering or compiling to the total. A function is traced inside the one that calls it."""
        if self._is_own_work or not event.startswith(_COMPILING):
            return
        counted = 0.0
        while self._spans and self._spans[-1][0] >= start:
            counted += self._spans.pop()[1]
        self._spans = [*self._spans[-_MOST_SPANS:], (start, end - start)]
        recorder.add_to_total(JAX_COMPILE, max(end - start - counted, 0), self._missed_cache)
        self._missed_cache = False
        if event == _COMPILED:
            self._note_compiled(fun_name.removeprefix("jit(").removesuffix(")"))

    def note_event(self, event: str, **_: object) -> None:
        self._missed_cache |= event == _CACHE_MISS and not self._is_own_work

    def _note_compiled(self, name: str) -> None:
        is_again = name in self._compiled and recorder.label in self._recompiled
        self._compiled.add(name)
        recorder.add_to_total(JAX_RECOMPILATIONS, is_again)
        if is_again:
            self._recompiled[recorder.label][name] += 1
            if run := recorder.run(recorder.label):
                run.observe()
