import json

import pytest

from tests.support import influxd
from tests.support.commits import START, line, lines, noisy
from tests.support.project import one_line


def check(project, *arguments, status=0, **env):
    """The only result, and the whole output."""
    printed = project.json("check", "--no-confirm", *arguments, status=status, **env)
    (result,) = printed["results"]
    return result, printed


def test_the_json_and_the_exit_status(project):
    project.load(lines([*noisy(30), 1.3]))
    result, _ = check(project, "--commit", "c0030", status=1)
    assert " ".join(list(result)[:9]) == "benchmark metric device machine verdict value baseline change detectable"
    assert (result["verdict"], result["value"], result["change"]) == ("regressed", 1.3, pytest.approx(0.3, abs=0.01))
    assert check(project, "--commit", "c0029")[0]["verdict"] == "unchanged"
    printed = project.benchlog("check", status=1).stdout
    assert "1 regressed: c0030 against main" in printed and "a second run would confirm it" in printed


def test_only_ok_runs_of_the_base_on_the_same_machine_are_the_baseline(project):
    others = [{"status": "failed"}, {"ref": "dev"}, {"machine": "other"}, {"device": "GPU"}]
    project.load(lines(noisy(10)) + [each for fields in others for each in lines(noisy(10, 9), **fields)])
    project.load([line(10, 1.0, ref="feature")])
    results = project.json("check", "--machine", "unknown", "--device", "unknown")["results"]
    assert [(each["verdict"], round(each["baseline"], 1)) for each in results] == [("unchanged", 1)]
    assert check(project, "--base", "dev")[0]["verdict"] == "improved"


def test_an_old_commit_that_runs_again_stays_in_its_place(project):
    project.load([*lines(noisy(20) + noisy(20, 2)), line(10, 1.0, time=START + 1e6)])
    assert [round(check(project, "--commit", commit)[0]["baseline"]) for commit in ("c0010", "c0039")] == [1, 2]
    assert [(each["commit"], each["previous_commit"]) for each in project.json("changes")] == [("c0020", "c0019")]


@pytest.fixture
def forked(project):
    """Main became 20% faster after a branch left it. Every commit has the same time, so only git knows their order."""
    at = {"commit_time": "2026-01-02T03:04:05Z"}
    old = [project.commit(f"old {n}") for n in range(8)]
    project.git("branch", "feature")
    new = [project.commit(f"new {n}") for n in range(8)]
    project.git("switch", "feature")
    head = project.commit("feature")
    values = noisy(8) + noisy(8, 0.8)
    project.load([line(n, values[n], commit=commit, **at) for n, commit in enumerate(old + new)])
    return old, new, head, at


def test_a_branch_at_its_own_head_is_judged_against_the_merge_base(project, forked):
    old, new, head, at = forked
    project.load([line(20, 1.0, commit=head, ref="feature", head=head, base=new[-1], base_ref="main", **at)])
    result, printed = check(project)
    assert (result["verdict"], printed["base"], printed["notes"]) == (
        "unchanged",
        {"ref": "main", "commit": old[-1]},
        [],
    )
    assert check(project, "--commit", new[0])[0]["verdict"] == "improved"
    assert check(project, "--base", old[5][:10])[1]["base"]["commit"] == old[5]


def test_a_merge_commit_is_judged_against_the_base_that_was_merged_in_with_no_git(project, forked):
    _, new, head, at = forked
    project.git("switch", "--orphan", "elsewhere")
    project.load([line(20, 0.8, commit="merge", ref="7/merge", head=head, base=new[-1], base_ref="main", **at)])
    result, printed = check(project, GITHUB_SHA="merge")
    assert (result["verdict"], printed["base"]["commit"]) == ("unchanged", new[-1])


@pytest.mark.parametrize("has_event", [True, False])
def test_a_shallow_clone_says_what_was_assumed(project, forked, has_event):
    old, _, head, at = forked
    project.write(".git/shallow", head + "\n")
    event = {"head": head, "base": old[-1], "base_ref": "main"} if has_event else {}
    project.load([line(7.5, 1.0, commit=head, ref="feature", **event, **at)] if has_event else [])
    project.load([] if has_event else [line(7, 1.0, commit=head, ref="feature", time=START + 7.5 * 3600, **at)])
    project.git("branch", "-D", "main")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--prune=now")
    result, printed = check(project)
    assert result["verdict"] == "unchanged" and "no merge base" in printed["notes"][0]


def test_uncommitted_edits_are_judged_against_their_commit_and_not_pooled(project):
    project.write("model.py", "")
    project.commit()
    project.git("add", ".")
    project.commit()
    for value in noisy(5):
        project.python(f"log_event_instant('m', {value}, 's')")
    for edit, value, status in (("slow", 2.5, 1), ("mended", 1.0, 0)):
        project.write("model.py", edit)
        project.python(f"log_event_instant('m', {value}, 's')")
        result, _ = check(project, status=status)
        assert (result["value"], result["runs"], result["history"]) == (value, 1, 5)


def test_a_series_that_stops_reporting_or_fails_is_missing(project):
    project.load(lines(noisy(11)) + lines(noisy(10), benchmark="gone") + lines(noisy(10), benchmark="crashed"))
    project.load([line(10, 1.0, benchmark="crashed", status="failed")])
    results = project.json("check", status=1)["results"]
    assert [(each["benchmark"], each["verdict"]) for each in results[:2]] == [
        ("crashed", "missing"),
        ("gone", "missing"),
    ]
    assert "failed" in results[0]["notes"][0] and results[1]["value"] is None
    assert check(project, "gpt2")[0]["verdict"] == "unchanged"


def test_methods_are_never_mixed_in_silence(project):
    project.load(lines(noisy(10, 5), method="mean") + lines(noisy(6), first=10))
    early, late = (check(project, "--commit", commit)[0] for commit in ("c0010", "c0015"))
    assert "was computed as mean" in early["notes"][0] and "left out" in late["notes"][0] and late["history"] == 5


@pytest.mark.parametrize(
    ("rules", "value", "verdict"),
    [
        ("{min_change: 25%}", 1.2, "unchanged"),
        ("{min_change: 25%, benchmark: 'llama*'}", 1.2, "regressed"),
        ("{min_change: 25%}, {min_change: 0.05, metric: '*_wall'}", 1.2, "regressed"),
        ("{limit: 990ms}", 1.0, "regressed"),
        ("{limit: 1.1}", 1.0, "unchanged"),
        ("{mute: true, limit: 1}", 1.2, "unchanged"),
        ("{accept: c0030}", 1.2, "unchanged"),
        ("{accept: [c0029]}", 1.2, "regressed"),
        ("{accept_up_to: 1.25s}", 1.2, "unchanged"),
        ("{accept_up_to: 1.25s}", 1.3, "regressed"),
        ("{high_sd: true}", 1.015, "regressed"),
        ("{high_sd: {k: 1}}", 0.985, "improved"),
        ("{high_sd: {k: 3}}", 1.015, "unchanged"),
        ("{high_sd: {days: 0.05}}", 1.015, "unchanged"),
    ],
)
def test_rules(project, rules, value, verdict):
    project.load(lines([*noisy(30), value]))
    project.write("benchlog.yaml", f"rules: [{rules}]")
    assert check(project, status=int(verdict == "regressed"))[0]["verdict"] == verdict


def test_the_config_can_fix_the_warmup_and_have_its_cost_judged(project):
    project.write(
        "benchlog.yaml", "rules:\n- {benchmark: bench, warmup: 2}\n- {benchmark: gpt2, check_warmup_cost: yes}"
    )
    project.python("for value in (1, 1, 3): log_event_instant('m', value)")
    assert (project.metrics()["m"]["value"], project.metrics()["m"]["method"]) == (3, "median-after-2")
    project.load([line(n, None, samples=[first, 1, 1]) for n, first in enumerate([*noisy(10, 5), 9])])
    results = project.json("check", "--commit", "c0010", status=1)["results"]
    assert [(r["metric"], r["verdict"]) for r in results] == [
        ("step_wall.warmup_cost", "regressed"),
        ("step_wall", "unchanged"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules:\n  - benchmark: a\n    min_chnage: 5%", 'line 3: unknown key "min_chnage"; did you mean "min_change"'),
        ("rules:\n  - min_change: 5", 'line 2: min_change is "5"; write a share such as 5%'),
        ("rules:\n  - metric: *_wall", "put quotes around a pattern"),
    ],
)
def test_a_wrong_rule_is_an_error_with_its_line(project, text, message):
    project.write("benchlog.yaml", text)
    assert message in one_line(project.benchlog("check", status=2).stderr)


def test_a_throwaway_runner_pulls_its_baseline_or_exits_2(project, influx):
    project.load(lines(noisy(30)) + lines(noisy(300, 0.5), first=31), BENCHLOG_DIR="team")
    project.benchlog("push", BENCHLOG_DIR="team", **influx.env)
    project.load([line(30, 1.3, ref="feature")])
    down = {
        "INFLUXDB_HOST": f"127.0.0.1:{influxd.free_port()}",
        "BENCHLOG_DEADLINE": "1",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    assert "baseline could not be pulled" in one_line(project.benchlog("check", status=2, **down).stderr)
    assert "could not check" in (project.folder / "summary").read_text()
    assert "Nothing was judged" in project.benchlog("check").stdout
    project.benchlog("check", "--require-baseline", status=2)
    result, _ = check(project, "--commit", "c0030", status=1, **influx.env)
    assert (result["verdict"], result["history"]) == ("regressed", 30)
    assert check(project, BENCHLOG_DIR="empty", GITHUB_SHA="c0020", **influx.env)[0]["history"] == 20


def test_nothing_to_check_is_not_a_pass(project):
    assert "no runs to check" in one_line(project.benchlog("check", status=2).stderr)
    project.load(lines(noisy(6)))
    assert "no run is of the commit" in one_line(project.benchlog("check", "--commit", "beef", status=2).stderr)
    assert "more than one commit" in one_line(project.benchlog("check", "--commit", "c0", status=2).stderr)
    assert "check --base" in one_line(project.benchlog("check", "--base", "mian", status=2).stderr)
    assert (
        json.loads(project.benchlog("check", "--json", status=1, GITHUB_SHA="new").stdout)["results"][0]["verdict"]
        == "missing"
    )


@pytest.mark.parametrize(("last", "verdict"), [(7.2e6, "unchanged"), (9e6, "regressed")])
def test_a_few_pages_more_in_a_small_command_raise_no_alarm(project, last, verdict):
    project.load(lines([7e6] * 10 + [last], metric="command_peak_memory", unit="B"))
    assert project.json("check", status=None)["results"][0]["verdict"] == verdict
