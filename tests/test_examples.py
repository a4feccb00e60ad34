"""The digits example and the example suite. The pretrained models run in `probes/tinygrad/test_tables.py`."""

import shutil
import sys

from tests.support.project import REPOSITORY


def test_digits_learns_and_is_timed(project):
    assert project.execute([sys.executable, REPOSITORY / "examples/digits.py"], STEPS="100").stderr == ""
    metrics = project.metrics()
    assert metrics["accuracy"]["value"] > 90 and metrics["step_wall"]["warmup"] >= 2
    assert metrics["step_kernel"]["n"] == 100 and 0 < metrics["step_kernel"]["value"] < metrics["step_wall"]["value"]


def test_the_example_suite_runs_to_a_site_and_a_report(project):
    shutil.copytree(REPOSITORY / "examples", project.folder / "examples")
    done = project.benchlog("run", "--config", "examples/benchlog.yaml", "--only", "gzip", "digits[JIT=1]")
    assert "4 succeeded" in done.stdout and " pairs)" in done.stdout and "Size: " in done.stdout
    assert (project.store / "site/index.html").exists()
