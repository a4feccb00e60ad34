"""Changes that were soon reverted, and those that came with no commit."""

import pytest

from benchlog.analysis.levels import find_bumps
from tests.support.commits import START, line, lines, noisy


@pytest.mark.parametrize(("before", "slow", "after"), [(25, 3, 6), (8, 3, 1), (12, 2, 3)])
def test_a_reverted_slowdown_is_a_regression_and_its_fix_and_blinds_nothing(project, before, slow, after):
    levels = [1] * before + [1.6] * slow + [1] * after
    project.load(lines([level * noise for level, noise in zip(levels, noisy(99, size=0.008), strict=False)]))
    first, fix = f"c{before:04}", f"c{before + slow:04}"
    assert [(change["commit"], round(change["after"], 1)) for change in project.json("changes")] == [
        (first, 1.6),
        (fix, 1),
    ]
    entry = project.json("changes", "--by-commit")[0]
    assert (entry["state"], entry["fixed_by"], entry["changes"][0]["is_settled"]) == ("fixed", [fix], True)
    project.load([line(len(levels), 1.5)])
    (result,) = project.json("check", status=1)["results"]
    assert result["detectable"] < 0.08


def test_two_spikes_in_a_row_are_no_change_in_a_series_that_has_others():
    costs = noisy(60, size=0.01)
    costs[40] = costs[41] = 1.6
    assert find_bumps(costs) == [range(40, 42)]
    costs[10] = 1.5
    assert find_bumps(costs) == []


def nights(runs):
    """Each run is the number of its commit and its level. They are a day apart."""
    return [
        line(number, level * noise, run=str(night), time=START + 86400 * night)
        for night, ((number, level), noise) in enumerate(zip(runs, noisy(99, size=0.008), strict=False))
    ]


@pytest.mark.parametrize(("fast", "slow"), [(7, 3), (2, 6), (1, 1)])
def test_a_jump_between_two_runs_of_a_commit_is_not_the_next_commits(project, fast, slow):
    runs = [*((n, 1) for n in range(20)), *[(20, 1)] * fast, *[(20, 1.4)] * slow, *((n, 1.4) for n in range(21, 30))]
    project.load(nights(runs))
    (change,) = project.json("changes")
    assert (change["previous_commit"], change["commit"], change["bisect"]) == ("c0020", "c0020", None)
    assert "the machine or a dependency" in change["note"]
    assert project.json("changes", "--by-commit")[0]["bisect"] == []
    assert project.json("check", "--commit", "c0021")["results"][0]["verdict"] == "unchanged"


def test_a_spike_at_the_end_of_one_job_does_not_excuse_the_next_commit(project):
    project.load([*lines(noisy(20)), *(line(20, v, run="7", time=START + n) for n, v in enumerate([1, 1.01, 1.4]))])
    project.load([line(21, 1.4)])
    assert project.json("check", "--commit", "c0021", status=1)["results"][0]["verdict"] == "regressed"


@pytest.mark.parametrize(
    ("reruns", "later"),
    [([1.1, 1.3, 1.1, 0.9, 0.4], 0), ([0.5, 0.95, 1.15, 1.3, 1.15], 0), ([1.15, 1.3, 0.95, 0.5], 2)],
)
def test_one_odd_run_of_a_commit_does_not_hide_the_changes_of_level_before_it(project, reruns, later):
    """The shape is that of a public history, in which the last commit ran five times, once on a slow runner."""
    levels = [*noisy(11, 1, 0.04), *noisy(8, 1.36, 0.04, seed=1), *noisy(9, 1.13, 0.06, seed=2)]
    levels[24] = 0.6
    runs = [*enumerate(levels), *((28, value) for value in reruns), *((29 + n, 1.13) for n in range(later))]
    project.load(nights(runs))
    assert "c0011" in [change["commit"] for change in project.json("changes")]
