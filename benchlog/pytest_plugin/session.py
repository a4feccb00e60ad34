"""The hooks of a session with `--benchlog`: each test records under its own name, and ends with its own status."""

import functools
import inspect
import json
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from benchlog.model import secrets
from benchlog.model.metric_names import SUMMED
from benchlog.model.pytest_names import OF_IMPORT, PACKAGE
from benchlog.pytest_plugin import import_costs, stats
from benchlog.pytest_plugin.benchmark_names import Names
from benchlog.pytest_plugin.fixture import BenchmarkFixture
from benchlog.pytest_plugin.round_settings import MARKERS, ignored_options, refused_options
from benchlog.record import clock
from benchlog.record.call_timer import TEST_TIME
from benchlog.record.journal.open_run import OpenRun, TestStatus
from benchlog.record.recorder import recorder

_FIXTURE = pytest.StashKey[BenchmarkFixture]()
_OUTCOMES = pytest.StashKey[set[str]]()
_LONGEST_REMARK = 200


class Session:
    def __init__(self) -> None:
        self._started, self._test = clock.now(), ""
        # `check` and `bisect` name the tests in question.
        self._only: set[str] = set(json.loads(os.environ.get("BENCHLOG_ONLY") or "[]"))
        self._names = Names(self._only)
        imports = [name.removeprefix(OF_IMPORT) for name in self._only if name.startswith(OF_IMPORT)]
        self._modules = [name.partition("[")[0] for name in imports]
        """Those whose import is in question."""
        self._has_recorded = False
        self._entries: dict[str, str] = {}
        """For the file of `--benchmark-json`: each test's entry as JSON, by its node id."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int | None:
        """Run the session with recording on.

        What is recorded outside any test goes under BENCHMARK_LOG or "pytest". Workers join by that name.
        """
        if refused := refused_options(config):
            cure = "leave it out, and gate with --benchlog-confirm or write a file with --benchmark-json"
            raise pytest.UsageError(f"with --benchlog, {refused[0]} cannot be obeyed; {cure}.")
        recorder.relabel(recorder.label or "pytest")
        recorder.on_new_run = self._on_new_run
        if self._only or TEST_TIME in os.environ:
            # One process goes through the tests of a side, and it leaves the user's report alone.
            vars(config.option).update(numprocesses=0, dist="no", tx=[], xmlpath=None, benchmark_json=None)
        if self._only:  # One broken test must not cost the others their verdicts.
            vars(config.option).update(continue_on_collection_errors=True, maxfail=0)
        is_profiling = os.environ.get("BENCHLOG_PROFILE", "") not in ("", "0", "1")
        if not config.option.benchlog_count or "BENCHLOG_COUNTING" in os.environ or is_profiling:
            return None
        from benchlog.pytest_plugin import first_process

        return first_process.count(self._started, config)

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in MARKERS:
            config.addinivalue_line("markers", f"{name}: a benchmark; the whole test, unless it uses the fixture")

    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """Skip the files that have no test in question."""
        if not self._only or self._names.renamed or not collection_path.is_file() or collection_path.stem == "__init__":
            return None
        if not all(map(import_costs.can_find, self._modules)):  # Collecting a test puts its folder on the path.
            return None
        return None if any(Path(name.partition("::")[0]).name == collection_path.name for name in self._only) else True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> Iterator[None]:
        """Keep the tests that are wanted. A side runs those that it is asked for, whatever their shard."""
        collected = list(items)
        yield
        if self._only:
            items[:] = [item for item in collected if self._names.is_asked_for(self._names.of(item))]
        elif config.option.benchmark_only or config.option.codspeed:
            config.hook.pytest_deselected(items=[item for item in items if not _is_benchmark(item)])
            items[:] = filter(_is_benchmark, items)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Record a failed run of each test in question that cannot be collected, or it would seem not to exist."""
        if not report.failed:
            return
        start = "" if report.nodeid == "." else report.nodeid
        for name in self._only:
            if name.startswith(OF_IMPORT):
                continue
            if (name.startswith(start) or f"/{start}" in name) and (run := recorder.run(name, create=True)):
                run.note_test("failed", {})

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        return _fixture_of(request.node)

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        return _fixture_of(request.node)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Measure the imports after the tests, which show what the project's modules are. One worker of xdist does."""
        result = yield
        if "BENCHLOG_COUNTING" in os.environ:
            return result
        modules = list(filter(import_costs.can_find, sorted(self._modules)))
        worker = getattr(session.config, "workerinput", {}).get("workerid", "gw0")
        if not self._only and self._has_recorded and worker == "gw0":
            modules = import_costs.of_project({item.path.resolve() for item in session.items})
        outside = recorder.label
        for module in modules:
            recorder.relabel(OF_IMPORT + module)
            try:
                import_costs.record(module)
                if run := recorder.run(recorder.label):
                    run.note_test("ok", {})
            finally:
                recorder.relabel(outside)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        outside, item.stash[_OUTCOMES] = recorder.label, set()
        recorder.relabel(self._names.of(item))
        self._test = recorder.label
        try:
            result = yield
            self._end_test(item)
            return result
        finally:
            self._test = ""
            recorder.relabel(outside)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Forget a test's earlier attempt, when a plugin runs it again."""
        if item.stash.get(_OUTCOMES, None):
            item.stash[_OUTCOMES] = set()
            if run := recorder.run(self._test):
                run.note_new_attempt()

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """Call a test. pytest-codspeed times the whole of a test that has the marker and not the fixture."""
        test = pyfuncitem.obj
        if _is_benchmark(pyfuncitem) and not _has_fixture(pyfuncitem):
            pyfuncitem.obj = _timed_whole(test, _fixture_of(pyfuncitem))
        try:
            result = yield
        finally:
            pyfuncitem.obj = test
        if _FIXTURE in pyfuncitem.stash and pyfuncitem.stash[_FIXTURE].was_not_awaited:
            pytest.fail("nothing was measured; inside an event loop, write: await benchmark(function)", pytrace=False)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        item.stash.setdefault(_OUTCOMES, set()).add(report.outcome)
        fixture = item.stash.get(_FIXTURE, None)
        if report.when == "call" and item.config.option.benchmark_json and fixture and fixture.stats:
            # On the report, which xdist brings from a worker.
            vars(report)["benchlog_entry"] = stats.as_text(fixture.stats.as_dict()) if report.passed else ""
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if entry := getattr(report, "benchlog_entry", ""):
            self._entries[report.nodeid] = entry

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        # An earlier commit may not have a test, or fail it. That test's own run says so.
        if self._only and exitstatus in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.TESTS_FAILED):
            session.exitstatus = pytest.ExitCode.OK
        if session.config.option.benchmark_json and not hasattr(session.config, "workerinput"):
            # What is timed while instructions are counted is far slower than it really is.
            entries = () if "BENCHLOG_COUNTING" in os.environ else self._entries.values()
            stats.write_json(session.config, list(map(json.loads, entries)))

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        lines = []
        if ignored := ignored_options(config):
            lines.append(f"Warning: with --benchlog, these options have no effect: {', '.join(ignored)}.")
        if config.pluginmanager.has_plugin("dsession") and "BENCHLOG_COUNTING" not in os.environ:
            lines.append("Warning: xdist ran tests in parallel, which makes their times noisy. Use -n 0, or --count.")
        if recorder.tree and recorder.tree.is_root_process():
            from benchlog.pytest_plugin import first_process

            was_interrupted = self._session.exitstatus == pytest.ExitCode.INTERRUPTED
            words, status = first_process.summary(self._started, config, was_cut_short=was_interrupted)
            lines.append(words)
            self._session.exitstatus = self._session.exitstatus or status
        if lines:
            terminalreporter.section("benchlog")
            terminalreporter.line("\n".join(lines))

    def _on_new_run(self, run: OpenRun) -> None:
        if run.benchmark == self._test:
            run.note_test("interrupted", {})

    def _end_test(self, item: pytest.Item) -> None:
        outcomes, fixture = item.stash[_OUTCOMES], item.stash.get(_FIXTURE, None)
        status: TestStatus = "ok"
        if "failed" in outcomes:
            status = "failed"
        elif "skipped" in outcomes:
            status = "discarded"
        # A compiler's total depends on how often the calibration has called the function, and on the tests before.
        recorder.drop_totals(SUMMED)
        if run := recorder.run(self._test, create=status == "failed" and _is_benchmark(item)):
            remarks = {f"extra_info.{key}": value for key, value in fixture.extra_info.items()} if fixture else {}
            remarks |= {"group": fixture.group} if fixture and fixture.group else {}
            texts = {f"pytest.{key}": secrets.hide(str(value), os.environ) for key, value in remarks.items()}
            knobs = {key: text[:_LONGEST_REMARK] for key, text in texts.items()}
            if package := self._names.package_with_history(item):
                knobs[PACKAGE] = package
            run.note_test(status, knobs)
            self._has_recorded = True


def _has_fixture(item: pytest.Item) -> bool:
    return any(name in MARKERS for name in getattr(item, "fixturenames", ()))


def _is_benchmark(item: pytest.Item) -> bool:
    return _has_fixture(item) or any(item.get_closest_marker(name) for name in MARKERS)


def _fixture_of(item: pytest.Item) -> BenchmarkFixture:
    item.stash[_FIXTURE] = fixture = BenchmarkFixture(item)
    return fixture


def _timed_whole(test: Any, fixture: BenchmarkFixture) -> Any:
    def timed(*args: Any, **kwargs: Any) -> Any:
        return fixture(test, *args, **kwargs)

    async def timed_async(*args: Any, **kwargs: Any) -> Any:
        return await fixture(test, *args, **kwargs)

    return functools.wraps(test)(timed_async if inspect.iscoroutinefunction(test) else timed)
