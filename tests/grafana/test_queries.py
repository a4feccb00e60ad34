"""Every query of the committed dashboards and alerts, against a real influxd."""

import time

import pytest
import yaml

from tests.support import dashboards, history
from tests.support.history import AWKWARD, DIGITS, HOUR, START, STEPS

NAMES = ["status", "overview", "benchmark", "run", "compare", "curves"]


def opened(influx, name, **picked):
    """The variables, and each panel's rows by its title."""
    dashboard = dashboards.load(name)
    values = dashboards.resolve(dashboard, lambda influxql: dashboards.choices_in(influx.series(influxql)), picked)
    shown = {}
    for title, panel, scoped in dashboards.shown_panels(dashboard, values):
        queries = [dashboards.expand(target["query"], scoped) for target in panel["targets"]]
        seconds = dashboards.seconds_shown(dashboard)
        shown[title] = [row for query in queries for row in influx.query(dashboards.with_time(query, seconds))]
    return values, shown


def column(rows, name, **where):
    return [row[name] for row in rows if where.items() <= row.items() and name in row]


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_database_gives_no_error_and_no_rows(influx, name):
    _, shown = opened(influx, name)
    assert len(shown) == len(dashboards.load(name)["panels"]) and not any(shown.values())


def test_overview(team):
    values, shown = opened(team, "overview")
    assert [values[name] for name in ("ref", "metric", "n", "unit")] == [["main"], "step_wall", "90", "s"]
    assert set(shown) == {"Current commit", "Data last came", "Device not awaited", "gpt2", AWKWARD, "local"}
    assert column(shown["Current commit"], "commit") == [DIGITS]
    assert column(shown["Data last came"], "started") == [(START + 20 * HOUR) * 1000]
    for (benchmark, device, machine), steps in STEPS.items():
        rows = sorted(shown[benchmark], key=lambda row: row["commit_time"])
        assert column(rows, "value", device=device, machine=machine) == pytest.approx(steps)
        assert column(rows, "run_number", device=device, machine=machine) == list(range(100, 112))


def test_overviews_variables_narrow_it(team):
    values, shown = opened(team, "overview", n="2", device=["AMD"], metric="gflops")
    assert values["benchmark"] == ["gpt2"] and values["unit"] == "GFLOPS"
    assert column(shown["gpt2"], "run_number") == [103, 111]
    assert column(opened(team, "overview", ref=["fix/a b"])[1]["gpt2"], "value") == [0.1]


def test_overview_finds_runs_that_have_no_ref(project, influx):
    project.python("with WallTimeEvent('load'): pass", **influx.env)
    assert column(opened(influx, "overview")[1]["bench"], "value") == [project.metrics()["load_wall"]["value"]]


def test_benchmark(team):
    _, shown = opened(team, "benchmark", benchmark=AWKWARD)
    steps = STEPS[AWKWARD, "CPU", "box-a"]
    steps = [*steps[:3], *steps[4:], steps[3]]  # By the time at which they ran.
    both = shown["Wall against kernel time"]
    assert column(both, "value", metric="step_wall") == column(shown["step_wall"], "median (s)") == steps
    assert column(both, "value", metric="step_kernel") == [step / 2 for step in steps]
    assert column(shown["step_kernel"], "p75 (s)") == [step / 2 for step in steps]
    assert column(shown["Load time"], "value") == column(shown["load_weights_wall"], "median (s)")
    assert sorted(column(shown["Load time"], "value")) == list(range(2, 14))
    assert column(shown["Warm-up"], "warmup_cost") == pytest.approx([5] * 12)
    assert column(shown["GFLOPS"], "value") == column(shown["gflops"], "median") == [10 / step for step in steps]
    assert set(column(shown["Runs"], "commit")) == {history.commit(n) for n in range(12)}
    assert "failed" in column(opened(team, "benchmark", benchmark="gpt2")[1]["Runs"], "status")


def test_run(team):
    id = history.run(AWKWARD, "CPU", "box-a", 11, 1).id
    values, shown = opened(team, "run", benchmark=AWKWARD, id=id)
    assert (values["warmup"], values["unit"]) == ("1", "s")
    assert [(row["position"], row["value"]) for row in shown["Every step"]] == [*enumerate([6, 0.99, 1, 1, 1, 1.01])]
    for title in ("After warm-up", "Distribution after warm-up"):
        assert column(shown[title], "value") == [0.99, 1, 1, 1, 1.01]
    assert [(row["commit"], row["run"], row["machine"]) for row in shown[AWKWARD]] == [(DIGITS, "111", "box-a")]
    times = {row["metric"]: row["value"] for row in shown["Times"]}
    assert times == {"step_wall": 1, "step_kernel": 0.5, "load_weights_wall": 13, "command_wall": 30}
    assert [(row["value"], row["unit"]) for row in shown["Other metrics"]] == [(10, "GFLOPS")]
    kernels = sorted((row["rank"], row["kernel"], row["calls"], row["GFLOPS"]) for row in shown["Slowest kernels"])
    assert kernels == [("01", "r_8", 2, pytest.approx(5)), ("02", "E_4", 1, 0)]
    use = sorted((row["part"], row["seconds"], row["value"]) for row in shown["Machine: use (%)"])
    assert use == [("CPU", 0, 20), ("CPU", 15, 90), ("NVIDIA 0", 0, 0), ("NVIDIA 0", 15, 99)]
    assert column(shown["Knobs and versions"], "knobs") == ['{"BEAM": "2"}']
    assert opened(team, "run", benchmark="local")[0]["id"] == "5-CPU-laptop-2"


def test_compare_takes_commits_and_refs(team):
    _, shown = opened(team, "compare", before=history.commit(0)[:7], after=DIGITS)
    for (benchmark, device, machine), steps in STEPS.items():
        series = {"benchmark": benchmark, "device": device, "machine": machine}
        assert column(shown["Times"], "before", metric="step_wall", **series) == [steps[0]]
        assert column(shown["Times"], "after", metric="step_wall", **series) == [steps[11]]
        assert column(shown["Other metrics"], "after", worse_sign=-1, **series) == [10 / steps[11]]
    values, shown = opened(team, "compare")
    assert (values["before"], values["after"]) == ("main", "fix/a b")
    assert column(shown["On one side only"], "after", benchmark="new", metric="step_wall") == [0.5]


def test_curves(project, influx):
    for run in "12":
        code = f"for n in range(30): log_graph({AWKWARD!r}, {{'loss': n * {run}}}, step=2 * n)"
        project.python(code, GITHUB_RUN_NUMBER=run, **influx.env)
    rows = opened(influx, "curves", every="10")[1][AWKWARD]
    assert [column(rows, "value", run=run, series="loss") for run in "12"] == [[0, 10, 20], [0, 20, 40]]
    assert column(rows, "step", run="1") == [0, 20, 40]


@pytest.mark.parametrize("name", NAMES)
def test_each_picker_asks_only_for_the_time_range_that_is_shown(name):
    pickers = [each for each in dashboards.load(name)["templating"]["list"] if each["type"] == "query"]
    assert pickers and all("WHERE $timeFilter" in each["definition"] and each["refresh"] == 2 for each in pickers)


def firing(influx, uid):
    """The tags of the instances that fire. The queries are real; the expression, valid Python too, is run here."""
    rules = yaml.safe_load((dashboards.FOLDER / "provisioning/alerting/benchlog.yaml").read_text())["groups"][0][
        "rules"
    ]
    (rule,) = (rule for rule in rules if rule["uid"] == uid)
    nodes = {node["refId"]: node for node in rule["data"]}
    numbers = {}
    for name, node in nodes.items():
        if node["model"].get("reducer") == "last":
            source = nodes[node["model"]["expression"]]
            influxql = dashboards.with_time(source["model"]["query"], source["relativeTimeRange"]["from"])
            for series in influx.series(influxql):
                numbers.setdefault(tuple(series["tags"].values()), {})[name] = series["values"][-1][1]
    condition = nodes[rule["condition"]]["model"]["expression"].replace("$", "").replace("&&", "and")
    return {tags for tags, found in numbers.items() if eval(condition, found)}


def nightly(benchmark, steps, ending_days_ago=0):
    for n, step in enumerate(steps):
        began = round(time.time()) - 600 - (ending_days_ago + len(steps) - 1 - n) * 24 * HOUR
        yield history.run(benchmark, "CPU", "box", n, step, id=f"{benchmark}{n}", time=began)


def test_the_alert_of_a_worse_series_knows_direction_and_noise_and_closes(influx):
    assert firing(influx, "benchlog-worse") == set()
    steady = [1, 1.01, 0.99] * 3
    cases = {AWKWARD: [*steady, 1.5], "faster": [*steady, 0.5], "noisy": [1, 1.6] * 5, "young": [1, 1, 2]}
    cases["mended"] = [*steady, 1.5, 1]
    history.write(influx, [run for name, steps in cases.items() for run in nightly(name, steps)])
    expected = {(AWKWARD, "CPU", "box", metric) for metric in ("step_wall", "step_kernel", "gflops")}
    assert firing(influx, "benchlog-worse") == expected


def test_the_alert_of_a_worse_series_takes_no_median_over_variants(influx):
    def with_knobs(name, steps, knobs):
        return [run.changed({"knobs": knobs(n)}) for n, run in enumerate(nightly(name, steps))]

    variants = with_knobs("variants", [1] * 9 + [8], lambda n: {"BS": "8" if n == 9 else "1"})
    noted = with_knobs("noted", [1] * 9 + [8], lambda n: {"BS": "1", "pytest.extra_info.seed": str(n)})
    history.write(influx, variants + noted)
    assert {benchmark for benchmark, *_ in firing(influx, "benchlog-worse")} == {"noted"}


def test_rows_say_which_variant_they_are_of(influx):
    knobs = [{"BS": "1", "pytest.extra_info.seed": "7"}, {"BS": "8"}]
    history.write(influx, [history.run("llm", "CPU", "box", 0, n + 1, id=f"{n}", knobs=knobs[n]) for n in (0, 1)])
    for name, title, field in (
        ("overview", "llm", "value"),
        ("benchmark", "step_wall", "median (s)"),
        ("benchmark", "Latest values", "value"),
        ("compare", "Times", "after"),
    ):
        rows = [row for row in opened(influx, name)[1][title] if row.get("metric", "step_wall") == "step_wall"]
        assert [column(rows, field, settings=f'{{"BS": "{size}"}}') for size in (1, 8)] == [[1], [2]], title


def test_the_alert_of_a_silent_benchmark_fires_and_closes(influx):
    assert firing(influx, "benchlog-silent") == set()
    days_ago = {"reporting": 0, "after a weekend": 3, AWKWARD: 5, "retired": 15}
    history.write(influx, [run for name, days in days_ago.items() for run in nightly(name, [1] * 5, days)])
    assert firing(influx, "benchlog-silent") == {(AWKWARD, "CPU")}
    history.write(
        influx, [history.run(AWKWARD, "CPU", "another CPU model", 0, 1, id="back", time=round(time.time()) - 5)]
    )
    assert firing(influx, "benchlog-silent") == set()


PROGRAM = """
import os
from tinygrad import Tensor
with WallTimeEvent(BenchEvent.LOAD_WEIGHTS):
    x = Tensor.ones(16, 16).contiguous().realize()
for n in range(12):
    with WallTimeEvent(BenchEvent.STEP), KernelTimeEvent(BenchEvent.STEP):
        (x @ x).realize()
    log_event_instant(InstantBenchEvent.GFLOPS, 2.0)
    log_event_instant("widgets", 3.0)
    log_graph("loss", {"train": 1 / (n + 1)}, step=n)
log_event_instant(f"only_on_{os.environ['GITHUB_REF_NAME']}", 1.0)
"""


def test_every_panel_shows_a_real_programs_points(project, influx):
    for ref in ("main", "work"):
        project.commit(ref)
        command = project.script(PROGRAM)
        project.benchlog("time", "--name", "bench", "--", *command, GITHUB_REF_NAME=ref, DEV="CPU", **influx.env)
    picked = {"compare": {"after": "work"}, "benchmark": {"ref": ["main", "work"]}}
    for name in NAMES[1:]:  # Status is empty while all is well; test_status.py makes a real program regress and fail.
        shown = opened(influx, name, **picked.get(name, {}))[1]
        # Which of the machine's sensors exist depends on the machine, and a CPU needs no waiting for.
        may_be_empty = ("Machine: ", "Device not awaited")
        assert not [title for title, rows in shown.items() if not rows and not title.startswith(may_be_empty)], name
