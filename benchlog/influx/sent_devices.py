"""Remembers under which device a run's samples were sent live.

The device is a tag of each sample, and a program may open one after its first samples. When those are sent again at the
exit, they overwrite their rows only if they have the same tag.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchlog.influx import layout
from benchlog.model.runs import Run

Devices = dict[str, list[tuple[str, int]]]
"""By run id: each device, with the time of the last sample that was sent under it."""


def read(folder: Path) -> Devices:
    return {id: own for path in folder.glob("*.devices") for id, own in json.loads(path.read_bytes()).items()}


def write(path: Path, devices: Devices) -> None:
    path.with_suffix(".new").write_text(json.dumps(devices))
    path.with_suffix(".new").replace(path)


def note(devices: Devices, run: Run, last_ns: int) -> None:
    """Note that the run's samples up to a time are about to be sent."""
    own = devices.setdefault(run.id, [])
    if not own or last_ns > own[-1][1]:
        if own and own[-1][0] == run.device:
            own.pop()
        own.append((run.device, last_ns))


def sample_lines(
    devices: Devices,
    run: Run,
    metric: str,
    first: int,
    times_ns: Sequence[int],
    values: Sequence[float],
    index_tag: bool,
) -> Iterator[str]:
    """Yield the lines of `layout.sample_lines`, each with the device that it was first sent under."""
    start = 0
    for device, last_ns in [*devices.get(run.id, ()), (run.device, 2**63)]:
        end = bisect_right(times_ns, last_ns, start)
        own = run if device == run.device else replace(run, device=device)
        yield from layout.sample_lines(
            own, metric, first + start, times_ns[start:end], values[start:end], index_tag=index_tag
        )
        start = end
