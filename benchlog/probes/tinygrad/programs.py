"""Describes what tinygrad runs: a call in the graph since 0.13, and an `ExecItem` before that."""

import hashlib
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from benchlog.record.kernel_steps import Launch, Program

_compiled: WeakKeyDictionary[Any, Program] = WeakKeyDictionary()


def engine() -> Any:
    return sys.modules.get("tinygrad.engine.realize")


def program_id(program: Any) -> str:
    return _digest(_code(program))


def launch_of_call(call: Any, device: str, variables: Mapping[Any, int], is_replayed: bool) -> Launch:
    body = call.src[0]
    inner: list[Launch] = []
    if is_queued := _is_function(body, "hcq"):  # With HCQ2=1: a kernel's stand-in, or a whole queue.
        body = body.src[0]
    if is_queued and not hasattr(call.arg.aux, "kernels"):
        program = _graph(inner)
    elif body.op.name == "PROGRAM":
        if (known := _compiled.get(body)) is None:
            arguments = [] if is_queued else engine().get_call_arg_uops(call)
            buffers = ((buffer.dtype, math.prod(buffer.max_shape)) for buffer in arguments)
            options = body.src[0].arg.applied_opts
            known = _compiled[body] = _kernel(body.arg, body.src[0], _code(body), options, buffers)
        program = known
    elif _is_function(body, "graph"):
        calls = [(inner_call, name) for inner_call in body.src[0].src for name in _devices(inner_call.src[1].device)]
        program = _graph(inner := [launch_of_call(*pair, variables, is_replayed) for pair in calls])
    elif body.op.name == "COPY":
        program = _copy(buffer.device for buffer in call.src[2:0:-1])
    else:
        program = _other(str(body.arg if isinstance(body.arg, str) else body.op.name.lower()))
    return _launch(program, device, engine().estimate_uop(call), variables, is_replayed, inner)


def launch_of_item(item: Any, variables: Mapping[Any, int], is_replayed: bool) -> Launch:
    runner = item.prg
    inner: list[Launch] = []
    if (spec := getattr(runner, "p", None)) is not None:
        if (known := _compiled.get(runner)) is None:
            buffers = ((buffer.dtype, buffer.size) for buffer in item.bufs if buffer is not None)
            code = spec.src or _no_source(spec.ast)
            known = _compiled[runner] = _kernel(spec, spec.ast, code, spec.applied_opts, buffers)
        program = known
    elif hasattr(runner, "jit_cache"):
        program = _graph(inner := [launch_of_item(graphed, variables, is_replayed) for graphed in runner.jit_cache])
    elif isinstance(runner, engine().BufferCopy):
        program = _copy(buffer.device for buffer in item.bufs[1::-1] if buffer is not None)
    else:
        program = _other(type(runner).__name__)
    return _launch(program, runner.device, runner.estimates, variables, is_replayed, inner)


def _launch(
    program: Program, device: str, estimates: Any, variables: Mapping[Any, int], is_replayed: bool, inner: list[Launch]
) -> Launch:
    flops, moved = (engine().sym_infer(figure, variables) for figure in (estimates.ops, estimates.mem))
    is_constant = type(estimates.ops) is type(estimates.mem) is int and not any(each.estimates for each in inner)
    launch = Launch(program._replace(device=_without_path(device)), flops, moved, is_replayed, inner)
    if not is_constant:
        launch.estimates = estimates
    return launch


def with_variables(launch: Launch, variables: Mapping[Any, int]) -> Launch:
    """Return a replayed launch, with the size that these variables give it."""
    if launch.estimates is None:
        return launch
    flops, moved = (engine().sym_infer(figure, variables) for figure in (launch.estimates.ops, launch.estimates.mem))
    return Launch(launch.program, flops, moved, True, [with_variables(inner, variables) for inner in launch.inner])


def _kernel(about: Any, root: Any, code: str, options: Any, buffers: Iterable[tuple[Any, int]]) -> Program:
    name = sys.modules["tinygrad.helpers"].ansistrip(about.name)
    alu = sys.modules["tinygrad.uop"].GroupOp.ALU
    arithmetic = {node.op.name for node in root.toposort() if node.op in alu and "int" not in node.dtype.name}
    return Program(
        id=_digest(code),
        name=name,
        kind="compute",
        buffers=" ".join(f"{dtype.name}[{size}]" for dtype, size in buffers) or name,
        formula=" ".join([name[0], str(len(about.globals)), *sorted(arithmetic)]),
        options=" ".join(f"{option.op.name}({option.axis}, {option.arg})" for option in options or ()) or "none",
        code=code,
    )


def _graph(inner: Sequence[Launch]) -> Program:
    id = _digest(" ".join(launch.program.id for launch in inner))
    return Program(id, f"graph of {len(inner)}" if inner else "queue", "graph", "", "graph")


def _copy(devices: Iterable[Any]) -> Program:
    return _other(f"copy {' to '.join(map(_without_path, devices))}".strip())


def _other(name: str) -> Program:
    return Program(_digest(name), name, "copy", name, name)


def _is_function(body: Any, name: str) -> bool:
    return bool(body.op.name == "CUSTOM_FUNCTION" and body.arg == name)


def _devices(device: Any) -> Sequence[str]:
    return (device,) if isinstance(device, str) else tuple(device)


def _without_path(device: Any) -> str:
    """Return a device's name without a file's path. A file is a device too, such as "DISK:/models/gpt2.bin"."""
    return str(device).partition(":/")[0]


def _code(program: Any) -> str:
    return next((str(node.arg) for node in program.src if node.op.name == "SOURCE"), "") or _no_source(program.src[0])


def _no_source(root: Any) -> str:
    """Return the kernel's own key, in place of the source that the NULL device does not generate."""
    return f"// no source: {root.key.hex()[:16]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
