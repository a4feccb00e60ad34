"""Both callbacks in real training jobs. Importing the frameworks is slow, so all jobs share one process."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchlog.store import run_reader
from benchlog.store.database import open_store
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("callbacks")
FORWARD, COLLATE, PAUSE = 0.01, 0.02, 0.3  # As in jobs.py.


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("jobs"))
    script = project.write("jobs.py", Path(__file__).with_name("jobs.py").read_text())
    done = project.execute([sys.executable, script], BENCHMARK_LOG=None, GLOO_SOCKET_IFNAME="lo")
    runs = {}
    for line in project.export():
        runs.setdefault(line["benchmark"], {})[line["metric"]] = line

    def curves(name):
        with open_store(project.store) as store:
            found = run_reader.curves_of(store, runs[name]["step_wall"]["id"], "")
            return {curve.title: list(curve.steps) for curve in found}

    told = [line for line in done.stderr.splitlines() if line.startswith("benchlog:")]
    own = json.loads((project.folder / "own.json").read_text())
    return SimpleNamespace(runs=runs, curves=curves, told=told, own=own)


def counted(run, rate, steps):
    """Return what the first sample of a rate counted, which is of the first steps."""
    return run[rate]["samples"][0] * sum(run["step_wall"]["samples"][:steps])


@pytest.mark.parametrize("name", ["hf", "lightning"])
def test_a_step_is_one_update_with_its_wait_for_data(jobs, name):
    run = jobs.runs[name]
    steps, waits = run["step_wall"]["samples"], run["trainer_data_wait"]["samples"]
    assert len(steps) == len(waits) == 6
    assert sum(waits) >= 10 * COLLATE and sum(steps) >= sum(waits) + 10 * FORWARD
    assert counted(run, "samples_per_second", 4) == pytest.approx(18 + 8)
    assert counted(run, "tokens_per_second", 4) == pytest.approx(5 * (18 + 8))
    assert 1e8 < run["trainer_peak_memory"]["value"] < 1e10


@pytest.mark.parametrize("name", ["hf", "lightning"])
def test_evaluations_and_checkpoints_are_timed_apart_from_steps(jobs, name):
    run = jobs.runs[name]
    pauses = run["trainer_eval_wall"]["samples"] + run["trainer_checkpoint_wall"]["samples"]
    assert len(pauses) == 4 and min(pauses) >= PAUSE
    # No time is counted twice, so the steps and the pauses fit between the first step's start and the last end.
    ends = [time for line in run.values() if line["metric"].endswith("_wall") for time in line["offsets_ns"]]
    steps = run["step_wall"]["samples"]
    assert sum(steps[1:]) + sum(pauses) <= (max(ends) - min(ends)) / 1e9 + 0.001


def test_the_times_add_up_to_the_trainers_own(jobs):
    run = jobs.runs["hf"]
    total = sum(sum(line["samples"]) for name, line in run.items() if name.endswith("_wall"))
    assert 0.5 < total / jobs.own["hf"]["train_runtime"] <= 1


def test_what_is_logged_is_drawn_once_at_its_step(jobs):
    curves = jobs.curves("hf")
    assert curves["loss"] == curves["learning_rate"] == [2, 4, 6] and curves["eval_loss"] == [3, 6]
    assert "peak memory" in curves and "eval_runtime" not in curves
    curves = jobs.curves("lightning")
    assert curves["val_loss"] == [1, 4] and curves["loss_epoch"] == [3, 6]
    assert {2, 4, 6} <= set(curves["loss_step"])


def test_hyperparameters_are_knobs_unless_they_are_secret_or_differ_each_time(jobs):
    knobs = jobs.runs["hf"]["step_wall"]["knobs"]
    wanted = {"per_device_train_batch_size": "4", "learning_rate": "5e-05", "lr_scheduler_type": "linear"}
    assert wanted.items() <= knobs.items() and not {"output_dir", "seed"} & knobs.keys()
    assert jobs.runs["lightning"]["step_wall"]["knobs"] == {
        "model": "Module",
        "accumulate_grad_batches": "2",
        "precision": "32-true",
        "max_epochs": "2",
        "max_steps": "-1",
        "batch_size": "4",
        "num_workers": "0",
        "lr": "0.1",
        "sizes_hidden": "2",
    }


def test_a_resumed_job_counts_only_its_own_steps(jobs):
    run = jobs.runs["hf resumed"]
    assert run["step_wall"]["n"] == 2 and jobs.curves("hf resumed")["loss"] == [6]
    assert counted(run, "samples_per_second", 2) == pytest.approx(10)
    assert counted(run, "tokens_per_second", 2) == pytest.approx(50)
    assert jobs.runs["lightning resumed"]["step_wall"]["n"] == 5  # It was saved after the fourth step of nine.
    assert jobs.curves("lightning resumed")["loss_step"][0] > 4


def test_an_evaluation_that_another_callback_asks_for_is_no_step(jobs):
    run = jobs.runs["hf unannounced"]
    assert run["step_wall"]["n"] == 3
    assert [run[f"trainer_eval_{name}_wall"]["value"] >= PAUSE for name in "ab"] == [True, True]


def test_ranks_make_one_run_whose_throughput_is_their_sum(jobs):
    run = jobs.runs["lightning ranks"]
    assert run["step_wall"]["n"] == 4
    assert 36 <= counted(run, "samples_per_second", 4) + 1e-6 < 72  # A step is its slowest rank's.


@pytest.mark.parametrize("name", ["hf", "lightning"])
def test_a_batch_that_ranks_share_is_counted_once(jobs, name):
    run = jobs.runs[f"{name} tensor parallel"]
    assert run["step_wall"]["n"] == 6 and run["step_wall"]["knobs"]["WORLD_SIZE"] == "2"
    assert 26 <= counted(run, "samples_per_second", 4) + 1e-6 < 52  # A step is its slowest rank's.
    assert run["tokens_per_second"]["value"] == pytest.approx(5 * run["samples_per_second"]["value"])


def test_a_failure_in_the_callback_is_one_line_and_training_goes_on(jobs):
    assert len(jobs.told) == 1 and "ZeroDivisionError" in jobs.told[0]
    assert jobs.runs["lightning miscounted"]["step_wall"]["n"] == 3
