"""Names the machine by its hardware. The recipe is frozen: a change would split every user's series."""

import glob
import os
import subprocess
import sys
from collections import Counter

from benchlog.model.machine_names import cpu_name

_GPU_VENDORS = {"0x10de": "nvidia", "0x1002": "amd", "0x8086": "intel"}
_GPU_CLASSES = ("0x03", "0x12")  # Display controllers and processing accelerators.


def machine_name(system: str = "/") -> str:
    """Name the machine by its CPU, its logical cores and its GPUs, as in `amd-ryzen-9-7950x-32c-2xnvidia-2684`."""
    model, *generation = cpu_model(system)
    return "-".join([cpu_name(model, os.cpu_count() or 1, *generation), *_gpus(system)])


def cpu_model(system: str = "/") -> tuple[str, str | None, str | None]:
    """Return the CPU's name, and its family and model numbers where the system gives them."""
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True).stdout, None, None
    facts: dict[str, str] = {}
    for line in _read(system, "proc/cpuinfo").splitlines():
        key, _, value = line.partition(":")
        facts.setdefault(key.strip(), value.strip())
    if "CPU part" in facts:
        return f"arm {facts.get('CPU implementer', '')} {facts['CPU part']}", None, None
    return facts.get("model name") or os.uname().machine, facts.get("cpu family"), facts.get("model")


def _gpus(system: str) -> list[str]:
    """List the GPU models by PCI id, which needs no driver (tinygrad can run with none loaded) and wakes no device."""
    models = Counter(
        f"{_GPU_VENDORS[vendor]}-{_read(device, 'device').removeprefix('0x')}"
        for device in glob.glob(os.path.join(glob.escape(system), "sys/bus/pci/devices/*"))
        if _read(device, "class").startswith(_GPU_CLASSES) and (vendor := _read(device, "vendor")) in _GPU_VENDORS
    )
    return [model if count == 1 else f"{count}x{model}" for model, count in sorted(models.items())]


def _read(folder: str, name: str) -> str:
    return system_file(os.path.join(folder, name)).decode(errors="replace").strip()


def system_file(path: str) -> bytes:
    """Return the content of a file such as those in /proc, or nothing if this system lacks it."""
    try:  # Not with pathlib, which would add 4 ms to a program's first block.
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
