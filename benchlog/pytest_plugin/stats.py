"""`benchmark.stats` and the file of `--benchmark-json`, with the members and definitions of pytest-benchmark."""

import json
import os
import platform
import statistics
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from benchlog.record import machine
from benchlog.record.journal import folders
from benchlog.record.run_identity import identify

_ABOUT = ("group", "name", "fullname", "params", "param", "extra_info")
_VERSION = "5.3.1"
"""That of the pytest-benchmark whose format this is."""


class Stats:
    """The statistics of one test's rounds, in seconds for one call."""

    fields = (
        "min", "max", "mean", "stddev", "rounds", "median", "iqr", "q1", "q3", "iqr_outliers", "stddev_outliers",
        "outliers", "ld15iqr", "hd15iqr", "ops", "total",
    )  # fmt: skip

    def __init__(self, samples: Sequence[float]) -> None:
        self.data, self.sorted_data = list(samples), sorted(samples)
        self.rounds, self.total, self.min, self.max = len(samples), sum(samples), min(samples), max(samples)
        self.mean, self.median = statistics.fmean(samples), statistics.median(samples)
        self.stddev = statistics.stdev(samples) if self.rounds > 1 else 0.0
        self.ops = self.rounds / self.total if self.total else 0.0
        self.q1, self.q3 = _quantile(self.sorted_data, 0.25), _quantile(self.sorted_data, 0.75)
        self.iqr = self.q3 - self.q1
        usual = [each for each in self.sorted_data if self.q1 - 1.5 * self.iqr <= each <= self.q3 + 1.5 * self.iqr]
        self.ld15iqr, self.hd15iqr, self.iqr_outliers = usual[0], usual[-1], self.rounds - len(usual)
        self.stddev_outliers = sum(abs(each - self.mean) > self.stddev for each in samples) if self.stddev else 0
        self.outliers = f"{self.stddev_outliers};{self.iqr_outliers}"

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields}

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def _quantile(ordered: Sequence[float], share: float) -> float:
    """Return Hazen's quantile, which takes each sample to lie in the middle of its share."""
    position = min(max(share * len(ordered) - 0.5, 0), len(ordered) - 1)
    below, above = ordered[int(position)], ordered[min(int(position) + 1, len(ordered) - 1)]
    return below + (position % 1) * (above - below)


class Metadata(Mapping[str, Any]):
    """A test and its statistics. Tests read `benchmark.stats["mean"]`, or `benchmark.stats.stats.mean`."""

    has_error, cprofile_stats = False, None

    def __init__(self, fixture: Any, stats: Stats, iterations: int, options: dict[str, Any]) -> None:
        self.fixture, self.stats, self.iterations, self.options = fixture, stats, iterations, options
        self._members = {**self.as_dict(flat=True), **vars(stats), "stats": stats}

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_members", ()):
            raise AttributeError(name)
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.stats.fields, "data", "iterations"])

    def __len__(self) -> int:
        return len(list(iter(self)))

    def as_dict(
        self, include_data: bool = True, flat: bool = False, stats: bool = True, cprofile: object = None
    ) -> dict[str, Any]:
        """Return the test's entry in the file of `--benchmark-json`."""
        entry = {name: getattr(self.fixture, name) for name in _ABOUT} | {"options": self.options}
        figures = self.stats.as_dict() | {"iterations": self.iterations}
        if include_data:
            figures["data"] = self.stats.data
        if stats:
            entry |= figures if flat else {"stats": figures}
        return entry


def as_text(content: object) -> str:
    return json.dumps(content, indent=4, skipkeys=True, default=lambda value: f"UNSERIALIZABLE[{value!r}]")


def write_json(config: pytest.Config, entries: Sequence[dict[str, Any]]) -> None:
    """Write the tests' entries, once a conftest.py's hooks have had their say."""
    machine_info, commit_info = _machine_info(), _commit_info()
    config.hook.pytest_benchmark_update_machine_info(config=config, machine_info=machine_info)
    config.hook.pytest_benchmark_update_commit_info(config=config, commit_info=commit_info)
    content = {"machine_info": machine_info, "commit_info": commit_info, "benchmarks": list(entries)}
    content |= {"datetime": datetime.now(UTC).isoformat(), "version": _VERSION}
    benchmarks = [
        Metadata(
            SimpleNamespace(**entry), Stats(entry["stats"]["data"]), entry["stats"]["iterations"], entry["options"]
        )
        for entry in entries
    ]
    config.hook.pytest_benchmark_update_json(config=config, benchmarks=benchmarks, output_json=content)
    given = config.option.benchmark_json
    path = config.invocation_params.dir / (given if isinstance(given, str | Path) else given.name)  # Or an open file.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(as_text(content))


def _machine_info() -> dict[str, Any]:
    names = "node processor machine python_compiler python_implementation python_version python_build release system"
    info: dict[str, Any] = {name: getattr(platform, name)() for name in names.split()}
    cpu: dict[str, Any] = dict(zip(("brand_raw", "family", "model"), machine.cpu_model(), strict=True))
    return info | {"python_implementation_version": info["python_version"], "cpu": cpu | {"count": os.cpu_count()}}


def _commit_info() -> dict[str, Any]:
    identity = identify(root := folders.repository_root())
    time = datetime.fromtimestamp(identity["commit_time"], UTC).isoformat() if identity["commit_time"] else None
    return {
        "id": identity["commit"] or "unversioned",
        "time": time,
        "author_time": None,
        "dirty": identity["dirty"],
        "project": os.path.basename(root),
        "branch": identity["ref"] or "(unknown)",
    }
