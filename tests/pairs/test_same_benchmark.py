"""Both sides run one version of the benchmarks, whatever the commit has done to them. The clock is the tests' own."""

import json

import pytest

from benchlog.pairs import bases
from tests.pytest_plugin.test_plugin import PYTEST
from tests.pytest_plugin.test_proving import QUIET

pytestmark = pytest.mark.usefixtures("few_pairs", "no_profiles")
HEADER = """import library, pytest
now = [0.0]
def work(times): now[0] += times * library.COST / 1000
pytestmark = pytest.mark.benchmark(timer=lambda: now[0])
"""
WORK = "def test_work(benchmark): benchmark(work, {})\n"
SHARDS = """
def pytest_addoption(parser): parser.addoption("--shard", type=int, default=0)
def pytest_collection_modifyitems(config, items): items[:] = items[config.getoption("shard") :: 2]
"""


def commit(project, files):
    project.env |= QUIET
    project.git("init", "-b", "main")
    for name, text in files.items():
        (project.folder / name).unlink() if text is None else project.write(name, text)
    project.git("add", "--", *files)
    return project.commit()


def gate(project, status, *options):
    command = [*PYTEST, "-p", "tests.support.few_pairs", "--benchlog-confirm", "--benchmark-max-time", "0.01"]
    return project.execute([*command, *options], status).stdout


@pytest.mark.parametrize(
    ("cost", "edit", "status", "words"),
    [
        (2, {"test_a.py": HEADER + WORK.format(5)}, 1, "edited test_a.py::test_work"),
        (1, {"test_a.py": HEADER + WORK.format(20)}, 0, "edited test_a.py::test_work"),
        (3, {"test_a.py": None, "test_b.py": HEADER + WORK.format(10)}, 1, "moved test_a.py::test_work to test_b.py"),
        (3, {"test_a.py": f"from library import NEW\n{HEADER}{WORK.format(10)}"}, 1, "the base's version of it"),
    ],
    ids=["halved", "doubled", "renamed", "does not import at the base"],
)
def test_an_edit_of_a_benchmark_neither_hides_a_slowdown_nor_makes_one(project, cost, edit, status, words):
    commit(project, {"library.py": "COST = 1", "test_a.py": HEADER + WORK.format(10)})
    commit(project, {"library.py": f"COST = NEW = {cost}", **edit})
    assert words in gate(project, status)


def test_a_test_is_judged_in_the_shard_that_it_has_moved_to(project):
    commit(project, {"library.py": "COST = 1", "conftest.py": SHARDS, "test_z.py": HEADER + WORK.format(1)})
    commit(project, {"library.py": "COST = 5", "test_a.py": "def test_added(benchmark): benchmark(int)"})
    assert "1 regressed" in gate(project, 1, "--shard", "1")


def test_a_slow_test_is_measured_apart_and_after_the_others(project):
    slow = "def test_a_slow_one(benchmark): benchmark(work, 2000)\n"
    commit(project, {"library.py": "COST = 1", "test_a.py": HEADER + slow + WORK.format(1)})
    commit(project, {"library.py": "COST = 1  # The same."})
    done = project.execute([*PYTEST, "--benchlog-confirm", "--benchmark-max-time", "0.01"])
    assert "2 unchanged" in done.stdout and "confirming [2/2]" in done.stderr


def test_an_asv_benchmark_keeps_its_name_and_is_judged_though_its_file_needs_a_newer_library(project):
    suite = """
import functools, os, library
class Sizes:
    params = [[os.path.join(os.path.dirname(__file__), "b.py")], [functools.partial(lambda: 1)], [{"x", "y", "z"}]]
    def track_cost(self, path, function, names): return library.COST
    track_cost.unit = "seconds"
"""
    config = json.dumps({"version": 1, "project": "library", "repo": ".", "environment_type": "existing"})
    files = {"asv.conf.json": config, "benchmarks/__init__.py": "", "benchmarks/b.py": suite}
    base = commit(project, {"library.py": "COST = 1.5", **files})
    commit(project, {"library.py": "COST = NEW = 4.5", "benchmarks/b.py": f"from library import NEW\n{suite}"})
    (result,) = project.json("run", "--against", base, status=1)["results"]
    assert result["verdict"] == "regressed" and "('benchmarks/b.py', " in result["benchmark"]


def test_the_files_of_tests_are_told_from_the_code_that_they_measure():
    files = ["lib.py", "pkg/core.py", "pkg/tests/data.json", "conftest.py", "test_other.py", "tests/helper.py"]
    assert bases.files_of_tests(["pkg/tests/speed.py::test_a"], files) == sorted({*files} - {*files[:2], files[-1]})
    assert bases.files_of_tests(["gpt2"], files) == []


def test_added_and_removed_benchmarks_are_listed_and_so_is_any_other_edit():
    before = {"a.py": b"def test_old(): 1", "b.py": b"N = 1\ndef test_same(): N"}
    after = {"a.py": b"def test_new(): 2", "b.py": b"N = 2\ndef test_same(): N"}
    assert bases.changed_benchmarks(before, after) == "added a.py::test_new; edited b.py; removed a.py::test_old"
