"""Wraps private functions of tinygrad's engine, to learn of each kernel that it executes and the time that it took."""

import hashlib
import inspect
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

from benchlog.model.kernels import KernelKind
from benchlog.record.steps import Step

SUPPORTED = "0.13 and 0.14"


@dataclass(frozen=True, eq=False, slots=True)
class Program:
    """What is the same in every call of a kernel. There is one object for each id."""

    id: str
    name: str
    kind: KernelKind
    buffers: str
    formula: str
    code: str = field(repr=False)


Listeners = Callable[[], Sequence[Step]]
"""Gives the steps that are open in this thread or task."""


def engine() -> Any:
    return sys.modules.get("tinygrad.engine.realize")


def replacements(listeners: Listeners) -> dict[str, Any] | None:
    """What to put in place of names in `engine()`, or None if this tinygrad's hooks are of no known shape."""
    realize = engine()
    try:
        tracker = _TRACKERS[tuple(inspect.signature(realize.track_stats).parameters)]
        context = realize.ExecContext
        context.__dataclass_fields__["wait"]  # Raises KeyError if this tinygrad cannot be made to wait for kernels.
        hooks = tracker(realize, _reporter(realize, listeners))
    except (AttributeError, KeyError):
        return None

    def waiting_context(*args: Any, **kwargs: Any) -> Any:
        exec_context = context(*args, **kwargs)
        exec_context.wait = exec_context.wait or bool(listeners())
        return exec_context

    if (compile_queue := getattr(realize, "hcq_compile", None)) is not None:
        # With HCQ2=1 a queue takes its kernels' times only if it was compiled to.
        hooks["hcq_compile"] = lambda linear, inputs, profile: compile_queue(
            linear, inputs, profile or bool(listeners())
        )
    return hooks | {"ExecContext": waiting_context}


def program_id(program: Any) -> str:
    return _digest(_code(program))


_programs: dict[str, Program] = {}
_Report = Callable[[Any, Any, float | None], None]


def _reporter(realize: Any, listeners: Listeners) -> _Report:
    """Make the function that adds a kernel call to the open steps. That runs for every kernel, so it avoids calls."""
    counters = realize.GlobalCounters
    # tinygrad keeps compiled programs for good anyway, but a graph holds buffers, which must be free to go.
    constant_facts: dict[Any, tuple[Program, int, int]] = {}
    described: WeakKeyDictionary[Any, Program] = WeakKeyDictionary()

    def look_at(call: Any, ctx: Any) -> tuple[Program, int, int]:
        body, estimates = call.src[0], realize.estimate_uop(call)
        program = described.get(body) or _describe(call)
        facts = program, realize.sym_infer(estimates.ops, ctx.var_vals), realize.sym_infer(estimates.mem, ctx.var_vals)
        if program.kind != "copy":  # One copy's body serves every pair of buffers.
            described[body] = program
        if program.kind == "compute" and type(estimates.ops) is type(estimates.mem) is int:
            constant_facts[body] = facts
        return facts

    def report(call: Any, ctx: Any, seconds: float | None) -> None:
        try:
            program, flops, bytes_moved = constant_facts.get(call.src[0]) or look_at(call, ctx)
        except Exception:  # A change to tinygrad's internals must not break the program.
            seconds = None
        for step in listeners():
            if seconds is None:
                step.is_whole = False
                continue
            if (row := step.rows.get(program)) is None:
                step.rows[program] = [1, seconds, flops, bytes_moved]
                step.on_first_call(program)
            else:
                row[0] += 1
                row[1] += seconds
                row[2] += flops
                row[3] += bytes_moved
            if ctx.jit:
                step.replayed += 1
            if counters.mem_used > step.peak_memory:
                step.peak_memory = counters.mem_used

    return report


def _describe(call: Any) -> Program:
    body, strip = call.src[0], sys.modules["tinygrad.helpers"].ansistrip
    if is_queued := body.op.name == "CUSTOM_FUNCTION" and body.arg == "hcq":  # With HCQ2=1, a kernel's stand-in.
        body = body.src[0]
    if body.op.name == "PROGRAM":
        nodes, name = body.src[0].toposort(), strip(body.arg.name)
        arguments = [] if is_queued else engine().get_call_arg_uops(call)
        buffers = " ".join(f"{buffer.dtype.name}[{math.prod(buffer.max_shape)}]" for buffer in arguments) or name
        arithmetic = {node.op.name for node in nodes if node.op in _alu() and "int" not in node.dtype.name}
        formula = " ".join([name[0], str(len(body.arg.globals)), *sorted(arithmetic)])
        program = Program(program_id(body), name, "compute", buffers, formula, _code(body))
    elif body.arg == "graph":
        inner = [_describe(inner_call).id for inner_call in body.src[0].src]
        program = Program(_digest(" ".join(inner)), f"graph of {len(inner)}", "graph", "", "graph", "")
    else:
        devices = [str(buffer.device).partition(":/")[0] for buffer in call.src[2:0:-1]]
        if body.op.name == "COPY":
            name = f"copy {' to '.join(devices)}".strip()
        else:
            name = str(body.arg or body.op.name.lower())
        program = Program(_digest(name), name, "copy", name, name, "")
    return _programs.setdefault(program.id, program)


def _alu() -> Any:
    return sys.modules["tinygrad.uop"].GroupOp.ALU


def _code(program: Any) -> str:
    """The generated source. The NULL device has none, so its name and its own key stand in."""
    code = next((str(node.arg) for node in program.src if node.op.name == "SOURCE"), "")
    return code or f"// no source: {program.src[0].key.hex()[:16]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _tracker_0_14(realize: Any, report: _Report) -> dict[str, Any]:
    track_stats, kernels_of, is_program = realize.track_stats, realize.get_call_kernels, realize.Ops.PROGRAM

    def tracker(ctx: Any, call: Any, st: Any, ets: list[float | None]) -> None:
        if ctx.wait and ctx.update_stats:
            if len(ets) == 1 and call.src[0].op is is_program:
                report(call, ctx, ets[0])
            elif kernels := kernels_of(call):
                times = ets
                if call.src[0].op.name == "COPY" or call.src[0].arg == "encdec":
                    for device, _ in kernels:
                        realize.Device[device].synchronize()
                    times = [float(realize.perf_counter_us() - st) * 1e-6 / len(kernels)] * len(kernels)
                for index, (_, kernel) in enumerate(kernels):
                    report(kernel, ctx, times[index] if len(times) == len(kernels) else None)
        track_stats(ctx, call, st, ets)

    return {"track_stats": tracker}


def _tracker_0_13(realize: Any, report: _Report) -> dict[str, Any]:
    """Here each executor has its own copy of `track_stats`, so this wraps the table that dispatches to them."""
    executors, counters = realize.pm_exec, realize.GlobalCounters

    def rewrite(call: Any, ctx: Any) -> Any:
        time_before, calls_before, start = counters.time_sum_s, counters.kernel_count, perf_counter()
        result = executors.rewrite(call, ctx)
        if ctx.wait and (calls := counters.kernel_count - calls_before):
            seconds = None if result is None else counters.time_sum_s - time_before
            if call.src[0].op.name != "PROGRAM" and call.src[0].arg != "graph":
                devices = call.src[1].device
                for device in (devices,) if isinstance(devices, str) else devices:
                    realize.Device[device].synchronize()
                seconds = perf_counter() - start
            for _ in range(calls):
                report(call, ctx, None if seconds is None else seconds / calls)
        return result

    return {"pm_exec": SimpleNamespace(rewrite=rewrite)}


_TRACKERS: dict[tuple[str, ...], Callable[[Any, _Report], dict[str, Any]]] = {
    ("ctx", "call", "st", "ets"): _tracker_0_14,
    ("ctx", "call", "device", "bufs", "var_vals"): _tracker_0_13,
}
