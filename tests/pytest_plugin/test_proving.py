"""Confirming, bisecting, profiling and counting a test."""

import sys

from tests.pytest_plugin.test_plugin import PYTEST, QUICK

LIBRARY = """
def parse():
    return [clean(number) for number in range({})]
def clean(number):
    return str(number).strip()
"""
TESTS = """
import library, os
def test_parse(benchmark): benchmark(library.parse)
def test_other(benchmark):
    with open(os.environ["TALLY"], "a") as tally: tally.write("x")
    benchmark(int)
"""
QUIET = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "_benchlog_pytest", "BENCHMARK_LOG": None}
QUIET["PYTEST_ADDOPTS"] = "-p no:unraisableexception"


def commit(project, items):
    project.write("library.py", LIBRARY.format(items))
    project.write("test_a.py", TESTS)
    project.git("add", "library.py", "test_a.py")
    return project.commit()


def test_confirm_and_bisect_run_only_the_test_in_question_and_name_the_function(project, tmp_path, few_pairs):
    project.env |= QUIET | {"TALLY": str(tmp_path / "tally")}
    project.git("init", "-b", "main")
    good, slow = commit(project, 100), commit(project, 2000)
    project.execute([*PYTEST, *QUICK])
    (result,) = project.json("check", "*test_parse", "--confirm", status=1)["results"]
    assert (result["evidence"], result["why"]["functions"][0]["file"]) == ("paired", "library.py")
    assert project.json("bisect", good, slow, "--only", "test_a.py::test_parse", status=None)["commit"] == slow
    assert (tmp_path / "tally").read_text() == "x"


def test_count_gives_the_instructions_of_one_call(project):
    project.env |= QUIET
    code = """
        import pytest
        @pytest.mark.parametrize("n", [1000, 2000, 3000])
        def test_a(benchmark, n): benchmark(sum, [1] * n)
    """
    project.write("test_a.py", code)
    printed = project.execute([sys.executable, "-m", "pytest", "-q", "--assert=plain", "--benchlog", "--count"]).stdout
    lines = sorted(project.export(), key=lambda line: line["benchmark"])
    assert [line["metric"] for line in lines] == ["call_instructions"] * 3 and "call_instructions" in printed
    small, middle, large = (line["value"] for line in lines)
    assert 5000 < middle - small < 200_000 and abs((large - middle) / (middle - small) - 1) < 0.01


SUITE = """
import library, os, pytest
with open(os.environ["TALLY"], "a") as tally: tally.write("x")
now = [0.0]
def work(seconds): now[0] += seconds
pytestmark = pytest.mark.benchmark(timer=lambda: now[0])
@pytest.mark.parametrize("n", range(20))
def test_many(benchmark, n): benchmark(work, 1)
def test_fixed(benchmark): benchmark(work, library.FIXED)
"""


def test_one_command_gates_and_one_pair_of_processes_goes_through_all_the_tests(project, tmp_path):
    project.env |= QUIET | {"TALLY": str(tmp_path / "tally")}
    project.git("init", "-b", "main")
    project.write("test_a.py", SUITE)
    for text in ("", "FIXED = 1"):
        project.write("library.py", text)
        project.write(
            "test_b.py", "from library import FIXED\ndef test_added(benchmark): benchmark(int)" if text else ""
        )
        project.git("add", ".")
        project.commit()
    gate = [*PYTEST, "--benchlog-confirm", "--benchmark-max-time", "0.01"]
    printed = project.execute(gate, status=2).stdout
    assert "1 unproven, 1 new, 20 unchanged (1 of 22 series not judged)" in printed and "fails at the base" in printed
    # Both versions of the base have a test that fails, and so run once more without a trace.
    assert (tmp_path / "tally").read_text() == "x" * (1 + 3 + 2 + 2 * 3) and "in turns on one core" in printed
    project.write("library.py", "FIXED = 2")
    printed = project.execute([*gate, "-k", "fixed"], status=1).stdout
    assert "1 regressed: " in printed and "+100.0%" in printed
