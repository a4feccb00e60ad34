"""What can be checked of the stack and the workflows with no Docker engine."""

import json
import subprocess
import sys

import pytest

from tests.support.project import REPOSITORY


def compose(*arguments, env_file=".env.example"):
    command = ["docker-compose", "--env-file", env_file, *arguments, "config", "--format", "json"]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "image"), [([], "influxdb:1.12.4"), (["--profile", "v3"], "influxdb:3.11.1-core")]
)
def test_each_profile_is_one_influxdb_one_grafana_and_one_board_on_loopback(arguments, image):
    done = compose(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    servers = [service for service in json.loads(done.stdout)["services"].values() if "ports" in service]
    assert sorted(service.get("image", "board") for service in servers) == ["board", "grafana/grafana:13.2.3", image]
    for service in servers:
        assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"] and service["healthcheck"]["test"]
        assert "volume" in {volume["type"] for volume in service["volumes"]}
        assert all((REPOSITORY / each["source"]).is_dir() for each in service["volumes"] if each["type"] == "bind")


def test_the_boards_command_runs_from_what_its_image_would_install(project, tmp_path):
    """With no Docker, pip installs the archive of `grafana init` here."""
    board = json.loads(compose().stdout)["services"]["board"]
    assert board["environment"]["GRAFANA_URL"] == "http://localhost:3000"
    assert "/source/benchlog-source.zip" in board["build"]["dockerfile_inline"]
    project.benchlog("grafana", "init", "stack")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "image"]
    subprocess.run([*pip, project.folder / "stack/benchlog-source.zip"], check=True)
    command = ["unshare", "-rn", tmp_path / "image/bin/benchlog", *board["command"][1:]]
    env = board["environment"] | {"PYTHONPATH": str(tmp_path / "image"), "BENCHLOG_DIR": str(tmp_path / "volume")}
    with project.start(command, **env | {"INFLUXDB_HOST": "127.0.0.1:8086"}) as server:
        try:
            assert ":6226/" in server.stdout.readline() and "keeps up to date" in server.stdout.readline()
        finally:
            server.kill()
    assert (tmp_path / "image/benchlog/board/web/index.html").exists()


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
