"""Explanations for programs that have only a WallTimeEvent, on graphs, and on several devices."""

import pytest

PROGRAM = """
import os
from tinygrad import Tensor, TinyJit
x = Tensor.ones(32, 32).contiguous().realize()
@TinyJit
def step(x):
    hidden = (x @ x).relu()
    hidden = hidden.contiguous() if os.environ["GITHUB_SHA"] == "unfused" else hidden
    return (hidden.exp().contiguous() @ x).realize()
for _ in range(14):
    with WallTimeEvent(BenchEvent.STEP):
        step(x)
"""


def causes(project, before, after):
    (why,) = (why for why in project.json("compare", before, after)["why"] if why["phase"] == "step")
    return {cause["kind"]: cause for cause in why["causes"]}


def test_a_broken_fusion_inside_a_graph_is_named_and_reaches_influxdb(project, tinygrad_env, influx):
    for commit in ("fused", "unfused"):
        env = {"DEV": "NULL", "BENCHLOG_PROFILE": "1", "BENCHLOG_DIR": "runner", "GITHUB_SHA": commit}
        assert project.python(PROGRAM, **env, **tinygrad_env, **influx.env).stderr == ""
    project.benchlog("pull", **influx.env)
    cause = causes(project, "fused", "unfused")["more kernels"]
    assert (cause["before"], cause["after"]) == (2, 3) and all(kernel["is_graphed"] for kernel in cause["kernels"])
    steps = [line for line in project.export() if line["metric"].startswith("step_")]
    assert [(line["metric"], line["n"]) for line in steps] == [("step_wall", 8)] * 2  # Three profiles, three tables.


def test_a_recompiled_kernel_shows_its_optimisations_and_its_source(project):
    for noopt in "01":
        project.python(PROGRAM, DEV="CPU", BENCHLOG_PROFILE="1", GITHUB_SHA=f"c{noopt}", NOOPT=noopt)
    kernel = causes(project, "c0", "c1")["recompiled"]["kernels"][0]
    assert "UPCAST" in kernel["options"][0] and kernel["options"][1] == "none"
    assert any(line.startswith("-") and "float4" in line for line in kernel["source_diff"])
    assert "optimisations: UPCAST" in project.benchlog("compare", "c0", "c1").stdout


def test_several_devices_have_their_own_rows_and_python_time_is_never_negative(project):
    code = """
        import os
        from tinygrad import Device, Tensor, TinyJit
        devices = tuple(f"CPU:{number}" for number in range(int(os.environ["GITHUB_SHA"][-1])))
        x = Tensor.ones(1024, 256).contiguous().realize()
        x = x.shard(devices, axis=0).realize() if len(devices) > 1 else x
        step = TinyJit(lambda x: (x.reshape(1024, 1, 256).sin() * x.reshape(1024, 256, 1)).sum(2).realize())
        for _ in range(8):
            with WallTimeEvent("step", sync=True), KernelTimeEvent("step"):
                step(x)
    """
    for commit in ("on1", "on4"):
        assert project.python(code, DEV="CPU", HCQ2="1", GITHUB_SHA=commit).stderr == ""
    line = project.export("--commit", "on4")[0]
    (table,) = line["kernel_tables"]
    assert sorted(kernel["device"] for kernel in table["kernels"]) == ["CPU", "CPU:1", "CPU:2", "CPU:3"]
    assert line["knobs"]["DEVICES"] == "4" and " CPU:3 " in project.benchlog("show", "--full").stdout
    assert 0 <= table["overlap"] <= 0.8 * sum(kernel["seconds"] for kernel in table["kernels"])
    found = causes(project, "on1", "on4")
    assert (found["knob"]["name"], found["knob"]["after"]) == ("DEVICES", "4")
    assert found.get("python", {"after": 0})["after"] >= 0


def test_devices_that_run_at_once_overlap(project):
    """Each of the NULL device's kernels says 1 ms, and a call on four of them is over long before 4 ms."""
    code = """
        from tinygrad import Tensor, TinyJit
        x = Tensor.empty(8, 8).shard(tuple(f"NULL:{number}" for number in range(4)), axis=0).realize()
        step = TinyJit(lambda x: (x + 1).realize())
        for _ in range(12):
            with KernelTimeEvent("step"):
                step(x)
    """
    project.python(code, DEV="NULL", JIT="2")
    line = project.metrics()["step_kernel"]
    assert (line["value"], project.export()[0]["kernel_tables"][0]["overlap"]) == pytest.approx((0.004, 0.003))
