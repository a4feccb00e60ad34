"""Makes each version of Python a series of its own, for the results of pytest. The recipe is frozen."""

import re
from collections.abc import Mapping

CALL, CALL_TIME = "call", "wall_time"
"""The event and the metric of one call of a benchmarked function."""
LOOP_FILE = "<benchlog>"
"""The file's name, in a profile, of the loop that makes those calls."""
PACKAGE = "pytest.package"
"""The knob with the folder that was put before a test's name, since another package has a test of that name."""
_OF_ASV = re.compile(r"[\w.]+\(.*\)$")  # Its parameters can hold any text.


def is_test(benchmark: str) -> bool:
    """Say whether it is named as pytest names a test, such as tests/test_sort.py::test_short[10]."""
    return "::" in benchmark and not _OF_ASV.match(benchmark)


def python_name(versions: Mapping[str, str]) -> str:
    """Name a run's Python, as in "py3.11", "py3.13t" or "pypy3.10". It is empty if the version is not known."""
    minor = ".".join(versions.get("python", "").split(".")[:2])
    return minor and f"{'pypy' if 'pypy' in versions else 'py'}{minor}{'t' if 'free-threading' in versions else ''}"


def hardware_of(machine: str) -> str:
    """Return a machine's name without the Python or the instruction counter that follows it."""
    return machine.partition("+")[0]
