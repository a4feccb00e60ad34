import sys
import time

import pytest

from tests.support import forked
from tests.support.project import one_line


def history(count=5, **fields):
    day = [time.time() - (count - n - 0.5) * 86400 for n in range(count)]
    return [{"benchmark": "gpt2", "metric": "step", "samples": [n + 1], "time": day[n]} | fields for n in range(count)]


def test_show_on_an_empty_folder_says_what_to_do_and_leaves_nothing(project):
    assert "BENCHMARK_LOG=" in project.benchlog("show").stdout
    assert project.json("show") == [] and not project.store.exists()


def test_show_gives_figures_in_units_that_people_read(project):
    project.load([{"benchmark": "gpt2", "metric": "step_wall", "samples": [5.1, 0.211, 0.213], "commit": "a" * 40}])
    printed = project.benchlog("show").stdout
    assert "aaaaaaaa\n" in printed
    assert " ".join(printed.splitlines()[-1].split()) == "step_wall 212 ms ±0.2% 3 1 4.888 s few samples"


def test_a_name_cannot_drive_the_terminal(project):
    project.load([{"benchmark": "a\x1b[2J\nb", "metric": "é\x07", "value": 1}])
    printed = project.benchlog("show", PYTHONIOENCODING="ascii").stdout
    assert r"a\x1b[2J\nb" in printed and "\x1b" not in printed and "\x07" not in printed


def test_runs_can_be_selected(project):
    project.load(history(3, benchmark="gpt2[BEAM=2]", ref="dev", commit="abc123") + history(4))
    assert len(project.json("show", "gpt2[BEAM=2]")) == len(project.json("show", "--commit", "abc")) == 3
    assert len(project.json("show", "gpt*")) == 7 and len(project.export("gpt2")) == 4
    assert [line["value"] for line in project.json("show", "--ref", "dev", "--last", "2")] == [2, 3]
    assert "None of the 7 runs matches" in project.benchlog("show", "llama").stdout


def test_export_into_a_closed_pipe_is_quiet(project):
    project.load(history(2000))
    assert project.execute(["sh", "-c", f"{sys.executable} -m benchlog export | head -1"]).stderr == ""


def test_prune_by_age_by_count_and_of_samples_alone(project):
    project.load(history(6))
    assert "--older-than" in one_line(project.benchlog("prune", status=2).stderr)
    assert "Would remove 2 runs" in project.benchlog("prune", "--older-than", "4d", "--dry-run").stdout
    assert project.json("prune", "--older-than", "4d", "--keep", "5")["runs"] == 1
    assert project.json("prune", "--keep", "2", "--samples-only")["runs"] == 3
    assert [(line["value"], "samples" in line) for line in project.export()] == [(n, n > 4) for n in range(2, 7)]


def test_prune_spares_what_the_server_has_not_taken(project, influx):
    project.load(history(2))
    project.benchlog("push", **influx.env)
    project.load(history(1, benchmark="waiting"))
    assert project.json("prune", "--keep", "0") == {"runs": 2, "spared": 1}
    assert project.json("prune", "--keep", "0", "--force") == {"runs": 1, "spared": 0}


def test_push_all_fills_a_new_server(project, influx):
    project.load(history(2))
    project.benchlog("push", **influx.env)
    project.benchlog("push", "--all", **(second := influx.fresh()).env)
    assert second.values("gpt2", "step") == [1, 2]


def test_doctor_passes_a_sound_set_up_and_leaves_no_run(project, influx):
    project.commit()
    checks = project.json("doctor", DEV="NULL", **influx.env)["checks"]
    assert {check["level"] for check in checks} == {"ok"}
    assert {check["check"] for check in checks} >= {"recording", "tinygrad", "store", "influxdb", "identity"}
    assert project.export() == influx.summaries() == []


@pytest.mark.parametrize(
    ("env", "cure"),
    [
        ({"INFLUXDB_DATABASE": "absent"}, "create the database"),
        ({"INFLUXDB_HOST": "ftp://localhost"}, "not an HTTP address"),
        ({"INFLUXDB_TOKEN": "two\nlines"}, "paste it again"),
        ({"BENCHLOG_DIR": "/proc/nowhere"}, "BENCHLOG_DIR"),
        ({"BENCHLOG_CONFIG": "absent.yaml"}, "check the path"),
    ],
)
def test_doctor_names_the_cure(project, influx, env, cure):
    checks = project.json("doctor", status=2, DEV="NULL", **influx.env | env)["checks"]
    assert [cure in check["message"] for check in checks if check["level"] == "FIX"] == [True]


def test_doctor_reports_undelivered_runs(project, influx):
    project.load(history(2))
    assert "InfluxDB lacks 2 runs" in project.benchlog("doctor", status=1, DEV="NULL", **influx.env).stdout


@pytest.mark.parametrize("command", forked.COMMANDS)
def test_each_command_that_other_tests_fork_also_loads_in_a_new_process(project, command):
    assert project.execute(["benchlog", command, "--help"]).stdout.startswith(f"usage: benchlog {command}")
