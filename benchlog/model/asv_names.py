"""The names that asv's results have here. The importer and the runner share them, so that one history goes on."""

from collections.abc import Mapping, Sequence

VERSION = "benchmark"
"""The key among a run's versions that has asv's version of the benchmark. Another version begins another history."""
IMPORT = "the import of the asv suite"
"""The benchmark whose failed run says that a module of the suite could not be imported."""
_METRICS = {"time": "wall_time", "mem": "memory", "peakmem": "peak_memory"}
_UNITS = {"time": "s", "mem": "B", "peakmem": "B"}


def kind_of(name: str) -> str:
    """Return "time", "mem", "peakmem" or "track"."""
    function_name = name.rpartition(".")[2].lower()
    return next((kind for kind in _UNITS if function_name.startswith(kind)), "track")


def metric_of(name: str) -> str:
    return _METRICS.get(kind_of(name), "value")


def unit_of(name: str, declared: object = None) -> str:
    """Return the unit of a benchmark that declares this one, or None."""
    if declared is None:
        return _UNITS.get(kind_of(name), "")
    return {"bytes": "B", "unit": ""}.get(str(declared), str(declared))


def benchmark_name(name: str, parameters: Sequence[object]) -> str:
    return f"{name}({', '.join(map(str, parameters))})" if parameters else name


def short_version(version: str) -> str:
    return version[:12]


def device_name(python: str, requirements: Mapping[str, str | None], variables: Mapping[str, str]) -> str:
    """Name one of asv's environments. It is stored as the device, so that each environment has its own series."""
    packages = [f"{name}{version}" for name, version in sorted(requirements.items()) if version is not None]
    return "-".join([f"py{python}", *packages, *(f"{name}={value}" for name, value in sorted(variables.items()))])
