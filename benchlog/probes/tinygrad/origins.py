"""Follows tensor operations through tinygrad's rewrites to the kernels that they end in.

Each new node of the graph is marked with the operation that made it. Every rewrite hands the marks on to the nodes
that replace them. When a kernel is split off, it takes the marks of all its nodes, and keeps them once compiled.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from benchlog.probes.tinygrad.programs import program_id
from benchlog.record.problems import tell

SUPPORTED = "0.13 and 0.14"
Marks = frozenset[Hashable]
_NO_MARKS: Marks = frozenset()
_WORK_OPS = {"REDUCE", "REDUCE_AXIS", "CAST", "BITCAST", "CONTIGUOUS", "COPY", "STORE", "END", "STAGE", "BUFFERIZE"}
_VIEW_OPS = {"RESHAPE", "PERMUTE", "EXPAND", "PAD", "SHRINK", "FLIP", "INDEX"}


class Origins:
    def __init__(self, operation: Callable[[], Hashable | None]) -> None:
        """Prepare to follow operations.

        `operation` is asked, as each tensor is made, which operation of the user's is making it.
        """
        self.of_kernel: dict[str, set[Hashable]] = {}
        self._operation = operation
        self._ops = sys.modules["tinygrad.uop.ops"]
        self._marks: WeakKeyDictionary[Any, Marks] = WeakKeyDictionary()
        self._bodies: WeakKeyDictionary[Any, Marks] = WeakKeyDictionary()

    @contextmanager
    def following(self) -> Iterator[None]:
        """Follow operations while the block is open.

        Raises, with nothing changed, on a tinygrad that lacks the hooks.
        """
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
        if (operation := self._operation()) is not None:
            self._mark_new(tensor.uop, frozenset([operation]))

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
        tell(f"inspect lost track of some lines ({error!r}); it supports tinygrad {SUPPORTED}.", once="origins")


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
