"""Adds up the seconds that tinygrad spends scheduling, lowering and compiling, inside events or not."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchlog.model.metric_names import COMPILE, LOWER, SCHEDULE
from benchlog.probes.registry import when_loaded
from benchlog.record.clock import perf_counter
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

Timing = tuple[str, float, bool]
"""A metric, its seconds, and whether they are of a kernel that the disk cache did not have."""

# For each phase, the places where some tinygrad keeps it: a module, a class in it or "", and a function.
_PLACES = {
    SCHEDULE: [("tinygrad.tensor", "Tensor", name) for name in ("linear_with_vars", "schedule_with_vars", "kernelize")],
    LOWER: [
        ("tinygrad.codegen", "", "do_to_program"),
        ("tinygrad.codegen", "", "get_program"),
        ("tinygrad.engine.realize", "", "get_program"),
    ],
    COMPILE: [("tinygrad.device", "Compiler", "compile_cached")],
}
_SEARCH = "tinygrad.codegen.opt.search"
_unseen: set[str] = set()


class _Thread(threading.local):
    inner = 0.0
    """The seconds of the phases within the one that is running, which are not its own."""
    is_searching = False
    for_parent: list[Timing] | None = None
    """In a worker of tinygrad's pool, the timings of the present task."""


_thread = _Thread()


def attach(_: object) -> None:
    try:
        _install()
    except Exception as error:
        _unseen.update(_PLACES)
        tell(
            f"this tinygrad's phases cannot be timed ({error!r}). Other metrics are kept; upgrade benchlog.",
            once="phases",
        )


def _install() -> None:
    for metric, places in _PLACES.items():
        if not sum(_wrap(metric, *place) for place in places):
            _unseen.add(metric)
    if COMPILE in _unseen:
        _unseen.add(LOWER)  # It would include the compiler's time.
    # A search for optimisations is cached on disk as compiled code is, and tinygrad imports it only for BEAM.
    when_loaded(_SEARCH, "beam_search", functools.partial(_wrap, COMPILE, _SEARCH, "", "beam_search"))
    realize: Any = sys.modules.get("tinygrad.engine.realize")
    if get_pool := getattr(realize, "get_worker_pool", None):
        realize.get_worker_pool = lambda *args, **kwargs: (pool := get_pool(*args, **kwargs)) and _TimedPool(pool)


def _wrap(metric: str, module: str, class_name: str, name: str) -> bool:
    """Replace the function wherever tinygrad has imported it. Return whether it is there."""
    owner = getattr(sys.modules.get(module), class_name, None) if class_name else sys.modules.get(module)
    function = getattr(owner, name, None)
    if not hasattr(function, "__code__") or hasattr(function, "benchlog_metric"):
        return hasattr(function, "benchlog_metric")
    timed = _timed(metric, name, function)
    if class_name:
        setattr(owner, name, timed)
        return True
    for key, other in sys.modules.copy().items():
        # `vars`, since asking some modules for a name loads a library.
        if other and key.startswith("tinygrad") and vars(other).get(name) is function:
            setattr(other, name, timed)
    return True


def _timed(metric: str, name: str, function: Any) -> Any:
    @functools.wraps(function)
    def timed(*args: Any, **kwargs: Any) -> Any:
        if _thread.is_searching or not (recorder.label or _thread.for_parent is not None):
            return function(*args, **kwargs)
        if name == "compile_cached" and args:
            _watch_for_misses(type(args[0]))
        outer, _thread.inner, _thread.is_searching = _thread.inner, 0.0, name == "beam_search"
        started = perf_counter() - recorder.delays()
        try:
            return function(*args, **kwargs)
        finally:
            elapsed = max(perf_counter() - recorder.delays() - started, 0.0)
            _add((metric, elapsed - _thread.inner, name == "compile"))
            _thread.inner, _thread.is_searching = outer + elapsed, False

    # With one name for all, a profile would not show which of them called which function.
    timed.__code__ = timed.__code__.replace(co_qualname=f"timer of {name}")  # type: ignore[attr-defined]
    timed.benchlog_metric = metric  # type: ignore[attr-defined]
    return timed


def _watch_for_misses(compiler: Any) -> None:
    """Count each kernel that is really compiled.

    Each backend has its own `compile`, which runs only if the disk cache does not have the kernel.
    """
    if hasattr(function := getattr(compiler, "compile", None), "__code__") and not hasattr(function, "benchlog_metric"):
        compiler.compile = _timed(COMPILE, "compile", function)


def _add(timing: Timing) -> None:
    if _thread.for_parent is not None:
        _thread.for_parent.append(timing)
        return
    if _unseen:
        names = " and ".join(sorted(_unseen))
        tell(f"{names} cannot be timed in this tinygrad. Other metrics are kept; upgrade benchlog.", once="phases")
    if timing[0] not in _unseen:
        recorder.add_to_total(*timing)


class _TimedPool:
    """Stands in for the pool of processes that lower and compile since 0.14, and brings their timings back."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    def __getattr__(self, name: str) -> Any:
        """Give up on the phases, and pass the call on to the pool.

        tinygrad now hands out its work in another way, so a total would lack the workers' part.
        """
        _unseen.update((LOWER, COMPILE))
        recorder.drop_totals(_unseen)
        return getattr(self._pool, name)

    def imap_unordered(self, function: Callable[[Any], Any], tasks: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        if not recorder.label:
            return self._pool.imap_unordered(function, tasks, *args, **kwargs)
        return _unpacked(self._pool.imap_unordered(functools.partial(_in_worker, function), tasks, *args, **kwargs))


def _in_worker(function: Callable[[Any], Any], task: Any) -> tuple[Any, list[Timing]]:
    timings: list[Timing] = []
    _thread.for_parent = timings
    return function(task), timings


def _unpacked(results: Iterable[tuple[Any, list[Timing]]]) -> Iterator[Any]:
    for result, timings in results:
        for timing in timings:
            _add(timing)
        yield result
