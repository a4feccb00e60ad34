"""Which of a training callback's figures a check judges by default."""

import pytest

from tests.support import library
from tests.support.commits import line

USUAL = {
    "step_wall": 0.1,
    "trainer_data_wait": 0.001,
    "torch_data_loading": 0.1,
    "trainer_eval_wall": 2.0,
    "trainer_checkpoint_wall": 0.05,
    "trainer_peak_memory": 1e9,
}


def load(project, number, factors=None, figures=USUAL):
    """Load a commit's job of 100 steps, with some figures multiplied."""
    about = {"commit": project.commit(str(number)), "id": f"run{number}"}
    for_metric = {"step_wall": {"n": 100}, "trainer_peak_memory": {"unit": "B"}}
    project.load(
        line(number, value * (factors or {}).get(name, 1), metric=name, **about, **for_metric.get(name, {}))
        for name, value in figures.items()
    )


def regressed(project):
    results = project.json("check", status=None)["results"]
    return {result["metric"] for result in results if result["verdict"] == "regressed"}


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ({"trainer_data_wait": 9, "torch_data_loading": 9}, set()),
        ({"trainer_checkpoint_wall": 4}, set()),  # It adds 1.5% to the job.
        ({"trainer_checkpoint_wall": 40}, {"trainer_checkpoint_wall"}),
        ({"trainer_eval_wall": 2}, {"trainer_eval_wall"}),
        ({"trainer_eval_wall": 2, "step_wall": 2}, {"step_wall"}),
        ({"trainer_peak_memory": 1.2}, {"trainer_peak_memory"}),
    ],
)
def test_a_figure_beside_the_steps_fails_only_if_it_has_plainly_grown(project, factors, expected):
    for number in range(6):
        load(project, number)
    load(project, 6, factors)
    assert regressed(project) == expected


def test_with_no_run_of_the_base_only_waits_for_data_and_brief_pauses_are_excused(project):
    load(project, 0)
    results = project.json("check", "--no-confirm")["results"]
    excused = {result["metric"] for result in results if result["passed_by"] == "rule"}
    assert excused == {"trainer_data_wait", "torch_data_loading", "trainer_checkpoint_wall"}


@pytest.mark.parametrize(("seconds", "status"), [(1, 0), (5, 1)])
def test_a_slower_evaluation_is_measured_if_the_base_has_no_run(project, seconds, status):
    library.commit(project, 1)
    job = (
        library.BENCH.replace("library.SECONDS", "1")
        + "with WallTimeEvent('trainer_eval'):\n    clock[0] += library.SECONDS"
    )
    library.commit(project, job, "bench.py", "{}")
    project.git("checkout", "-b", "work")
    library.commit(project, seconds)
    project.execute(library.COMMAND)
    results = project.json("check", status=status)["results"]
    assert {result["metric"]: result["evidence"] for result in results}["trainer_eval_wall"] == "paired"


def test_a_rule_can_have_any_of_them_judged(project):
    for number in range(6):
        load(project, number)
    load(project, 6, {"trainer_eval_wall": 1.3, "trainer_checkpoint_wall": 1.3})
    project.write("benchlog.yaml", "rules: [{metric: trainer_eval_wall, mute: false}]")
    assert regressed(project) == {"trainer_eval_wall"}


def test_the_loader_of_a_loop_with_no_callback_is_judged(project):
    figures = {"step_wall": 0.1, "torch_data_loading": 1.0}
    for number in range(7):
        load(project, number, {"torch_data_loading": 3 if number == 6 else 1}, figures)
    assert regressed(project) == {"torch_data_loading"}
