"""Tails, last values, the time to a target, figures that are not finite, and rules that do nothing."""

import json
import sys

import numpy
import pytest

from tests.judging.test_one_verdict import board
from tests.support.board import Tab, serving
from tests.support.browser import chromium
from tests.support.commits import line, noisy


def rules(project, *written):
    project.write("benchlog.yaml", json.dumps({"rules": written}))


def run_of(number, every=0, count=200):
    """A run whose every so-manieth step takes 20 times as long."""
    samples = [
        step * (20 if every and at % every == every - 1 else 1) for at, step in enumerate(noisy(count, seed=number))
    ]
    return {key: value for key, value in line(number, 0, samples=samples, warmup=0).items() if key != "value"}


def by_metric(check):
    return {result["metric"]: result for result in check["results"]}


def test_statistics_are_worked_out_for_stored_runs_and_are_series_like_any_other(project, influx):
    project.load([*map(run_of, range(8)), *(run_of(number, every=50) for number in range(8, 13))])
    rules(project, {"statistics": ["p99", "P95", "mean", "min", "max", "last", "sum"]})
    results, samples = by_metric(project.json("check", "--commit", "c0008", status=1)), run_of(8, every=50)["samples"]
    expected = {"p99": numpy.percentile(samples, 99), "p95": numpy.percentile(samples, 95), "last": samples[-1]}
    expected |= {"mean": numpy.mean(samples), "min": min(samples), "max": max(samples), "sum": sum(samples)}
    assert {name: results[f"step_wall.{name}"]["value"] for name in expected} == pytest.approx(expected)
    assert [results[name]["verdict"] for name in ("step_wall", "step_wall.p99")] == ["unchanged", "regressed"]
    assert ("step_wall.p99", "c0008") in {(change["metric"], change["commit"]) for change in project.json("changes")}
    project.benchlog("push", **influx.env)
    assert sum(row["metric"] == "step_wall.p99" for row in influx.summaries()) == 13
    rules(project)
    project.load([run_of(13, every=50)])
    assert list(by_metric(project.json("check"))) == ["step_wall"]


def test_a_percentile_of_too_few_samples_is_absent_and_said_to_be(project):
    rules(project, {"statistics": ["p99", "p95"]})
    project.load([run_of(0, count=30)])
    check = project.json("check")
    assert set(by_metric(check)) == {"step_wall", "step_wall.p95"}
    assert "Absent: gpt2 step_wall.p99; it takes 100 samples, and the run has 30." in check["notes"]


def test_a_tail_is_pointed_out_with_its_rule_and_drawn_on_the_board(project):
    project.load([*map(run_of, range(8)), run_of(8, every=20)])
    assert "tail" not in project.benchlog("check", "--commit", "c0007").stdout
    printed = project.benchlog("check").stdout
    assert "its median has not moved, but its p99 is 20" in printed
    with serving(project) as server, chromium() as browser, Tab(browser, server.url) as tab:
        assert board(server, "compare", "c0006", "c0007")["distributions"] == []
        (shown,) = board(server, "compare", "c0007", "c0008")["distributions"]
        assert [sum(counts[-3:]) for counts in shown["counts"]] == [0, 10]
        assert tab.go("compare", before="c0007", after="c0008").locator(".distributions .bars").count() == 2
    project.write("benchlog.yaml", printed[printed.index("rules:\n") :])
    assert by_metric(project.json("check", status=1))["step_wall.p99"]["verdict"] == "regressed"


def test_the_time_to_a_target_and_the_last_value(project):
    rules(project, {"metric": "accuracy", "target": 0.9, "statistics": "last"})
    train = "import time\nfor value in {}:\n log_event_instant('accuracy', value, better='higher'); time.sleep(0.1)"
    project.python(train.format([0.1, 0.5, 0.95, 0.92]))
    metrics = project.metrics()
    assert (metrics["accuracy.last"]["value"], metrics["accuracy.last"]["better"]) == (0.92, "higher")
    reached = metrics["accuracy.time_to_target"]
    assert reached["value"] >= 0.2 and (reached["unit"], reached["better"]) == ("s", "lower")
    project.python(train.format([0.1, 0.5]))
    assert "no timed sample was as good as the target of 0.9" in project.benchlog("check").stdout


@pytest.mark.parametrize(
    ("losses", "rule", "failing"),
    [
        ("0.5 0.5 nan nan", {"limit": 1}, "loss"),
        ("inf inf", {"limit": 1}, "loss"),
        ("0.5 nan", {"statistics": "last"}, "loss.last"),
        ("0.5 nan 0.5", {"limit": 1, "statistics": "last"}, None),
        ("0.5 -inf", {"min_change": "1%"}, None),
    ],
)
def test_a_metric_that_stops_being_finite_fails_a_limit_and_is_always_reported(project, losses, rule, failing):
    rules(project, {"metric": "loss"} | rule)
    project.python(f"for loss in {losses.split()}: log_event_instant('loss', float(loss))")
    results = by_metric(project.json("check", status=int(bool(failing))))
    assert [name for name, result in results.items() if result["verdict"] == "regressed"] == [failing] * bool(failing)
    assert f"loss was {losses.split()[-2 if losses.endswith('5') else -1]}" in " ".join(results["loss"]["notes"])


def test_a_printed_nan_fails_a_limit_too(project):
    entry = {
        "run": "echo loss 0.5; echo loss NaN; echo loss info",
        "patterns": {"loss": "loss {}"},
        "visualization": "true",
    }
    project.write("benchlog.yaml", json.dumps({"benchmarks": {"b": entry}, "rules": [{"metric": "loss", "limit": 1}]}))
    assert "loss was nan at the end" in project.benchlog("run", status=1).stdout


def test_a_rule_that_matches_no_series_is_reported_with_the_nearest_name(project):
    project.load([line(0, 1, benchmark="nightly", ref="other"), line(1, 1)])
    rules(project, {"benchmark": "night*", "limit": 2}, {"metric": "step_wal", "limit": 2})
    idle = [note for note in project.json("check")["notes"] if "does nothing" in note]
    assert idle == [
        'Rule 2 of benchlog.yaml does nothing: no result has the metric "step_wal". Did you mean "step_wall"?'
    ]


def test_under_pytest_a_tail_is_of_single_calls(project):
    rules(project, {"statistics": "p99"})
    test = """
        import itertools, time
        def test_call(benchmark):
            calls = itertools.count(1)
            benchmark(lambda: next(calls) % 50 or time.sleep(0.002))
    """
    project.write("test_tail.py", test)
    project.execute([sys.executable, "-m", "pytest", "--benchlog"], BENCHMARK_LOG=None)
    metrics = project.metrics()
    assert set(metrics) == {"wall_time", "wall_time.p99"}
    assert metrics["wall_time"]["value"] < 0.001 and metrics["wall_time.p99"]["value"] >= 0.002
