"""Looks into a running tinygrad for its device, knobs and kernels. It never imports tinygrad before the program has."""

from typing import Any


def attach(helpers: Any) -> None:
    """Give recording its probe. `helpers` is the module tinygrad.helpers."""
    from benchlog.probes.tinygrad.context import adopt_label
    from benchlog.probes.tinygrad.state import TinygradProbe
    from benchlog.record import probe

    adopt_label(helpers.ContextVar)
    probe.current.add(TinygradProbe(helpers), is_first=True)
