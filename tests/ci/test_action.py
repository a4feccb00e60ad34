"""A team's CI, through the action's own scripts. Each job's exit status is asserted as it is played."""

import shutil
import sys

import pytest

from tests.support import influxd
from tests.support.actions import Team
from tests.support.faults import Faulty
from tests.support.project import REPOSITORY, Project


def test_in_a_month_of_ci_only_regressions_fail_and_no_run_is_lost(tmp_path, influx):
    team = Team(tmp_path, influx.env | {"INFLUXDB_TOKEN": "user:password"})
    outage = {"INFLUXDB_HOST": f"127.0.0.1:{influxd.free_port()}", "BENCHLOG_DEADLINE": "0.2"}
    for day in range(5):
        before_speed_up = team.commit("main", 1.0)
        team.push("main", **(outage if day == 2 else {}))

    team.commit("tidy", 1.0, start="main")
    assert "1 unchanged" in team.pull_request(1, "tidy", cpu="xeon", confirm=True)

    team.commit("work", 1.0, start="main")
    team.push("work", secrets=False)
    team.commit("work", 2.0)
    assert "1 regressed" in team.push("work", secrets=False, status=1)
    assert "1 regressed" in team.comment(2, "work", status=1)

    team.commit("from-fork", 2.0, start="main")
    assert "1 regressed" in team.pull_request(3, "from-fork", secrets=False, status=1)

    team.caches.clear()
    team.commit("main", 0.5)
    assert "1 improved" in team.push("main")
    team.commit("old", 1.0, start=before_speed_up)
    assert "1 unchanged" in team.push("old")

    rows = influx.summaries()
    assert sorted(row["commit"] for row in rows) == sorted(team.commits_with_secrets)
    assert {row["value"] for row in rows if row["ref"] == "main"} == {1.0, 0.5}


def test_a_git_branch_keeps_the_history_with_no_server_and_no_cache(tmp_path):
    team = Team(tmp_path, history_branch="benchlog-history")
    team.commit("main", 1.0)
    team.push("main")
    for number in range(4):
        team.commit(f"queued{number}", 1.0, start="main")
        team.merge_queue(number, f"queued{number}")
    team.commit("work", 2.0, start="main")
    assert "1 regressed" in team.pull_request(1, "work", status=1)
    assert len(team.origin.git("ls-tree", "-r", "benchlog-history").splitlines()) == 5
    assert "1 regressed" in team.merge_queue(1, "work", status=1)


@pytest.mark.parametrize("history_branch", ["", "history"], ids=["cache", "branch"])
def test_matrix_jobs_that_each_check_have_a_history_of_their_own(tmp_path, history_branch):
    team = Team(tmp_path, history_branch=history_branch)
    small, large = ({"BENCHMARK_LOG": name, "MATRIX": f'{{"model": "{name}"}}'} for name in ("small", "large"))
    team.commit("main", 1.0)
    for job in (small, large):
        team.push("main", **job)
    team.commit("docs", 1.0, start="main")
    for job in (small, large):
        assert "missing" not in team.pull_request(1, "docs", confirm=True, **job)
    assert "1 missing" in team.pull_request(1, "docs", confirm=True, status=1, **small | {"BENCHMARK_LOG": "other"})


def test_a_job_of_a_matrix_that_uploaded_nothing_fails_the_check_with_no_history(project, tmp_path):
    scripts, runs = REPOSITORY / ".github/action", tmp_path / "benchlog-runs"
    project.write("../benchlog/bin/benchlog", f'#!/bin/sh\nexec {sys.executable} -m benchlog "$@"').chmod(0o755)
    project.env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_SHA": project.commit(), "GITHUB_REF_NAME": "main"}
    project.env |= {"GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_JOB": "shards", "KEY": "", "BASE": ""}
    project.python("log_event_instant('seconds', 1)")
    for index, status in (("0", 1), ("0", 1), ("1", 0)):
        project.execute(["bash", scripts / "upload.sh"], JOB_INDEX=index, JOB_TOTAL="2")
        shutil.copytree(tmp_path / "benchlog-export", runs, dirs_exist_ok=True)
        printed = project.execute(["bash", scripts / "check.sh"], status).stdout
        assert ("Only 1 of the 2 jobs of shards" in printed) == bool(status)


def test_no_workflow_can_restore_anothers_cache_and_enterprise_server_skips_artifacts(tmp_path):
    def prepared(key, **env):
        job = Project(tmp_path / key)
        env |= {"KEY": key, "RUNNER_TEMP": ".", "GITHUB_REF_NAME": "main", "GITHUB_OUTPUT": "output"}
        job.write("old/python3", "#!/bin/sh\nexit 1").chmod(0o755)
        job.execute(["bash", REPOSITORY / ".github/action/prepare.sh"], PATH=f"old:{job.env['PATH']}", **env)
        return dict(line.split("=") for line in (job.folder / "output").read_text().splitlines())

    plain, gpu = prepared("bench"), prepared("bench-gpu", GITHUB_SERVER_URL="https://git.example.invalid")
    assert not gpu["own"].startswith(plain["own"])
    assert (plain["artifacts"], gpu["artifacts"]) == ("true", "false")
    assert "python3.1" in plain["python"]


def test_the_history_branch_gets_the_header_that_the_checkout_keeps_for_its_own_clone(project, tmp_path):
    headers = []
    proxy = Faulty("")
    proxy.query_fault = lambda handler: headers.append(handler.headers["Authorization"]) or handler.answer(404)
    project.commit()
    project.git("remote", "add", "origin", f"{proxy.url}/repository")
    credentials = project.write("../credentials", f'[http "{proxy.url}/"]\nextraheader = AUTHORIZATION: basic eDp5')
    project.git("config", f"includeIf.gitdir:{project.folder}/.git.path", str(credentials))
    script = REPOSITORY / ".github/action/history.sh"
    project.execute(["bash", script, "read"], RUNNER_TEMP=str(tmp_path), KEY="", HISTORY_BRANCH="history")
    proxy.close()
    assert headers == ["basic eDp5"]


def test_in_a_container_job_git_reads_a_workspace_that_another_user_owns(project, tmp_path):
    commit = project.commit()
    project.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    assert "dubious ownership" in project.execute(["git", "status"], 128).stderr
    project.python("log_event_instant('n', 1)", GITHUB_WORKSPACE=str(project.folder))
    assert project.metrics()["n"]["commit"] == commit
    asking = ["bash", "-c", f"source {REPOSITORY}/.github/action/common.sh; checked_out"]
    assert project.execute(asking, RUNNER_TEMP=str(tmp_path), GITHUB_SHA="other").stdout == f"{commit}\n"
