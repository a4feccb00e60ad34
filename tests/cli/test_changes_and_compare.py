import pytest

from tests.support.commits import line, lines, noisy
from tests.support.grafana_api import GrafanaApi
from tests.support.project import one_line


def test_changes_names_a_slowdown_that_later_checks_no_longer_raise(project):
    project.load(lines(noisy(30) + noisy(15, 1.2, seed=1)) + lines(noisy(45), benchmark="steady"))
    (change,) = project.json("changes")
    assert " ".join(list(change)[:9]) == "benchmark metric device machine commit previous_commit before after change"
    assert (change["commit"], change["previous_commit"]) == ("c0030", "c0029")
    assert change["change"] == pytest.approx(change["after"] / change["before"] - 1) == pytest.approx(0.2, abs=0.01)
    assert {each["verdict"] for each in project.json("check", "--commit", "c0044")["results"]} == {"unchanged"}
    assert (
        "worse" in project.benchlog("changes").stdout
        and "| `c0030` |" in project.benchlog("changes", "--markdown").stdout
    )
    assert project.json("changes", "--since", "1d") == project.json("changes", "steady") == []


def test_changes_are_sent_to_grafana_once(project):
    project.load(lines(noisy(10) + noisy(10, 2), benchmark="<b>x"))
    with GrafanaApi() as grafana:
        said = [project.benchlog("changes", "--annotate", **grafana.env).stderr for _ in range(2)]
    (annotation,) = grafana.annotations
    assert "added 1 annotation" in said[0] and "added 0" in said[1]
    assert annotation["time"] == line(10, 0)["time"] * 1000 and annotation["tags"][:2] == ["benchlog", "<b>x"]
    assert annotation["text"].startswith("&lt;b&gt;x step_wall") and "worse at c0010" in annotation["text"]


def test_compare_takes_its_interval_from_the_noise_between_runs(project):
    rate = {"benchmark": "rate", "unit": "tok/s", "better": "higher"}
    project.load(lines(noisy(30)) + lines(noisy(30, 100, size=0.2), **rate))
    project.load([line(30, 1.0), line(30, 100, **rate)])
    after = {"ref": "feature", "knobs": {"BEAM": "2"}, "versions": {"tinygrad": "0.14"}}
    project.load(
        [line(31, 1.21, **after), line(31, 100 / 1.44, **rate, **after), line(31, 1, benchmark="new", **after)]
    )
    found = project.json("compare", "main", "feature")
    slower, noisier = found["results"]
    assert (slower["benchmark"], slower["outcome"], noisier["outcome"]) == ("gpt2", "worse", "same")
    assert 1.16 < slower["interval"][0] < slower["ratio"] == 1.21 < slower["interval"][1] < 1.26
    assert found["geometric_mean"] == pytest.approx(1.32) and found["only_after"][0]["benchmark"] == "new"
    assert [(each["name"], each["after"]) for each in found["differences"]] == [("BEAM", "2"), ("tinygrad", "0.14")]
    assert found == project.json("compare", "c0030", "c0031")
    assert "Differs: BEAM unset to 2" in project.benchlog("compare", "main", "feature").stdout


def test_steps_within_a_run_give_no_interval_but_reruns_do(project):
    project.load([line(n, None, id=f"run{n}", samples=noisy(500, 1 + n / 10), machine=f"m{n}") for n in range(2)])
    found = project.json("compare", "run0", "run1")
    assert (found["results"][0]["interval"], found["results"][0]["outcome"]) == (None, "unknown")
    assert found["differences"] == [{"kind": "machine", "name": "machine", "before": "m0", "after": "m1"}]
    project.load([line(n, (1 + n / 10) * each, machine=f"m{n}") for n in range(2) for each in (0.999, 1.001)])
    (pair,) = project.json("compare", "c0000", "c0001")["results"]
    assert (pair["outcome"], pair["runs_of_sides"]) == ("worse", [3, 3])


def test_compare_knows_gits_names_and_says_what_it_cannot_find(project):
    project.load([line(n, 1 + n, commit=project.commit(str(n))) for n in range(2)])
    assert project.json("compare", "HEAD~1", "HEAD")["results"][0]["ratio"] == 2
    assert 'no commit, ref or run id is "nope"' in one_line(
        project.benchlog("compare", "HEAD", "nope", status=2).stderr
    )
