"""Where git knows the order of commits, it outranks every clock."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.model.series import CommitOrder, Point
from tests.support.commits import START, line, noisy

CLOCKS = {
    "one backdated commit": lambda n: START + 3600 * n - (1e7 if n == 12 else 0),
    "one commit from the future": lambda n: START + 3600 * n + (1e7 if n == 3 else 0),
    "all in one second": lambda n: START,
    "a clock that runs backwards": lambda n: START - 3600 * n,
}


def commit_at(project, seconds):
    return project.commit(date=datetime.fromtimestamp(seconds, UTC).isoformat())


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_check_changes_and_refs_follow_git(project, clock):
    commits = [commit_at(project, clock(n)) for n in range(20)]
    project.commit("not measured")
    values = noisy(12) + noisy(8, 2, seed=1)
    # The newest commit ran first.
    project.load([line(n, values[n], commit=commits[n], commit_time=clock(n), time=START - n) for n in range(20)])
    (slow,) = project.json("check", "--commit", commits[12], status=1)["results"]
    assert (slow["verdict"], slow["history"]) == ("regressed", 12)
    (later,) = project.json("check", "--commit", "main")["results"]
    assert (later["value"], later["history"]) == (values[19], 7)
    assert [(change["previous_commit"], change["commit"]) for change in project.json("changes")] == [
        tuple(commits[11:13])
    ]


def test_a_backdated_commit_is_found_beyond_the_runs_that_the_clock_calls_recent(project):
    times = [START + 3600 * n - (1e7 if n >= 10 else 0) for n in range(16)]
    commits = [commit_at(project, seconds) for seconds in times]
    runs = [
        line(n, value, commit=commits[n], commit_time=times[n], time=START + repeat)
        for n in range(16)
        for repeat, value in enumerate(noisy(25 if n < 10 else 1, 1 if n < 10 else 2, seed=n))
    ]
    project.load(runs)
    (result,) = project.json("check")["results"]
    assert (result["verdict"], round(result["baseline"])) == ("unchanged", 2)


def test_a_backdated_commit_in_a_shallow_clone_is_judged_against_its_parent(project):
    times = [*(START + 3600 * n for n in range(8)), START - 1e7]
    commits = [commit_at(project, seconds) for seconds in times]
    project.load([line(n, value, commit=commits[n], commit_time=times[n]) for n, value in enumerate([*noisy(8), 2])])
    project.write(".git/shallow", commits[-1] + "\n")
    assert project.json("check", status=1)["results"][0]["history"] == 8


def test_the_edit_in_the_working_tree_is_judged_though_the_clock_was_set_back(project):
    project.write("model.py", "")
    project.git("init", "-b", "main")
    project.git("add", ".")
    project.commit()
    for value in noisy(5):
        project.python(f"log_event_instant('m', {value}, 's')")
    project.write("model.py", "harmless")
    project.python("log_event_instant('m', 1.0, 's')")
    project.write("model.py", "slow")
    project.python("import time; now = time.time(); time.time = lambda: now - 3600\nlog_event_instant('m', 2.5, 's')")
    assert project.json("check", "--no-confirm", status=1)["results"][0]["value"] == 2.5


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), max_size=12))
def test_commits_that_git_knows_keep_its_order_and_the_others_the_clocks(commits):
    points = [
        Point(f"r{n}", f"c{n}", made, ran, False, n, "s", "lower", "") for n, (made, ran, _) in enumerate(commits)
    ]
    known = {f"c{n}": n for n, (*_, is_known) in enumerate(commits) if is_known}
    ordered = CommitOrder(known).sorted(reversed(points))
    assert [point.commit for point in ordered if point.commit in known] == list(known)
    clocks = [(point.commit_time, point.time) for point in ordered if point.commit not in known]
    assert clocks == sorted(clocks) and len(ordered) == len(points)
