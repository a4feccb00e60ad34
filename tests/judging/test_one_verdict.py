"""The same runs and rules give one verdict, whoever asks."""

import json
from typing import get_args
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from benchlog.model import notes
from benchlog.model.notes import Kind
from tests.support.board import serving
from tests.support.commits import line, lines, noisy
from tests.support.slack_api import SlackApi

PLACE = {"device": "CPU", "machine": "box"}
ASK_HISTORY = """
    import benchlog
    history = benchlog.History()
    for results in (history.check().results, history.compare("HEAD~1", "HEAD").results):
        print(*(result.verdict for result in results if result.metric == "step_wall"))
"""


@pytest.fixture
def team(project):
    """A suite whose one benchmark takes what the file `cost` says, and 20 commits at 100 ms."""

    def set_up(rule):
        entry = {"run": "echo step in $(cat cost)", "patterns": {"step_wall": "step in {}"}, "visualization": "true"}
        rules = [rule, {"metric": "command_*", "mute": True}]
        project.write("benchlog.yaml", json.dumps({"benchmarks": {"gpt2": entry}, "rules": rules}))
        project.write("cost", "100.001 ms")
        project.git("init", "-b", "main")
        project.git("add", ".")
        project.load(
            [line(n, value, commit=project.commit(), **PLACE) for n, value in enumerate(noisy(20, 0.1, 0.002))]
        )

    project.env |= {"BENCHLOG_MACHINE": "box", "BENCHMARK_LOG": ""}
    return set_up


def step(results):
    (result,) = (result for result in results if result["metric"] == "step_wall")
    return result


def of_report(report):
    return step(report["benchmarks"][0]["results"])


def board(server, view, *arguments):
    with urlopen(f"{server.url}api/{view}?{urlencode([('a', argument) for argument in arguments])}") as answer:
        return json.load(answer)


@pytest.mark.parametrize(
    ("rule", "cost", "verdict", "label"),
    [
        ({}, 106.401, "regressed", "regressed"),
        ({"min_change": "10%"}, 106.401, "unchanged", "unchanged"),
        ({"min_change": "10%", "high_sd": {"k": 3}}, 106.401, "regressed", "regressed"),
        ({"accept_up_to": "200ms"}, 178.001, "unchanged", "accepted"),
        ({"limit": "90ms"}, 100.001, "regressed", "regressed"),
    ],
)
def test_every_command_and_the_board_give_one_verdict(project, team, rule, cost, verdict, label):
    team(rule | {"metric": "step_wall"})
    project.write("cost", f"{cost} ms")
    project.git("add", ".")
    project.commit()
    status = int(verdict == "regressed")
    with SlackApi() as slack:
        results = [of_report(project.json("run", "--slack", status=status, **slack.webhook))]
        assert f"% {label}" in slack.said()
    results.append(of_report(project.json("report", status=status)))
    results.append(step(project.json("check", status=status)["results"]))
    results.append(compared := step(project.json("compare", "HEAD~1", "HEAD")["results"]))
    assert compared["outcome"] == ("worse" if status else "same")
    assert project.python(ASK_HISTORY, prelude="").stdout.split() == [verdict] * 2
    with serving(project) as server:
        shown = [
            result
            for result in board(server, "overview", "main")["check"]["results"]
            if result["metric"] == "step_wall"
        ]
        assert [result["label"] for result in shown] == ([] if label == "unchanged" else [label])
        assert step(board(server, "compare", "HEAD~1", "HEAD")["rows"])["verdict"] == verdict
    results.append(step(project.json("run", "--against", "HEAD~1", "--rounds", 10, status=status)["results"]))
    assert [(result["verdict"], result["accepted"]) for result in results] == [(verdict, label == "accepted")] * 5


def test_a_night_on_which_the_same_commit_gets_slower_fails_both_run_and_check(project, team):
    team({"min_change": "5%"})
    project.git("rm", "--cached", "cost")
    project.commit()
    nights = []
    for cost, status in ((100.1, 0), (100.2, 0), (100.3, 0), (150.1, 1), (100.4, 0)):
        project.write("cost", f"{cost} ms")
        nights.append(report := project.json("run", status=status))
        assert step(project.json("check", "--no-confirm", status=status)["results"]) == of_report(report)
    slow = of_report(nights[3])
    assert (slow["value"], slow["runs"]) == (0.1501, 1) and "3 earlier runs of this commit gave 100.2 ms" in slow[
        "notes"
    ]
    assert of_report(project.json("report", nights[3]["id"], status=1)) == slow


def test_pairs_judge_the_warmup_cost_and_say_how_the_runs_went(project):
    entry = {"run": "for step in $(cat cost) 1 1; do echo step in $step s; done", "patterns": {"step_wall": "in {}"}}
    rules = [{"metric": "command_*", "mute": True}, {"metric": "step_wall", "check_warmup_cost": True}]
    project.write("benchlog.yaml", json.dumps({"benchmarks": {"gpt2": entry}, "rules": rules}))
    project.write("cost", "5")
    project.git("init", "-b", "main")
    project.git("add", ".")
    project.commit()
    project.write("cost", "9")
    worst, *_ = project.json("run", "--against", "HEAD", "--rounds", 10, status=1)["results"]
    assert (worst["metric"], worst["verdict"], worst["evidence"]) == ("step_wall.warmup_cost", "regressed", "paired")
    assert "within the run: few samples" in worst["notes"]


def test_a_mute_rule_does_not_make_a_silent_machine_look_as_if_it_had_reported(project):
    project.write("benchlog.yaml", "rules: [{benchmark: b0, mute: true}]")
    for name in ("b0", "b1", "b2"):
        project.load(
            [*lines(noisy(9), benchmark=name, machine="red"), *lines(noisy(8), benchmark=name, machine="green")]
        )
    with serving(project) as server:
        check = board(server, "overview", "main")["check"]
    assert [result["label"] for result in check["results"]] == ["muted"] and check["silent"] == [
        ["missing", "green", 2]
    ]


def test_compare_calls_no_failed_run_the_same_and_a_commit_the_same_as_itself(project):
    project.load([*lines([*noisy(20), 1.5]), line(21, 1.5, status="failed"), line(22, 1.5)])
    (failed,) = project.json("compare", "c0020", "c0021")["results"]
    assert (failed["verdict"], failed["status"], failed["outcome"]) == ("missing", "failed", "unknown")
    assert project.json("compare", "c0021", "c0022")["results"][0]["outcome"] == "unknown"
    (same,) = project.json("compare", "c0020", "c0020")["results"]
    assert (same["outcome"], same["inconclusive"], same["ratio"]) == ("same", False, 1)


def test_worse_never_stands_beside_an_interval_that_spans_one(project):
    project.load(lines([*noisy(40), 1.025, 1.045]))
    (result,) = project.json("compare", "c0040", "c0041")["results"]
    low, high = result["interval"]
    assert result["outcome"] == "worse" and 1 < low < result["ratio"] < high
    assert result["ratio"] == pytest.approx(result["after"] / result["before"])


def test_a_suite_run_of_edited_code_is_scored_by_itself_and_says_so(project):
    entry = {"run": "sh m.sh", "patterns": {"step_wall": "took {} ms"}, "visualization": "true"}
    entry |= {"matrix": {"BEAM": [0, 2]}, "baseline": {"BEAM": 0}}
    project.write("benchlog.yaml", json.dumps({"benchmarks": {"m": entry}}))
    for slow, fast in ((100, 50), (400, 400), (50, 10)):
        project.write("m.sh", f"case $BEAM in 0) echo took {slow} ms;; 2) echo took {fast} ms;; esac")
        if slow == 100:
            project.git("init", "-b", "main")
            project.git("add", ".")
            project.commit()
        printed = project.benchlog("run").stdout
    assert "5.00× as fast as m[BEAM=0], by step_wall (5.00× to 5.00×, 9 pairs), with uncommitted changes" in printed
    assert f"{100 * (2 * 5) ** 0.5:.1f}: of uncommitted changes" in printed


def test_every_kind_of_reason_has_words():
    assert set(notes._WORDS) == set(get_args(Kind))
