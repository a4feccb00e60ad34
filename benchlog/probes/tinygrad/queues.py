"""Reads the kernel times of a replayed HCQ2 queue after one wait, where tinygrad would wait again for each kernel."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any


class QuickExecutors:
    """Stands in for tinygrad 0.14's table of executors.

    A queue first runs tinygrad's own way. It is read the quick way from then on only if both ways gave the same times.
    """

    def __init__(self, realize: Any, is_wanted: Callable[[], object]) -> None:
        self._realize, self._executors, self._is_wanted = realize, realize.pm_exec, is_wanted
        self._readers: dict[int, Callable[[], list[float]] | None] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executors, name)

    def rewrite(self, call: Any, ctx: Any) -> Any:
        if not (ctx.jit and ctx.wait and self._is_wanted()) or self._realize.PROFILE:
            return self._executors.rewrite(call, ctx)
        if read := self._readers.get(id(call)):
            ctx.wait = False
            try:
                self._executors.rewrite(call, ctx)
            finally:
                ctx.wait = True
            return read()
        times = self._executors.rewrite(call, ctx)
        if id(call) not in self._readers:
            self._readers[id(call)] = self._reader(call, times)
            weakref.finalize(call, self._readers.pop, id(call), None).atexit = False
        return times

    def _reader(self, call: Any, expected: Sequence[float]) -> Callable[[], list[float]] | None:
        try:
            timed = [(self._realize.Device[name], ids) for names, _, ids in call.arg.aux.kernels for name in names]
            devices = list(dict.fromkeys(device for device, _ in timed))
            clocks = [
                (*(device.signal(id)._buf.cpu_view().view(fmt="Q").mv for id in ids), device.timestamp_divider)
                for device, ids in timed
            ]

            def read() -> list[float]:
                for device in devices:
                    device.synchronize()
                return [(end[0] - start[0]) / divider / 1e6 for start, end, divider in clocks]

            return read if clocks and read() == expected else None
        except Exception:  # It is no queue, or not one that is laid out like this.
            return None
