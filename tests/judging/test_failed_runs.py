"""A program's own assertion of speed, and the rule that replaces it."""

import pytest

from tests.support.commits import line, lines, noisy


@pytest.mark.parametrize(("value", "verdict", "label"), [(2.0, "regressed", "regressed"), (1.0, "missing", "failed")])
def test_a_failed_run_shows_its_figures_and_enters_no_baseline(project, value, verdict, label):
    project.load([*lines(noisy(10)), line(10, value, status="failed")])
    (result,) = project.json("check", status=1)["results"]
    assert (result["verdict"], result["value"], result["status"]) == (verdict, value, "failed")
    assert result["baseline"] == pytest.approx(1, abs=0.02)
    assert project.benchlog("check", status=1).stdout.startswith(f"1 {label}: ")
    (compared,) = project.json("compare", "c0009", "c0010")["results"]
    assert compared["after"] == value and "its run is marked failed" in compared["notes"]
    project.load([line(11, 1.0)])
    assert project.json("check")["results"][0]["history"] == 10


@pytest.mark.parametrize(("samples", "status"), [([0.3, 0.19, 0.3, 0.3, 0.3], 0), ([0.3, 0.21, 0.3, 0.3, 0.3], 1)])
def test_a_limit_can_apply_to_the_fastest_step(project, samples, status):
    project.write("benchlog.yaml", "rules:\n  - {metric: step_wall, limit: 200ms, limit_on: fastest}")
    project.load([line(0, None, samples=samples, warmup=0)])
    printed = project.benchlog("check", status=status).stdout
    assert ("its fastest sample, 210 ms, is past its limit" in printed) == bool(status)


@pytest.mark.parametrize("figure", [{}, {"metric": None, "value": None, "format": 1, "id": "x"}])
def test_a_run_that_failed_on_one_of_several_machines_is_called_failed(project, figure):
    history = [each for machine in "abc" for each in lines(noisy(10), machine=machine)]
    del history[8]  # Then "a" does not always report, and could be taken for a runner that stands in for "c".
    project.load([*history, line(10, 1, machine="a"), line(10, 1, machine="b")])
    project.load([line(10, 1, machine="c", status="failed") | figure])
    assert project.benchlog("check", status=1).stdout.startswith("1 failed, 2 unchanged: ")


def test_a_retry_on_another_hosted_runner_makes_a_failed_run_good(project):
    project.load([line(n, 1, machine="ab"[n % 2]) for n in range(12)])
    job = {"run": "7", "machine": "a", "attempt": "1"}
    project.load([line(12, 1, status="failed", **job), line(12, 1, **job | {"machine": "b", "attempt": "2"})])
    assert project.benchlog("check").stdout.startswith("1 unchanged: ")
