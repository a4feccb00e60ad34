"""Adds up the time of torch.compile, and counts how often it compiles a function again."""

import sys
from collections.abc import Callable
from typing import Any

from benchlog.model.metric_names import TORCH_COMPILE, TORCH_RECOMPILATIONS
from benchlog.record.clock import perf_counter
from benchlog.record.state.recorder import recorder

listeners: list[Callable[[bool], None]] = []
"""Each is told True when a compilation starts, and False when it has ended."""


def watch_compiler() -> None:
    """Start timing torch.compile.

    `torch.compiler.reset()` removes registered callbacks, so this wraps the two methods that run them.
    """
    handler = sys.modules["torch._dynamo.callback"].callback_handler
    run_at_start, run_at_end = handler.run_start_callbacks, handler.run_end_callbacks
    started, misses = 0.0, 0

    def at_start(*args: Any) -> None:
        nonlocal started, misses
        for listener in listeners:
            listener(True)
        started, misses = perf_counter(), _cache_misses()
        run_at_start(*args)

    def at_end(*args: Any) -> None:
        run_at_end(*args)
        recorder.add_to_total(TORCH_COMPILE, perf_counter() - started, _cache_misses() > misses)
        if hasattr(about := next(iter(args), None), "compile_id"):
            recorder.add_to_total(TORCH_RECOMPILATIONS, _is_recompilation(about))
        for listener in listeners:
            listener(False)

    handler.run_start_callbacks, handler.run_end_callbacks = at_start, at_end


def _is_recompilation(about: Any) -> bool:
    """Say whether a compilation is of a function that was compiled before.

    An id such as "3/1" is of the second compilation of the fourth function. A backward pass has its forward's id.
    """
    return about.callback_trigger.name == "DYNAMO" and str(about.compile_id).rpartition("/")[2] != "0"


def _cache_misses() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("inductor", {}).get("fxgraph_cache_miss", 0))
