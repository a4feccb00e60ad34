"""Looks into a running tinygrad for its device, knobs and kernels. It never imports tinygrad before the program has."""

import sys

from benchlog.probes.arrival import Arrival

_HELPERS = "tinygrad.helpers"


def attach_when_loaded() -> None:
    """Give recording its probe now if tinygrad is loaded, and else as soon as it is."""
    if hasattr(sys.modules.get(_HELPERS), "ContextVar"):
        _attach()
    else:
        sys.meta_path.insert(0, Arrival(_HELPERS, _attach))


def _attach() -> None:
    from benchlog.probes.tinygrad.context import adopt_label
    from benchlog.probes.tinygrad.state import TinygradProbe
    from benchlog.record import probe, problems

    try:
        helpers = sys.modules[_HELPERS]
        adopt_label(helpers.ContextVar)
        probe.current = TinygradProbe(helpers)
    except Exception as error:
        problems.tell(f"this tinygrad is not supported ({error!r}). Wall times are kept; install tinygrad 0.14.")
