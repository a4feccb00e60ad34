"""Names a machine by its CPU and its Python. The recipes are frozen: a change would split every user's series."""

import re
from collections.abc import Mapping


def cpu_name(model: str, cores: object = None, family: object = None, number: object = None) -> str:
    """Name a CPU, as in `amd-ryzen-9-7950x-32c`, from the model's name and the count of logical cores."""
    # A hypervisor may give every generation one name, such as "AMD EPYC" or "Intel Xeon CPU @ 2.20GHz".
    if family is not None and not re.search(r"\d", plain := model.partition("@")[0]):
        model = f"{plain} f{family}m{'' if number is None else number}"
    model = re.sub(r"\((r|tm)\)|@.*|\b\d+-cores?\b|\b(cpu|processor)\b", " ", model.lower())
    words = re.findall(r"[a-z0-9]+", model)
    return "-".join([*words, f"{cores}c"] if cores else words)


def python_name(versions: Mapping[str, str]) -> str:
    """Name a run's Python, as in "py3.11", "py3.13t" or "pypy3.10". It is empty if the version is not known."""
    minor = ".".join(versions.get("python", "").split(".")[:2])
    return minor and f"{'pypy' if 'pypy' in versions else 'py'}{minor}{'t' if 'free-threading' in versions else ''}"


def hardware_of(machine: str) -> str:
    """Return a machine's name without the Python or the instruction counter that follows it."""
    return machine.partition("+")[0]
