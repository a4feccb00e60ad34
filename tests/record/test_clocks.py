"""A frozen clock changes neither a duration nor a run's date."""

import sys
import time
from datetime import datetime

import pytest

FREEZERS = {"freezegun": "freezegun.freeze_time('2020-01-01')", "time_machine": "time_machine.travel(1e9, tick=False)"}
BLOCKS = """
    import benchlog
    for _ in range(6):
        with benchlog.WallTimeEvent("job"):
            time.sleep(0.005)
"""


def assert_is_real(line):
    assert line["value"] >= 0.005 and line["status"] == "ok"
    assert abs(datetime.fromisoformat(line["time"]).timestamp() - time.time()) < 600


@pytest.mark.parametrize("first", ["import benchlog", "pass"])
@pytest.mark.parametrize("library", FREEZERS)
def test_a_block(project, library, first):
    project.python(f"import time, {library}\n{first}\nwith {FREEZERS[library]}:{BLOCKS}", prelude="")
    assert_is_real(project.metrics()["job_wall"])


def test_the_pytest_fixture(project):
    tests = (
        f"def test_{library}(benchmark):\n    with {freezer}: benchmark(time.sleep, 0.005)\n"
        for library, freezer in FREEZERS.items()
    )
    project.write("test_frozen.py", "import time, freezegun, time_machine\n" + "".join(tests))
    project.execute([sys.executable, "-m", "pytest", "--benchlog"], BENCHMARK_LOG=None)
    for library in FREEZERS:
        assert_is_real(*project.export(f"*test_{library}"))
