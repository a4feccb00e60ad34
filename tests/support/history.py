"""A small team's history with known values, which the library writes to InfluxDB for the dashboards' tests."""

import time

from benchlog.influx import server_settings, verdicts
from benchlog.influx.client import Server
from benchlog.influx.push import push
from benchlog.model.http import Deadline
from benchlog.model.kernels import Kernel, KernelTable
from benchlog.model.runs import MACHINE, Curve, Metric, RawMetric, Run
from benchlog.model.verdicts import Base, Check, Result
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer

AWKWARD = 'llama 7B "q4"/it\'s[BEAM=2]'
DIGITS = "1234567890" * 4
REPOSITORY_URL = "https://example.invalid/team/model"
HOUR = 3600
START = int(time.time()) - 24 * HOUR
STEPS = {  # Each series' step time at the commits 0 to 11.
    ("gpt2", "CPU", "box-a"): [0.2 + 0.001 * (n % 3) for n in range(11)] + [0.3],
    ("gpt2", "CPU", "box-b"): [0.4 - 0.01 * n for n in range(12)],
    ("gpt2", "AMD", "box-a"): [0.00002 + 0.0000001 * (n % 2) for n in range(12)],
    (AWKWARD, "CPU", "box-a"): [1.5] * 11 + [1.0],
}


def commit(n):
    return DIGITS if n == 11 else f"c{n:02}".ljust(40, "e")


def run(benchmark, device, machine, n, step, **fields):
    metrics = (
        RawMetric("step_wall", [step + 5, *(step * share for share in (0.99, 1, 1, 1, 1.01))]),
        RawMetric("step_kernel", [step / 2] * 3),
        RawMetric("load_weights_wall", [2.0 + n]),
        RawMetric("gflops", [10 / step], "GFLOPS", "higher"),
    )
    known = {"commit": commit(n), "ref": "main", "run": str(100 + n), "commit_time": START + n * HOUR}
    known |= {"id": f"{len(benchmark)}-{device}-{machine}-{n}", "time": START + n * HOUR + 60}
    known |= {"knobs": {"BEAM": "2"}, "versions": {"tinygrad": "0.14.0"}, "repository": REPOSITORY_URL}
    kernels = (
        Kernel("a", "E_4", "compute", 3, step * 0.3, 0, 6e6),
        Kernel("b", "r_8", "compute", 6, step * 1.2, 6e9, 0),
    )
    known["kernel_tables"] = (KernelTable("step", 3, kernels),)
    if benchmark == AWKWARD:
        metrics += (Metric("command_wall", 30.0),) * (n == 11)
        use = {"CPU": [20, 90], "NVIDIA 0": [0, 99]}
        known["curves"] = tuple(Curve(f"{MACHINE}use (%)", part, [0, 15], values) for part, values in use.items())
    return Run(benchmark=benchmark, device=device, machine=machine, metrics=metrics, **known | fields)


def runs():
    for series, steps in STEPS.items():
        for n, step in enumerate(steps):
            # Commit 3 was measured last, and belongs at its place all the same.
            yield run(*series, n, step, **({"time": START + 20 * HOUR} if n == 3 else {}))
    yield run("gpt2", "CPU", "box-a", 5, 99.0, id="failed", status="failed")
    yield run("gpt2", "CPU", "box-a", 13, 0.1, id="branch", ref="fix/a b")
    yield run("new", "CPU", "box-a", 13, 0.5, id="new", ref="fix/a b")
    for n in range(3):
        yield run("local", "CPU", "laptop", n, 1.0 + n, run="")


def write(influx, runs):
    with open_store(None) as store:
        run_writer.add_all(store, runs)
        assert push(store, server_settings.required(influx.env), Deadline(600)).problem == ""
    return influx


def result(benchmark, verdict, metric="step_wall", **fields):
    figures = {} if verdict == "missing" else {"value": 0.3, "baseline": 0.2, "change": 0.5, "unit": "s"}
    return Result(benchmark, metric, "CPU", "box", verdict, **figures | fields)


def check(influx, ref, n, *results):
    """Deliver these verdicts on the commit `n`."""
    time.sleep(0.002)  # Checks are told apart to the millisecond.
    server = Server(server_settings.required(influx.env), Deadline(600))
    origin = verdicts.Origin(ref, START + n * HOUR, REPOSITORY_URL)
    verdicts.write(server, Check(list(results), commit(n), Base("main", commit(n - 1))), origin)
