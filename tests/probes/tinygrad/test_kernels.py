import pytest

from tests.support.project import one_line

PRELUDE = """
import json, time
from benchlog import *
from tinygrad import *
x = Tensor.ones(64, 64).contiguous().realize()
def three(x):
    for _ in range(3):
        x = (x @ x).realize()
    return x
"""


def test_kernel_time_is_exact_on_a_device_whose_kernels_take_a_fixed_time(project, tinygrad_env):
    code = """
        with KernelTimeEvent("outer"):
            three(x)
            with KernelTimeEvent("inner"):
                GlobalCounters.reset()
                three(x)
                GlobalCounters.reset()
        step = KernelTimeEvent("jit")(TinyJit(three))
        for _ in range(5):
            step(x)
    """
    done = project.python(code, prelude=PRELUDE, DEV="NULL", JIT="2", **tinygrad_env)
    found = {name: line["samples"] for name, line in project.metrics().items() if name.endswith("_kernel")}
    assert (done.stdout, done.stderr) == ("", "")
    kernel = 0.0001 if "0.11" in tinygrad_env.get("PYTHONPATH", "") else 0.001
    assert found == {
        "outer_kernel": [pytest.approx(6 * kernel)],
        "inner_kernel": [pytest.approx(3 * kernel)],
        "jit_kernel": pytest.approx([3 * kernel] * 5),
    }


@pytest.mark.parametrize("env", [{}, {"DEBUG": "2"}], ids=["quiet", "DEBUG=2"])
def test_on_the_cpu_it_is_tinygrads_own_figure_and_leaves_out_python(project, env, tinygrad_env):
    code = """
        step = TinyJit(three)
        for _ in range(4):
            GlobalCounters.reset()
            with WallTimeEvent("step") as wall, KernelTimeEvent("step") as kernels:
                step(x)
                time.sleep(0.05)
            assert 0 < kernels.time <= wall.time - 0.05
            assert abs(kernels.time - GlobalCounters.time_sum_s) < 1e-9
    """
    done = project.python(code, prelude=PRELUDE, DEV="CPU", **env, **tinygrad_env)
    assert project.metrics()["step_kernel"]["n"] == 4 and bool(done.stdout) == bool(env)


def test_tinygrad_is_left_as_it_was_found_even_after_an_exception(project, tinygrad_env):
    code = """
        from tinygrad.engine import realize
        before = dict(vars(realize))
        try:
            with KernelTimeEvent("step"):
                three(x)
                raise ValueError
        except ValueError:
            print(before == dict(vars(realize)))
    """
    assert project.python(code, prelude=PRELUDE, DEV="NULL", **tinygrad_env).stdout == "True\n"
    assert project.event_metrics() == []


def test_tasks_do_not_count_each_others_kernels(project):
    code = """
        import asyncio
        async def work(name, times):
            with KernelTimeEvent(name):
                for _ in range(times):
                    three(x)
                    await asyncio.sleep(0)
        async def main():
            await asyncio.gather(work("a", 1), work("b", 3))
        asyncio.run(main())
    """
    project.python(code, prelude=PRELUDE, DEV="NULL")
    metrics = project.metrics()
    assert (metrics["a_kernel"]["value"], metrics["b_kernel"]["value"]) == pytest.approx((0.003, 0.009))


def test_a_block_in_which_nothing_was_realized_is_absent_and_not_zero(project):
    done = project.python("with KernelTimeEvent('step'): x @ x", prelude=PRELUDE, DEV="NULL")
    assert ".realize()" in one_line(done.stderr) and project.event_metrics() == []


ASYNCHRONOUS = {"DEV": "CPU", "HCQ2": "1"}


def test_a_plain_block_waits_for_an_asynchronous_device(project):
    """This checks the order of events and the device's own counters, so no load on the machine can change it."""
    code = """
        x = Tensor.ones(512, 512).contiguous().realize()
        step = TinyJit(three)
        for _ in range(3):
            with KernelTimeEvent("step") as kernels:
                step(x)
        assert kernels.time > 0

        device, waits_ended = Device.default, []
        def synchronize(real=device.synchronize):
            real()
            waits_ended.append(time.perf_counter())
        device.synchronize = synchronize
        def finished():
            "How many batches of kernels the device has completed. A call of `step` is one batch."
            return device.signal("timeline")._buf.cpu_view().view(fmt="Q")[0]

        with WallTimeEvent("idle", sync=True):
            before = finished()
        waits_ended.clear()
        with WallTimeEvent("enqueued", sync=False):
            step(x)
        assert waits_ended == []
        with WallTimeEvent("synced") as synced:
            finished_at_start = finished()
            step(x)
            enqueued = time.perf_counter()
        assert (finished_at_start, finished()) == (before + 1, before + 2)
        assert waits_ended[0] <= synced.started < enqueued <= waits_ended[1]
    """
    assert project.python(code, prelude=PRELUDE, **ASYNCHRONOUS).stderr == ""


def test_a_jit_that_was_captured_without_timing_is_absent_and_not_zero(project):
    code = """
        step = TinyJit(three)
        for _ in range(3):
            step(x)
        with WallTimeEvent("step"), KernelTimeEvent("step"):
            step(x)
    """
    assert "step_kernel is absent" in one_line(project.python(code, prelude=PRELUDE, **ASYNCHRONOUS).stderr)
    assert project.event_metrics() == ["step_wall"]


def test_a_replayed_queue_gives_the_times_that_tinygrad_itself_reads(project):
    """After the first replay they are read the quick way. The clocks stay as the queue left them until its next run."""
    code = """
        step = TinyJit(three)
        for _ in range(6):
            with KernelTimeEvent("step") as kernels:
                step(x)
        (queue,) = step.captured.linear.src
        def clock(id):
            return Device.default.signal(id)._buf.cpu_view().view(fmt="Q")[0] / Device.default.timestamp_divider / 1e6
        assert abs(kernels.time - sum(clock(end) - clock(start) for _, _, (start, end) in queue.arg.aux.kernels)) < 1e-7
    """
    assert project.python(code, prelude=PRELUDE, **ASYNCHRONOUS).stderr == ""
    assert project.metrics()["step_kernel_count"]["samples"] == [3] * 6
