"""Every library that benchlog looks into. To add a framework:

1. Write a module with a subclass of `Probe`, from `record/probe.py`. To have its device awaited, override `has_queue`
   and `synchronize`. `cupy.py` is the shortest example.
2. Give the module an `attach(library)` that passes the probe to `probe.current.add`. It is called once the program
   has imported the library.
3. List it in `PROBES`.
"""

import sys
from collections.abc import Callable

from benchlog.probes import instruments
from benchlog.probes.import_hook import when_loaded
from benchlog.record import probe
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

PROBES = (
    # The library's module, a name that it has once it is fully imported, and the module of its probe.
    ("tinygrad.helpers", "ContextVar", "benchlog.probes.tinygrad"),
    ("tinygrad", "Tensor", "benchlog.probes.tinygrad.phase_times"),
    ("torch", "compile", "benchlog.probes.pytorch"),
    ("jax", "jit", "benchlog.probes.jax"),
    ("cupy", "asarray", "benchlog.probes.cupy"),
)


def attach() -> None:
    """Make the probes ready. None is loaded until the program loads its library, or a block finds a variable set."""
    for library, last_name, module in PROBES:
        when_loaded(library, last_name, _attacher(library, module))
    recorder.make_observer = instruments.observer


def _attacher(library: str, module: str) -> Callable[[], None]:
    def attach_probe() -> None:
        from importlib import import_module

        try:
            import_module(module).attach(sys.modules[library])
            if not probe.current.libraries:  # Any of them may open a GPU.
                probe.current.add(import_module("benchlog.probes.nvml").NvmlProbe())
            probe.current.libraries.add(library)
        except Exception as error:
            name = library.partition(".")[0]
            tell(f"this {name} is not supported ({error!r}). Wall times are kept; upgrade benchlog.")

    return attach_probe
