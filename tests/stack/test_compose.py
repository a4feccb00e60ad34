"""What can be checked of the stack and the workflows with no Docker engine."""

import json
import subprocess
import sys

import pytest

from tests.support.compose import compose
from tests.support.project import REPOSITORY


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
    with project.start(
        command, **env | {"INFLUXDB_HOST": "127.0.0.1:8086", "BENCHLOG_BOARD_PASSWORD": "secret"}
    ) as server:
        try:
            assert ":6226/" in server.stdout.readline() and "keeps up to date" in server.stdout.readline()
        finally:
            server.kill()
    assert (tmp_path / "image/benchlog/board/web/index.html").exists()


def test_the_example_env_changes_nothing_and_no_env_lets_anyone_in_without_a_password(tmp_path):
    assert compose(env_file=".env.example").stdout == compose().stdout
    (tmp_path / "env").write_text("GRAFANA_ANONYMOUS=true\n")
    grafana = json.loads(compose(env_file=tmp_path / "env").stdout)["services"]["grafana"]
    assert grafana["environment"]["GF_AUTH_ANONYMOUS_ENABLED"] == "false"


def test_the_workflows_pass_actionlint():
    workflows = [*REPOSITORY.glob(".github/workflows/*.yml"), *REPOSITORY.glob("examples/github-*.yml")]
    done = subprocess.run(["actionlint", *workflows], cwd=REPOSITORY, capture_output=True, text=True)
    assert len(workflows) >= 3 and (done.returncode, done.stdout) == (0, "")
