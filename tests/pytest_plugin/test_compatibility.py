"""What suites and later CI steps expect of pytest-benchmark and of plugins that run a test again."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest_benchmark import stats as theirs

from benchlog.pytest_plugin.stats import Stats
from tests.pytest_plugin.test_plugin import CLOCK, PYTEST, QUICK, WITHOUT


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=30))
def test_each_statistic_equals_pytest_benchmarks(samples):
    expected = theirs.Stats()
    expected.data = samples
    assert Stats(samples).as_dict() == pytest.approx(expected.as_dict())


def test_the_json_file_has_pytest_benchmarks_keys_and_an_ignored_option_is_named(project):
    project.env["BENCHMARK_LOG"] = None
    project.commit()
    project.write(
        "conftest.py",
        "def pytest_benchmark_update_json(benchmarks, output_json): output_json['mine'] = benchmarks[0].name",
    )
    tests = """
@pytest.mark.parametrize("odd", [object], ids=["x"])
def test_a(benchmark, odd):
    benchmark.extra_info["rows"] = 3
    benchmark.pedantic(work, (2,), rounds=3)
    stats = benchmark.stats
    assert (stats["mean"], stats.stats.sorted_data, stats.extra_info) == (2, [2] * 3, {"rows": 3})
"""
    project.write("test_a.py", CLOCK + tests)
    project.execute([*PYTEST, "--benchmark-json=theirs.json"])
    options = ["--benchmark-json", "out/ours.json", "--benchmark-sort=mean", "-n", "1"]
    assert "no effect: --benchmark-sort." in project.execute([*PYTEST, *QUICK, *WITHOUT, *options]).stdout
    gate = [*PYTEST, *QUICK, *WITHOUT, "--benchmark-compare-fail=mean:5%"]
    assert "--benchmark-compare-fail cannot be obeyed" in project.execute(gate, status=4).stderr
    expected, ours = (json.loads((project.folder / name).read_text()) for name in ("theirs.json", "out/ours.json"))
    for part in ("machine_info", "commit_info"):
        assert ours[part].keys() == expected[part].keys()
    assert ours["benchmarks"][0].pop("options").keys() == expected["benchmarks"][0].pop("options").keys()
    assert (ours.keys(), ours["benchmarks"], ours["mine"]) == (expected.keys(), expected["benchmarks"], "test_a[x]")
    project.benchlog("import", "out/ours.json")
    first, second = ({key: line[key] for key in ("benchmark", "value", "commit")} for line in project.export())
    assert first == second


def test_only_a_tests_last_attempt_counts_and_the_collector_stays_off_in_a_profile(project):
    tests = """
import gc
tries = []
@pytest.mark.flaky(reruns=1)
def test_again(benchmark):
    tries.append(1)
    benchmark.pedantic(work, (len(tries),), rounds=3)
    assert len(tries) > 1
@pytest.mark.flaky(reruns=1)
def test_never(benchmark): assert benchmark(work, 1) == 2
def test_collector(benchmark):
    seen = set()
    benchmark.pedantic(lambda: seen.add(gc.isenabled()) or work(1), rounds=12)
    assert seen == {False} and gc.isenabled()
"""
    project.write("test_a.py", CLOCK + tests)
    project.execute([*PYTEST, *QUICK, "--benchmark-disable-gc"], 1, BENCHMARK_LOG=None, BENCHLOG_PROFILE="1")
    lines = {line["benchmark"].partition("::")[2]: line for line in project.export()}
    assert {name: line["status"] for name, line in lines.items()} == {
        "test_again": "ok",
        "test_never": "failed",
        "test_collector": "ok",
    }
    assert set(lines["test_again"]["samples"]) == {2} and lines["test_collector"]["profiles"]
