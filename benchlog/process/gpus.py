"""Reads GPUs through NVIDIA's and AMD's own tools. Written from their output formats, and untested on hardware."""

import json
import math
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from benchlog.probes.nvml import SLOWED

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


def read() -> list[Gpu]:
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
