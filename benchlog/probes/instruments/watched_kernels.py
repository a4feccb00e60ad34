"""Gives a plain WallTimeEvent a kernel table, from a few steps that are left out of its wall time."""

from collections.abc import Callable

from benchlog.record.libraries import probe
from benchlog.record.libraries.kernel_steps import Spans
from benchlog.record.problems import tell
from benchlog.record.state.observed_block import Keep, Step
from benchlog.record.state.recorder import recorder

_without_kernels: set[tuple[str, str]] = set()


def wants(step: Step) -> bool:
    """Say whether to watch a step: not if a KernelTimeEvent has made the table, or an earlier step had no kernels."""
    has_table = recorder.has_attachment(step.benchmark, "kernels", step.event)
    return bool(probe.current.device()) and not has_table and (step.benchmark, step.event) not in _without_kernels


def start(step: Step) -> Callable[[], Keep]:
    stop_timing = probe.current.time_kernels()

    def stop() -> Keep:
        seen = stop_timing()

        def keep() -> None:
            if not isinstance(seen, str) and seen.reported:
                recorder.attach(
                    step.benchmark, "watched kernels", step.event, Spans, lambda spans: spans.add(seen, step.position)
                )
                return
            _without_kernels.add((step.benchmark, step.event))
            if isinstance(seen, str) and not seen.startswith(probe.NO_KERNEL):
                tell(f"{step.event} has no kernel table: {seen}. Other figures are kept.", once=seen)

        return keep

    return stop
