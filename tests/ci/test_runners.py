"""What a runner's checkout does to a run's commit, its base and its store."""

from tests.support import influxd, library
from tests.support.project import Project

PROGRAM = "log_event_instant('m', 1)"


def test_the_checkout_decides_the_commit_only_in_a_ci_job(project):
    named, checked_out = project.commit("main's tip"), project.commit("the branch")
    project.env |= {"GITHUB_SHA": named, "GITHUB_REF_NAME": "main"}
    project.python(PROGRAM)
    project.python(PROGRAM, GITHUB_ACTIONS="true")
    outside, inside = project.export()
    assert (outside["commit"], inside["commit"]) == (named, checked_out)


def test_a_guessed_base_never_fails_a_check(tmp_path):
    origin, clone = Project(tmp_path / "origin"), Project(tmp_path / "clone")
    fork = library.commit(origin, 2.0)
    library.with_history(origin)
    origin.git("checkout", "-b", "old", fork)
    library.commit(origin, 2.0)
    origin.git("checkout", "main")
    clone.git("clone", "--depth=1", "--branch=old", origin.folder.as_uri(), ".")
    clone.load(line | {"time": "2026-01-02T03:04:05Z"} for line in origin.export())
    clone.execute(library.COMMAND)
    (result,) = clone.json("check", "--no-confirm", GITHUB_ACTIONS="true", BENCHLOG_FETCH="0")["results"]
    assert result["suspect"] and "its base is a guess; fetch more history" in result["notes"]
    assert clone.git("rev-list", "--count", "HEAD") == "1"


def test_undelivered_runs_outlive_git_clean(project, influx):
    project.commit()
    project.env |= influx.env
    project.python(PROGRAM, INFLUXDB_HOST=f"127.0.0.1:{influxd.free_port()}", BENCHLOG_DEADLINE="0")
    project.git("clean", "-ffdx")
    assert not project.store.exists()
    project.python(PROGRAM)
    assert len(influx.summaries()) == 2
    project.benchlog("push")
    assert not list(project.folder.glob(".git/benchlog/*"))
