from benchlog.grafana import stack_files
from tests.support.project import REPOSITORY, one_line


def test_the_committed_files_are_what_the_code_writes():
    committed = ["docker-compose.yml", ".env.example"]
    committed += [str(path.relative_to(REPOSITORY)) for path in (REPOSITORY / "dashboards").rglob("*.*")]
    found = {name: (REPOSITORY / name).read_text() for name in committed}
    assert found == stack_files.contents(), 'change benchlog/grafana/, and run "make dashboards"'


def test_init_can_be_run_twice_and_spares_a_users_edits(project):
    assert set(project.json("grafana", "init", "stack")["written"]) == {*stack_files.contents(), "benchlog-source.zip"}
    assert project.json("grafana", "init", "stack")["written"] == []
    edited = project.write("stack/docker-compose.yml", "mine")
    assert "--force" in one_line(project.benchlog("grafana", "init", "stack", status=2).stderr)
    assert edited.read_text() == "mine"
    assert project.json("grafana", "init", "stack", "--force")["written"] == ["docker-compose.yml"]


def test_no_two_panels_overlap():
    for dashboard in stack_files.dashboards():
        cells = [
            (place["x"] + x, place["y"] + y)
            for place in (panel["gridPos"] for panel in dashboard["panels"])
            for x in range(place["w"])
            for y in range(place["h"])
        ]
        assert len(cells) == len(set(cells)) and max(x for x, _ in cells) < 24
