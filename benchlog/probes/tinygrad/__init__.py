"""Looks into a running tinygrad for its device, knobs and kernels. It never imports tinygrad before the program has."""

import sys

from benchlog.probes.arrival import when_loaded

_HELPERS = "tinygrad.helpers"


def attach_when_loaded() -> None:
    """Give recording its probe now if tinygrad is loaded, and else as soon as it is."""
    when_loaded(_HELPERS, "ContextVar", _attach)
    when_loaded("tinygrad", "Tensor", _time_phases)


def _time_phases() -> None:
    from benchlog.probes.tinygrad import phases
    from benchlog.record import problems

    try:
        phases.install()
    except Exception as error:
        phases.give_up()
        problems.tell(
            f"this tinygrad's phases cannot be timed ({error!r}). Other metrics are kept; upgrade benchlog.",
            once="phases",
        )


def _attach() -> None:
    from benchlog.probes.tinygrad.context import adopt_label
    from benchlog.probes.tinygrad.state import TinygradProbe
    from benchlog.record import probe, problems

    try:
        helpers = sys.modules[_HELPERS]
        adopt_label(helpers.ContextVar)
        probe.current.add(TinygradProbe(helpers), is_first=True)
    except Exception as error:
        problems.tell(f"this tinygrad is not supported ({error!r}). Wall times are kept; upgrade benchlog.")
