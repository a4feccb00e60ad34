"""Looks into a running PyTorch for its device, operators and compiler. It never imports torch itself."""

from collections.abc import Callable
from typing import Any

from benchlog.probes.import_hook import when_loaded
from benchlog.record.problems import tell


def attach(torch: Any) -> None:
    from benchlog.probes.pytorch import waits
    from benchlog.probes.pytorch.compile_time import watch_compiler
    from benchlog.probes.pytorch.torch_probe import TorchProbe
    from benchlog.record.libraries import probe

    probe.current.add(TorchProbe(torch))
    _guarded("its DataLoader", lambda: waits.time_data_loaders(torch))()
    _guarded("its collectives", lambda: waits.note_arrivals(torch))()
    when_loaded("torch._dynamo.callback", "callback_handler", _guarded("torch.compile", watch_compiler))


def _guarded(what: str, attach: Callable[[], None]) -> Callable[[], None]:
    def guarded() -> None:
        try:
            attach()
        except Exception as error:
            tell(f"in this PyTorch, benchlog cannot look at {what} ({error!r}). The rest is kept; upgrade benchlog.")

    return guarded
