import json

import pytest

from tests.probes.tinygrad.conftest import CHECKOUT
from tests.support.project import REPOSITORY

PRELUDE = (
    "import json\nfrom benchlog import *\nfrom tinygrad import *\nx = Tensor.ones(64, 64).contiguous().realize()\n"
)


def totals(kernels):
    return [sum(kernel[key] for kernel in kernels) for key in ("calls", "flops", "bytes", "seconds")]


def table_of(project):
    (table,) = project.export()[0]["kernel_tables"]
    return table


# ResNet takes a minute to compile, so only "make test-tinygrad" runs it.
@pytest.mark.parametrize("example", [pytest.param("resnet18", id="checkout")] if CHECKOUT else ["distilgpt2"])
def test_on_real_models_the_table_is_tinygrads_own_counters(project, example):
    code = f"""
        import benchlog, runpy
        class Counted(benchlog.KernelTimeEvent):
            def __enter__(self):
                GlobalCounters.reset()
                return super().__enter__()
            def __exit__(self, *exception):
                super().__exit__(*exception)
                print(json.dumps([GlobalCounters.kernel_count, GlobalCounters.global_ops, GlobalCounters.global_mem]))
        benchlog.KernelTimeEvent = Counted
        runpy.run_path({str(REPOSITORY / f"examples/{example}.py")!r}, run_name="__main__")
    """
    *printed, verdict = project.python(code, prelude=PRELUDE, STEPS="5").stdout.splitlines()
    counters = [json.loads(line) for line in printed]
    metrics, table = project.metrics(), table_of(project)
    split, times = table["warmup_steps"], metrics["step_kernel"]["samples"]
    assert verdict.startswith(example) and split >= 2 and split + table["steps"] == 5 and table["jit_share"] == 1
    for kernels, steps in ((table["warmup_kernels"], slice(split)), (table["kernels"], slice(split, None))):
        *counts, seconds = totals(kernels)
        assert counts == [sum(column) for column in zip(*counters[steps], strict=True)]
        assert seconds == pytest.approx(sum(times[steps]), rel=1e-9)
    assert metrics["step_kernel_count"]["samples"] == [count for count, _, _ in counters]
    assert metrics["step_gflops"]["samples"][-1] == pytest.approx(counters[-1][1] / times[-1] / 1e9)
    assert metrics["step_peak_memory"]["value"] > 40e6


@pytest.mark.parametrize("env", [{"DEV": "CPU"}, {"DEV": "CPU", "HCQ2": "1"}], ids=["synchronous", "asynchronous"])
def test_copies_are_apart_from_compute(project, env):
    code = """
        with KernelTimeEvent("step"):
            GlobalCounters.reset()
            (Tensor([1.0] * 64) + x).sum().realize()
        print(GlobalCounters.kernel_count)
    """
    count = int(project.python(code, prelude=PRELUDE, **env).stdout)
    kernels = table_of(project)["kernels"]
    assert [(each["bytes"], each["flops"]) for each in kernels if each["kind"] == "copy"] == [(256, 0)]
    assert totals(kernels)[0] == count and all(each["seconds"] > 0 for each in kernels)
    assert " copies\n" in project.benchlog("show").stdout


@pytest.mark.parametrize(("jit", "kinds"), [("1", ["graph"]), ("2", ["compute"])])
def test_a_graph_is_one_row_whose_kernels_are_counted(project, tinygrad_env, jit, kinds):
    code = """
        step = TinyJit(lambda x: ((x @ x).contiguous() @ x).realize())
        for _ in range(6):
            with WallTimeEvent("step"), KernelTimeEvent("step"):
                step(x)
    """
    project.python(code, prelude=PRELUDE, DEV="NULL", JIT=jit, **tinygrad_env)
    assert sorted({each["kind"] for each in table_of(project)["kernels"]}) == kinds
    assert project.metrics()["step_kernel_count"]["samples"] == [2] * 6
    assert ("JIT=2 opens it" in project.benchlog("show").stdout) == (jit == "1")


def test_memory_does_not_grow_with_steps_and_a_kill_keeps_a_table(project):
    code = """
        import os, tracemalloc
        step = TinyJit(lambda x: (x + 1).realize())
        def run(count):
            for _ in range(count):
                with KernelTimeEvent("step"):
                    step(x)
            return tracemalloc.get_traced_memory()[0]
        tracemalloc.start()
        before = run(2100)  # Python's own free lists fill meanwhile.
        print(run(4000) - before, flush=True)
        os._exit(0)
    """
    assert int(project.python(code, prelude=PRELUDE, DEV="NULL").stdout) < 4000 * 8
    assert table_of(project)["steps"] > 4000


def test_clear_events_empties_the_table(project):
    code = """
        for n in range(20):
            with KernelTimeEvent("step"):
                (x + 1).realize()
            if n == 17: clear_events()
    """
    project.python(code, prelude=PRELUDE, DEV="NULL")
    assert table_of(project)["steps"] == 2


def test_tables_survive_export_and_reach_influxdb_in_bounded_series(project, influx):
    code = """
        import sys
        with KernelTimeEvent("step"):
            for size in range(1, 71):
                (Tensor.empty(size + 100 * int(sys.argv[1])) + 1).realize()
    """
    script = project.script(code, PRELUDE)
    for n in "12":
        project.execute([*script, n], DEV="NULL", **influx.env)
    assert len(influx.query("SHOW SERIES FROM benchlog_summary_kernels")) == 21
    assert influx.query("SELECT sum(seconds) FROM benchlog_summary_kernels")[0]["sum"] == pytest.approx(0.14)

    def tables():
        return [table for line in project.export(BENCHLOG_DIR="other") for table in line.get("kernel_tables", ())]

    project.benchlog("pull", BENCHLOG_DIR="other", **influx.env)
    assert [(len(table["kernels"]), totals(table["kernels"])[0]) for table in tables()] == [(61, 70)] * 2
    project.benchlog("import", "-", input=project.benchlog("export").stdout, BENCHLOG_DIR="other")
    assert [len(table["kernels"]) for table in tables()] == [70, 70]


def test_a_replayed_kernel_whose_size_varies_is_counted_at_each_size(project):
    code = """
        step = TinyJit(lambda x, rows: x[:rows].sum(0).realize())
        for rows in range(2, 8):
            GlobalCounters.reset()
            with KernelTimeEvent("step"):
                step(x, Variable("rows", 1, 64).bind(rows))
            print(GlobalCounters.global_ops / 1e6)
    """
    expected = list(map(float, project.python(code, prelude=PRELUDE, DEV="NULL").stdout.split()))
    assert project.metrics()["step_gflops"]["samples"] == pytest.approx(expected) and len(set(expected)) == 6


def test_a_long_block_keeps_every_call(project):
    code = """
        step = TinyJit(lambda x: (x + 1).realize())
        with KernelTimeEvent("full"):
            for _ in range(9000):
                step(x)
    """
    assert project.python(code, prelude=PRELUDE, DEV="NULL").stderr == ""
    assert totals(table_of(project)["kernels"])[0] == project.metrics()["full_kernel_count"]["value"] == 9000
