"""Copies of tinygrad whose hooks have been changed, as its master changes them."""

import importlib.util
import shutil
from pathlib import Path

import pytest

from tests.support.project import one_line

PROGRAM = """
from tinygrad import *
x = Tensor.empty(64, 64).realize()
for _ in range(3):
    with WallTimeEvent("step"), KernelTimeEvent("step"):
        (x @ x).realize()
        GlobalCounters.reset()
        (x @ x).realize()
"""
CALL = "track_stats(ctx, call, perf_counter_us(), pm_exec.rewrite(call, ctx))"
CHANGES = {
    "renamed": [("track_stats", "note_stats")],
    "another argument": [("ets:list[float|None]):", "ets:list[float|None], more):"), (CALL, CALL[:-1] + ", 1)")],
    "no longer called": [
        (CALL, f"_{CALL}"),
        ("local_size_cache: dict", "_track_stats = track_stats\nlocal_size_cache: dict"),
    ],
    "times in another unit": [
        (CALL, "track_stats(ctx, call, perf_counter_us(), [et * 1e3 for et in pm_exec.rewrite(call, ctx)])"),
        ("sum(et for et in ets if", "sum(et / 1e3 for et in ets if"),
    ],
    "times of another type": [
        (CALL, "track_stats(ctx, call, perf_counter_us(), [str(et) for et in pm_exec.rewrite(call, ctx)])"),
        ("  if ctx.update_stats:\n    is_hcq", "  ets = [float(et) for et in ets]\n  if ctx.update_stats:\n    is_hcq"),
    ],
    "a helper removed": [("def get_call_kernels(", "def kernels_of("), ("get_call_kernels(call)", "kernels_of(call)")],
}


def changed_tinygrad(project, changes, file="engine/realize.py"):
    """The copy lies in the project's folder, where its scripts find it first."""
    copy = project.folder / "tinygrad"
    shutil.copytree(
        Path(importlib.util.find_spec("tinygrad").origin).parent, copy, ignore=shutil.ignore_patterns("autogen")
    )
    (copy / "runtime/autogen").symlink_to(Path(importlib.util.find_spec("tinygrad").origin).parent / "runtime/autogen")
    text = (copy / file).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (copy / file).write_text(text)


@pytest.mark.parametrize("change", CHANGES)
def test_kernel_time_stays_right_and_one_line_says_what_is_lost(project, change):
    changed_tinygrad(project, CHANGES[change])
    done = project.python(PROGRAM, DEV="NULL")
    assert "now comes from GlobalCounters" in one_line(done.stderr) and done.stdout == ""
    assert project.metrics()["step_kernel"]["samples"] == pytest.approx([0.002] * 3)
    assert sorted(project.event_metrics()) == ["step_gflops", "step_kernel", "step_wall"]


def test_doctor_names_the_tier_and_inspect_prints_no_time_that_it_did_not_see(project):
    assert 'in the tier "hooks"' in project.benchlog("doctor", DEV="NULL").stdout
    changed_tinygrad(project, CHANGES["renamed"])
    assert 'only in the tier "counters"' in project.benchlog("doctor", DEV="NULL").stdout
    code = """
        from tinygrad import Tensor
        with inspect():
            (Tensor.empty(8) + 1).realize()
    """
    printed = project.python(code, DEV="NULL").stderr
    assert "no kernel was seen" in printed and " 0 s" not in printed


def test_without_counters_wall_times_go_on(project):
    code = """
        import tinygrad.helpers
        del tinygrad.helpers.GlobalCounters
        with WallTimeEvent("step"), KernelTimeEvent("step"):
            pass
    """
    assert "step_kernel is absent" in one_line(project.python(code, DEV="NULL").stderr)
    assert project.event_metrics() == ["step_wall"]
