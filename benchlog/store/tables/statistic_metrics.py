"""Stores the statistics that the rules ask for, as metrics with no samples. All else then takes them for any other."""

from collections.abc import Iterator, Sequence
from sqlite3 import Row

from benchlog.analysis import sample_statistics
from benchlog.config.settings import Config, Rule
from benchlog.model.pytest_names import CALL_TIME, is_test
from benchlog.model.runs import WITH_DEVICE, Metric, Run
from benchlog.model.statistics import OF_SINGLE_CALLS, TIME_TO_TARGET
from benchlog.store import database
from benchlog.store.database import Store, cell, column, transaction
from benchlog.store.tables import rows, run_writer, sample_chunks

_RUNS_IN_TRANSACTION = 500


def bring_up_to_date(store: Store, config: Config) -> None:
    """Add the statistics to each run that has samples and is new, or to all such runs if the rules have changed."""
    if not config.asks_for_statistics:
        return
    rules = [repr(rule) for rule in config.rules if rule.asks_for_statistics or rule.better]
    done = database.get_fact(store, "statistics") or {}
    last_done = done["metric"] if done.get("rules") == rules else 0
    if last_done == (last := cell(store, "SELECT coalesce(max(key), 0) FROM metrics")):
        return
    keys = column(store, "SELECT DISTINCT run FROM metrics WHERE key > ? AND key <= ? AND stored > 0", last_done, last)
    for start in range(0, len(keys), _RUNS_IN_TRANSACTION):
        with transaction(store):
            for key in keys[start : start + _RUNS_IN_TRANSACTION]:
                add_to_run(store, key, config)
    with transaction(store):
        database.put_fact(store, "statistics", {"rules": rules, "metric": last})


def add_to_run(store: Store, key: int, config: Config, single_calls: Sequence[float] = ()) -> None:
    """Write each statistic of a run that is not stored as it now comes out. It expects to be inside a transaction."""
    if not config.asks_for_statistics:
        return
    run = rows.run_from(store.execute("SELECT * FROM runs WHERE key = ?", (key,)).fetchone())
    stored = {row["name"]: row for row in store.execute("SELECT * FROM metrics WHERE run = ?", (key,))}
    for name, row in stored.items():
        if not row["stored"]:
            continue
        rule = config.rule(run.benchmark, name, run.device, run.machine)
        for metric in _of_metric(store, run, row, rule, single_calls):
            old, now = stored.get(metric.name), (metric.value, metric.method, metric.better)
            if not old or (not old["stored"] and (old["value"], old["method"], old["better"]) != now):
                run_writer.put_metric(store, key, metric)
        if _ends_not_finite(run, name):  # An earlier write_events() may have given one.
            store.execute("DELETE FROM metrics WHERE run = ? AND name = ? AND NOT stored", (key, f"{name}.last"))


def _ends_not_finite(run: Run, metric: str) -> bool:
    return metric in run.not_finite and run.not_finite[metric].is_last


def _of_metric(store: Store, run: Run, row: Row, rule: Rule, single_calls: Sequence[float]) -> Iterator[Metric]:
    name, values = row["name"], sample_chunks.StoredValues(store, row["key"], range(row["stored"]))
    better = rule.better or row["better"]
    for statistic in rule.statistics_for(better):
        own, warmup = values, row["warmup"]
        if statistic in OF_SINGLE_CALLS and name == CALL_TIME and is_test(run.benchmark):
            own, warmup = single_calls, 0  # type: ignore[assignment]
        is_lost = statistic == "last" and _ends_not_finite(run, name)
        if not is_lost and (value := sample_statistics.of_samples(statistic, own, warmup)) is not None:
            method = f"{statistic}-{row['method'].removeprefix('median-')}"
            if statistic == "last":  # No warm-up goes into it.
                method = statistic + WITH_DEVICE * method.endswith(WITH_DEVICE)
            yield Metric(f"{name}.{statistic}", value, row["unit"], better, method=method)
    if rule.target is not None and (at := sample_statistics.first_as_good(values, rule.target, better)) is not None:
        passed_ns = next(sample_chunks.chunks(store, row["key"], at))[1][0] - run.time_ns
        # Samples that were imported with no times were given some, a nanosecond apart.
        if passed_ns > cell(store, "SELECT sum(stored) FROM metrics WHERE run = ?", row["run"]):
            yield Metric(f"{name}.{TIME_TO_TARGET}", passed_ns / 1e9, method=f"time-to-{rule.target:g}")
