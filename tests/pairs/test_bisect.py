"""`bisect` and `run --commits`, on a benchmark that prints the time that its commit gives it."""

import signal

import pytest

from benchlog.record.machine import machine_name
from tests.support import library
from tests.support.few_pairs import NO_PROFILES
from tests.support.processes import wait_for
from tests.support.project import one_line

pytestmark = pytest.mark.usefixtures("no_profiles")
BENCHMARK = {"run": "sh cost.sh", "patterns": {"step_wall": "step in {}"}}
STEP = ("--metric", "step_wall")


@pytest.fixture
def commits(project, suite):
    """Makes one commit for each number of seconds. With None, the benchmark fails."""
    suite({"sum": BENCHMARK}, rules=[{"metric": "command_*", "mute": True}])

    def make(*seconds, path="cost.sh"):
        return [library.commit(project, n, path, "exit 1" if n is None else "echo step in {} s") for n in seconds]

    return make


def test_it_names_the_first_slow_commit_and_leaves_the_checkout_and_the_history_alone(project, commits):
    made = commits(*[1] * 5, *[1.1] * 4)
    project.write("cost.sh", "my own work")
    before = [project.git(*words) for words in (("status", "--porcelain"), ("worktree", "list"), ("reflog",))]
    answer = project.json("bisect", made[0], made[-1], *STEP)
    assert (answer["commit"], answer["change"], answer["candidates"]) == (made[5], pytest.approx(0.1), [made[5]])
    assert answer["merge"] is None
    assert [project.git(*words) for words in (("status", "--porcelain"), ("worktree", "list"), ("reflog",))] == before
    assert (project.folder / "cost.sh").read_text() == "my own work" and not project.export()


def test_it_blames_nobody_when_the_ends_do_not_differ(project, commits):
    made = commits(1, 2, 1)
    answer = project.json("bisect", made[0], made[-1], *STEP)
    assert (answer["commit"], answer["candidates"], answer["change"]) == (None, [], 0)


@pytest.mark.parametrize(("seconds", "left"), [((1, 1, None, 1, 2), [4]), ((1, 1, None, 2, 2), [2, 3])])
def test_it_steps_round_a_commit_that_does_not_run(project, commits, seconds, left):
    made = commits(*seconds)
    answer = project.json("bisect", made[0], made[-1], *STEP)
    assert (answer["candidates"], answer["skipped"]) == ([made[place] for place in left], [made[2]])
    assert answer["commit"] == (made[4] if len(left) == 1 else None)


def test_it_looks_inside_a_merge(project, commits):
    (good,) = commits(1)
    project.git("checkout", "-b", "side")
    side = commits(1, 2, 2)
    project.git("checkout", "main")
    commits(0, path="other")
    project.git("merge", "side")
    merge = project.git("rev-parse", "HEAD")
    commits(3, path="other")
    done = project.benchlog("bisect", good, "main", *STEP)
    assert "proven slower: " in done.stderr and f"so far, the first slow commit is probably {merge[:8]}" in done.stderr
    assert f"It came in with the merge {merge[:8]}: Merge branch 'side'" in (printed := done.stdout)
    assert f"{side[1][:8]} is the first slow commit: takes 2" in printed and "+100.0% against its parent" in printed


def test_it_goes_on_after_an_interruption(project, commits):
    made = commits(1, 1, 2, 2)
    arguments = ["bisect", made[0], made[-1], *STEP]
    with project.start(["benchlog", *arguments]) as process:
        wait_for(lambda: list(project.store.glob("bisect/*/rounds.json")))
        process.send_signal(signal.SIGINT)
        assert "goes on from here" in process.communicate()[1] and process.returncode == 130
    assert len(project.git("worktree", "list").splitlines()) == 1
    done = project.benchlog(*arguments)
    assert "resuming" in done.stderr and done.stdout.startswith(made[2][:8])


def test_it_takes_any_command(project):
    del project.env[NO_PROFILES]
    made = [library.commit(project, seconds) for seconds in (1, 2, 2)]
    printed = project.benchlog("bisect", made[0], made[-1], *STEP, "--", *library.COMMAND).stdout
    assert printed.startswith(f"{made[1][:8]} is the first slow commit")


def test_bad_ends_get_a_cause_and_a_cure(project, commits):
    made = commits(None, 1)
    for ends, words in (
        (made[::-1], "older commit first"),
        (["nowhere", made[1]], "does not know"),
        (made, "both ends"),
    ):
        assert words in project.benchlog("bisect", *ends, status=2).stderr.splitlines()[-1]


def test_commits_fills_in_history_and_changes_gives_the_command_for_a_gap(project, commits):
    made = commits(*[1] * 17, *[2] * 16)
    filled = project.json("run", "--commits", f"{made[0]}..main", "--every", 2, "--seed", 1)
    order = [entry["commit"] for entry in filled["entries"]]
    assert set(order) == set(made[2::2]) and order not in (made[2::2], made[:1:-2])
    stored = {
        (line["commit"], line["ref"], line["value"]) for line in project.export() if line["metric"] == "step_wall"
    }
    assert stored == {(commit, "main", 1 if commit in made[:17] else 2) for commit in made[2::2]}
    again = project.json("run", "--commits", f"{made[0]}..main", "--every", 2)
    assert {entry["state"] for entry in again["entries"]} == {"stored"}
    (change,) = (change for change in project.json("changes") if change["metric"] == "step_wall")
    assert change["commit"] == made[18] and change["bisect"] in project.benchlog("changes").stdout
    assert project.execute(["sh", "-c", change["bisect"]]).stdout.startswith(made[17][:8])


def test_a_commit_that_does_not_run_stops_no_other(project, commits):
    made = commits(1, 1, None, 1)
    filled = project.json("run", "--commits", f"{made[0]}..", status=1)
    assert {entry["commit"]: entry["state"] for entry in filled["entries"]} == {
        made[1]: "ok",
        made[2]: "failed",
        made[3]: "ok",
    }
    assert "write a range" in one_line(project.benchlog("run", "--commits", "nowhere..", status=2).stderr)


def test_two_equal_slowdowns_give_the_first(project, commits):
    made = commits(1, 1, 2, 2, 2, 2, 4, 4)
    answer = project.json("bisect", made[0], made[-1], *STEP)
    assert answer["commit"] == made[2] and "may be slower again" in answer["notes"][0]


@pytest.mark.parametrize("stored_step", [9, 4])
def test_stored_runs_stand_in_for_the_ends_and_cannot_mislead(project, commits, stored_step):
    made = commits(*[1] * 9, *[1.2] * 7)
    about = {"benchmark": "sum", "metric": "step_wall", "machine": machine_name(), "device": "CPU"}
    project.load(about | {"commit": c, "value": 1.2 if at >= stored_step else 1} for at, c in enumerate(made))
    answer = project.json("bisect", made[0], made[-1], *STEP)
    assert answer["commit"] == made[9] and answer["executions"] <= (24 if stored_step == 9 else 64)
    assert ("taken from stored runs" in " ".join(answer["notes"])) == (stored_step == 9)
