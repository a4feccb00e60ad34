import pytest

from tests.support import dashboards, influxd
from tests.support.grafana_api import TOKEN, GrafanaApi
from tests.support.project import one_line


@pytest.fixture
def grafana(project):
    with GrafanaApi() as server:
        project.env |= server.env | {"INFLUXDB_HOST": "localhost:8086", "INFLUXDB_TOKEN": "ci:hunter2"}
        yield server


def test_push_installs_everything_and_can_be_run_twice(project, grafana):
    assert {step["action"] for step in project.json("grafana", "push")["steps"]} == {"create"}
    again = project.benchlog("grafana", "push", "--influxdb-url", "influxdb:8086").stdout
    assert "Created" not in again and "hunter2" not in again and len(grafana.folders) == 1
    names = ["status", "overview", "benchmark", "run", "compare", "curves"]
    assert [each["dashboard"] for each in grafana.dashboards.values()] == [dashboards.load(name) for name in names]
    source = grafana.sources["benchlog"]
    assert (source["url"], source["secureJsonData"]) == (
        "http://influxdb:8086",
        {"httpHeaderValue1": "Token ci:hunter2"},
    )


def test_pull_saves_every_dashboard_and_push_restores_it_on_another_server(project, grafana):
    project.benchlog("grafana", "push", "--board-url", "https://board.example/", "--days", "14")
    run = grafana.dashboards["benchlog-run"]["dashboard"]
    assert (run["links"][-1]["url"], run["time"]["from"]) == (
        "https://board.example/#/run?id=${id:percentencode}",
        "now-14d",
    )
    grafana.folders["ops"] = {"uid": "ops", "title": "../Ops é"}
    for uid, folder in (("mine", "ops"), ("loose", "")):
        grafana.dashboards[uid] = {"dashboard": {"uid": uid, "title": uid, "id": 7, "version": 3}, "folderUid": folder}
    written = project.json("grafana", "pull", "saved")["written"]
    assert len(written) == len(list(project.folder.glob("saved/**/*.json"))) == 8
    with GrafanaApi() as other:
        project.benchlog("grafana", "push", "saved", INFLUXDB_HOST=None, **other.env)
        assert other.dashboards["benchlog-run"]["dashboard"] == run | {"id": None} and len(other.dashboards) == 8
        assert other.folders[other.dashboards["mine"]["folderUid"]]["title"] == "../Ops é"
        assert other.dashboards["loose"]["folderUid"] == ""
    grafana.calls.clear()
    for text, cause in (("{", "is not JSON"), ("[]", "is no dashboard")):
        project.write("saved/z.json", text)
        assert cause in one_line(project.benchlog("grafana", "push", "saved", status=2).stderr) and not grafana.calls
    assert "has no dashboards" in one_line(project.benchlog("grafana", "push", "absent", status=2).stderr)


def test_a_dry_run_only_reads(project, grafana):
    assert project.benchlog("grafana", "push", "--dry-run").stdout.count("Would create") == 8
    assert {method for method, _ in grafana.calls} == {"GET"}


@pytest.mark.parametrize(
    ("where", "answer", "cure"),
    [
        ("folders", (401, {"message": "Unauthorized"}), "set GRAFANA_TOKEN"),
        ("datasources", (403, {"message": "Access denied"}), "Admin role"),
        ("dashboards/db", (412, {"status": "name-exists"}), "rename it"),
        ("dashboards/db", (400, {"message": "Cannot save provisioned dashboard"}), "provisioned"),
        ("datasources", (500, {"message": f"{TOKEN} ci:hunter2"}), "*** *** (500)"),
        ("folders", (200, "<html>Sign in</html>"), "web page"),
        ("health", (400, {"status": "ERROR"}), "--influxdb-url"),
    ],
)
def test_refusals_are_explained(project, grafana, where, answer, cure):
    grafana.fault = lambda method, path: answer if path.endswith(where) else None
    assert cure in one_line(project.benchlog("grafana", "push", status=2).stderr)


@pytest.mark.parametrize(
    ("env", "cure"),
    [
        ({"GRAFANA_TOKEN": None}, "GRAFANA_TOKEN is missing"),
        ({"GRAFANA_URL": None}, "set GRAFANA_URL"),
        ({"GRAFANA_URL": "http://admin:hunter2@localhost"}, "set GRAFANA_URL"),
        ({"INFLUXDB_HOST": None}, "INFLUXDB_HOST is not set"),
    ],
)
def test_a_missing_setting_is_named(project, grafana, env, cure):
    line = one_line(project.benchlog("grafana", "push", status=2, **env).stderr)
    assert cure in line and "hunter2" not in line


def test_a_server_that_is_down_and_a_missing_extra(project, grafana):
    url = f"http://127.0.0.1:{influxd.free_port()}"
    assert "does not answer" in one_line(project.benchlog("grafana", "push", "--url", url, status=2).stderr)
    project.write("grafana_client.py", "raise ImportError")
    assert ".[grafana]" in one_line(project.benchlog("grafana", "push", status=2).stderr)
