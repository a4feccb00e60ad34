"""Reports, and Slack, against a stand-in for its API."""

import json
import re

import cmarkgfm
import pytest

from benchlog import cli
from benchlog.errors import BenchlogError
from benchlog.model.suites import Alerts, Entry, Outcome, Report, Stage, SuiteRun
from benchlog.report.slack import Slack
from benchlog.suite import suite_report
from tests.support.commits import lines, noisy
from tests.support.slack_api import CHANNEL, HOOK, SlackApi


@pytest.fixture
def slack():
    with SlackApi() as server:
        yield server


def test_an_alert_pings_once_and_is_resolved_when_the_value_is_back(project, suite, slack):
    entry = {"run": "echo step in $STEP", "patterns": {"step_wall": "step in {} s"}, "notify": ["U0OWNER", "S0TEAM"]}
    suite({"gpt2": entry | {"visualization": "true"}}, rules=[{"metric": "command_*", "mute": True}])
    project.load(lines(noisy(12), device="CPU", machine="box"))
    project.env |= slack.webhook | {"BENCHLOG_MACHINE": "box", "GITHUB_REF_NAME": "main"}

    def night(number, step, status):
        return project.benchlog("run", "--slack", status=status, GITHUB_SHA=f"night{number}", STEP=f"{step} s").stdout

    slack.fault = lambda method, path: (500, "rollup_error")
    assert "New alerts" in night(1, 1.5, status=2)
    slack.fault = lambda method, path: None
    printed = night(2, 1.5, status=0)
    assert "New alerts" not in printed and "Still open" in printed
    assert re.search(r"New alerts\*\n• `gpt2 step_wall` regressed \+50.*<@U0OWNER> <!subteam\^S0TEAM>", slack.said())
    night(3, 1.5, status=0)
    assert "Still open" in (said := slack.said()) and "<@" not in said
    assert "Resolved" in night(4, 1.0, status=0) and "Resolved" in slack.said()
    assert "regressed" not in night(5, 1.0, status=0) + slack.said()


def test_a_bot_adds_charts_and_no_name_pings_or_becomes_markup(project, suite, slack):
    odd = "<!channel> @here `*<b>$x$"
    suite(
        {odd: "true", "<@U1>": {"run": "echo '<!everyone>'; false", "notify": "U0OWNER"}},
        suite={"slack_channel": "#bench"},
    )
    refusals = [(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "0"})]
    slack.fault = lambda method, path: refusals.pop() if refusals else None
    project.benchlog("run", "--slack", status=1, **slack.bot)
    (image,) = slack.shared
    assert image["content"].startswith(b"\x89PNG") and image["thread"] == "1.1" and not refusals
    everything = json.dumps([slack.messages, image["title"]])
    assert re.findall("<.*?>", everything) == ["<@U0OWNER>"] and "@here" not in everything
    assert "&lt;!channel&gt;" in slack.said()
    page = cmarkgfm.github_flavored_markdown_to_html(project.benchlog("report", "--markdown", status=1).stdout, 1 << 17)
    assert set(re.findall(r"<([\w!]+)", page)) == {"h3", "h4", "p", "ul", "li", "code"}


def report_of(count, tmp_path):
    outcomes = [Outcome(f"{n} {'&' * 900}", "failed", [Stage("run", "failed", note="<" * 900)]) for n in range(count)]
    entries = [Entry(each, each.benchmark, ["U0OWNER"] * 200, []) for each in outcomes]
    return Report(SuiteRun("id", 0, "", "", None, outcomes), "&" * 200, tmp_path, entries, Alerts([], [], []), [], [])


def test_a_large_report_keeps_within_the_limits_and_says_what_it_left_out(slack, tmp_path):
    Slack(slack.bot, CHANNEL).post(report_of(2000, tmp_path))
    assert [each.get("thread_ts") for each in slack.messages] == [None] + ["1.1"] * 9
    assert slack.said().endswith("prints it all.")


@pytest.mark.parametrize(
    ("way", "changes", "fault", "cause"),
    [
        ("bot", {"BENCHLOG_SLACK_TOKEN": "xoxb-made-up-wrong"}, None, "(invalid_auth); check BENCHLOG_SLACK_TOKEN"),
        ("bot", {"BENCHLOG_SLACK_TOKEN": "made-up\nbroken"}, None, "check BENCHLOG_SLACK_TOKEN"),
        ("bot", {}, (200, {"ok": False, "error": "not_in_channel"}), "invite the bot"),
        ("bot", {}, (429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "3600"}), "wait a while"),
        ("bot", {}, (200, "<html>a portal</html>"), "Slack refused"),
        ("webhook", {}, (404, "no_service"), "(no_service); check BENCHLOG_SLACK_WEBHOOK"),
        ("webhook", {}, (429, "rate_limited", {"Retry-After": "3600"}), "wait a while"),
        ("webhook", {"BENCHLOG_SLACK_WEBHOOK": HOOK}, None, "check BENCHLOG_SLACK_WEBHOOK"),
        ("webhook", {"BENCHLOG_SLACK_WEBHOOK": ""}, None, "set BENCHLOG_SLACK_WEBHOOK"),
    ],
)
def test_a_refusal_names_its_cure_and_no_secret(slack, tmp_path, capsys, way, changes, fault, cause):
    slack.fault = lambda method, path: fault
    with pytest.raises(BenchlogError) as raised:
        Slack(getattr(slack, way) | changes, CHANNEL).post(report_of(1, tmp_path))
    assert cause in str(raised.value) and "made-up" not in f"{raised.value}{capsys.readouterr()}"


def test_runs_that_could_not_be_judged_have_not_passed(project, suite, monkeypatch, capsys):
    suite({"a": {"run": "true", "visualization": "true"}})
    project.benchlog("run")

    def refuse(*_, **__):
        raise BenchlogError("the history is unreadable.")

    monkeypatch.setattr(suite_report.commit_check, "check", refuse)
    monkeypatch.chdir(project.folder)
    assert cli.main(["report"]) == 2
    printed = capsys.readouterr()
    assert "Could not be judged" in printed.out and "unreadable" in printed.err


def test_a_speed_up_of_an_earlier_commit_says_so_and_the_score_names_what_it_carried(project, suite):
    run = 'test ! -e broken-$N && echo "step in $((N * 10)) ms"'
    suite(
        {"zip": {"run": run, "patterns": {"step_wall": "step in {} ms"}, "matrix": {"N": [1, 2]}, "baseline": {"N": 2}}}
    )
    first = project.commit()
    assert "2.00× as fast as zip[N=2], by step_wall (2.00× to 2.00×, 9 pairs)\n" in project.benchlog("run").stdout
    project.write("broken-2", "")
    project.commit("later", date="2026-01-03T00:00:00Z")
    printed = project.benchlog("run", status=1).stdout
    assert f"that is of {first[:8]}, the last commit at which both ran" in printed
    assert "counted as unchanged: zip[N=2]" in printed
