"""Verdicts on a compiler's totals, and on what a cold cache does to the times around them."""

from tests.support.commits import line, noisy


def run(number, lower=2.0, compiled=(), full=10.0):
    figures = {"tinygrad_lower": [lower], "tinygrad_compile": [0.01, *compiled], "full_wall": [full]}
    return [line(number, None, id=f"r{number}", metric=metric, samples=samples) for metric, samples in figures.items()]


def history(project, compiled=()):
    project.load(row for n, factor in enumerate(noisy(10)) for row in run(n, 2 * factor, compiled, 10 * factor))


def results(project, status):
    return {result["metric"]: result for result in project.json("check", status=status)["results"]}


def test_slow_lowering_regresses_and_explains_the_whole(project):
    history(project)
    project.load(run(10, lower=12, full=20))
    checked = results(project, 1)
    assert checked["tinygrad_lower"]["why"]["summary"].startswith("lowering: lowering went from")
    assert checked["full_wall"]["why"]["causes"][0]["name"] == "lowering in the whole run"


def test_a_cold_cache_is_no_regression_and_no_change(project):
    history(project)
    project.load(run(10, compiled=[0.5] * 30, full=25))
    checked = results(project, 0)
    assert checked["tinygrad_compile"]["verdict"] == "new" and checked["tinygrad_compile"]["value"] == 15.01
    assert checked["full_wall"]["suspect"] and "colder" in checked["full_wall"]["notes"][0]
    compared = project.json("compare", "c0009", "c0010")["results"]
    assert "worse" not in [result["outcome"] for result in compared]
    project.load(row for n in range(11, 16) for row in run(n, compiled=[0.5] * 30))
    assert project.json("changes") == []


def test_a_cold_cache_excuses_no_more_than_it_took(project):
    history(project)
    project.load(run(10, compiled=[0.5] * 4, full=25))
    assert results(project, 1)["full_wall"]["verdict"] == "regressed"


def test_a_slower_compiler_shows_where_the_cache_is_always_cold(project):
    history(project, compiled=[0.5] * 4)
    project.load(run(10, compiled=[1.0] * 4))
    assert results(project, 1)["tinygrad_compile"]["verdict"] == "regressed"


def test_a_few_milliseconds_do_not_matter(project):
    project.load(row for n in range(10) for row in run(n, lower=0.01))
    project.load(run(10, lower=0.04))
    assert results(project, 0)["tinygrad_lower"]["notes"] == ["too short to matter"]
