"""Real PyTorch on the CPU. One process records several runs, since importing it takes seconds."""

import sys
from types import SimpleNamespace
from unittest.mock import Mock, call

import pytest

from benchlog.probes.pytorch import TorchProbe
from benchlog.probes.pytorch_operators import Operators
from benchlog.store import run_reader
from benchlog.store.database import open_store
from tests.support.project import REPOSITORY, Project, one_line

PROGRAM = """
import os, time, torch
from torch import nn
torch.set_num_threads(1)

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.last = nn.Linear(64, width), nn.Linear(width, 8)
    def forward(self, x, copies):
        x = self.first(x).relu()
        x = x.clone() if copies else x
        return self.last(x)

class Data(torch.utils.data.Dataset):
    def __init__(self, delay): self.delay = delay
    def __len__(self): return 99
    def __getitem__(self, index):
        time.sleep(self.delay)
        return torch.ones(32, 64)

def train(commit, width=32, copies=False, delay=0, recompiles=False):
    os.environ["GITHUB_SHA"] = commit
    new_run()
    torch.compiler.reset()
    model, batches = Net(width), iter(torch.utils.data.DataLoader(Data(delay), batch_size=None))
    scale = torch.compile(lambda x, name: x * len(name), backend="eager")
    for step in range(8):
        with WallTimeEvent("step", sync=True), KernelTimeEvent("step"):
            scale(model(next(batches), copies), "x" * (step if recompiles else 1)).sum().backward()

for number in range(6):
    train(f"base{number}")
train("wider", width=2048)
train("copy", copies=True)
train("loader", delay=0.3)
train("recompiles", recompiles=True)
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pytorch"))
    assert project.python(PROGRAM, GITHUB_REF_NAME="main").stderr == ""
    return project


def step_causes(project, commit):
    (why,) = (why for why in project.json("compare", "base5", commit)["why"] if why["phase"] == "step")
    return why["causes"]


@pytest.mark.xdist_group("pytorch")
def test_a_wider_layer_is_named_by_operator_module_and_line(trained):
    (cause,) = (cause for cause in step_causes(trained, "wider") if cause["kind"] == "larger")
    lines = {kernel["name"]: kernel["line"] for kernel in cause["kernels"]}
    assert lines["aten::linear 32x64 2048x64 2048"] == "script1.py:12 in Net.first (Linear)"
    assert lines["aten::mm in AddmmBackward0 2048x32 32x64"] == "script1.py:12 in Net.first (Linear)"


@pytest.mark.xdist_group("pytorch")
def test_an_added_copy_is_named(trained):
    (cause,) = (cause for cause in step_causes(trained, "copy") if cause["kind"] == "more kernels")
    assert [(kernel["name"], kernel["line"]) for kernel in cause["kernels"]] == [
        ("aten::clone 32x32", "script1.py:13 in Net")
    ]


@pytest.mark.xdist_group("pytorch")
@pytest.mark.parametrize(
    ("commit", "metric", "words"),
    [("loader", "torch_data_loading", "waiting for the DataLoader"), ("recompiles", "torch_recompilations", None)],
)
def test_a_slow_loader_and_recompiling_regress(trained, commit, metric, words):
    results = {
        r["metric"]: r for r in trained.json("check", "--commit", commit, "--base", "base5", status=1)["results"]
    }
    assert results[metric]["verdict"] == "regressed"
    if words:
        assert words in results[metric]["why"]["summary"]
    else:
        assert step_causes(trained, commit)[0]["text"] == "torch.compile's recompilations went from 0 to 7"


@pytest.mark.xdist_group("pytorch")
def test_what_torch_compile_runs_while_it_traces_is_no_kernel(trained):
    lines = {line["metric"]: line for line in trained.export("--commit", "recompiles")}
    assert len(set(lines["step_kernel_count"]["samples"][1:])) == 1 and lines["torch_compile"]["value"] > 0
    assert lines["step_peak_memory"]["value"] >= 32 * 32 * 4 and lines["step_kernel"]["device"] == "CPU"


def test_a_blocks_memory_on_the_cpu_is_what_it_allocated_whatever_it_frees(project):
    code = """
        import torch
        for _ in range(3):
            with KernelTimeEvent("step"):
                kept = None
                torch.ones(3000).sum()
                kept = torch.ones(1000)
    """
    project.python(code)
    assert project.metrics()["step_peak_memory"]["samples"] == [4 * 3000 + 4] * 3


def test_nested_blocks_share_the_profiler_and_its_cost_is_in_no_wall_time(project):
    """Reading a profile is made to take a second, which no load on the machine can be mistaken for."""
    code = """
        import time, torch
        from benchlog.probes.pytorch_operators import Operators
        read = Operators.read
        Operators.read = lambda *arguments: time.sleep(1) or read(*arguments)
        x = torch.ones(8, 8)
        with WallTimeEvent("full") as full, KernelTimeEvent("full"):
            x @ x
            with WallTimeEvent("step") as step, KernelTimeEvent("step"):
                x + x
        assert step.time < full.time < 0.9
        with torch.profiler.profile(), KernelTimeEvent("other"):
            x + x
    """
    assert "running torch.profiler itself" in one_line(project.python(code).stderr)
    metrics = project.metrics()
    assert (metrics["full_kernel_count"]["value"], metrics["step_kernel_count"]["value"]) == (2, 1)
    assert metrics["full_wall"]["value"] < 0.9 and "other_kernel" not in metrics


def test_a_run_on_the_cpu_never_asks_the_profiler_for_the_gpu(project):
    code = """
        import torch
        profile = torch.autograd.profiler.profile
        start = profile.__enter__
        profile.__enter__ = lambda self: (print(*(each.name for each in self.kineto_activities)), start(self))
        with KernelTimeEvent("step"): torch.ones(8) + 1
        assert "torch._inductor" not in __import__("sys").modules
    """
    assert project.python(code).stdout == "CPU\n" and project.metrics()["step_kernel"]["device"] == "CPU"


@pytest.mark.parametrize(("is_capturing", "waited"), [(False, [call(1), call(2)]), (True, [])])
def test_sync_waits_for_each_gpu_in_use_whatever_its_allocator_says(is_capturing, waited):
    torch = Mock()
    torch.cuda.memory_stats_as_nested_dict.side_effect = RuntimeError("not supported by this allocator")
    torch.cuda.device_count.return_value, torch.cuda.current_device.return_value = 3, 1
    torch.cuda.is_current_stream_capturing.return_value = is_capturing
    torch._C._cuda_hasPrimaryContext = bool
    TorchProbe(torch).synchronize()
    assert torch.cuda.synchronize.call_args_list == waited


def test_kernel_samples_and_wall_samples_come_from_different_steps(project):
    """Each step under the profiler is made to take half a second more."""
    code = """
        import time, torch
        for _ in range(40):
            with WallTimeEvent("step"), KernelTimeEvent("step"):
                torch.ones(8) + 1
                time.sleep(0.5 * torch.autograd.profiler._is_profiler_enabled)
    """
    assert project.python(code).stderr == ""
    metrics = project.metrics()
    assert (metrics["step_kernel"]["n"], metrics["step_wall"]["n"], metrics["step_wall"]["warmup"] > 0) == (3, 38, True)
    assert max(metrics["step_wall"]["samples"][1:]) < 0.5 and "+device" not in metrics["step_wall"]["method"]


def test_a_gpus_kernels_go_to_their_operators_and_streams_overlap():
    """With no GPU here, the events are made by hand, as `torch.autograd.profiler` links them."""
    from collections import namedtuple

    kernel = namedtuple("Kernel", "name device duration")

    def event(name, kind, start, end, kernels=(), is_annotation=False):
        return SimpleNamespace(
            name=name, device_type=SimpleNamespace(name=kind), device_index=0, kernels=kernels, flops=0, sequence_nr=-1,
            time_range=SimpleNamespace(start=start, end=end, elapsed_us=lambda: end - start), input_shapes=[],
            is_user_annotation=is_annotation, cpu_parent=None, cpu_children=[], self_device_memory_usage=0,
        )  # fmt: skip

    events = [
        event("aten::mm", "CPU", 0, 5, [kernel("void at::gemm", 0, 100)]),
        event("void at::gemm", "CUDA", 10, 110),
        event("forward", "CUDA", 10, 110, is_annotation=True),
        event("replayed", "CUDA", 80, 130),
    ]
    profile = Operators().read(events, "CUDA")
    assert [launch.program.name for launch in profile.launches] == ["aten::mm: void at::gemm", "replayed"]
    assert (*profile.times, profile.overlap) == pytest.approx((100e-6, 50e-6, 30e-6))


def test_a_real_torchrun_job_is_one_run_and_its_slow_rank_is_named(project):
    """Under DistributedDataParallel both ranks' steps take equally long."""
    example = (REPOSITORY / "examples/digits_torch.py").read_text()
    batch = "            pixels, labels = next(batches)\n"
    slow = example.replace(batch, f"{batch}            __import__('time').sleep(0.4 * int(os.environ['RANK']))\n")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    for commit, source in (("even", example), ("uneven", slow)):
        command = [*launcher, "--nproc-per-node", "2", project.write("train.py", source)]
        project.execute(command, GITHUB_SHA=commit, STEPS="8", GLOO_SOCKET_IFNAME="lo")
    lines = [line for line in project.export() if line["metric"] == "step_wall"]
    assert [(line["n"], line["knobs"]["WORLD_SIZE"], line["status"]) for line in lines] == [(6, "2", "ok")] * 2
    (why,) = (why for why in project.json("compare", "even", "uneven")["why"] if why["phase"] == "step")
    assert why["summary"].startswith("step: rank 1 is a straggler")


def test_the_profile_of_a_loop_that_waits_for_its_loader_has_what_the_workers_run(project):
    code = """
        import torch
        def collate(rows): return len(rows)
        batches = iter(loader := torch.utils.data.DataLoader(range(99), num_workers=2, collate_fn=collate, timeout=60))
        for _ in range(8):
            with WallTimeEvent("step"): next(batches)
        assert loader.num_workers == 2
        with WallTimeEvent("rest"): pass
    """
    project.python(code, BENCHLOG_PROFILE="step", BENCHLOG_PROFILE_OF="loader")
    run = project.export()[0]["id"]
    with open_store(project.store) as store:
        (profile,) = run_reader.profiles_of(store, run)
    assert "collate" in [function.name for function in profile.functions]
