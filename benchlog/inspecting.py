"""`benchlog.inspect`: joins the probe's inspector to recording and to the terminal, and loads them on first use."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable

from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import ExitStack
    from types import CodeType
    from typing import Any, ParamSpec, Self, TypeVar

    from benchlog.probes.tinygrad.inspector import Inspector

    P = ParamSpec("P")
    R = TypeVar("R")

_inspectors: dict[tuple[str, object, str, CodeType, int], Inspector] = {}
_to_show: dict[Inspector, None] = {}


class _Inspect:
    """One use of `inspect`. As text, it is the annotated source so far."""

    def __init__(self, show: bool, code: CodeType | None = None) -> None:
        self._show, self._code = show, code
        self._inspector: Inspector | None = None
        self._open: list[ExitStack] = []

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        from benchlog.record.block_decorator import decorate

        code = _code_of(function)
        return decorate(lambda: _Inspect(self._show, code), function)

    def __enter__(self) -> Self:
        from contextlib import ExitStack

        self._open.append(stack := ExitStack())
        if "tinygrad.tensor" not in sys.modules:
            tell("inspect has nothing to look at, since tinygrad is not loaded; import it first.", once="inspect")
            return self
        caller = sys._getframe(1)
        if self._code:
            inspector = _inspector(self._code, self._code.co_firstlineno)
        else:
            inspector = _inspector(caller.f_code, caller.f_lineno)
        self._inspector = inspector
        if self._show:
            if not _to_show:
                atexit.register(_show_all)
            _to_show[inspector] = None
        label = recorder.label
        stack.callback(recorder.attach, label, "inspection", inspector.place, lambda: inspector)
        recorder.disturb(+1)
        stack.callback(recorder.disturb, -1)
        stack.enter_context(inspector.watching())
        return self

    def __exit__(self, *exception: Any) -> None:
        self._open.pop().__exit__(*exception)

    def __str__(self) -> str:
        from benchlog.report.kernel_text import annotated_source

        return annotated_source(self._inspector.result()) if self._inspector else ""


def inspect(function: Callable[..., Any] | None = None, *, show: bool = True) -> Any:
    """Map each line of a function or a `with` block to its tensor operations and the kernels that they end in.

    Use it as `@inspect`, `@inspect()` or `with inspect():`. The annotated source goes to standard error at exit,
    unless `show` is false, and into the run if recording is on. It slows the code, so no sample is taken from a
    block that is inside it or around it.
    """
    return _Inspect(show) if function is None else _Inspect(show)(function)


def _inspector(code: CodeType, line: int) -> Inspector:
    from benchlog.probes.tinygrad.inspector import Inspector

    # `new_run()` replaces the process tree, so each run counts only its own calls.
    # Code objects that differ only in their file are equal.
    key = (recorder.label, recorder.tree, code.co_filename, code, line)
    if key not in _inspectors:
        is_function = line == code.co_firstlineno and code.co_name != "<module>"
        name = code.co_qualname if is_function else f"{code.co_qualname}, line {line}"
        _inspectors[key] = Inspector(code, line, name)
    return _inspectors[key]


def _code_of(function: Any) -> CodeType | None:
    """Find the code that the user wrote, behind any decorators, partials, methods, callable objects or TinyJit."""
    for _ in range(100):
        candidates = (getattr(function, name, None) for name in ("__wrapped__", "fxn", "func", "__func__"))
        wrapped = next(filter(callable, candidates), None)
        if wrapped is None and hasattr(function, "__code__"):
            code: CodeType = function.__code__
            return code
        function = wrapped or type(function).__call__
    return None


def _show_all() -> None:
    from benchlog.report.kernel_text import annotated_source

    try:
        for inspector in _to_show:
            if inspector.steps:
                sys.stderr.write(f"{annotated_source(inspector.result())}\n")
    except (AttributeError, OSError, ValueError):
        return  # The program has closed its standard error.
