"""Records what a KernelTimeEvent saw: its time, the metrics that come with it, and the kernel table."""

from __future__ import annotations

from time import perf_counter

from benchlog.record.recorder import recorder
from benchlog.record.steps import Spans, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchlog.record.channel import Channel


def record(event: str, channel: Channel, started: float, step: Step) -> None:
    """`channel` belongs to the metric `<event>_kernel`, in the run in which the block began."""
    if not recorder.takes(channel, started):
        return
    now = perf_counter()
    recorder.sample(channel, now, step.seconds)
    figures: list[tuple[str, float, str, str]] = [
        ("kernel_count", step.calls, "", "lower"),
        ("peak_memory", step.peak_memory, "B", "lower"),
        ("gflops", step.flops / step.seconds / 1e9, "GFLOPS", "higher"),
    ]
    for kind, value, unit, better in figures:
        # A block that only copies has no rate, and some devices' memory is not counted.
        if value and (figure_channel := recorder.event_channel(event, kind, channel.run.benchmark, unit, better)):
            recorder.sample(figure_channel, now, value)
    recorder.attach(channel.run.benchmark, "kernels", event, Spans, lambda spans: spans.add(step))
