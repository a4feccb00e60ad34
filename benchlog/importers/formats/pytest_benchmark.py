"""Reads pytest-benchmark's JSON."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import HISTORY_METRIC, Format, InHistory, Reading
from benchlog.importers.source import Source
from benchlog.model.machine_names import cpu_name, python_name
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import Metric, NewRun, RawMetric, Spread, values_of


def recognizes(document: Any) -> bool:
    if not document["benchmarks"]:
        return "machine_info" in document
    stats = document["benchmarks"][0]["stats"]
    return "machine_info" in document or any(key in stats for key in ("median", "mean", "data"))


def read(document: Any, source: Source) -> Iterator[Reading]:
    commit, host = document.get("commit_info") or {}, document.get("machine_info") or {}
    cpu = host.get("cpu") or {}
    model = cpu.get("brand_raw") or cpu.get("brand")
    if model:
        machine = cpu_name(model, cpu.get("count"), cpu.get("family"), cpu.get("model"))
    else:
        machine = reader.host(host.get("node"))
    about: dict[str, Any] = {
        "time": reader.moment(document.get("datetime")),
        "commit_time": reader.moment(commit.get("time")),
        "commit": _known(commit.get("id")),
        "ref": _known(commit.get("branch")),
        "dirty": commit.get("dirty") is True,
        "device": "CPU",
        "machine": machine,
        "versions": {"python": fields.text(host["python_version"])} if host.get("python_version") else {},
    }
    if host.get("python_implementation") == "PyPy":
        about["versions"] = {**about["versions"], "pypy": fields.text(host.get("python_implementation_version", ""))}
    for entry in document["benchmarks"]:
        stats = entry["stats"]
        data = stats.get("data") or ()
        metric: Metric | RawMetric | None
        metric = reader.samples(reader.WALL, data, "s") if all(map(reader.is_number, data)) else None
        if metric is None and not entry.get("has_error"):  # Its samples were not saved, or were cut out.
            metric = reader.value(reader.WALL, stats["median" if "median" in stats else "mean"], "s")
            edges = [stats.get(key) for key in ("min", "q1", "q3", "max")]
            spread = Spread(*map(fields.number, edges)) if all(map(reader.is_number, edges)) else None
            metric = replace(metric, n=fields.count(stats.get("rounds", 1)), spread=spread)
        run = reader.run(entry.get("fullname") or entry["name"], [None if entry.get("has_error") else metric], **about)
        setting = python_name(run.versions) if is_test(run.benchmark) else ""
        yield Reading(run, setting, in_history=_in_history(run, stats.get("mean")))


def _in_history(run: NewRun, mean: Any) -> tuple[InHistory, ...]:
    """Return the run as a `data.js` would have kept it. github-action-benchmark keeps calls a second, from the mean."""
    if not run.metrics:
        return (InHistory(run.benchmark, {}),)
    seconds = mean if reader.is_number(mean) else fmean(values_of(run.metrics[0]))
    if seconds < 1e-100:
        return ()
    return (InHistory(run.benchmark, {reader.WALL: reader.value(HISTORY_METRIC, 1 / seconds, "iter/sec")}),)


def _known(text: object) -> str:
    """Return a commit or a branch, or "" if it is not known.

    pytest-benchmark writes "unversioned", "(unknown)" or "(detached head)" where git gave nothing.
    """
    name = fields.text(text or "")
    return "" if name in ("unknown", "unversioned", "HEAD") or name.startswith("(") else name


FORMAT = Format("pytest-benchmark", recognizes_json=recognizes, read_json=read)
