"""From `check` to the Status dashboard and its alert, against a real influxd."""

import pytest

from benchlog import History
from benchlog.model.verdicts import State
from tests.grafana.test_queries import column, firing, nightly, opened
from tests.pytest_plugin.test_plugin import PYTEST
from tests.pytest_plugin.test_proving import QUIET
from tests.support import history, library
from tests.support.history import AWKWARD, check, result
from tests.support.project import one_line

REGRESSED, REFS = "Regressed on the latest commit", "Latest check of each ref"
MISSING = "Failed or missing on the latest commit"


def status(influx, **picked):
    return opened(influx, "status", **picked)[1]


def test_a_real_regression_is_shown_and_fires_until_the_next_commit(project, influx):
    base = library.with_history(project)
    slow = library.commit(project, 1.2)
    project.execute(library.COMMAND, **influx.env)
    project.benchlog("check", "--confirm", status=1, **influx.env)
    (row,) = status(influx)[REGRESSED]
    assert (row["ref"], row["commit"], row["benchmark"], row["evidence"]) == ("main", slow, "bench", "paired")
    assert (row["change"], row["baseline_text"], row["value_text"]) == (pytest.approx(0.2), "1 s", "1.2 s")
    assert row["why"].startswith("step") and base[:8] in row["notes"]
    assert firing(influx, "benchlog-proven") == {("bench", row["device"], row["machine"], "step_wall")}

    broken = library.commit(project, 1, text="SECONDS = None")
    project.execute(library.COMMAND, status=1, **influx.env)
    project.benchlog("check", status=1, **influx.env)
    shown = status(influx)
    assert not shown[REGRESSED] and not firing(influx, "benchlog-proven")
    assert [(row["commit"], row["label"]) for row in shown[MISSING]] == [(broken, "failed")]


def test_a_failed_delivery_is_one_line_and_changes_no_status(project, influx):
    library.with_history(project)
    absent = influx.env | {"INFLUXDB_DATABASE": "absent"}
    assert "Grafana lacks these verdicts" in one_line(project.benchlog("check", "--no-pull", **absent).stderr)


def test_history_and_a_check_of_local_edits_deliver_nothing(project, influx, monkeypatch):
    library.with_history(project)
    monkeypatch.chdir(project.folder)
    for name, value in influx.env.items():
        monkeypatch.setenv(name, value)
    assert History().check().results
    project.write("library.py", "SECONDS = 2")
    project.execute(library.COMMAND)
    project.benchlog("check", status=1, **influx.env)
    assert not status(influx)[REFS]
    project.benchlog("check", status=1, GITHUB_RUN_NUMBER="7", **influx.env)
    assert column(status(influx)[REFS], "regressed") == [1]


def test_each_ref_shows_only_its_latest_commit(influx):
    check(influx, "main", 1, result("retired", "regressed"), result("gpt2", "regressed"))
    check(influx, "main", 2, result("gpt2", "unchanged"), result(AWKWARD, "regressed"), result("young", "new"))
    check(influx, "main", 1, result("gpt2", "regressed", evidence="paired"))  # An old job, run again.
    check(influx, "fix/a b", 1, result("gpt2", "regressed", evidence="paired"))
    shown = status(influx)
    assert {(row["ref"], row["benchmark"]) for row in shown[REGRESSED]} == {("main", AWKWARD), ("fix/a b", "gpt2")}
    counts = {row["ref"]: (row["commit"], row["regressed"], row["not_judged"], row["series"]) for row in shown[REFS]}
    assert counts == {"main": (history.commit(2), 1, 1, 3), "fix/a b": (history.commit(1), 1, 0, 1)}
    assert column(status(influx, ref=["fix/a b"])[REGRESSED], "benchmark") == ["gpt2"]
    assert not firing(influx, "benchlog-proven")  # Main's is by history alone, and the proven ones are not main's.


def test_jobs_add_up_and_a_later_check_of_a_series_replaces_the_earlier(influx):
    check(influx, "main", 1, result("a", "regressed"), result("b", "missing", metric="", status="failed"))
    check(influx, "main", 1, result("c", "regressed"), result("a", "missing", state=State.WAITING))
    check(influx, "main", 1, result("d", "missing", metric="load_wall"), result("d", "unchanged"))
    shown = status(influx)
    assert (column(shown[REGRESSED], "benchmark"), column(shown[MISSING], "benchmark")) == (["a", "c"], ["b", "d"])
    check(influx, "main", 1, result("a", "unchanged"), result("b", "unchanged"))
    shown = status(influx)
    assert (column(shown[REGRESSED], "benchmark"), column(shown[MISSING], "benchmark")) == (["c"], ["d"])


def test_failed_and_silent_benchmarks_are_shown_with_no_check(influx):
    runs = [*nightly("reporting", [1, 1]), *nightly(AWKWARD, [1, 1], 5), *nightly("after a weekend", [1, 1], 3)]
    runs.append(history.run("reporting", "CPU", "box", 0, 1, id="mended since", status="failed"))
    runs.append(history.run("broken", "CPU", "box", 0, 1, id="broken", status="failed"))
    shown = status(history.write(influx, runs))
    assert column(shown["Gone silent"], "benchmark") == [AWKWARD]
    assert column(shown["Last run did not end well"], "benchmark") == ["broken"]


def test_against_delivers_its_verdicts_and_not_a_failed_commands_output(project, influx):
    project.write("benchlog.yaml", "benchmarks: {broken: {run: sh work.sh}}")
    project.git("init", "-b", "main")
    for script in ("true", "echo private_source_line >&2; exit 1"):
        project.write("work.sh", script)
        project.git("add", ".")
        commit = project.commit()
    assert "private_source_line" in project.benchlog("run", "--against", "HEAD^", status=1, **influx.env).stdout
    (row,) = status(influx)[MISSING]
    assert (row["ref"], row["commit"], row["benchmark"]) == ("main", commit, "broken")
    assert "private_source_line" not in row["notes"]


def test_the_pytest_gate_delivers_its_verdicts(project, influx):
    project.env |= QUIET
    project.commit()
    project.write("added.py", "")
    project.write("test_a.py", "import added\ndef test_added(benchmark): benchmark(int)")
    project.git("add", ".")
    project.commit()
    project.execute([*PYTEST, "--benchlog-confirm", "--benchmark-max-time", "0.01"], status=None, **influx.env)
    assert [(row["ref"], row["series"], row["not_judged"]) for row in status(influx)[REFS]] == [("main", 1, 1)]
