"""Looks into a running tinygrad for its device, knobs and kernels. It never imports tinygrad before the program has."""

from typing import Any


def attach(helpers: Any) -> None:
    """Give recording its probe. `helpers` is the module tinygrad.helpers."""
    from benchlog.probes.tinygrad.context_var import adopt_label
    from benchlog.probes.tinygrad.tinygrad_probe import TinygradProbe
    from benchlog.record.libraries import probe

    adopt_label(helpers.ContextVar)
    probe.current.add(TinygradProbe(helpers), is_first=True)
