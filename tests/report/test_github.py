import html
import json
import os
import re
import sys
import time

import cmarkgfm
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.model.text import printable
from benchlog.report import markdown
from benchlog.report.terminal import Table
from tests.support import library
from tests.support.commits import line, lines, noisy
from tests.support.github_api import TOKEN, GitHubApi
from tests.support.project import REPOSITORY, Project, one_line

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "@octocat #1",
    "a|b `c` **d**",
    "[x](https://example.invalid)\n# y",
    "</details>\\",
]


def rendered(text):
    """By GitHub's own Markdown library, with raw HTML let through so that any would show."""
    return cmarkgfm.github_flavored_markdown_to_html(text, options=cmarkgfm.Options.CMARK_OPT_UNSAFE)


@pytest.fixture
def github(project):
    with GitHubApi(project) as server:
        project.env |= server.env
        project.load(lines([*noisy(10), 1.5]))
        yield server


def test_one_comment_is_updated_in_place_however_many_others_there_are(project, github):
    for n in range(230):
        github.add(f"remark {n}", "User")
    project.benchlog("check", "--comment", status=1)
    ours = github.comments[-1]
    github.comments[3]["body"] = pasted = ours["body"]
    assert project.benchlog("check", "--comment", "--commit", "c0009").stderr == ""
    assert len(github.comments) == 231 and "1 unchanged" in ours["body"] and github.comments[3]["body"] == pasted
    project.benchlog("check", "--comment", "--comment-key", "gpu", status=1)
    assert len(github.comments) == 232


@pytest.mark.parametrize(("failing", "comments"), [("GET", 1), ("POST", 0)])
def test_a_passing_fault_is_retried_unless_it_may_have_made_a_comment(project, github, failing, comments):
    faults = [(502, {})]
    github.fault = lambda method, path: method == failing and faults and faults.pop()
    said = project.benchlog("check", "--comment", status=1).stderr
    assert len(github.comments) == comments and ("(502)" in said) == (failing == "POST")


def test_a_short_rate_limit_is_waited_out(project, github):
    github.fault = lambda method, path: len(github.calls) == 1 and (403, {}, {"Retry-After": "1"})
    assert project.benchlog("check", "--comment", status=1).stderr == "" and len(github.comments) == 1


@pytest.mark.parametrize(
    ("answer", "env", "cure"),
    [
        ((403, {"message": "Resource not accessible by integration"}), {}, "pull-requests: write"),
        ((403, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(2**32)}), {}, "rate limit"),
        ((200, "<html>"), {}, "cannot reach GitHub"),
        (None, {"GITHUB_TOKEN": None}, "GITHUB_TOKEN is not set"),
        (None, {"GITHUB_TOKEN": "wrong"}, "(401)"),
    ],
)
def test_without_a_comment_the_verdict_is_still_in_the_summary(project, github, answer, env, cure):
    github.fault = lambda method, path: answer
    said = one_line(project.benchlog("check", "--comment", status=1, **env).stderr)
    assert cure in said and "job summary" in said and TOKEN not in said
    assert "1 regressed" in (project.folder / "summary.md").read_text()


def test_names_stay_text_and_ping_nobody(project, github):
    project.load([each for name in HOSTILE for each in lines([1] * 10 + [2], benchmark=name, metric=name, unit=name)])
    project.benchlog("check", "--comment", status=1)
    page = rendered(github.comments[0]["body"])
    assert set(re.findall(r"<(\w+)", page)) == {
        "h3",
        "p",
        "blockquote",  # The note that all the benchmarks moved together.
        "h4",
        "ul",
        "li",
        "pre",
        "code",
        "strong",
    }
    assert {html.unescape(name) for name in re.findall("<code>(.*?)</code>", page)} >= set(map(printable, HOSTILE))
    assert not re.search(r"@\w|#\d", re.sub("(?s)<code.*?</code>", "", page))


@given(st.lists(st.sampled_from([*"`|\\ *_<>&@#[]():/!~$\nw.a", "www.", "http://"]), max_size=12).map("".join))
def test_any_text_renders_as_itself(name):
    page = rendered(*markdown.lines([Table(["benchmark", "note"], [[f"a{name}", f"a{name}a"]])]))
    as_name, as_prose = re.findall("<td>(.*?)</td>", page)
    assert html.unescape(as_name) == f"<code>a{printable(name)}</code>"
    assert not re.search(r"[<@]|#\w", re.sub("<code>.*?</code>", "", as_prose))
    assert html.unescape(re.sub("</?code>", "", as_prose)) == f"a{printable(name)}a"


def test_two_thousand_series_fit_worst_first_and_say_what_was_left_out(project, github):
    names = [f"модель-{n}" for n in range(2000)]
    project.load(
        [
            line(c, 1 + (c == 10 and n % 100 == 1) * n, benchmark=name)
            for n, name in enumerate(names)
            for c in range(5, 11)
        ]
    )
    project.benchlog("check", "--comment", status=1)
    body = github.comments[0]["body"]
    shown, left_out = body.count("| unchanged |"), re.search(r"lack of room: ([\d,]+) unchanged", body)[1]
    assert len(body.encode()) < 65536 and shown + int(left_out.replace(",", "")) == 1980
    assert body.index("модель-1901") < body.index("модель-101`") < body.index("<details>") < body.index("| unchanged |")


def test_the_actions_scripts_judge_a_fork_from_artifacts_and_the_cache(tmp_path):
    """Its `uses` steps move files between jobs, which this test does by hand."""

    def job(name, script, files=(), status=0, **env):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name)
        temp = project.folder / "temp"
        project.write("temp/benchlog/bin/benchlog", f'#!/bin/sh\nexec {sys.executable} -m benchlog "$@"').chmod(0o755)
        for folder, path in files:
            (temp / folder).mkdir(exist_ok=True)
            os.link(path, temp / folder / path.name)
        project.load(env.pop("runs", []))
        env |= {
            "RUNNER_TEMP": str(temp),
            "GITHUB_OUTPUT": "output",
            "GITHUB_STEP_SUMMARY": "summary",
            "BASE": "",
            "KEY": "",
        }
        project.execute(["bash", REPOSITORY / ".github/action" / script], status, **env)
        return project.folder

    recent = [line(n, 1.0, device=device, time=time.time() - 99 + n) for n in range(8) for device in "AB"]
    main = job("main", "check.sh", runs=recent, GITHUB_SHA="c0007", GITHUB_REF_NAME="main")
    fork = {
        "GITHUB_SHA": "c0008",
        "GITHUB_REF_NAME": "7/merge",
        "GITHUB_BASE_REF": "main",
        "INFLUXDB_HOST": "localhost:1",
    }
    runs = {device: [line(8, value, device=device, ref="7/merge")] for device, value in (("A", 1.0), ("B", 2.0))}
    artifacts = [
        ("benchlog-runs", *job(name, "upload.sh", runs=runs[name], **fork).glob("temp/*/*.gz")) for name in runs
    ]
    cache = [("../.benchlog-history", *main.glob(".benchlog-history/*.gz"))]
    assert (
        "1 regressed, 1 unchanged" in (job("check", "check.sh", artifacts + cache, 1, **fork) / "summary").read_text()
    )
    assert "Nothing was judged" in (job("no cache", "check.sh", artifacts, 2, **fork) / "summary").read_text()


def test_the_action_confirms_in_a_shallow_clone_and_the_check_job_says_what_was_proven(tmp_path):
    origin, runner, checker = projects = [Project(tmp_path / name) for name in ("origin", "run", "check")]
    base = library.commit(origin, 1)
    origin.git("checkout", "-b", "work")
    head = library.commit(origin, 2)
    origin.git("checkout", "--detach", base)
    origin.git("merge", "--no-ff", "work")
    event = {"pull_request": {"number": 7, "base": {"sha": base, "ref": "main"}, "head": {"sha": head, "ref": "work"}}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    for project in projects[1:]:
        project.git("clone", "--depth=1", origin.folder.as_uri(), ".")
        temp = project.folder.parent
        project.write("../benchlog/bin/benchlog", f'#!/bin/sh\nexec {sys.executable} -m benchlog "$@"').chmod(0o755)
        project.env |= {"GITHUB_SHA": origin.git("rev-parse", "HEAD"), "GITHUB_EVENT_PATH": f"{tmp_path}/event.json"}
        project.env |= {"GITHUB_REF_NAME": "7/merge", "GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(temp)}
        project.env |= {"GITHUB_OUTPUT": f"{temp}/output", "GITHUB_STEP_SUMMARY": f"{temp}/summary"}
        project.env |= {"BASE": "", "KEY": "", "BUDGET": "10min"}
    runner.execute(library.COMMAND)
    for script in ("confirm.sh", "upload.sh"):
        assert "::warning" not in runner.execute(["bash", REPOSITORY / ".github/action" / script]).stdout
    (tmp_path / "run/benchlog-export").rename(tmp_path / "check/benchlog-runs")
    for script, status in (("confirm.sh", 0), ("check.sh", 1)):
        checker.execute(["bash", REPOSITORY / ".github/action" / script], status)
    summary = (tmp_path / "check/summary").read_text()
    assert (
        "got worse" in summary and "each ran 8 times on one machine" in summary and "benchlog check --base" in summary
    )
    assert not (tmp_path / "run/summary").exists()
