"""The time of scheduling, lowering and compiling."""

import pytest

from tests.support.project import one_line

PHASES = ("tinygrad_schedule", "tinygrad_lower", "tinygrad_compile")
TWO_KERNELS = "x = Tensor.empty(8, 8).realize()\n((x @ x).contiguous() + 1).sum().realize()\n"


def test_each_phase_has_its_own_time_with_no_event(project, tinygrad_env):
    """A clock that only the compiler moves shows that lowering, which calls it, is not charged for it."""
    code = """
        import benchlog.probes.tinygrad.phase_times as phases
        from tinygrad import Tensor, device
        clock, compile = [0.0], device.Compiler.compile
        def read():
            clock[0] += 1e-3
            return clock[0]
        def slow_compile(self, source):
            clock[0] += 100
            return compile(self, source)
        phases.perf_counter, device.Compiler.compile = read, slow_compile
        (Tensor.empty(8) + 1).realize()
    """
    assert project.python(code, DEV="NULL", **tinygrad_env).stderr == ""
    schedule, lower, compiling = (project.metrics()[name]["value"] for name in PHASES)
    assert 0 < schedule < 1 and 0 < lower < 1 and 100 < compiling < 101


def test_workers_are_counted_and_a_cold_cache_has_another_method(project, tmp_path):
    for cache in ("cold", "warm"):
        code = "from tinygrad import Tensor\n" + TWO_KERNELS
        done = project.python(code, DEV="CPU", PARALLEL="2", CACHEDB=str(tmp_path / "cache.db"), BENCHMARK_LOG=cache)
        assert done.stderr == ""
    lines = {(line["benchmark"], line["metric"]): line for line in project.export()}
    assert lines["cold", "tinygrad_compile"]["n"] >= 3 and lines["warm", "tinygrad_compile"]["method"] == "sum-of-1"
    assert lines["cold", "tinygrad_compile"]["value"] == pytest.approx(
        sum(lines["cold", "tinygrad_compile"]["samples"])
    )
    assert lines["warm", "tinygrad_lower"]["value"] > 0.005 and len(lines) == 6


def test_a_labels_totals_leave_its_device_and_knobs_as_they_were(project):
    code = """
        from tinygrad import Context, Tensor
        with Context(BENCHMARK_LOG="inner", DEV="NULL", NOOPT=1), WallTimeEvent("step"):
            (Tensor.empty(8) + 1).realize()
        write_events()
    """
    project.python(code, DEV="PYTHON", NOOPT="0")
    lines = project.metrics()
    assert set(lines) == {"step_wall", *PHASES}
    assert (lines["step_wall"]["device"], lines["step_wall"]["knobs"]["NOOPT"]) == ("NULL", "1")


def test_a_phase_that_cannot_be_found_is_absent_and_said_to_be(project):
    prelude = """
import tinygrad
from tinygrad import Tensor, codegen
lower = codegen.do_to_program
codegen.to_program.__code__ = (lambda ast, renderer: renamed(ast, renderer)).__code__
codegen.renamed = lower
del codegen.do_to_program
import benchlog
"""
    done = project.python(TWO_KERNELS, prelude=prelude, DEV="NULL")
    assert "tinygrad_lower cannot be timed" in one_line(done.stderr)
    assert set(project.metrics()) == {"tinygrad_schedule", "tinygrad_compile"}


def test_with_recording_off_nothing_is_kept(project):
    project.python("from tinygrad import Tensor\n" + TWO_KERNELS, DEV="NULL", BENCHMARK_LOG=None)
    assert not project.store.exists()
