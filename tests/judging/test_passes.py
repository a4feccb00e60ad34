"""`check` with no options: what passes, for which reason, and against which base."""

import pytest

from tests.support import library
from tests.support.commits import line

pytestmark = pytest.mark.usefixtures("few_pairs", "no_profiles")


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


def test_only_the_cpu_time_of_a_services_client_has_a_wider_tolerance(project, suite):
    benchmarks = {"api": {"run": "client", "service": "server"}, "zip": "gzip"}
    suite(benchmarks, rules=[{"benchmark": "zip", "metric": "command_wall", "tolerance": "10%"}])
    project.git("init", "-b", "main")
    for number in range(8):
        commit = project.commit(str(number))
        project.load(
            line(number, 1.2345, benchmark=name, metric=metric, commit=commit)
            for name in benchmarks
            for metric in ("command_cpu", "command_wall")
        )
    results = project.json("check", "--no-confirm")["results"]
    assert {(result["benchmark"], result["metric"]): result["tolerance"] for result in results} == {
        ("api", "command_cpu"): 0.2,
        ("api", "command_wall"): 0.05,
        ("zip", "command_cpu"): 0.05,
        ("zip", "command_wall"): 0.1,
    }
    assert "5% in 2 of 4 series, and of up to 20% in 2" in project.benchlog("check", "--no-confirm").stdout


@pytest.mark.parametrize(("device", "watched", "tolerance"), [("CPU", 4, 0.2), ("CPU", 96, 0.05), ("CUDA", 4, 0.05)])
def test_kernel_times_of_a_few_blocks_on_the_cpu_have_a_wider_tolerance(project, device, watched, tolerance):
    project.git("init", "-b", "main")
    for number in range(8):
        about = {"commit": project.commit(str(number)), "id": f"run{number}", "device": device}
        counts = {"step_wall": 96, "step_kernel": watched}
        project.load(line(number, 1.2345, metric=metric, n=n, **about) for metric, n in counts.items())
    tolerances = {result["metric"]: result["tolerance"] for result in project.json("check", "--no-confirm")["results"]}
    assert tolerances == {"step_wall": 0.05, "step_kernel": tolerance}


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


@pytest.mark.parametrize("is_accepted_first", [True, False])
def test_a_slowdown_that_no_run_tells_from_an_accepted_one_does_not_pass_with_it(project, is_accepted_first):
    base = library.with_history(project)
    commits = [library.commit(project, 1.5), library.commit(project, 2.0)]
    accepted, other = commits if is_accepted_first else commits[::-1]
    project.write("benchlog.yaml", f"rules: [{{accept: '{accepted[:8]}'}}]")
    result = checked(project, "--base", base, "--no-confirm", status=1)
    assert f"no run tells the accepted commit from {other[:8]}" in " ".join(result["notes"])
    project.write("benchlog.yaml", f"rules: [{{accept: {commits}}}]")
    assert project.json("check", "--base", base)["results"][0]["accepted"]


def test_an_accepted_merge_needs_no_run_if_only_its_rule_follows_and_covers_no_later_edit(project):
    base = library.with_history(project)
    project.git("checkout", "-b", "feature")
    for seconds in (1.2, 1.5):
        library.commit(project, seconds)
    project.git("checkout", "main")
    project.git("merge", "--no-ff", "-m", "merge", "feature")
    project.write("benchlog.yaml", f"rules: [{{accept: '{project.git('rev-parse', 'HEAD')[:8]}'}}]")
    project.git("add", "benchlog.yaml")
    project.commit("accept it")
    assert checked(project, "--base", base)["accepted"]
    project.write("library.py", "SECONDS = 2")
    assert "which is accepted" in " ".join(checked(project, "--base", base, "--no-confirm", status=1)["notes"])


def test_an_accepted_commit_does_not_cover_uncommitted_edits_of_it(project):
    base = library.with_history(project)
    project.write("benchlog.yaml", f"rules: [{{accept: '{library.commit(project, 1.5)[:8]}'}}]")
    project.write("library.py", "SECONDS = 2")
    result = checked(project, "--base", base, "--no-confirm", status=1)
    assert "from the uncommitted edits" in " ".join(result["notes"])
