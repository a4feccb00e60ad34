"""Gathers, over all calls of one inspected function or block, its lines' operations and their kernels."""

import ast
import linecache
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple

from benchlog.model.kernels import Inspection, Kernel, Operation, SourceLine
from benchlog.model.plain import plain
from benchlog.probes.tinygrad.origins import SUPPORTED, Origins
from benchlog.record import probe
from benchlog.record.kernel_steps import KernelStep, Launch, Program, Totals, describe
from benchlog.record.problems import tell

_MAX_PLACES = 3
_LIBRARIES = ("tinygrad", "benchlog", "contextlib", "functools")


class _Operation(NamedTuple):
    line: int
    """The line in the inspected code, or 0 if that code is not on the stack."""
    name: str
    place: str
    """The innermost line of the user's, which may be in a function that the inspected code called."""


class Inspector:
    def __init__(self, code: CodeType, first_line: int, name: str) -> None:
        self.name, self.steps = name, 0
        self.place = f"{name} at {code.co_filename}:{first_line}"
        """Tells it from a function of the same name elsewhere."""
        self._code, self._first_line = code, first_line
        self._operations: dict[_Operation, None] = {}
        self._origins = Origins(self._note_operation)
        self._run_from: dict[str, set[Any]] = {}
        self._totals = Totals()
        self._is_active = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        if self._is_active:  # It has called itself.
            yield
            return
        step = _WatchedStep(self)
        with ExitStack() as stack:
            try:
                stack.enter_context(self._origins.following())
            except Exception:
                tell(f"inspect cannot follow this tinygrad's lines; it supports {SUPPORTED}.", once="origins")
            stop = probe.current.time_kernels(step=step)
            self._is_active = True
            try:
                yield
            finally:
                self._is_active = False
                outcome = stop()
        self.steps += 1
        if not isinstance(outcome, str):
            self._totals.merge(outcome.totals())
        elif not self._totals.rows and (self._operations or not step.is_whole):
            tell(f"the kernels of {self.name} are absent: {outcome}.", once=outcome)

    def note_run(self, program: Program) -> None:
        self._run_from.setdefault(program.id, set()).add(self._here())

    def _note_operation(self) -> _Operation:
        operation = self._here()
        self._operations[operation] = None
        return operation

    def _here(self) -> _Operation:
        frame: FrameType | None = sys._getframe(1)
        name = ""
        while frame and (package := frame.f_globals.get("__name__", "").partition(".")[0]) in _LIBRARIES:
            if package == "tinygrad" and frame.f_code.co_name != "_wrapper":
                name = frame.f_code.co_qualname
            frame = frame.f_back
        place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""
        while frame and frame.f_code is not self._code:
            frame = frame.f_back
        owner, _, method = name.rpartition(".")
        operation = owner if method in ("__call__", "__init__") else method
        return _Operation(frame.f_lineno if frame else 0, operation.strip("_"), place)

    def result(self) -> Inspection:
        rows = self._totals.rows
        # A copy, or a kernel that a JIT captured earlier, is known only by the line that ran it.
        sources: dict[str, set[Any]] = {
            program.id: self._origins.of_kernel.get(program.id) or self._run_from[program.id] for program in rows
        }
        placed = describe(program._replace(line=_places(sources[program.id])) for program in rows)
        kernels = tuple(
            Kernel(**about, calls=calls, seconds=seconds, flops=flops, bytes=moved)
            for about, (calls, seconds, flops, moved) in zip(placed, rows.values(), strict=True)
        )
        lines_of_kernel = {
            id: {operation.line for operation in operations} - {0} or {self._first_line}
            for id, operations in sources.items()
        }
        lines = []
        for number in sorted(self._extent().union(*lines_of_kernel.values())):
            line_kernels = [kernel for kernel in kernels if number in lines_of_kernel[kernel.id]]
            lines.append(
                SourceLine(
                    number,
                    linecache.getline(self._code.co_filename, number).rstrip(),
                    tuple(dict.fromkeys(operation.name for operation in self._operations if operation.line == number)),
                    tuple(dict.fromkeys(kernel.id for kernel in line_kernels)),
                    sum(kernel.seconds / len(lines_of_kernel[kernel.id]) for kernel in line_kernels),
                )
            )
        code = {program.id: program.code for program in rows if program.code}
        fused = {
            id: tuple(
                dict.fromkeys(Operation(own.line, own.name) for own in self._operations if own in made_by and own.name)
            )
            for id, made_by in sources.items()
        }
        file = os.path.basename(self._code.co_filename)
        return Inspection(self.name, file, self.steps, tuple(lines), kernels, code, fused)

    def snapshot(self) -> dict[str, object]:
        return {"steps": self.steps, "inspection": plain(self.result())}

    def _extent(self) -> set[int]:
        """Return the lines of the function or the `with` statement; without its source, those that did something."""
        active = {operation.line for operation in self._operations} - {0}
        try:
            tree = ast.parse("".join(linecache.getlines(self._code.co_filename)))
        except (SyntaxError, ValueError):
            return active
        for node in ast.walk(tree):
            if isinstance(node, ast.With | ast.FunctionDef | ast.AsyncFunctionDef):
                first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
                if first <= self._first_line < max(node.body[0].lineno, first + 1):
                    return active | set(range(first, (node.end_lineno or first) + 1))
        return active


class _WatchedStep(KernelStep):
    def __init__(self, inspector: Inspector) -> None:
        super().__init__()
        self._inspector = inspector
        self._seen: set[str] = set()

    def add(self, launches: Sequence[Launch], times: Sequence[float], memory: int) -> None:
        super().add(launches, times, memory)
        for launch in launches:
            if launch.program.id not in self._seen:
                self._seen.add(launch.program.id)
                self._inspector.note_run(launch.program)


def _places(operations: set[_Operation]) -> str:
    places = sorted({operation.place for operation in operations}, key=lambda place: (len(place), place))
    shown = ", ".join(places[-_MAX_PLACES:])
    return f"{shown}, …" if len(places) > _MAX_PLACES else shown
