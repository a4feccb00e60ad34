"""Other runners that have not finished, jobs that run only some benchmarks, and a base that only failed."""

import json
import sys

import pytest

from tests.support.commits import line, noisy

RECORD = "log_event_instant('step_wall', 1.0, unit='s')"


@pytest.fixture
def fleet(project):
    """Seven commits with runs of two machines, and then one with none."""
    project.env |= {"BENCHMARK_LOG": "gpt2", "BENCHLOG_MACHINE": "red"}
    for number, value in enumerate(noisy(7)):
        about = {"commit": project.commit(str(number)), "device": "CPU"}
        project.load([line(number, value, machine=machine, **about) for machine in ("red", "green")])
    return {"commit": project.commit("new"), "device": "CPU"}


def labels(check):
    return {result["machine"]: (result["verdict"], result["waiting"]) for result in check["results"]}


def test_the_first_runner_passes_and_a_job_that_only_collects_fails(project, fleet):
    project.python(RECORD)
    assert labels(project.json("check")) == {"red": ("unchanged", False), "green": ("missing", True)}
    assert "1 waiting, 1 unchanged" in project.benchlog("check").stdout
    project.load(project.export(), BENCHLOG_DIR="../collector")
    collected = project.json("check", "--wait", "0.1s", status=1, BENCHLOG_DIR="../collector")
    assert labels(collected)["green"] == ("missing", False)


def test_a_machine_that_has_reported_something_else_is_not_waited_for(project, fleet):
    project.python(RECORD)
    project.load([line(8, 1, benchmark="other", machine="green", **fleet)])
    assert [r["benchmark"] for r in project.json("check", status=1)["results"] if r["verdict"] == "missing"] == ["gpt2"]


def test_wait_ends_when_the_last_runner_has_pushed(project, fleet, influx):
    project.load([line(8, 1, machine="red", **fleet)])
    with project.start([sys.executable, "-m", "benchlog", "check", "--wait", "4min", "--json"], **influx.env) as check:
        assert "for the runs of green" in check.stderr.readline()
        project.python(RECORD.replace("1.0", "2.0"), BENCHLOG_MACHINE="green", BENCHLOG_DIR="../green", **influx.env)
        assert labels(json.loads(check.communicate()[0]))["green"] == ("regressed", False)


def test_a_job_that_is_still_running_elsewhere_is_running(project, fleet, influx):
    project.env |= influx.env
    project.python(RECORD)
    program = project.script(f"{RECORD}; write_events(); print(flush=True); input()")
    with project.start(program, BENCHLOG_MACHINE="green", BENCHLOG_DIR="../green") as green:
        green.stdout.readline()
        (result,) = (result for result in project.json("check")["results"] if result["machine"] == "green")
        assert (result["status"], result["waiting"]) == ("running", True)
        green.communicate("\n")
    assert labels(project.json("check"))["green"] == ("unchanged", False)


def test_a_partial_job_is_not_failed_for_what_it_left_out_but_is_for_a_lost_metric(project, fleet):
    project.python(RECORD, BENCHMARK_LOG="other", BENCHLOG_MACHINE="green")
    project.benchlog("check", status=1)
    assert "left out 2 results" in project.benchlog("check", "--partial").stdout
    project.python(RECORD, BENCHMARK_LOG="other", BENCHLOG_MACHINE="green", BENCHLOG_PARTIAL="1")
    project.benchlog("check")
    project.python(RECORD.replace("step", "load"), BENCHLOG_PARTIAL="1")
    project.benchlog("check", status=1)


def test_a_base_whose_runs_all_failed_is_to_be_repaired(project):
    project.load([*(line(number, 1, status="failed") for number in range(6)), line(6, 1)])
    (note,) = project.json("check")["notes"]
    assert "6 earlier runs of main failed" in note and "INFLUXDB_HOST" not in note
