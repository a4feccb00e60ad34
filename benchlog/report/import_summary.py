"""Sums up what a file was understood to hold, in little memory however long it is."""

from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from benchlog.model.runs import Metric, NewRun
from benchlog.model.text import amount, counted, place, short, when
from benchlog.report.terminal import table

_MOST_SERIES, _SHOWN = 10_000, 30
_HEADER = ("benchmark", "metric", ">runs", ">samples", ">last value", "better", "last commit", "its time", "on")


@dataclass
class _Series:
    benchmark: str
    metric: str
    device: str
    machine: str
    unit: str = ""
    better: str = ""
    runs: int = 0
    samples: int = 0
    value: float = 0.0
    commit: str = ""
    commit_time: float = 0.0


class Understood:
    def __init__(self) -> None:
        self.failed = 0
        self._series: dict[tuple[str, ...], _Series] = {}

    def add(self, run: NewRun) -> None:
        """Take in one run. The last value is the plain median, before any warm-up is found."""
        self.failed += run.status != "ok"
        for metric in run.metrics:
            key = (run.benchmark, metric.name, run.device, run.machine)
            if key in self._series or len(self._series) < _MOST_SERIES:
                series = self._series.setdefault(key, _Series(*key))
                series.runs += 1
                series.samples += len(metric.samples)
                if run.commit_time >= series.commit_time:
                    series.value = metric.value if isinstance(metric, Metric) else median(metric.samples)
                    series.unit, series.better = metric.unit, metric.better
                    series.commit, series.commit_time = run.commit, run.commit_time

    def as_json(self) -> list[dict[str, Any]]:
        return list(map(asdict, self._series.values()))

    def for_terminal(self) -> str:
        rows = [_cells(series) for series in list(self._series.values())[:_SHOWN]]
        more = [f"  and {counted(len(self._series) - _SHOWN, 'more series')}"] if len(self._series) > _SHOWN else []
        return "\n".join([table(_HEADER, rows, "  "), *more]) if rows else ""


def _cells(series: _Series) -> list[str]:
    counts = [f"{series.runs:,}", f"{series.samples:,}" if series.samples else ""]
    last = [amount(series.value, series.unit), series.better, short(series.commit), when(series.commit_time)]
    return [series.benchmark, series.metric, *counts, *last, place(series.device, series.machine)]
