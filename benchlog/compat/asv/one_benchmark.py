"""Measures one benchmark of asv with one set of parameters, or runs its setup_cache. It is alone in its process."""

import math
import os
import pickle
import re
import sys
from itertools import product
from pathlib import Path
from typing import Any

from asv_runner import discovery

from benchlog.compat.asv import children
from benchlog.compat.asv.timed_samples import Timing
from benchlog.model import asv_names, units
from benchlog.model.metric_names import SUMMED
from benchlog.record.clock import perf_counter
from benchlog.record.recorder import recorder

DONE, SKIPPED = 80, 81
"""Exit statuses. A benchmark that calls `os._exit(0)` has not been measured."""
MEASURE, SETUP_CACHE = "measure", "setup_cache"
CACHE_FILE = "cache.pickle"


def names_of(benchmark: Any) -> list[str]:
    """Name the benchmark with each combination of its parameters, in the same way in every checkout and process."""
    columns = []
    for texts in benchmark.params:
        steady = [_steady(str(text)) for text in texts]
        columns.append(column := steady.copy())
        for at, text in enumerate(steady):
            if steady.count(text) > 1:  # As asv numbers parameters that read the same.
                column[at] = f"{text} ({steady[:at].count(text)})"
    return [asv_names.benchmark_name(benchmark.name, parameters) for parameters in product(*columns)]


def _steady(text: str) -> str:
    """Take out of a parameter's text the place of the checkout and its environment, addresses, and a set's order."""
    folder = Path(os.environ["ASV_CONF_DIR"])
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
    for place in filter(None, (os.environ.get("ASV_ENV_DIR"), root)):
        text = text.replace(f"{place}/", "").replace(str(place), ".")
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", text)
    return re.sub(r"\{([^{}():]+)\}", lambda found: f"{{{', '.join(sorted(found[1].split(', ')))}}}", text)


def run(benchmark: Any, job: str, name: str) -> int:
    """Do one job of a benchmark, and return the exit status.

    `job` is MEASURE or SETUP_CACHE. `name` is the benchmark's with its parameters.
    """
    recorder.relabel(name)
    if job == SETUP_CACHE:
        Path(CACHE_FILE).write_bytes(pickle.dumps(benchmark.do_setup_cache()))
        return DONE
    packages = _packages()
    if benchmark.params:
        benchmark.set_param_idx(names_of(benchmark).index(name))  # A set has another order in each process.
    benchmark.set_cache(pickle.loads(Path(CACHE_FILE).read_bytes()) if benchmark.setup_cache_key else None)
    is_skipped = benchmark.do_setup()
    try:
        is_skipped = is_skipped or not _measure(benchmark)
    except NotImplementedError as error:
        if type(error).__name__ != "SkipNotImplemented":
            raise
        is_skipped = True
    finally:
        benchmark.do_teardown()
    recorder.drop_totals(SUMMED)  # A compiler's total would depend on how often the function was called.
    if recorder.observer or _packages() != packages:  # Else the parent's hand-off, for all its runs at once, will do.
        recorder.hand_off("ok")
    return SKIPPED if is_skipped else DONE


def _packages() -> set[str]:
    return {name.partition(".")[0] for name in list(sys.modules)} - sys.stdlib_module_names


def _measure(benchmark: Any) -> bool:
    """Record the benchmark's samples. Return False if it gave NaN, by which it skips itself."""
    if hasattr(benchmark, "benchmark_timing"):
        Timing(benchmark).record()
        return True
    value = float(benchmark.do_run())
    if math.isnan(value):
        return False
    if math.isinf(value):
        raise ValueError(f"{benchmark.name} gave {value}, which is no measurement")
    unit = units.as_given(asv_names.unit_of(benchmark.name, benchmark.unit))
    if channel := recorder.channel("metric", asv_names.metric_of(benchmark.name), unit=unit.name, better="lower"):
        recorder.sample(channel, perf_counter(), unit.of(value))
    return True


if __name__ == "__main__":
    root, function, job, name = sys.argv[1:]
    children.leave(lambda: run(discovery.get_benchmark_from_name(root, function), job, name))
