"""The same runs and rules give one verdict, whoever asks."""

import json
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.support.board import serving
from tests.support.commits import line, noisy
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
        assert step(project.json("check", status=status)["results"]) == of_report(report)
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
