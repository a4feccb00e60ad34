"""Answers recording's questions about PyTorch."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchlog.probes.pytorch.devices import Devices
from benchlog.record.libraries.kernel_steps import Step
from benchlog.record.libraries.probe import Probe

if TYPE_CHECKING:
    from benchlog.probes.pytorch.operator_timer import OperatorTimer


class TorchProbe(Probe):
    is_slow = True

    def __init__(self, torch: Any) -> None:
        self._torch, self._devices = torch, Devices(torch)

    def device(self) -> str:
        return self._devices.device()

    def has_queue(self) -> bool:
        return self.device() != "CPU"

    def is_tracing(self) -> bool:
        return self._devices.is_capturing()

    def synchronize(self) -> None:
        self._devices.synchronize()

    def first_watched_blocks(self) -> tuple[int, ...]:
        return (0, 3, 5)

    def time_kernels(self, event: str = "", step: Step | None = None) -> Callable[[], Step | str]:
        if step is not None:
            return lambda: "inspect follows only tinygrad; a KernelTimeEvent's table has PyTorch's lines"
        return self._timer.start(event)

    @functools.cached_property
    def _timer(self) -> "OperatorTimer":
        from benchlog.probes.pytorch.operator_timer import OperatorTimer

        return OperatorTimer(self._torch, self._devices)
