"""Looks into a running JAX for its device and its compiler, and waits for its work. It never imports jax itself."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from benchlog.model.metric_names import JAX_COMPILE, JAX_RECOMPILATIONS, RECOMPILED
from benchlog.record import probe
from benchlog.record.recorder import recorder

_COMPILING = "/jax/core/compile/"
_COMPILED, _CACHE_MISS = f"{_COMPILING}backend_compile_duration", "/jax/compilation_cache/cache_misses"
_MOST_SPANS = 10_000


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
        self._recompiled: dict[str, Counter[str]] = defaultdict(Counter)
        """By benchmark."""

    def device(self) -> str:
        if not sys.modules["jax._src.xla_bridge"].backends_are_initialized():
            return ""
        device = self._jax.local_devices()[0]
        return str(device).partition(":")[0].upper() if device.platform == "gpu" else str(device.platform).upper()

    def knobs(self, names: Iterable[str]) -> dict[str, str | None]:
        counts = self._recompiled.get(recorder.label)
        return {RECOMPILED: counts.most_common(1)[0][0]} if counts else {}

    def has_queue(self) -> bool:
        return bool(self._markers or self.device())

    def is_tracing(self) -> bool:
        return not sys.modules["jax._src.core"].trace_state_clean()

    def synchronize(self) -> None:
        """Queue a tiny program on each device, and wait for it.

        A device runs its programs in order. Waiting for the live arrays would miss a result that was not kept.
        """
        if self.is_tracing() or not self.has_queue():
            return
        self._markers = self._markers or self._compile_markers()
        for result in [program(argument) for program, argument in self._markers]:
            result.block_until_ready()

    def _compile_markers(self) -> list[tuple[Any, Any]]:
        jax, self._is_own_work = self._jax, True
        # Under the program's mesh, JAX refuses to compile for one device.
        without_mesh = jax.set_mesh(None) if hasattr(jax, "set_mesh") else nullcontext()
        places = list(jax.local_devices())
        if len(places) > 1:  # The CPU keeps programs that span devices in an order of their own.
            sharding = jax.sharding
            places.append(sharding.NamedSharding(sharding.Mesh(places, ("all",)), sharding.PartitionSpec()))
        try:
            with without_mesh, jax.transfer_guard("allow"):
                arguments = [jax.device_put(True, place) for place in places]
                return [(jax.jit(lambda flag: ~flag).lower(each).compile(), each) for each in arguments]
        finally:
            self._is_own_work = False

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
        # Before the first sample, setting up compiles each operator for many shapes.
        is_again = name in self._compiled and recorder.has_wall_sample()
        self._compiled.add(name)
        recorder.add_to_total(JAX_RECOMPILATIONS, is_again)
        if is_again:
            self._recompiled[recorder.label][name] += 1
            if run := recorder.run(recorder.label):
                run.observe()
