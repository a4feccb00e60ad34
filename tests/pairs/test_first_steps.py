"""A pair of a long job ends once it has enough settled steps, and says what it did not cover."""

import sys
from dataclasses import replace
from itertools import accumulate
from types import SimpleNamespace

from benchlog.analysis.warmup import summarize
from benchlog.model.runs import RawMetric, Run
from benchlog.pairs import first_steps

# Each step moves its clock on by half a second, and takes no real time.
JOB = """
import os, time
now, real = [0.0], time.perf_counter
time.perf_counter = lambda: real() + now[0]
from benchlog import WallTimeEvent
from library import COST
try:
    with WallTimeEvent("full"):
        for _ in range(2000):
            with WallTimeEvent("step"): now[0] += 0.5 * COST
finally:
    with open(os.environ["ENDS"], "a") as ends: ends.write(".")
"""


def run_of(**samples):
    def metric(name, values):
        times = [round(time * 1e9) for time in accumulate(samples["step_wall"])][-len(values) :]
        return replace(summarize(RawMetric(name, values)), samples=values, times_ns=times)

    return Run("id", "job", 0, 0, metrics=tuple(metric(*each) for each in samples.items()))


def test_the_first_steps_hold_twice_the_warm_up_and_some_seconds_and_serve_only_what_settles_in_them():
    run = run_of(step_wall=[2.0] * 10 + [0.125] * 9990, loss=[1.0] * 10_000, eval_wall=[3.0] * 20)
    part = first_steps.of(run)
    assert (part.steps, part.all_steps, list(part.growth)) == (61, 10_000, ["step_wall"])
    assert [metric.name for metric in part.settled_in([run])[0].metrics] == ["step_wall"]


def test_slow_steps_are_not_too_few_and_a_short_job_runs_whole():
    assert first_steps.of(run_of(step_wall=[4.0] * 300)).steps == 16
    assert first_steps.of(run_of(step_wall=[0.125] * 100)) is None
    assert first_steps.of(run := run_of(step_wall=[0.125] * 200)) and first_steps.of(run, starting=30) is None


def test_the_first_steps_hold_a_rate_whose_samples_each_cover_many_steps():
    run = run_of(step_wall=[4.0] * 320)
    rate = summarize(RawMetric("samples_per_second", [2.0] * 20, better="higher", event="step", kind="throughput"))
    rate = replace(rate, samples=[2.0] * 20, times_ns=run.metrics[0].times_ns[15::16])
    part = first_steps.of(replace(run, metrics=(*run.metrics, rate)))
    assert (part.steps, list(part.growth)) == (65, ["step_wall", "samples_per_second"])


def test_the_first_steps_clear_nothing_if_the_later_ones_were_slower():
    def doubt(later, is_suspect):
        part = first_steps.of(run_of(step_wall=[0.1] * 1000 + [later] * 9000))
        history = SimpleNamespace(judgement=SimpleNamespace(suspect=is_suspect))
        key, case = SimpleNamespace(metric="step_wall"), SimpleNamespace(tolerance=0.05)
        return part.doubt(SimpleNamespace(key=key, case=case, history=history))

    assert "100% worse" in doubt(0.2, False) and "10% worse" in doubt(0.11, True)
    assert doubt(0.11, False) == doubt(0.1, True) == ""


def test_a_long_job_gets_a_verdict_on_its_steps_and_is_never_run_to_its_end(project, tmp_path):
    project.env["ENDS"] = str(tmp_path / "ends")
    project.git("init", "-b", "main")
    project.write("job.py", JOB)
    project.write("benchlog.yaml", "rules: [{metric: full_wall, mute: true}]")
    for cost in (1, 1.1):
        project.write("library.py", f"COST = {cost}\n")
        project.git("add", ".")
        project.commit()
    project.execute([sys.executable, "job.py"])
    step = next(each for each in project.json("check", status=1)["results"] if each["metric"] == "step_wall")
    assert step["verdict"] == "regressed" and 0.09 < step["change"] < 0.11
    assert "the first 16 of 2,000 steps" in " ".join(step["notes"])
    assert (tmp_path / "ends").read_text() == "."


def test_the_peak_of_a_job_that_cannot_run_whole_is_cleared_by_its_first_steps_only_if_it_came_in_them():
    run = run_of(step_wall=[0.1] * 1000)
    assert "trainer_peak_memory" not in first_steps.of(run, longest=101).growth
    part = first_steps.of(run, longest=99)

    def doubt(peak):
        case = SimpleNamespace(tolerance=0.1, metric=SimpleNamespace(value=peak))
        tested = SimpleNamespace(judgement=SimpleNamespace(value=100.0))
        return part.doubt(SimpleNamespace(key=SimpleNamespace(metric="trainer_peak_memory"), case=case, tested=tested))

    assert "trainer_peak_memory" in part.growth and doubt(105.0) == "" and "30% higher" in doubt(130.0)
