"""Gathers, over all calls of one inspected function or block, its lines' operations and their kernels."""

import ast
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import CodeType, FrameType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from benchlog.model.kernels import Inspection, Kernel, Operation, SourceLine
from benchlog.model.plain import plain
from benchlog.probes.tinygrad.programs import program_id
from benchlog.record import probe
from benchlog.record.kernel_steps import KernelStep, Launch, Program, Totals, describe
from benchlog.record.problems import tell

_SUPPORTED = "0.13 and 0.14"
_WORK_OPS = {"REDUCE", "REDUCE_AXIS", "CAST", "BITCAST", "CONTIGUOUS", "COPY", "STORE", "END", "STAGE", "BUFFERIZE"}
_VIEW_OPS = {"RESHAPE", "PERMUTE", "EXPAND", "PAD", "SHRINK", "FLIP", "INDEX"}
_MAX_PLACES = 3
_LIBRARIES = ("tinygrad", "benchlog", "contextlib", "functools")


class _Operation(NamedTuple):
    line: int
    """The line in the inspected code, or 0 if that code is not on the stack."""
    name: str
    place: str
    """The innermost line of the user's, which may be in a function that the inspected code called."""


Marks = frozenset[_Operation]
_NO_MARKS: Marks = frozenset()


class Inspector:
    def __init__(self, code: CodeType, first_line: int, name: str) -> None:
        self.name, self.steps = name, 0
        self.place = f"{name} at {code.co_filename}:{first_line}"
        """Tells it from a function of the same name elsewhere."""
        self._code, self._first_line = code, first_line
        self._operations: dict[_Operation, None] = {}
        self._origins = _Origins(self._note_operation)
        self._run_from: dict[str, set[_Operation]] = {}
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
                tell(f"inspect cannot follow this tinygrad's lines; it supports {_SUPPORTED}.", once="origins")
            stop = probe.current.of_kernels().time_kernels(step=step)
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
        sources = {own.id: self._origins.of_kernel.get(own.id) or self._run_from[own.id] for own in rows}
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
            text = linecache.getline(self._code.co_filename, number).rstrip()
            names = dict.fromkeys(operation.name for operation in self._operations if operation.line == number)
            ids = dict.fromkeys(kernel.id for kernel in line_kernels)
            seconds = sum(kernel.seconds / len(lines_of_kernel[kernel.id]) for kernel in line_kernels)
            lines.append(SourceLine(number, text, tuple(names), tuple(ids), seconds))
        code = {program.id: program.code for program in rows if program.code}
        fused = {}
        for id, made_by in sources.items():
            named = [Operation(own.line, own.name) for own in self._operations if own in made_by and own.name]
            fused[id] = tuple(dict.fromkeys(named))
        file = os.path.basename(self._code.co_filename)
        return Inspection(self.name, file, self.steps, tuple(lines), kernels, code, fused)

    def add(self) -> bool:
        """Say whether to write it into the journal: after 1, 2, 4... calls, in case the process is killed."""
        return self.steps.bit_count() == 1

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


class _Origins:
    """Follows tensor operations through tinygrad's rewrites to the kernels that they end in.

    Each new node of the graph is marked with the operation that made it. Every rewrite hands the marks on to the nodes
    that replace them. When a kernel is split off, it takes the marks of all its nodes, and keeps them once compiled.
    """

    def __init__(self, operation: Callable[[], _Operation]) -> None:
        """`operation` is asked, as each tensor is made, which operation of the user's is making it."""
        self.of_kernel: dict[str, set[_Operation]] = {}
        self._operation = operation
        self._ops = sys.modules["tinygrad.uop.ops"]
        self._marks: WeakKeyDictionary[Any, Marks] = WeakKeyDictionary()
        self._bodies: WeakKeyDictionary[Any, Marks] = WeakKeyDictionary()

    @contextmanager
    def following(self) -> Iterator[None]:
        """Follow operations while the block is open. Raises, with nothing changed, if tinygrad lacks the hooks."""
        tensors, helpers = sys.modules["tinygrad.tensor"], sys.modules["tinygrad.helpers"]
        for reference in list(tensors.all_tensors):
            if (tensor := reference()) is not None:
                self._mark_new(tensor.uop, _NO_MARKS)  # No inspected line made this tensor.
        with ExitStack() as stack:
            stack.enter_context(helpers.Context(SCACHE=0))  # A cached schedule skips the rewrites.
            stack.enter_context(_after(tensors.Tensor, "_apply_uop", lambda made, *_: self._on_tensor_made(made)))
            stack.enter_context(_after(tensors.Tensor, "__init__", lambda _, made, *__: self._on_tensor_made(made)))
            stack.enter_context(_after(self._ops.RewriteContext, "__init__", self._on_rewrite_start))
            stack.enter_context(_after(self._ops.RewriteContext, "unified_rewrite", self._on_rewrite_end))
            yield

    def _on_tensor_made(self, tensor: Any) -> None:
        self._mark_new(tensor.uop, frozenset([self._operation()]))

    def _mark_new(self, root: Any, marks: Marks) -> None:
        for node in root.toposort(lambda node: node not in self._marks):
            self._marks[node] = marks if self._does_work(node) else _NO_MARKS

    def _on_rewrite_start(self, _: None, context: Any, *__: Any) -> None:
        # Marks move at each replacement, not at the end: a rule may start another rewrite of the new node.
        context.replace = _Replacements(partial(self._on_node_replaced, context.bpm_cache))

    def _on_node_replaced(self, stages: dict[Any, Any], old: Any, new: Any) -> None:
        """Pass a node's operations on to what replaces it.

        A bottom-up rewrite takes a node through `stages`, such as from a view to the work under it.
        """
        if old.op.name == new.op.name == "CALL":
            self._on_compiled(old.src[0], new.src[0])
            return
        while old is not None:
            if (marks := self._marks.get(old)) is not None:
                self._marks.setdefault(new, _NO_MARKS)
                self._hand_on(marks, new)
            old = stages.get(old)

    def _on_rewrite_end(self, result: Any, context: Any, root: Any) -> None:
        if root.op.name in ("STORE", "END") and context.bpm is not None:  # A kernel is being split off.
            own = root.toposort(lambda node: node.op.name != "AFTER")  # Nodes behind an AFTER are another kernel's.
            self._bodies[result] = self._bodies.get(result, _NO_MARKS).union(
                *(self._marks.get(node, _NO_MARKS) for node in own)
            )

    def _hand_on(self, marks: Marks, node: Any) -> None:
        if not marks:
            return
        if self._does_work(node):
            self._marks[node] = self._marks.get(node, _NO_MARKS) | marks
            return
        # The work may lie under a view, or in the store that fills a new buffer. If it has marks, it is other work.
        while node.op.name in _VIEW_OPS:
            node = node.src[0]
        candidates = node.src[1:] if node.op.name == "AFTER" else [node]
        for candidate in candidates:
            if self._does_work(candidate) and not self._marks.get(candidate):
                self._marks[candidate] = marks

    def _on_compiled(self, body: Any, program: Any) -> None:
        if body.op.name == "SINK" and program.op.name == "PROGRAM":
            marks = _NO_MARKS.union(*(self._bodies.get(node, _NO_MARKS) for node in body.src))
            self.of_kernel.setdefault(program_id(program), set()).update(marks)

    def _does_work(self, node: Any) -> bool:
        return node.op.name in _WORK_OPS or node.op in self._ops.GroupOp.ALU


class _Replacements(dict[Any, Any]):
    def __init__(self, hook: Callable[[Any, Any], None]) -> None:
        self._hook = hook

    def __setitem__(self, old: Any, new: Any) -> None:
        super().__setitem__(old, new)
        if old is not new:
            _guarded(self._hook, old, new)


def _guarded(hook: Callable[..., None], *arguments: Any) -> None:
    try:
        hook(*arguments)
    except Exception as error:  # The program's result is right all the same.
        tell(f"inspect lost track of some lines ({error!r}); it supports tinygrad {_SUPPORTED}.", once="origins")


@contextmanager
def _after(owner: type, name: str, hook: Callable[..., None]) -> Iterator[None]:
    """Call `hook` with the result and the positional arguments after each call of a method."""
    original = vars(owner)[name]

    def method(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        _guarded(hook, result, *args)
        return result

    setattr(owner, name, method)
    try:
        yield
    finally:
        setattr(owner, name, original)
