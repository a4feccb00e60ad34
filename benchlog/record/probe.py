"""What recording asks of a tensor library, and the answers when none is loaded."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable

from benchlog.record.problems import tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchlog.record.kernel_steps import KernelStep

# Libraries that queue work and have no probe, each with its name and the call by which a user can wait.
_CANNOT_WAIT_FOR = {
    "tensorflow": ("TensorFlow", "tf.test.experimental.sync_devices()"),
    "mlx.core": ("MLX", "mx.eval(result)"),
    "torch_xla": ("PyTorch/XLA", "torch_xla.sync(wait=True)"),
}


class NoKernel(str):
    """The reason for a block with no kernel time, where nothing failed: it ran no kernel."""


class Probe:
    """Answers for one library. A subclass overrides what it can answer, and `probes/registry.py` lists its module."""

    is_slow = False
    """Whether starting and stopping `time_kernels` takes long enough to be taken out of the blocks around it."""

    def device(self) -> str:
        """Return the device in use, or "" if none was chosen yet. Never opens one."""
        return ""

    def knobs(self, names: Iterable[str]) -> dict[str, str | None]:
        """Return the value now in force of each knob that the library manages, or None where it is not set."""
        return {}

    def versions(self) -> dict[str, str]:
        """Return the library's version by its name, for the run."""
        return {}

    def conditions(self) -> set[str]:
        """Return what now disturbs the device, such as "throttled"."""
        return set()

    def has_queue(self) -> bool:
        """Say whether a call of the library can return before its work is done. Never opens a device."""
        return False

    def is_tracing(self) -> bool:
        """Say whether this thread's calls are being traced or captured into a graph, and so run no work."""
        return False

    def synchronize(self) -> None:
        """Wait for the work queued on every open device."""

    def first_watched_blocks(self) -> tuple[int, ...]:
        """Return which of an event's first blocks get their kernels timed, if that slows a block. Else all do."""
        return ()

    def time_kernels(self, event: str = "", step: KernelStep | None = None) -> Callable[[], KernelStep | str]:
        """Start timing kernels. Return a function that stops, and gives the step or the reason why it has no time."""
        return lambda: "neither tinygrad nor PyTorch is loaded; import it before the block, or use WallTimeEvent"


class LoadedProbes:
    """Asks the probes of all the libraries that are loaded."""

    def __init__(self) -> None:
        self._loaded: list[Probe] = []
        self._timing: list[Probe] = []
        """Those that can time kernels."""
        self.libraries: set[str] = set()
        """The modules that have a probe."""
        self._awaited: list[Probe] = []
        self._has_queue = self._has_failed_to_wait = False

    def add(self, probe: Probe, *, is_first: bool = False) -> None:
        self._loaded.insert(0 if is_first else len(self._loaded), probe)
        self._awaited.append(probe)
        self._timing = [own for own in self._loaded if type(own).time_kernels is not Probe.time_kernels]

    def of_kernels(self) -> Probe:
        """Return the probe whose kernels are timed. Of two, it is the first that has a device."""
        if len(self._timing) == 1:
            return self._timing[0]
        return next((probe for probe in self._timing if probe.device()), Probe())

    def device(self) -> str:
        """Return the device that does the work. A program of JAX often loads its data with PyTorch, on the CPU."""
        if (device := self.of_kernels().device()) not in ("", "CPU"):
            return device
        others = (probe.device() for probe in self._loaded if probe not in self._timing)
        return next(filter(None, others), device)

    def has_queue(self) -> bool:
        self._has_queue = self._has_queue or any(probe.has_queue() for probe in self._awaited)
        return self._has_queue

    def is_tracing(self) -> bool:
        return any(probe.is_tracing() for probe in self._awaited)

    def after_fork(self) -> None:
        """Stop waiting for the parent's devices. A child lacks their threads, so a wait would never end."""
        self._awaited = [probe for probe in self._awaited if not probe.has_queue()]
        self._has_queue = False

    def knobs(self, names: Iterable[str]) -> dict[str, str | None]:
        return {name: value for probe in self._loaded for name, value in probe.knobs(names).items()}

    def versions(self) -> dict[str, str]:
        return {name: value for probe in self._loaded for name, value in probe.versions().items()}

    def conditions(self) -> set[str]:
        return {condition for probe in self._loaded for condition in probe.conditions()}

    def synchronize(self) -> None:
        for probe in self._awaited:
            try:
                probe.synchronize()
            except Exception as error:
                self._has_failed_to_wait = True
                cure = "wait for the result inside it"
                tell(f"cannot wait for the device ({error!r}), so a block may be too short; {cure}.", once="waiting")

    def waited_for_queue(self) -> bool:
        """Wait for queued work, and say whether there is a device that can have any."""
        if has_queue := self.has_queue():
            self.synchronize()
        return has_queue

    def misses_a_device(self) -> bool:
        """Say whether a library is loaded whose work `synchronize` does not wait for, and tell the user the cure."""
        missed = [module for module in _CANNOT_WAIT_FOR if module in sys.modules and module not in self.libraries]
        for module in missed:
            name, cure = _CANNOT_WAIT_FOR[module]
            tell(
                f"cannot wait for {name}, so a block may time only the queueing of its work; call {cure} inside it, "
                "and give the event sync=False.",
                once=module,
            )
        return bool(missed) or self._has_failed_to_wait


current = LoadedProbes()
"""What recording asks. It answers for whichever libraries the program has imported."""
