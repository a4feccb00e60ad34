"""`check` with no options: what passes, for which reason, and against which base."""

import pytest

from tests.support import library

pytestmark = pytest.mark.usefixtures("few_pairs")


def checked(project, *options, status=0):
    project.execute(library.COMMAND)
    (result,) = project.json("check", *options, status=status)["results"]
    return result


def test_a_quiet_history_passes_a_commit_and_the_first_line_says_what_it_ruled_out(project):
    library.with_history(project)
    library.commit(project, 1.0)
    result = checked(project)
    assert (result["passed_by"], result["tolerance"], result["evidence"]) == ("history", 0.05, "history")
    assert project.benchlog("check").stdout.partition("\n")[0].endswith("ruled out: a slowdown of 5% in 1 of 1 series")


def test_a_history_that_ends_before_the_base_hides_no_slowdown(project):
    library.with_history(project)
    library.commit(project, 0.5)
    project.git("checkout", "-b", "undo")
    library.commit(project, 1.0)
    result = checked(project, status=1)
    assert (result["evidence"], result["change"]) == ("paired", pytest.approx(1))
    assert "no slowdown" not in project.benchlog("check", status=1).stdout


def test_the_base_is_the_very_commit_that_was_named(project):
    library.commit(project, 8)
    project.git("checkout", "-b", "faster")
    for seconds in (4, 1):
        library.commit(project, seconds)
    project.write("library.py", "SECONDS = 2")
    assert checked(project, "--base", "HEAD", status=1)["baseline"] == 1
    result = project.json("check", "--base", "HEAD~1")["results"][0]
    assert (result["baseline"], result["passed_by"]) == (4, "pairs")


def test_what_cannot_fit_the_budget_is_not_started_and_the_note_names_a_budget(project):
    for _ in range(2):
        library.commit(project, 120)
    assert "give a --budget of" in checked(project, "--budget", "0.1s", status=2)["notes"][0]
    assert not (project.store / "confirm/head").exists()
    project.benchlog("check", "--no-strict", "--budget", "0.1s", status=2)  # Not one series was judged.


def test_an_imported_series_is_judged_by_its_history_and_says_that_it_was_not_repeated(project):
    line = {"benchmark": "b", "metric": "step_wall", "ref": "main"}
    project.load(line | {"commit": f"c{n}", "time": 1e9 + n, "value": 1 + (n == 6)} for n in range(7))
    (result,) = project.json("check", status=1)["results"]
    assert not result["unproven"] and "cannot be repeated here" in result["notes"][-1]


@pytest.mark.parametrize("command", [["run", "--against", "HEAD~1"], ["bisect", "HEAD~1", "HEAD"]])
def test_every_caller_takes_a_budget(project, suite, command):
    suite({"b": "sleep 30"})
    for _ in range(2):
        library.commit(project, 1)
    done = project.benchlog(*command, "--budget", "2s", status=2)
    assert "give a larger --budget" in done.stdout + done.stderr


@pytest.mark.parametrize("has_history", [True, False])
def test_a_named_base_allows_for_an_accepted_commit_since_then_and_for_no_other(project, has_history):
    base = library.with_history(project) if has_history else library.commit(project, 1.0)
    slow = library.commit(project, 1.5)
    project.execute(library.COMMAND)
    library.commit(project, 1.5)
    project.write("benchlog.yaml", f"rules: [{{accept: '{slow[:8]}'}}]")
    assert checked(project, "--base", base)["accepted"]
    library.commit(project, 2.0)
    assert "which is accepted" in " ".join(checked(project, "--base", base, status=1)["notes"])


def test_in_the_action_the_advice_names_its_key(project):
    for _ in range(2):
        library.commit(project, 120)
    project.execute(library.COMMAND)
    project.env |= {"GITHUB_ACTION_PATH": "action", "GITHUB_STEP_SUMMARY": str(project.folder / "summary.md")}
    printed = project.benchlog("check", "--budget", "0.1s", status=2).stdout
    for text in (printed, (project.folder / "summary.md").read_text()):
        assert "give a `budget` of" in text and "--budget" not in text
