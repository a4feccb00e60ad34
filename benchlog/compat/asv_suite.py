"""Goes through an asv suite, with a process for each round of each benchmark and set of parameters.

It runs inside a side. `asv_project.py` has the command, and asv-runner the conventions.
"""

import argparse
import hashlib
import io
import json
import os
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from asv_runner import discovery

from benchlog.compat import asv_benchmark
from benchlog.compat.asv_benchmark import CACHE_FILE, DONE, SKIPPED
from benchlog.model import asv_names
from benchlog.model.text import matches
from benchlog.record.call_timer import TEST_TIME
from benchlog.record.journal.open_run import TestStatus
from benchlog.record.recorder import recorder

_PATIENCE_IN_PAIR = 3  # A side also waits for the other's turns.


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--timeout", type=float, required=True)
    parser.add_argument("--spawn", action="store_true")
    parser.add_argument("folder")
    parser.add_argument("patterns", nargs="*")
    arguments = parser.parse_args()
    root = os.path.abspath(os.path.join(os.environ["ASV_CONF_DIR"], arguments.folder))
    if not os.path.isdir(root):
        sys.exit(f"the suite's folder {arguments.folder} does not exist; check benchmark_dir")
    os.chdir(os.environ["ASV_CONF_DIR"])
    if recorder.turns_address:
        import_module("benchlog.record.turn_client")  # Or each child would.
    # `check` and `bisect` name the benchmarks in question.
    only = set(json.loads(os.environ.get("BENCHLOG_ONLY") or "[]"))
    benchmarks = _named(root, only) if only else _all(root)
    found = {benchmark.name: benchmark for benchmark in benchmarks}
    runner, count = _Runner(root, arguments.timeout, arguments.spawn), 0
    for _, benchmark in sorted(found.items()):
        for name in asv_benchmark.names_of(benchmark):
            is_wanted = name in only if only else _is_selected(name, benchmark.name, arguments.patterns)
            if is_wanted:
                runner.run(name, benchmark)
                count += 1
    if not count and not only and not recorder.run(asv_names.IMPORT):
        cure = f"--only takes names such as {min(found)}" if found else "name one like time_something"
        sys.exit(f"the suite has no benchmark {' or '.join(arguments.patterns)}; {cure}")


def _is_selected(name: str, without_parameters: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(matches(name, each) or matches(without_parameters, each) for each in patterns)


def _all(root: str) -> Iterator[Any]:
    """Yield the suite's benchmarks. A module that cannot be imported is a failed run, and costs the others nothing."""
    try:
        discovery.list_benchmarks(root, io.StringIO())  # It also makes the suite importable.
    except Exception:
        traceback.print_exc()
        _note(asv_names.IMPORT, "", "failed")
    yield from discovery.disc_benchmarks(root, ignore_import_errors=True)


def _named(root: str, names: set[str]) -> Iterator[Any]:
    """Yield the benchmarks of these names, importing only their modules."""
    for function in {name.partition("(")[0] for name in names}:
        try:
            yield discovery.get_benchmark_from_name(root, function)
        except Exception:
            traceback.print_exc()
            for name in names:
                if name.partition("(")[0] == function:
                    _note(name, "", "failed")


def _note(name: str, version: str, status: TestStatus) -> None:
    if run := recorder.run(name, create=True):
        run.note_dependencies({asv_names.VERSION: asv_names.short_version(version)})
        run.note_test(status, {})


class _Runner:
    def __init__(self, root: str, timeout: float, spawns: bool) -> None:
        self._root, self._timeout = root, timeout
        self._forks = not spawns and _is_forking_safe()
        self._broken_caches: set[str] = set()

    def run(self, name: str, benchmark: Any) -> None:
        print(name, flush=True)
        _note(name, benchmark.version, "interrupted")
        _note(name, benchmark.version, self._measure(name, benchmark))

    def _measure(self, name: str, benchmark: Any) -> TestStatus:
        rounds = 1 if TEST_TIME in os.environ else max(getattr(benchmark, "rounds", 1), 1)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            folder = self._cache_folder(benchmark) if benchmark.setup_cache_key else empty
            if not folder:
                return "failed"
            for _ in range(rounds):
                ending = self._in_child(benchmark, asv_benchmark.MEASURE, name, folder, benchmark.timeout)
                if ending != DONE:
                    return "discarded" if ending == SKIPPED else "failed"
        return "ok"

    def _cache_folder(self, benchmark: Any) -> str:
        """Return the folder in which setup_cache has run, or "" if it fails. It lasts as long as the side does."""
        key = benchmark.setup_cache_key
        folder = Path(os.environ["ASV_ENV_DIR"], "setup_cache", hashlib.sha256(key.encode()).hexdigest()[:16])
        if not (folder / CACHE_FILE).exists() and key not in self._broken_caches:
            folder.mkdir(parents=True, exist_ok=True)
            timeout = benchmark.setup_cache_timeout or benchmark.timeout
            if self._in_child(benchmark, asv_benchmark.SETUP_CACHE, "", str(folder), timeout) != DONE:
                self._broken_caches.add(key)
        return "" if key in self._broken_caches else str(folder)

    def _in_child(self, benchmark: Any, job: str, name: str, folder: str, timeout: float | None) -> int:
        seconds = (timeout or self._timeout) * (_PATIENCE_IN_PAIR if recorder.turns_address else 1)
        # A peak of memory is that of the whole process, which must then have imported only the benchmark's module.
        if self._forks and asv_names.kind_of(benchmark.name) != "peakmem":
            return _run_in_child(lambda: asv_benchmark.run(benchmark, job, name), folder, seconds)
        command = [sys.executable, "-P", "-m", asv_benchmark.__name__, self._root, benchmark.name, job, name]
        # A shell starts it, or it would inherit this process's peak of memory.
        in_shell = ["sh", "-c", '"$@"; exit $?', "sh", *command]
        return _run_in_child(lambda: os.execv("/bin/sh", in_shell), folder, seconds)


def _run_in_child(work: Callable[[], int], folder: str, timeout: float) -> int:
    """Return the status that `work` returns, or another if it raises, crashes or takes too long."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads, on Python 3.12.
        child = os.fork()
    if not child:
        os.setpgid(0, 0)
        os.chdir(folder)
        asv_benchmark.leave(work)

    def stop(*_: object) -> None:
        print(f"It timed out after {timeout:g} s.", file=sys.stderr)
        _kill_group(child)

    earlier = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, earlier)
    _kill_group(child)  # What it has left running would slow the next one.
    return status


def _is_forking_safe() -> bool:
    """Say whether the suite's imports have left no threads, whose locks and pools a forked child could not use."""
    if sys.platform != "linux":
        return False
    _run_in_child(
        lambda: 0, os.curdir, 10
    )  # A library that is ready for forks, such as OpenBLAS, ends its threads at one.
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((thread / "comm").read_text())
    return sum(not name.startswith("jemalloc") for name in names) == 1


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    main()
