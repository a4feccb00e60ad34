"""Which of a training callback's figures a check judges by default."""

import pytest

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


def test_with_no_history_only_the_steps_are_left_to_prove(project):
    load(project, 0)
    results = project.json("check", "--no-confirm")["results"]
    assert [result["metric"] for result in results if result["passed_by"] != "rule"] == ["step_wall"]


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
