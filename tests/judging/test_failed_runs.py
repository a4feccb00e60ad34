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
