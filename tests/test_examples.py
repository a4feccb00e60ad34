"""The model that `make demo` trains. The pretrained ones run in `tinygrad_probe/test_tables.py`."""

import sys

from tests.support.project import REPOSITORY


def test_digits_learns_and_is_timed(project):
    assert project.execute([sys.executable, REPOSITORY / "examples/digits.py"], STEPS="100").stderr == ""
    metrics = project.metrics()
    assert metrics["accuracy"]["value"] > 90 and metrics["step_wall"]["warmup"] >= 2
    assert metrics["step_kernel"]["n"] == 100 and 0 < metrics["step_kernel"]["value"] < metrics["step_wall"]["value"]
