"""Watches the machine from the runner, and says whether it was fit to measure on.

GPUs are read through NVIDIA's and AMD's own tools. That was written from their output formats, and not on hardware.
"""

import contextlib
import json
import math
import os
import re
import shutil
import subprocess
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from benchlog.model.runs import MACHINE
from benchlog.probes import nvml
from benchlog.process.execution import allowed_cpus

_TIMEOUT = 10
_USE, _CLOCK, _MEMORY, _POWER, _HEAT = "use (%)", "clock (MHz)", "memory (GiB)", "power (W)", "temperature (°C)"
_NVIDIA = {
    "utilization.gpu": (_USE, 1),
    "clocks.sm": (_CLOCK, 1),
    "memory.used": (_MEMORY, 1024),
    "power.draw": (_POWER, 1),
    "temperature.gpu": (_HEAT, 1),
}
_AS_CSV = "--format=csv,noheader,nounits"
_AMD_OPTIONS = "--showuse --showclocks --showmeminfo vram --showpower --showtemp --json"
_AMD = {  # The keys' names vary with the card and the version.
    r"GPU use": (_USE, 1),
    r"sclk clock speed": (_CLOCK, 1),
    r"VRAM Total Used Memory": (_MEMORY, 2**30),
    r"(Average|Current Socket) Graphics Package Power": (_POWER, 1),
    r"Temperature \(Sensor (edge|junction)": (_HEAT, 1),
}
_BUSY_SHARE = 0.25  # Of the CPUs that the command may use.
_BUSY_SECONDS = 0.2  # The kernel counts in ticks, so less than this may be rounding.
_THROTTLED_SHARE = 0.05
_CPU_CHIPS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
_CGROUP = Path("/sys/fs/cgroup/cpu.stat")


class Watch:
    """Takes a reading now, one every `interval` from a thread, and one at `stop`.

    `record` gets a chart's title, a line's name, the seconds since the start, and the value.
    """

    def __init__(
        self, record: Callable[[str, str, float, float], None], interval: float, cpus: Sequence[int] = ()
    ) -> None:
        self._record = record
        self._cpus = set(cpus) or allowed_cpus()
        self._is_slowed = self._shares_gpu = False
        self._start = time.monotonic()
        self._last = (self._start, self._busy_seconds())
        self._read(0)
        self._began = self._counts()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, args=(interval,), daemon=True)
        self._thread.start()

    def stop(self, own_cpu: float) -> str:
        """Stop watching. Return the conditions, such as "busy and throttled". `own_cpu` is what the commands took."""
        now = self._counts()
        self._stopped.set()
        self._thread.join()
        self._read(time.monotonic() - self._start)
        wall, busy, runner, heat_events, held_back = (new - old for new, old in zip(now, self._began, strict=True))
        is_busy = busy - own_cpu - runner > max(_BUSY_SHARE * self._count() * wall, _BUSY_SECONDS)
        is_throttled = self._is_slowed or heat_events > 0 or held_back > _THROTTLED_SHARE * wall
        marks = {"busy": is_busy, nvml.SHARED: self._shares_gpu, nvml.THROTTLED: is_throttled}
        return " and ".join(mark for mark, applies in marks.items() if applies)

    def _keep_reading(self, interval: float) -> None:
        while not self._stopped.wait(interval):
            self._read(time.monotonic() - self._start)

    def _read(self, seconds: float) -> None:
        def note(title: str, name: str, value: float) -> None:
            if math.isfinite(value):
                self._record(f"{MACHINE}{title}", name, round(seconds, 3), value)

        now, busy = time.monotonic(), self._busy_seconds()
        if seconds and now - self._last[0] > 0.05:
            note(_USE, "CPU", min(100 * (busy - self._last[1]) / (now - self._last[0]) / self._count(), 100))
        self._last = (now, busy)
        note("load", "1 minute", os.getloadavg()[0])
        memory = psutil.virtual_memory()
        note(_MEMORY, "RAM", (memory.total - memory.available) / 2**30)
        # A virtual machine has no sensors, and not every system has these functions.
        with contextlib.suppress(Exception):
            if (clock := psutil.cpu_freq()) and clock.current:
                note(_CLOCK, "CPU", clock.current)
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            chips = psutil.sensors_temperatures()
            sensors = [sensor for chip in _CPU_CHIPS for sensor in chips.get(chip, ())]
            note(_HEAT, "CPU", max(sensor.current for sensor in sensors))
            self._is_slowed |= any(sensor.critical and sensor.current >= sensor.critical - 2 for sensor in sensors)
        if of_nvidia := nvml.read():
            own = {process.pid for process in psutil.Process().children(recursive=True)}
            self._shares_gpu |= nvml.SHARED in nvml.conditions(of_nvidia, own.__contains__)
        query = f"--query-gpu=index,{','.join(_NVIDIA)},clocks_throttle_reasons.active"
        for index, *cells in (line.split(",") for line in _ask("nvidia-smi", query, _AS_CSV).splitlines()):
            if len(cells) == len(_NVIDIA) + 1:
                for (title, size), cell in zip(_NVIDIA.values(), cells, strict=False):
                    note(title, f"NVIDIA {index}", _number(cell) / size)
                if reasons := re.search(r"0x[0-9a-fA-F]+", cells[-1]):
                    self._is_slowed |= bool(int(reasons[0], 16) & nvml.SLOWED)
        for card, facts in _amd_cards().items():
            for pattern, (title, size) in _AMD.items():
                numbers = (_number(str(value)) / size for key, value in facts.items() if re.match(pattern, key))
                note(title, f"AMD {card.removeprefix('card')}", next(filter(math.isfinite, numbers), math.nan))

    def _counts(self) -> tuple[float, ...]:
        return time.monotonic(), self._busy_seconds(), time.process_time(), *_throttling()

    def _count(self) -> int:
        return len(self._cpus) or os.cpu_count() or 1

    def _busy_seconds(self) -> float:
        """Return the machine's busy CPU time, with the time that a hypervisor gave to other guests."""
        cores = [
            times for cpu, times in enumerate(psutil.cpu_times(percpu=True)) if not self._cpus or cpu in self._cpus
        ]
        return float(sum(getattr(times, kind, 0) for times in cores for kind in ("user", "nice", "system", "steal")))


def _throttling() -> tuple[float, float]:
    """Return how often a CPU was slowed for its heat, and for how many seconds a container's quota held it back."""
    events = held_back = 0.0
    with contextlib.suppress(OSError, ValueError):
        counts = Path("/sys/devices/system/cpu").glob("cpu*/thermal_throttle/*_throttle_count")
        events = sum(int(path.read_text()) for path in counts)
    with contextlib.suppress(OSError, ValueError):
        held_back = int(dict(map(str.split, _CGROUP.read_text().splitlines())).get("throttled_usec", 0)) / 1e6
    return events, held_back


def _amd_cards() -> dict[str, dict[str, object]]:
    printed = _ask("rocm-smi", *_AMD_OPTIONS.split())
    with contextlib.suppress(ValueError):
        cards = json.loads(printed[printed.index("{") :])
        return {card: facts for card, facts in cards.items() if card.startswith("card") and isinstance(facts, dict)}
    return {}


def _ask(*command: str) -> str:
    if shutil.which(command[0]):  # Most machines lack the tool, and looking for it is quicker than failing to start it.
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(command, input="", capture_output=True, errors="replace", timeout=_TIMEOUT).stdout
    return ""


def _number(text: str) -> float:
    """Read a number from text such as `45.0`, `(1500Mhz)` or `[N/A]`."""
    match = re.search(r"\d+(\.\d+)?", text)
    return float(match[0]) if match else math.nan
