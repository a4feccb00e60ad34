"""Which units are one."""

import pytest

from benchlog.model import units
from tests.support.commits import line


@pytest.mark.parametrize(
    ("old", "new", "factor"),
    [
        ("MB", "KB", 1000),
        ("mb", " MB ", 1),
        ("Megabytes", "kB", 1000),
        ("KiB", "bytes", 1024),
        ("Gb/s", "Mb/s", 1000),
        ("Mbps", "MB/s", 1 / 8),
        ("GiB/s", "mib / sec", 1024),
        ("ops/ms", "ops/sec", 1000),
        ("Melem/s", "elem/s", 1e6),
        ("Tokens/S", "tokens per second", 1),
        ("TFLOPS/GPU", "GFLOPS/gpu", 1000),
        ("mJ", "J", 1e-3),
        ("kB/op", "B/op", 1000),
        ("MB", "MB/s", None),
        ("tokens/s", "tokens/s/gpu", None),
        ("ops/s", "s", None),
        ("", "M", None),
    ],
)
def test_a_prefix_letter_case_or_padding_is_only_a_factor(old, new, factor):
    assert units.factor(old, new) == pytest.approx(factor)


def test_a_series_is_judged_across_a_change_of_prefix(project):
    sizes = [(900, "KB")] * 7 + [(1.5, "MB")] * 6
    lines = [line(number, value) | {"unit": unit} for number, (value, unit) in enumerate(sizes)]
    project.load(lines[:8])
    (result,) = project.json("check", status=1)["results"]
    assert (result["verdict"], result["baseline"], result["unit"]) == ("regressed", 0.9, "MB")
    (compared,) = project.json("compare", "c0006", "c0007")["results"]
    project.load(lines[8:])
    (change,) = project.json("changes")
    assert [compared["ratio"], change["change"] + 1] == pytest.approx([1.5 / 0.9] * 2)
