"""How long and how often a test's function is called, from the other plugins' options and markers."""

import functools
import math
import os
import pkgutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from benchlog.record.call_timer import TEST_TIME, Settings
from benchlog.record.clock import perf_counter
from benchlog.record.journal import folders

MARKERS = ("benchmark", "codspeed_benchmark")
_OBEYED = "only enable json min-time max-time min-rounds max-rounds warmup warmup-time disable-gc timer"
# A job would go on as if it had its gate or its files. The other options only change what the plugins print or skip.
_REFUSED = "compare-fail save autosave save-data histogram cprofile cprofile-dump"
_THEIR_MAX_TIME, _CODSPEEDS_MAX_TIME = 1.0, 3.0


def ignored_options(config: pytest.Config) -> list[str]:
    """List the other plugins' options that were given, and that have no effect under benchlog."""
    words = [*config.getini("addopts"), *os.environ.get("PYTEST_ADDOPTS", "").split(), *config.invocation_params.args]
    given = {str(word).partition("=")[0] for word in words if str(word).startswith(("--benchmark-", "--codspeed-"))}
    return sorted(option for option in given if option.split("-", 3)[3] not in _OBEYED.split())


def refused_options(config: pytest.Config) -> list[str]:
    return [option for option in ignored_options(config) if option.split("-", 3)[3] in _REFUSED.split()]


def of_test(item: pytest.Item) -> Settings:
    """Return a test's settings. The nearest marker outranks the others, and all outrank the command line."""
    options = vars(item.config.option)
    given: dict[str, Any] = {
        name.partition("_")[2]: value
        for name, value in options.items()
        if name.startswith(("benchmark_", "codspeed_")) and value is not None
    }
    if float(given.get("max_time", 0)) == _THEIR_MAX_TIME:  # pytest-benchmark's default cannot be told from a choice.
        del given["max_time"]
    for marker in reversed([marker for marker in item.iter_markers() if marker.name in MARKERS]):
        given |= {name: value for name, value in marker.kwargs.items() if value is not None}
    usual = Settings()
    max_time, timer = float(given.get("max_time", usual.max_time)), given.get("timer", usual.timer)
    is_codspeeds = "benchmark" not in getattr(item, "fixturenames", ())
    min_rounds = int(given.get("min_rounds", usual.min_rounds))
    max_rounds = int(given.get("max_rounds", max(usual.max_rounds, min_rounds)))
    warms_up = str(given.get("warmup")).lower() in ("true", "on", "yes", "1")
    settings = Settings(
        # With a longer time, the rounds get longer and not more.
        min_time=max(float(given.get("min_time", 0)), usual.min_time * max(max_time / usual.max_time, 1)),
        max_time=max_time,
        slow_first_call=max_time / 10,
        min_rounds=min(min_rounds, max_rounds),
        max_rounds=max_rounds,
        longest_time=max(max_time, _CODSPEEDS_MAX_TIME) if is_codspeeds else math.inf,
        warmup_time=float(given.get("warmup_time", max_time / 2 if warms_up else 0)),
        disable_gc=bool(given.get("disable_gc")),
        timer=_timer(timer),
        group=given.get("group"),
        times_single_calls=_may_ask_for_statistics(),
    )
    if TEST_TIME not in os.environ:
        return settings
    # In one side of a pair, more processes tell more than more rounds do.
    seconds = min(float(os.environ[TEST_TIME]), max_time)
    min_time, warmup_time = min(settings.min_time, usual.min_time), min(settings.warmup_time, seconds)
    return replace(settings, min_time=min_time, max_time=seconds, min_rounds=1, warmup_time=warmup_time)


@functools.cache
def _may_ask_for_statistics() -> bool:
    """Say whether benchlog.yaml has the word. Reading its rules would load pydantic into the measured program."""
    path = Path(os.environ.get("BENCHLOG_CONFIG") or Path(folders.repository_root(), "benchlog.yaml"))
    has_word = path.is_file() and b"statistics" in path.read_bytes().replace(b"\0", b"")  # UTF-16 too.
    return has_word or "BENCHLOG_SINGLE_CALLS" in os.environ


def _timer(given: Any) -> Callable[[], float]:
    """Return the function that an option or a marker names. The usual one is read as benchlog reads it."""
    timer = pkgutil.resolve_name(given) if isinstance(given, str) else getattr(given, "target", given)
    return perf_counter if timer is perf_counter.func else timer
