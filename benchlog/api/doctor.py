"""The checks of `benchlog doctor`. Each uses the real part, and none leaves a run behind."""

import contextlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchlog.api import push_and_pull
from benchlog.config import config_loader
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.influx import layout, line_names, server_settings
from benchlog.influx.client import TABLE_ADVICE
from benchlog.influx.push import rejection_message
from benchlog.model.metric_names import COMPILE, LOWER, SCHEDULE
from benchlog.model.runs import Run
from benchlog.model.text import counted
from benchlog.process import instruction_counts
from benchlog.record.journal import folders, process_tree
from benchlog.record.run_identity import identify
from benchlog.store import outbox, run_reader
from benchlog.store.database import cell, open_store, put_fact, transaction
from benchlog.workspace import Workspace

_TRIAL = "import benchlog\nwith benchlog.WallTimeEvent('trial'): pass"
_TINYGRAD_TRIAL = """import benchlog
from tinygrad import Device, Tensor
with benchlog.KernelTimeEvent('trial'): (Tensor.ones(64).contiguous() + 1).realize()"""
_MANY_TABLES = 400
_PROBE = f"{line_names.SUMMARY}_doctor"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "FIX"]
    check: str
    message: str

    @property
    def exit_status(self) -> int:
        if self.level != "FIX":
            return 0
        return 1 if self.check == "delivery" else 2


def findings() -> Iterator[Finding]:
    checks = {
        "config": _config,
        "name": _name,
        "identity": _identity,
        "recording": _recording,
        "tinygrad": _tinygrad,
        "counting": _counting,
        "store": _store,
        "influxdb": _influxdb,
    }
    for name, check in checks.items():
        try:
            yield from check()
        except BenchlogError as error:
            yield Finding("FIX", name, str(error))


def _config() -> Iterator[Finding]:
    has_settings = Workspace.find().config != Config()
    yield Finding("ok", "config", f"{config_loader.FILE_NAME} is valid." if has_settings else "the defaults apply.")


def _name() -> Iterator[Finding]:
    if name := os.environ.get("BENCHMARK_LOG", "").strip():
        yield Finding("ok", "name", f'BENCHMARK_LOG is "{name}".')
    else:
        yield Finding("note", "name", "BENCHMARK_LOG is not set here; a program records only where it is.")


def _identity() -> Iterator[Finding]:
    identity = identify(folders.repository_root())
    if identity["commit"]:
        where = f"{identity['ref'] or 'no ref'} at {identity['commit'][:8]}{' (dirty)' * identity['dirty']}"
        yield Finding("ok", "identity", f"{where}, on the machine {identity['machine']}.")
    else:
        cure = "work in a repository that git trusts (see safe.directory), or set GITHUB_SHA"
        yield Finding("note", "identity", f"runs get no commit; {cure}. The machine is {identity['machine']}.")


def _recording() -> Iterator[Finding]:
    _trial(_TRIAL)
    yield Finding("ok", "recording", "a trial program's sample reached a store.")


def _tinygrad() -> Iterator[Finding]:
    if importlib.util.find_spec("tinygrad") is None:
        yield Finding("note", "tinygrad", "not installed; only KernelTimeEvent and sync=True need it.")
        return
    try:
        yield Finding("ok", "tinygrad", _tier(_trial(_TINYGRAD_TRIAL)))
    except BenchlogError as error:
        has_compiler = shutil.which(os.environ.get("CC", "clang"))
        hint = "" if has_compiler else " Its CPU backend needs clang; install it, or set CC."
        yield Finding("note", "tinygrad", f"{error}{hint}")


def _tier(run: Run) -> str:
    names = {metric.name for metric in run.metrics}
    unseen = "".join(f" {name} cannot be timed." for name in (SCHEDULE, LOWER, COMPILE) if name not in names)
    if run.kernel_tables:
        return f'kernels can be timed on {run.device} in the tier "hooks", which sees each kernel.{unseen}'
    return f'kernels can be timed on {run.device} only in the tier "counters", with no table; upgrade benchlog.{unseen}'


def _counting() -> Iterator[Finding]:
    try:
        yield Finding("ok", "counting", f"--count uses {instruction_counts.tool()}.")
    except BenchlogError as error:
        yield Finding("note", "counting", str(error))


def _trial(program: str) -> Run:
    """Record into a scratch store."""
    env = {name: value for name, value in os.environ.items() if name not in ("INFLUXDB_HOST", process_tree.VARIABLE)}
    with tempfile.TemporaryDirectory() as folder:
        env |= {"BENCHMARK_LOG": "doctor", "BENCHLOG_DIR": folder}
        try:
            done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, timeout=60)
        except subprocess.TimeoutExpired:
            raise BenchlogError("a trial program hung for 60 s; check the device.") from None
        with open_store(Path(folder)) as store:
            for run in run_reader.find(store, run_reader.Selection()):
                if any(metric.event == "trial" for metric in run.metrics):
                    return run
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise BenchlogError(f"a trial program recorded nothing ({last_line}).")


def _store() -> Iterator[Finding]:
    root = folders.repository_root()
    workspace = Workspace(Path(root), Path(folders.store_folder(os.environ, root)), Config(), Path())
    with contextlib.suppress(BenchlogError):  # The check of the config has reported it.
        workspace = Workspace.find()
    with workspace.writing() as store:
        with transaction(store):
            put_fact(store, "checked", time.time())
        if (verdict := cell(store, "PRAGMA quick_check(1)")) != "ok":
            raise BenchlogError(f'{workspace.folder} is damaged ({verdict}); move it away and run "benchlog pull".')
        runs, waiting = run_reader.count(store, run_reader.Selection()), outbox.count_waiting(store)
        rejected, reason = outbox.rejections(store)
        benchmarks = cell(store, "SELECT count(DISTINCT benchmark) FROM runs")
    free = shutil.disk_usage(workspace.folder).free / 1e9
    yield Finding("ok", "store", f"{workspace.folder} holds {counted(runs, 'run')}, with {free:.1f} GB free.")
    for damaged in (path for folder in workspace.journal_folders() for path in folder.glob("*.damaged")):
        yield Finding("note", "store", f"{damaged} was damaged, and its sound samples are stored; delete it.")
    if benchmarks > _MANY_TABLES and (server := server_settings.from_environment(os.environ)) and server.pushes_samples:
        limits = "InfluxDB Cloud Serverless allows 500 tables, and InfluxDB 3 Core 2,000"
        yield Finding("note", "store", f"it has {benchmarks:,} benchmarks. {limits}; {TABLE_ADVICE}.")
    if waiting and os.environ.get("INFLUXDB_HOST"):
        yield Finding("FIX", "delivery", f'InfluxDB lacks {counted(waiting, "run")}; run "benchlog push".')
    if rejected:
        yield Finding("FIX", "delivery", rejection_message(rejected, reason))


def _influxdb() -> Iterator[Finding]:
    if server_settings.from_environment(os.environ) is None:
        yield Finding("note", "influxdb", "INFLUXDB_HOST is not set, so runs stay in the local store.")
        return
    server, now = push_and_pull.connect(), time.time_ns()
    # One point a day, overwritten by each check, in a measurement that no dashboard reads.
    server.write([layout.line(_PROBE, {}, {"checked": now}, now - now % (86400 * 10**9))])
    yield Finding("ok", "influxdb", f'{server.settings.address} took a point into "{server.settings.database}".')
    if not server.query(f'SELECT "checked" FROM "{_PROBE}" WHERE time > now() - 2d'):
        raise BenchlogError("the point cannot be read back; check that /query reaches the same database.")
    yield Finding("ok", "influxdb", "it can be read back, as pull and Grafana need.")
