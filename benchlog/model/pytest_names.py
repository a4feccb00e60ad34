"""Names the results of pytest. The recipe is frozen."""

import re

CALL, CALL_TIME = "call", "wall_time"
"""The event and the metric of one call of a benchmarked function."""
IMPORT, IMPORT_TIME, PEAK_MEMORY = "import", "import_wall", "peak_memory"
OF_IMPORT = f"{IMPORT}::"
"""Begins the name of the benchmark of a module's import."""
OWN_LINES = "benchlog: import"
"""Stands before and after what the Python that imports the module prints."""
_SMALLEST_OF_IMPORT, _SMALLEST_OF_TEST = {IMPORT_TIME: 0.005, PEAK_MEMORY: 2 << 20}, {PEAK_MEMORY: 16 << 20}
LOOP_FILE = "<benchlog>"
"""The file's name, in a profile, of the loop that makes those calls."""
PACKAGE = "pytest.package"
"""The knob with the folder that was put before a test's name, since another package has a test of that name."""
_OF_ASV = re.compile(r"[\w.]+\(.*\)$")  # Its parameters can hold any text.


def is_test(benchmark: str) -> bool:
    """Say whether it is named as pytest names a test, such as tests/test_sort.py::test_short[10]."""
    return "::" in benchmark and not _OF_ASV.match(benchmark)


def is_side_figure(benchmark: str, metric: str) -> bool:
    """Say whether pytest records the series beside a test's time: an import, or a peak of memory, or a statistic."""
    return is_negligible(benchmark, metric.partition(".")[0], 0)


def is_negligible(benchmark: str, metric: str, value: float) -> bool:
    """Say whether it is such a figure, and too small to judge. It is then not recorded, and not missing either."""
    smallest = _SMALLEST_OF_IMPORT if benchmark.startswith(OF_IMPORT) else _SMALLEST_OF_TEST
    return metric in smallest and value < smallest[metric] and is_test(benchmark)
