"""Which blocks wait for a device. The device is a queue on a clock of its own, so no load can change a result."""

import pytest

from tests.support.project import one_line

DEVICE = """
import threading, time
now = 100.0
time.perf_counter = lambda: now
from benchlog import *
from benchlog.record import probe

def host(seconds):
    global now
    now += seconds

class Device(probe.Probe):
    done = 0.0
    def has_queue(self): return self.done > 0
    def synchronize(self): host(max(self.done - now, 0) + 1e-5)
    def queue(self, seconds):
        host(1e-4)
        self.done = max(self.done, now) + seconds
probe.current.add(device := Device())
"""


def samples(project):
    return {name: line["samples"] for name, line in project.metrics().items()}


def test_a_block_has_its_own_work_and_none_that_was_queued_before(project):
    code = """
        with WallTimeEvent("full"):
            for _ in range(20):
                with WallTimeEvent("train") as block: device.queue(0.1)
                assert abs(block.time - 0.1) < 0.001
                device.queue(0.3)
    """
    project.python(code, prelude=DEVICE)
    assert samples(project) == {
        "full_wall": pytest.approx([8], rel=0.01),
        "train_wall": pytest.approx([0.1] * 20, rel=0.01),
    }


def test_with_recording_off_only_sync_true_waits(project):
    code = """
        for sync in (None, True):
            with WallTimeEvent("step", sync=sync) as block: device.queue(1)
            print(round(block.time))
    """
    assert project.python(code, prelude=DEVICE, BENCHMARK_LOG=None).stdout.split() == ["0", "1"]


def test_parts_are_timed_in_so_few_steps_that_host_and_device_go_on_overlapping(project):
    code = """
        device.queue(0)
        started = now
        for _ in range(600):
            with WallTimeEvent("step"):
                with WallTimeEvent("forward"): device.queue(0.01)
                with WallTimeEvent("log"): host(0.01)
        print((now - started) / 600 / 0.0101)
    """
    assert 1 < float(project.python(code, prelude=DEVICE).stdout) < 1.02
    recorded = samples(project)
    for name, fewest in (("step_wall", 590), ("forward_wall", 3), ("log_wall", 600)):
        assert len(recorded[name]) >= fewest
        assert recorded[name][1:] == pytest.approx([0.01] * (len(recorded[name]) - 1), rel=0.03)


def test_parts_are_timed_in_every_step_where_that_costs_nothing(project):
    code = """
        for _ in range(30):
            with WallTimeEvent("step"):
                with WallTimeEvent("forward"): device.queue(0.1)
                with WallTimeEvent("backward"): device.queue(0.2)
    """
    project.python(code, prelude=DEVICE)
    recorded = samples(project)
    assert recorded["backward_wall"] == pytest.approx([0.2] * 30, rel=0.01)
    assert recorded["step_wall"] == pytest.approx([0.3] * 30, rel=0.01)


def test_a_loader_thread_is_not_charged_for_the_model_and_a_thread_that_runs_it_is(project):
    code = """
        device.queue(0)
        began, queued = threading.Semaphore(0), threading.Semaphore(0)
        def load():
            for _ in range(12):
                with WallTimeEvent("load"):
                    began.release(); queued.acquire(); time.sleep(0.002); host(0.01)
        def serve():
            time.sleep(0.2)
            for _ in range(12):
                with WallTimeEvent("request"): device.queue(1)
        (loader := threading.Thread(target=load)).start()
        for _ in range(12):
            began.acquire(); device.queue(1); queued.release()
        loader.join()
        (server := threading.Thread(target=serve)).start()
        server.join()
    """
    project.python(code, prelude=DEVICE)
    recorded = samples(project)
    assert recorded["load_wall"] == pytest.approx([0.01] * 12, rel=0.05)
    assert recorded["request_wall"][-6:] == pytest.approx([1] * 6, rel=0.01)


def test_a_device_that_cannot_be_awaited_is_named_beside_the_value(project):
    code = """
        import sys, types
        sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        with WallTimeEvent("step"): pass
        with WallTimeEvent("host", sync=False): pass
        assert "torch" not in sys.modules and "benchlog.probes.pytorch" not in sys.modules
    """
    assert "cannot wait for TensorFlow" in one_line(project.python(code).stderr)
    assert project.benchlog("show").stdout.count("device not awaited") == 1
    assert "device not awaited" in str(project.json("check", status=None))


def test_the_switch_to_waiting_is_no_regression_and_no_change_of_level(project):
    code = """
        import os
        device.queue(0)
        for number in range(16):
            os.environ["GITHUB_SHA"] = f"commit{number:02}"
            new_run()
            for _ in range(5):
                with WallTimeEvent("step", sync=None if number >= 8 else False): device.queue(0.1)
    """
    project.python(code, prelude=DEVICE, GITHUB_REF_NAME="main")
    assert project.json("changes") == []
    (result,) = project.json("check", "--commit", "commit08", "--base", "commit07", status=None)["results"]
    assert result["verdict"] == "new"
    (row,) = (
        line for line in project.benchlog("compare", "commit07", "commit08").stdout.splitlines() if "+device" in line
    )
    assert "worse" not in row
