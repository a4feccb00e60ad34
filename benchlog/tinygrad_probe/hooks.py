"""The one place that knows tinygrad's private hooks: it hears of each call that a device executes."""

import inspect
import sys
from collections.abc import Callable
from time import perf_counter
from types import SimpleNamespace
from typing import Any

SUPPORTED = "0.13 and 0.14"

Listener = Callable[[Any, dict[str, int], float | None], None]
"""Takes the call, the values of its variables, and its seconds, or None where the device did not give them."""


def replacements(listener: Listener, is_listening: Callable[[], object]) -> dict[str, Any] | None:
    """What to put in place of names in `engine()`, or None if this tinygrad's hooks are of no known shape."""
    realize = engine()
    try:
        shape = tuple(inspect.signature(realize.track_stats).parameters)
        context = realize.ExecContext
    except AttributeError:
        return None
    if shape not in _TRACKERS or "wait" not in getattr(context, "__dataclass_fields__", ()):
        return None

    def waiting_context(*args: Any, **kwargs: Any) -> Any:
        made = context(*args, **kwargs)
        made.wait = made.wait or bool(is_listening())
        return made

    found = {"ExecContext": waiting_context, **_TRACKERS[shape](realize, listener)}
    if (compile_queue := getattr(realize, "hcq_compile", None)) is not None:
        # With HCQ2=1 a queue takes its kernels' times only if it was compiled to.
        found["hcq_compile"] = lambda linear, inputs, profile: compile_queue(
            linear, inputs, profile or bool(is_listening())
        )
    return found


def engine() -> Any:
    return sys.modules.get("tinygrad.engine.realize")


def _tracker_0_14(realize: Any, listener: Listener) -> dict[str, Any]:
    track_stats = realize.track_stats

    def tracker(ctx: Any, call: Any, st: Any, ets: list[float | None]) -> None:
        if ctx.update_stats and ctx.wait:
            if ets and None not in ets:
                listener(call, ctx.var_vals, sum(ets))  # type: ignore[arg-type]
            elif call.src[0].op.name == "COPY" or call.src[0].arg == "encdec":
                for device, _ in realize.get_call_kernels(call):
                    realize.Device[device].synchronize()
                listener(call, ctx.var_vals, float(realize.perf_counter_us() - st) * 1e-6)
            elif realize.get_call_kernels(call):
                listener(call, ctx.var_vals, None)
        track_stats(ctx, call, st, ets)

    return {"track_stats": tracker}


def _tracker_0_13(realize: Any, listener: Listener) -> dict[str, Any]:
    """Here each executor has its own copy of `track_stats`, so this wraps the table that dispatches to them."""
    executors, counters = realize.pm_exec, realize.GlobalCounters

    def rewrite(call: Any, ctx: Any) -> Any:
        before, start = counters.time_sum_s, perf_counter()
        result = executors.rewrite(call, ctx)
        if ctx.update_stats and ctx.wait:
            if call.src[0].op.name == "PROGRAM" or call.src[0].arg == "graph":
                listener(call, ctx.var_vals, None if result is None else counters.time_sum_s - before)
            elif call.src[0].op.name == "COPY":
                devices = call.src[1].device
                for device in (devices,) if isinstance(devices, str) else devices:
                    realize.Device[device].synchronize()
                listener(call, ctx.var_vals, perf_counter() - start)
        return result

    return {"pm_exec": SimpleNamespace(rewrite=rewrite)}


_TRACKERS: dict[tuple[str, ...], Callable[[Any, Listener], dict[str, Any]]] = {
    ("ctx", "call", "st", "ets"): _tracker_0_14,
    ("ctx", "call", "device", "bufs", "var_vals"): _tracker_0_13,
}
