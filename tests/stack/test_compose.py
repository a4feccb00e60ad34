"""What can be checked of the stack and the workflows with no Docker engine."""

import json
import subprocess

import pytest

from tests.support.project import REPOSITORY


def compose(*arguments, env_file=".env.example"):
    command = ["docker-compose", "--env-file", env_file, *arguments, "config", "--format", "json"]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "image"), [([], "influxdb:1.12.4"), (["--profile", "v3"], "influxdb:3.11.1-core")]
)
def test_each_profile_is_one_influxdb_and_one_grafana_on_loopback(arguments, image):
    done = compose(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    servers = [service for service in json.loads(done.stdout)["services"].values() if "ports" in service]
    assert sorted(service["image"] for service in servers) == ["grafana/grafana:13.2.3", image]
    for service in servers:
        assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"] and service["healthcheck"]["test"]
        assert "volume" in {volume["type"] for volume in service["volumes"]}
        assert all((REPOSITORY / each["source"]).is_dir() for each in service["volumes"] if each["type"] == "bind")


def test_without_passwords_it_says_what_to_do():
    assert "copy .env.example to .env" in compose(env_file="/dev/null").stderr


def test_the_workflows_pass_actionlint():
    workflows = [*REPOSITORY.glob(".github/workflows/*.yml"), *REPOSITORY.glob("examples/github-*.yml")]
    done = subprocess.run(["actionlint", *workflows], cwd=REPOSITORY, capture_output=True, text=True)
    assert len(workflows) >= 3 and (done.returncode, done.stdout) == (0, "")


def test_a_dash_in_the_databases_name_stops_the_first_start_with_the_cure():
    (script,) = json.loads(compose().stdout)["services"]["influxdb"]["command"]
    guard = script.replace("$$", "$").replace("exec /entrypoint.sh", "echo").replace("/var/lib/influxdb", "/absent")
    for name, said in (("my-team", "replace each dash"), ("my_team", "influxd")):
        done = subprocess.run(["bash", "-ec", guard], env={"INFLUXDB_DB": name}, capture_output=True, text=True)
        assert said in done.stdout + done.stderr and bool(done.returncode) == ("-" in name)
