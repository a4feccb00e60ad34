"""Puts benchlog in the place of pytest-benchmark and pytest-codspeed, whether they are installed or not."""

import argparse
import importlib.util
import sys
from types import ModuleType
from typing import Any

import pytest

from benchlog.errors import BenchlogError
from benchlog.pytest_plugin.fixture import BenchmarkFixture
from benchlog.pytest_plugin.session import Session

_OTHER_PLUGINS = ("benchmark", "pytest_benchmark.plugin", "codspeed", "pytest_codspeed.plugin")
_BENCHMARK_FLAGS = "only skip enable disable disable-gc autosave save-data verbose quiet"
_BENCHMARK_OPTIONS = (
    "min-time max-time min-rounds timer calibration-precision warmup warmup-iterations save json compare compare-fail "
    "cprofile cprofile-loops cprofile-top cprofile-dump time-unit storage netrc sort group-by columns name histogram "
    "precision confidence"
)
_CODSPEED_OPTIONS = "mode warmup-time max-time max-rounds"
_ACCEPTED = "accepted in place of the plugin that has it"


class _Hooks:
    """Declares pytest-benchmark's hooks, which a conftest.py may implement."""

    def pytest_benchmark_scale_unit(
        self, config: Any, unit: Any, benchmarks: Any, best: Any, worst: Any, sort: Any
    ) -> None: ...
    def pytest_benchmark_generate_machine_info(self, config: Any) -> None: ...
    def pytest_benchmark_update_machine_info(self, config: Any, machine_info: Any) -> None: ...
    def pytest_benchmark_generate_commit_info(self, config: Any) -> None: ...
    def pytest_benchmark_update_commit_info(self, config: Any, commit_info: Any) -> None: ...
    def pytest_benchmark_group_stats(self, config: Any, benchmarks: Any, group_by: Any) -> None: ...
    def pytest_benchmark_generate_json(
        self, config: Any, benchmarks: Any, include_data: Any, machine_info: Any, commit_info: Any
    ) -> None: ...
    def pytest_benchmark_update_json(self, config: Any, benchmarks: Any, output_json: Any) -> None: ...
    def pytest_benchmark_compare_machine_info(
        self, config: Any, benchmarksession: Any, machine_info: Any, compared_benchmark: Any
    ) -> None: ...


def take_over(plugins: pytest.PytestPluginManager, parser: pytest.Parser) -> None:
    loaded = [name for name in _OTHER_PLUGINS if plugins.has_plugin(name)]
    for name in loaded:
        plugins.unregister(name=name)  # The options and hooks that it has declared stay.
    if not any("benchmark" in name for name in loaded):
        plugins.add_hookspecs(_Hooks)
        for name in _BENCHMARK_FLAGS.split():
            parser.addoption(f"--benchmark-{name}", action="store_true", help=_ACCEPTED)
        for name in _BENCHMARK_OPTIONS.split():
            parser.addoption(f"--benchmark-{name}", nargs="?", help=_ACCEPTED)
    if not any("codspeed" in name for name in loaded):
        parser.addoption("--codspeed", action="store_true", help=_ACCEPTED)
        for name in _CODSPEED_OPTIONS.split():
            parser.addoption(f"--codspeed-{name}", nargs="?", help=_ACCEPTED)
    names = ["--benchlog-count"] if plugins.has_plugin("repeat") else ["--benchlog-count", "--count"]
    parser.addoption(*names, dest="benchlog_count", action="store_true", help="count instructions in place of time")
    parser.addoption("--benchlog-budget", type=_duration, metavar="TIME", help="the longest that confirming takes")
    parser.addoption("--benchlog-base", default="", metavar="REF", help="the ref or commit to judge against")
    _stand_in("pytest_benchmark", "fixture", "plugin")
    _stand_in("pytest_codspeed", "plugin")
    # Under pytest-benchmark's name, for each conftest.py that defines a dummy fixture unless it finds that.
    plugins.register(Session(), None if plugins.is_blocked("benchmark") else "benchmark")


def _duration(text: str) -> float:
    from benchlog.api import arguments

    try:
        return arguments.duration(text)
    except BenchlogError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _stand_in(package: str, *modules: str) -> None:
    """Provide another plugin's package if it is not installed.

    Tests import the fixture's class for their annotations, and skip themselves if the package is missing.
    """
    if package not in sys.modules and importlib.util.find_spec(package) is None:
        for name in (package, *(f"{package}.{module}" for module in modules)):
            sys.modules[name] = module = ModuleType(name)
            vars(module)["BenchmarkFixture"] = BenchmarkFixture
            vars(sys.modules[package])[name.rpartition(".")[2]] = module
