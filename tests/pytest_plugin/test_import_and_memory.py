"""A gate in pytest also sees what importing the project takes, and a test's peak of memory."""

import re

from tests.pytest_plugin.test_plugin import PYTEST
from tests.pytest_plugin.test_proving import QUIET

TESTS = """
import helper, pytest, shop
now = [0.0]
def work(): now[0] += 1; shop.load()
@pytest.mark.benchmark(timer=lambda: now[0], max_rounds=5)
def test_load(benchmark): benchmark(work)
"""
SHOP = """
import time
time.sleep({seconds})
TABLE = b"x" * ({table} << 20)
def load():
    return len(b"x" * ({peak} << 20))
"""


def commit(project, seconds=0, table=0, peak=0):
    if not (project.folder / ".git").exists():
        project.git("init", "-b", "main")
    project.env |= QUIET
    project.write("pytest.ini", "[pytest]\npythonpath = src")
    project.write("tests/test_shop.py", TESTS)
    project.write("tests/helper.py", "import time; time.sleep(0.02)")
    project.write("src/shop/__init__.py", SHOP.format(seconds=seconds, table=table, peak=peak))
    project.git("add", "pytest.ini", "tests/*.py", "src/shop/__init__.py")
    project.commit()


def recorded(project):
    project.execute([*PYTEST, "--benchlog"])
    head = project.git("rev-parse", "HEAD")
    return {(line["benchmark"], line["metric"]): line["value"] for line in project.export("--commit", head)}


def test_large_figures_are_recorded_and_small_ones_are_not_missing(project):
    commit(project, seconds=0.05, table=30, peak=60)
    figures = recorded(project)
    assert figures.pop(("tests/test_shop.py::test_load", "wall_time")) == 1
    assert 55 < figures.pop(("tests/test_shop.py::test_load", "peak_memory")) / 2**20 < 65
    assert 29 < figures.pop(("import::shop", "peak_memory")) / 2**20 < 33
    assert figures.pop(("import::shop", "import_wall")) > 0.045 and not figures
    commit(project)
    assert "peak_memory" not in {metric for _, metric in recorded(project)}
    assert "missing" not in project.benchlog("check", "--no-confirm").stdout


def test_a_heavier_import_and_a_higher_peak_each_fail_the_gate_once(project):
    commit(project)
    commit(project, seconds=0.1, table=30, peak=60)
    printed = project.execute([*PYTEST, "-p", "tests.support.few_pairs", "--benchlog-confirm"], status=1).stdout
    results = project.json("check", "--no-confirm", status=1)["results"]
    assert {(result["benchmark"], result["metric"]) for result in results if result["verdict"] == "regressed"} == {
        ("import::shop", "import_wall"),
        ("import::shop", "peak_memory"),
        ("tests/test_shop.py::test_load", "peak_memory"),
    }
    assert "1. `load` (src/shop/__init__.py:6)" in printed and printed.count("Why import::shop") == 1, printed
    command = re.search("BENCHLOG_ONLY.*", printed)[0]
    again = project.execute(["bash", "-c", f"{command} --benchlog-budget 1ms"], status=2).stdout
    assert "import::shop" in again and "test_load" not in again


def test_a_module_that_cannot_be_imported_alone_is_said_to_be_unmeasured(project):
    commit(project)
    project.write("src/shop/__init__.py", "import sys\nassert 'pytest' in sys.modules\ndef load(): pass")
    assert '"import shop" does not work by itself' in project.execute([*PYTEST, "--benchlog"]).stderr


def test_an_earlier_peak_hides_no_test_and_still_counts_for_the_command(project):
    project.write("conftest.py", "assert len(b'x' * (150 << 20))")
    commit(project, peak=20)
    project.benchlog("time", "--name", "whole", "--", *PYTEST, "--benchlog")
    sizes = {line["metric"]: line["value"] / 2**20 for line in project.export()}
    assert 15 < sizes["peak_memory"] < 25 and sizes["command_peak_memory"] > 150
