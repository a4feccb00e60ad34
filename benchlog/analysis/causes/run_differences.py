"""What two runs ran with that is not the same."""

from collections.abc import Iterator

from benchlog.model.explanations import Difference
from benchlog.model.metric_names import RECOMPILED
from benchlog.model.runs import NOT_FINITE, PARTIAL, Run

_REMARKS = "pytest."  # A test's group and extra_info, which often holds a figure that is new in each run.
_ALWAYS_RECORDED = ("python", "benchlog", "pypy", "free-threading", "numpy", "torch", "jax", "tinygrad")


def differences(before: Run, after: Run) -> Iterator[Difference]:
    """Yield what two runs ran with that is not the same. An empty side was not set."""
    if before.machine != after.machine:
        yield Difference("machine", "machine", before.machine, after.machine)
    if before.device != after.device:
        yield Difference("device", "device", before.device, after.device)
    for name in sorted({*before.knobs, *after.knobs}):
        is_setting = not name.startswith((_REMARKS, PARTIAL, NOT_FINITE, RECOMPILED))
        if is_setting and before.knobs.get(name) != after.knobs.get(name):
            yield Difference("knob", name, before.knobs.get(name, ""), after.knobs.get(name, ""))
    for name in sorted({*before.versions, *after.versions}):
        # Any other package may be absent only because the run was killed, imported, or made by an earlier release.
        is_known = name in _ALWAYS_RECORDED or (name in before.versions and name in after.versions)
        if is_known and before.versions.get(name) != after.versions.get(name):
            yield Difference("version", name, before.versions.get(name, ""), after.versions.get(name, ""))
