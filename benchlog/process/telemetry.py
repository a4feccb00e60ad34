"""Watches the machine from the runner, and says whether it was fit to measure on."""

import contextlib
import json
import math
import os
import re
import subprocess
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchlog.model.runs import MACHINE
from benchlog.probes import nvml
from benchlog.probes.nvml import SLOWED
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
_AMD = {  # The keys' names vary with the card and the version.
    r"GPU use": (_USE, 1),
    r"sclk clock speed": (_CLOCK, 1),
    r"VRAM Total Used Memory": (_MEMORY, 2**30),
    r"(Average|Current Socket) Graphics Package Power": (_POWER, 1),
    r"Temperature \(Sensor (edge|junction)": (_HEAT, 1),
}


@dataclass(frozen=True)
class Gpu:
    name: str
    readings: dict[str, float]
    is_throttled: bool = False


def read_gpus() -> list[Gpu]:
    return [*_nvidia(), *_amd()]


def _nvidia() -> Iterator[Gpu]:
    query = f"--query-gpu=index,{','.join(_NVIDIA)},clocks_throttle_reasons.active"
    for line in _ask("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines():
        if len(cells := line.split(",")) == len(_NVIDIA) + 2:
            readings = {
                name: _number(cell) / size for (name, size), cell in zip(_NVIDIA.values(), cells[1:], strict=False)
            }
            reasons = re.fullmatch(r"0x[0-9a-fA-F]+", cells[-1].strip())
            yield Gpu(f"NVIDIA {cells[0].strip()}", _known(readings), bool(reasons and int(reasons[0], 16) & SLOWED))


def _amd() -> Iterator[Gpu]:
    printed = _ask(
        "rocm-smi", "--showuse", "--showclocks", "--showmeminfo", "vram", "--showpower", "--showtemp", "--json"
    )
    try:
        cards = json.loads(printed[printed.find("{") :])
    except ValueError:
        return
    for card, facts in cards.items() if isinstance(cards, dict) else ():
        if card.startswith("card") and isinstance(facts, dict):
            readings: dict[str, float] = {}
            for pattern, (name, size) in _AMD.items():
                numbers = (_number(str(value)) / size for key, value in facts.items() if re.match(pattern, key))
                readings[name] = next(filter(math.isfinite, numbers), math.nan)
            yield Gpu(f"AMD {card.removeprefix('card')}", _known(readings))


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")


def _number(text: str) -> float:
    """Read a number from text such as `45.0`, `(1500Mhz)` or `[N/A]`."""
    match = re.search(r"\d+(\.\d+)?", text)
    return float(match[0]) if match else math.nan


def _known(readings: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in readings.items() if math.isfinite(value)}


_BUSY_SHARE = 0.25  # Of the CPUs that the command may use.
_BUSY_SECONDS = 0.2  # The kernel counts in ticks, so less than this may be rounding.
_THROTTLED_SHARE = 0.05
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
        self._last = (self._start, 0.0)
        self._read(is_first=True)
        self._began = (time.monotonic(), self._busy_seconds(), time.process_time(), *_throttling())
        self._last = self._began[:2]
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, args=(interval,), daemon=True)
        self._thread.start()

    def stop(self, own_cpu: float) -> str:
        """Stop watching. Return the conditions, such as "busy and throttled". `own_cpu` is what the commands took."""
        now = (time.monotonic(), self._busy_seconds(), time.process_time(), *_throttling())
        self._stopped.set()
        self._thread.join()
        self._read()
        wall, busy, runner, heat_events, held_back = (new - old for new, old in zip(now, self._began, strict=True))
        is_busy = busy - own_cpu - runner > max(_BUSY_SHARE * self._count() * wall, _BUSY_SECONDS)
        is_throttled = self._is_slowed or heat_events > 0 or held_back > _THROTTLED_SHARE * wall
        marks = {"busy": is_busy, nvml.SHARED: self._shares_gpu, nvml.THROTTLED: is_throttled}
        return " and ".join(mark for mark, applies in marks.items() if applies)

    def _keep_reading(self, interval: float) -> None:
        while not self._stopped.wait(interval):
            self._read()

    def _read(self, is_first: bool = False) -> None:
        now, busy = time.monotonic(), self._busy_seconds()

        def note(title: str, name: str, value: float) -> None:
            self._record(f"{MACHINE}{title}", name, 0 if is_first else round(now - self._start, 3), value)

        if not is_first and now - self._last[0] > 0.05:
            note("use (%)", "CPU", min(100 * (busy - self._last[1]) / (now - self._last[0]) / self._count(), 100))
        self._last = (now, busy)
        note("load", "1 minute", os.getloadavg()[0])
        memory = psutil.virtual_memory()
        note("memory (GiB)", "RAM", (memory.total - memory.available) / 2**30)
        # A virtual machine has no sensors, and not every system has these functions.
        with contextlib.suppress(Exception):
            if (clock := psutil.cpu_freq()) and clock.current:
                note("clock (MHz)", "CPU", clock.current)
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            chips = psutil.sensors_temperatures()
            sensors = [
                sensor for chip in ("coretemp", "k10temp", "zenpower", "cpu_thermal") for sensor in chips.get(chip, ())
            ]
            note("temperature (°C)", "CPU", max(sensor.current for sensor in sensors))
            self._is_slowed |= any(sensor.critical and sensor.current >= sensor.critical - 2 for sensor in sensors)
        if of_nvidia := nvml.read():
            own = {process.pid for process in psutil.Process().children(recursive=True)}
            self._shares_gpu |= nvml.SHARED in nvml.conditions(of_nvidia, own.__contains__)
        for gpu in read_gpus():
            self._is_slowed |= gpu.is_throttled
            for title, value in gpu.readings.items():
                note(title, gpu.name, value)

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
