import json

import pytest

from tests.support.project import one_line


def test_blocks_nest_and_record_the_time_that_they_show(project):
    done = project.python("""
        import time
        with WallTimeEvent(BenchEvent.FULL) as full:
            for _ in range(3):
                with WallTimeEvent("tokenize") as step:
                    time.sleep(0.01)
                print(step.time)
        print(full.time)
    """)
    *steps, full = map(float, done.stdout.split())
    metrics = project.metrics()
    assert done.stderr == ""
    assert metrics["tokenize_wall"]["samples"] == steps and min(steps) >= 0.01
    assert metrics["full_wall"]["samples"] == [full] and full > sum(steps)
    assert (metrics["full_wall"]["unit"], metrics["full_wall"]["status"]) == ("s", "ok")


def test_a_block_that_raises_is_not_a_sample(project):
    project.python("""
        for n in range(100):
            try:
                with WallTimeEvent("step"):
                    1 / (n % 2)
            except ZeroDivisionError:
                pass
    """)
    assert project.metrics()["step_wall"]["n"] == 50


def test_threads_lose_no_sample(project):
    project.python("""
        import sys, threading
        sys.setswitchinterval(1e-6)
        def work(thread):
            for n in range(20_000):
                with WallTimeEvent("step"):
                    pass
                if n % 10 == 0:
                    log_event_instant("mark", thread * 20_000 + n)
        threads = [threading.Thread(target=work, args=(n,)) for n in range(6)]
        [thread.start() for thread in threads]
    """)
    metrics = project.metrics()
    assert metrics["step_wall"]["n"] == 120_000
    assert sorted(metrics["mark"]["samples"]) == list(range(0, 120_000, 10))


@pytest.mark.parametrize(
    "program",
    [
        """
        import threading, time
        def work(delay, length):
            time.sleep(delay)
            with shared:
                time.sleep(length)
        threads = [threading.Thread(target=work, args=pair) for pair in [(0, 0.4), (0.3, 0.2)]]
        [thread.start() for thread in threads]
        """,
        """
        import asyncio
        async def work(delay, length):
            await asyncio.sleep(delay)
            with shared:
                await asyncio.sleep(length)
        async def main():
            await asyncio.gather(work(0, 0.4), work(0.3, 0.2))
        asyncio.run(main())
        """,
        """
        import time
        with shared:
            time.sleep(0.2)
            with shared:
                time.sleep(0.2)
        """,
    ],
    ids=["threads", "tasks", "nested"],
)
def test_one_event_object_times_overlapping_blocks_apart(project, program):
    project.python(program, prelude="from benchlog import *\nshared = WallTimeEvent('step')\n")
    short, long = sorted(project.metrics()["step_wall"]["samples"])
    assert short >= 0.2 and long >= 0.4


def test_a_decorator_times_the_whole_of_any_kind_of_function(project):
    done = project.python("""
        import asyncio, time
        @WallTimeEvent("plain")
        def countdown(n):
            "Counts down."
            time.sleep(0.02)
            return n and countdown(n - 1)
        @WallTimeEvent("coroutine")
        async def wait():
            await asyncio.sleep(0.02)
            return 7
        @WallTimeEvent("generator")
        def items():
            yield 1
            time.sleep(0.02)
        @WallTimeEvent("stream")
        async def stream():
            yield 2
            await asyncio.sleep(0.02)
        async def drain():
            return [item async for item in stream()]
        print(countdown(1), countdown.__doc__, asyncio.run(wait()), list(items()), asyncio.run(drain()))
    """)
    metrics = project.metrics()
    assert done.stdout == "0 Counts down. 7 [1] [2]\n"
    assert {name: line["n"] for name, line in metrics.items()} == {
        "plain_wall": 2,
        "coroutine_wall": 1,
        "generator_wall": 1,
        "stream_wall": 1,
    }
    assert all(min(line["samples"]) >= 0.02 for line in metrics.values())
    assert metrics["plain_wall"]["samples"][1] >= 0.04


def test_values_of_every_numeric_kind_are_kept(project):
    done = project.python(
        """
        import numpy as np
        from tinygrad import Tensor
        for value in (3, 3.5, np.float32(0.5), np.int64(7), np.array(2.0), np.array([4.0]), Tensor([6.0]), Tensor(8)):
            log_event_instant(InstantBenchEvent.GFLOPS, value)
        log_event_instant("tokens", 39.8, unit="tok/s", better="higher")
        """,
        DEV="PYTHON",
    )
    metrics = project.metrics()
    assert done.stderr == ""
    assert metrics["gflops"]["samples"] == [3, 3.5, 0.5, 7, 2, 4, 6, 8]
    logged = [metrics[name] for name in project.event_metrics()]
    assert [(line["unit"], line["better"]) for line in logged] == [("GFLOPS", "higher"), ("tok/s", "higher")]


@pytest.mark.parametrize("bad", ["float('nan')", "float('-inf')", "None", "'fast'", "[1, 2]", "10**400"])
def test_what_is_no_finite_number_is_reported_once_and_left_out(project, bad):
    done = project.python(f"for value in (1, {bad}, 2, {bad}): log_event_instant('rate', value)")
    assert "rate" in one_line(done.stderr)
    assert project.metrics()["rate"]["samples"] == [1, 2]


def test_curves_keep_nan_and_count_their_own_steps(project):
    project.python("""
        log_graph("Train", {"loss": 2.0, "accuracy": 0.1})
        write_events()
        log_graph("Train", {"loss": float("nan")})
        log_graph("Train", {"loss": float("inf")}, step=10)
        log_graph("Train", {"loss": 0.5})
    """)
    curves = project.export()[0]["curves"]
    assert [len(set(curve.pop("offsets_ns"))) for curve in curves] == [1, 4]
    assert curves == [
        {"title": "Train", "series": "accuracy", "steps": [0], "values": [0.1]},
        {"title": "Train", "series": "loss", "steps": [0, 1, 10, 11], "values": [2.0, "nan", "inf", 0.5]},
    ]


def test_clear_events_discards_only_what_was_not_yet_written(project):
    project.python("""
        log_event_instant("n", 0)
        clear_events()
        log_event_instant("n", 1)
        write_events()
        for _ in range(50):
            log_event_instant("n", 2)
            with WallTimeEvent("step"): pass
        clear_events()
        log_event_instant("n", 3)
        with WallTimeEvent("step"): pass
    """)
    metrics = project.metrics()
    assert (metrics["n"]["samples"], metrics["step_wall"]["n"]) == ([1, 3], 1)


@pytest.mark.parametrize("label", [None, ""])
def test_off_it_writes_nothing_and_holds_no_memory(project, label):
    done = project.python(
        """
        import tracemalloc
        tracemalloc.start()
        for n in range(30_000):
            with WallTimeEvent(f"step{n}") as step, KernelTimeEvent("step"):
                log_event_instant("n", n)
                log_graph("g", {"loss": n})
        write_events()
        print(tracemalloc.get_traced_memory()[0], step.time > 0, bool(BENCHMARK_LOG))
        """,
        BENCHMARK_LOG=label,
    )
    held, *rest = done.stdout.split()
    assert int(held) < 30_000 and rest == ["True", "False"] and done.stderr == ""
    assert not project.store.exists()


def test_importing_benchlog_loads_no_slow_module(project):
    code = """
        import sys
        before = set(sys.modules)
        import benchlog
        print({"typing", "dataclasses", "json", "re"} & set(sys.modules) - before)
    """
    assert project.python(code, prelude="").stdout == "set()\n"


def test_recording_adds_no_thread_handler_socket_or_heavy_import(project, influx):
    done = project.python(
        """
        import json, os, signal, sys
        handlers = lambda: [str(signal.getsignal(number)) for number in signal.valid_signals()]
        before, sockets = (handlers(), sys.excepthook), []
        sys.addaudithook(lambda event, _: sockets.append(event) if event.startswith("socket.") else None)
        from benchlog import *
        for _ in range(10_000):
            with WallTimeEvent("step"): log_event_instant("n", 1)
        heavy = {"tinygrad", "numpy", "pyarrow", "influxdb_client_3", "sqlite3", "yaml"} & set(sys.modules)
        same = before == (handlers(), sys.excepthook)
        print(json.dumps([len(os.listdir("/proc/self/task")), same, sockets, list(heavy)]))
        """,
        prelude="",
        **influx.env,
    )
    assert json.loads(done.stdout) == [1, True, [], []]
    assert len(influx.values("bench", "step_wall")) == 10_000


def test_without_tinygrad_kernel_time_is_absent_and_said_to_be(project):
    done = project.python("""
        for _ in range(2):
            with WallTimeEvent("step", sync=True), KernelTimeEvent("step") as kernels: pass
        print(kernels.time)
    """)
    assert "step_kernel is absent" in one_line(done.stderr)
    assert list(project.metrics()) == ["step_wall"] and done.stdout == "nan\n"


def test_tinyboard_turns_recording_on(project):
    project.python("log_event_instant('n', 1)", BENCHMARK_LOG=None, TINYBOARD="1")
    project.python("log_event_instant('n', 1)", BENCHMARK_LOG=None, TINYBOARD="1", TINYBOARD_NAME="named")
    assert [line["benchmark"] for line in project.export()] == ["script1", "named"]


def test_a_closed_standard_error_and_a_changed_directory_break_nothing(project):
    project.python("""
        import os, sys
        sys.stderr.close()
        os.chdir("/")
        log_event_instant("n", float("nan"))
        log_event_instant("n", 1)
    """)
    assert project.metrics()["n"]["samples"] == [1]


def test_hooks_start_stop_and_cancel_a_block(project):
    done = project.python("""
        step = WallTimeEvent("step")
        step.start()
        print(step.stop())
        step.start()
        step.cancel()
        step.cancel()
        step.start().start()
        print(step.stop(), step.stop(), step.stop())
    """)
    *seconds, unstarted = done.stdout.split()
    assert project.metrics()["step_wall"]["samples"] == list(map(float, seconds))
    assert unstarted == "nan" and "no start()" in one_line(done.stderr)


def test_a_sweep_by_arguments_names_its_runs_by_their_knobs(project):
    project.commit()
    command = project.script("""
        import sys
        set_knob("batch.size", int(sys.argv[1]))
        set_knob("LR", 0.1)
        set_knob("api_key", "abcdef123456")
        with WallTimeEvent("step"): pass
    """)
    for size in ("1", "8"):
        assert "looks like a secret" in one_line(project.execute([*command, size], LR="5").stderr)
    assert [line["knobs"] for line in project.export()] == [{"LR": "0.1", "batch_size": size} for size in "18"]
    assert {result["benchmark"] for result in project.json("check", "--no-confirm")["results"]} == {
        "bench[batch_size=1]",
        "bench[batch_size=8]",
    }


def test_a_knob_that_changes_between_samples_is_reported_and_a_new_run_starts_with_none(project):
    done = project.python("""
        for size in (1, 2, 1):
            set_knob("size", size)
            with WallTimeEvent("step"): pass
        new_run()
        with WallTimeEvent("step"): pass
    """)
    assert "new_run()" in one_line(done.stderr)
    assert [line.get("knobs", {}) for line in project.export()] == [{"size": "1"}, {}]
