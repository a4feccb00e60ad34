"""Which units are one, and which way is better."""

import pytest

from benchlog.model.measurements import units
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


def test_a_rate_is_better_higher_whatever_else_it_is_divided_by():
    higher = ["tokens/s/gpu", "images/sec/GPU", "TFLOPS/GPU", "tok/s per device", "req/min", "MS/s", "GB/s"]
    lower = ["ms/token", "s/it", "errors/s", "B/op", "cycles/iter", "%"]
    assert [units.unit(text).better for text in higher + lower] == ["higher"] * 7 + ["lower"] * 6
    assert [text for text in higher + lower if not units.shows_direction(text)] == ["errors/s", "%"]
    names = ["rate", "BytesPerSecond", "items_per_second", "FooRate", "FooInvRate", "miss_rate", "generated"]
    assert [units.direction_of_name(name) for name in names] == ["higher"] * 4 + [None] * 3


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
