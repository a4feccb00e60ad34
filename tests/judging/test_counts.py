"""Instruction counts are judged against one earlier commit."""

import pytest

from tests.support.commits import line, lines

COUNT = {"metric": "step_instructions", "unit": "instructions"}


def checked(project, commit, status=0):
    (result,) = project.json("check", "--commit", f"c{commit:04}", status=status)["results"]
    return result["verdict"], result["evidence"]


def test_half_a_percent_counts_and_every_step_is_a_change(project):
    project.load(lines([1_000_000, 1_004_000, 1_010_000, 1_000_000, 990_000], **COUNT))
    verdicts = [checked(project, commit, status=int(commit == 2)) for commit in range(4)]
    assert verdicts == [("new", "count"), ("unchanged", "count"), ("regressed", "count"), ("improved", "count")]
    assert [change["commit"] for change in project.json("changes")] == ["c0002", "c0003", "c0004"]
    assert "do not see waiting" in project.benchlog("check", "--commit", "c0001").stdout
    project.write("benchlog.yaml", "rules: [{min_change: 1%}]")
    assert checked(project, 2) == ("unchanged", "count")


def test_a_count_that_does_not_repeat_must_move_beyond_its_reruns(project):
    project.load([line(0, 1_000_000, **COUNT), line(0, 1_040_000, **COUNT), line(1, 1_050_000, **COUNT)])
    (result,) = project.json("check")["results"]
    assert (result["verdict"], result["detectable"]) == ("unchanged", pytest.approx(0.04))
    assert "does not repeat" in result["notes"][0]


def test_another_counter_begins_another_series_and_fails_nothing(project):
    project.load(lines([1_000_000] * 5, machine="box+valgrind-py3.11", **COUNT))
    project.load([line(5, 2_000_000, machine="box+valgrind-py3.12", **COUNT)])
    assert checked(project, 5) == ("new", "count")
