"""Records what a KernelTimeEvent saw: its time, the metrics that come with it, and the kernel table."""

from __future__ import annotations

from benchlog.record.clock import perf_counter
from benchlog.record.libraries.kernel_steps import Spans, Step
from benchlog.record.state.recorder import recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchlog.record.journal.channel import Channel

_FIGURES = (("kernel_count", "", "lower"), ("peak_memory", "B", "lower"), ("gflops", "GFLOPS", "higher"))


def record(event: str, channel: Channel, started: float, step: Step, position: int | None) -> None:
    """Record a block's kernels.

    `channel` belongs to the metric `<event>_kernel`, in the run in which the block began. `position` is the
    block's among those of its event, if not all of them are timed.
    """
    if not recorder.takes(channel, started):
        return
    now, label = perf_counter(), channel.run.benchmark
    recorder.sample(channel, now, step.seconds)
    figures = (step.calls, step.peak_memory, step.flops / step.seconds / 1e9)
    for (kind, unit, better), value in zip(_FIGURES, figures, strict=True):
        # A block that only copies has no rate, some devices' memory is not counted, and a count may be NaN.
        if value > 0:
            if (beside := channel.companions.get(kind)) is None:
                beside = channel.companions[kind] = recorder.event_channel(event, kind, label, unit, better)
            if beside:
                recorder.sample(beside, now, value)
    if step.reported:
        recorder.attach(label, "kernels", event, Spans, lambda spans: spans.add(step, position))
