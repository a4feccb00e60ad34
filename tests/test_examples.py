"""The real models of `make demo`. Each checks its own answer."""

import sys

from tests.support.project import REPOSITORY


def test_digits_learns_and_is_timed(project):
    assert project.execute([sys.executable, REPOSITORY / "examples/digits.py"], STEPS="100").stderr == ""
    metrics = project.metrics()
    assert metrics["accuracy"]["value"] > 90 and metrics["step_wall"]["warmup"] >= 2
    assert metrics["step_kernel"]["n"] == 100 and 0 < metrics["step_kernel"]["value"] < metrics["step_wall"]["value"]


def test_distilgpt2_counts_on_and_is_timed(project, influx):
    done = project.execute([sys.executable, REPOSITORY / "examples/distilgpt2.py"], STEPS="5", **influx.env)
    assert "goes on with ' 5'" in done.stdout
    assert influx.values("bench", "step_kernel") == project.metrics()["step_kernel"]["samples"]
