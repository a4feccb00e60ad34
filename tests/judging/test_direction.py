"""Which way is better, from recording to the verdict, and rules that would guard the wrong end."""

import json
import sqlite3
from contextlib import closing

import numpy
import pytest

from benchlog import History
from benchlog.influx import layout
from benchlog.model.runs import Metric, Run
from benchlog.store.migrations import MIGRATIONS
from tests.support.commits import line, lines, noisy

WIDGETS = {"metric": "widgets", "unit": ""}


def rules(project, *written):
    project.write("benchlog.yaml", json.dumps({"rules": written}))


def directions_in(project, **env):
    return {each["metric"]: each["better"] for each in project.export(**env)}


def test_a_recorded_metric_gets_the_rules_direction_unless_it_states_one_and_keeps_it_when_shared(project, influx):
    project.python("""
        log_event_instant("accuracy", 0.9); log_event_instant("tokens", 40, unit="tok/s"); log_event_instant("loss", 2)
        log_event_instant("widgets", 3); log_event_instant("score", 3, better="lower")
    """)
    expected = {"accuracy": "higher", "tokens": "higher", "loss": "lower", "widgets": "unknown", "score": "lower"}
    assert directions_in(project) == expected
    project.load(project.export(), BENCHLOG_DIR="imported")
    project.benchlog("push", **influx.env)
    project.benchlog("pull", BENCHLOG_DIR="pulled", **influx.env)
    assert directions_in(project, BENCHLOG_DIR="imported") == directions_in(project, BENCHLOG_DIR="pulled") == expected


def test_what_an_earlier_release_stored_or_pushed_is_corrected(project):
    old = {"accuracy": "lower", "widgets": "lower", "loss": "lower", "gadgets": "higher"}
    expected = {"accuracy": "higher", "widgets": "unknown", "loss": "lower", "gadgets": "higher"}
    project.store.mkdir()
    with closing(sqlite3.connect(project.store / "store.sqlite")) as store, store:
        for statement in (statement for step in MIGRATIONS[:5] for statement in step):
            store.execute(statement)
        store.execute("PRAGMA user_version = 5")
        run = [1, "a", "b", 1, 1, "ok", *[""] * 6, 0, *[""] * 5, "{}", "{}", "", ""]
        store.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(run))})", run)
        columns = "run, value, unit, n, warmup, method, caveat, name, better"
        store.executemany(f"INSERT INTO metrics ({columns}) VALUES (1, 1, '', 1, 0, 'given', '', ?, ?)", old.items())
    assert directions_in(project) == expected

    row = {"format": 1, "id": "a", "benchmark": "b", "value": 1, "unit": "", "start_time": 1, "commit_time": 1}
    row |= {"status": "ok", "dirty": False, "knobs": "{}", "versions": "{}"}
    pulled = [layout.run_from_summary(row | {"metric": name, "better": better}) for name, better in old.items()]
    assert {run.metrics[0].name: run.metrics[0].better for run in pulled} == expected
    assert "worse_sign=0.0" in layout.summary_line(Run("a", "b", 1, 1), Metric("widgets", 1, "", "unknown"), 1)


@pytest.mark.parametrize(("factor", "if_higher"), [(0.3, "regressed"), (3, "improved")])
def test_a_move_of_unknown_direction_is_a_change_until_a_rule_says_which_way_is_better(project, factor, if_higher):
    project.load(lines(noisy(8) + noisy(6, factor), **WIDGETS))
    check = ("check", "--commit", "c0008")
    (result,) = project.json(*check, "--strict", status=2)["results"]
    assert (result["verdict"], result["changed"], result["better"]) == ("unchanged", True, "unknown")
    with pytest.raises(History.Error, match=r"1 series could not be judged; .*its unit and name do not say"):
        History(project.folder).check(commit="c0008", strict=True)
    for arguments in (check, ["changes"], ["compare", "c0007", "c0008"]):
        printed = project.benchlog(*arguments, status=None).stdout
        assert " changed " in f" {printed}".replace("\n", " ") and 'better="higher"' in printed, printed
        assert not any(word in printed for word in ("improved", "regressed", "worse")), printed
    rules(project, {"metric": "widgets", "better": "higher"})
    assert project.json(*check, status=None)["results"][0]["verdict"] == if_higher
    assert project.json("changes")[0]["better"] == "higher"


def test_one_run_that_states_a_direction_gives_it_to_its_series(project):
    project.load(lines(noisy(8) + noisy(6, 0.3), **WIDGETS))
    project.load([line(14, 0.3, better="higher", **WIDGETS), line(15, 0.1, **WIDGETS)])
    assert project.json("changes")[0]["better"] == "higher"
    assert project.json("check", status=1)["results"][0]["verdict"] == "regressed"


def requests(number, count=200):
    samples = [rate / (100 if at % 5 == 4 else 1) for at, rate in enumerate(noisy(count, 1000, seed=number))]
    run = line(number, 0, metric="qps", unit="req/s", samples=samples, warmup=0)
    return {key: value for key, value in run.items() if key != "value"}


def test_the_tail_of_a_throughput_is_its_slow_end(project):
    project.load([requests(0)])
    rules(project, {"statistics": ["p99", "p95"]}, {"metric": "qps.p1", "limit": 500})
    results = {result["metric"]: result for result in project.json("check", status=1)["results"]}
    assert set(results) == {"qps", "qps.p1", "qps.p5"} and results["qps.p1"]["verdict"] == "regressed"
    expected = numpy.percentile(requests(0)["samples"], [1, 5])
    assert [results[name]["value"] for name in ("qps.p1", "qps.p5")] == pytest.approx(expected)
    project.load([requests(1, count=30)])
    assert "it takes 100 samples" in project.benchlog("check", status=1).stdout


@pytest.mark.parametrize(
    ("rule", "cure"),
    [
        ({"metric": "qps", "statistics": ["p99"]}, "write p1"),
        ({"metric": "qps.p95", "limit": 500}, "write p5"),
        ({"metric": "step_wall", "statistics": ["p5"]}, "write p95"),
        ({"metric": "widgets", "limit": 5}, 'add "better: higher"'),
    ],
)
def test_a_rule_that_may_guard_the_good_end_is_refused(project, rule, cure):
    project.load([requests(0), line(0, 1), line(0, 1, **WIDGETS)])
    rules(project, rule)
    assert cure in project.benchlog("check", status=2).stderr


def test_a_rule_may_ask_for_both_ends(project):
    project.load([requests(0)])
    rules(project, {"metric": "qps", "statistics": ["p99", "p1"]})
    assert {result["metric"] for result in project.json("check")["results"]} == {"qps", "qps.p1", "qps.p99"}
