"""`benchlog.History`."""

import json
import os
import sys

import pytest

import benchlog
from tests.support.commits import line, lines, noisy


@pytest.fixture
def history(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "INFLUXDB_", "BENCHLOG_"))]:
        monkeypatch.delenv(name)
    project.load(lines(noisy(10) + noisy(10, 2, seed=1)) + lines(noisy(20), benchmark="llama"))
    project.load([line(20, None, samples=[9, 3, 3], knobs={"BEAM": "2"}), line(20, 1, benchmark="llama")])
    monkeypatch.chdir(project.folder)
    return benchlog.History()


def assert_same(typed, printed):
    """Every key of the JSON is an attribute with that value."""
    if isinstance(printed, dict) and not isinstance(typed, dict):
        for key, value in printed.items():
            assert_same(getattr(typed, key), value)
    elif isinstance(printed, list):
        for item, value in zip(typed, printed, strict=True):
            assert_same(item, value)
    else:
        assert json.loads(json.dumps(typed)) == printed


def test_the_attributes_are_the_keys_of_json(project, history):
    check = history.check(commit="c0020", base="main")
    assert (check.results[0].verdict, check.results[0].why.causes[0].text) == (
        "regressed",
        "BEAM changed from unset to 2",
    )
    assert_same(check, project.json("check", "--commit", "c0020", "--base", "main", status=1))
    assert [change.commit for change in history.changes()] == ["c0010"] and history.changes(since="1d") == []
    assert_same(history.changes(benchmark="gpt*"), project.json("changes", "gpt*"))
    assert_same(history.compare("c0019", "c0020"), project.json("compare", "c0019", "c0020"))


def test_runs_and_the_frame_are_the_export(project, history):
    assert [run.commit for run in history.runs(benchmark="gpt2*", last=2)] == ["c0019", "c0020"]
    assert list(history.runs("gpt2", commit="c0020", samples=True)[0].metrics[0].samples) == [9, 3, 3]
    frame, exported = history.frame(), project.export()
    assert list(frame["value"]) == [row["value"] for row in exported] and set(exported[0]) <= set(frame.columns)
    assert frame["time"].dt.year.unique() == [2025] and history.frame("nothing")["value"].empty


def test_a_folder_is_a_store_or_a_repository_and_a_mistake_is_one_kind_of_error(
    project, history, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    assert len(benchlog.History(project.folder).runs()) == len(benchlog.History(str(project.store)).runs()) == 42
    with pytest.raises(benchlog.History.Error, match="is not a folder"):
        benchlog.History("nowhere")
    with pytest.raises(benchlog.History.Error, match="no run is of the commit"):
        history.check(commit="beef")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(benchlog.History.Error, match="needs pandas"):
        history.frame()


def test_it_is_loaded_only_when_asked_for(project):
    code = "import sys; print('sqlite3' in sys.modules); History(); print('sqlite3' in sys.modules)"
    assert project.python(code).stdout.split() == ["False", "True"]
