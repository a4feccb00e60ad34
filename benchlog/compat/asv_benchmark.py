"""Measures one benchmark of asv with one set of parameters, or runs its setup_cache. It is alone in its process."""

import math
import os
import pickle
import re
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from asv_runner import discovery

from benchlog.model import asv_names, units
from benchlog.model.metric_names import SUMMED
from benchlog.record import call_timer, probe
from benchlog.record.call_timer import TEST_TIME, Call, Measurement, Pedantic, Settings, own_time
from benchlog.record.clock import perf_counter
from benchlog.record.recorder import recorder

DONE, SKIPPED = 80, 81
"""Exit statuses. A benchmark that calls `os._exit(0)` has not been measured."""
MEASURE, SETUP_CACHE = "measure", "setup_cache"
CACHE_FILE = "cache.pickle"
# In a side of a pair:
_SAMPLE_SECONDS = 0.001
_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 1000
_LONGEST_OVERRUN = 5  # It takes the fewest samples only as long as that needs no more than so many times its time.
# Under a profiler:
_PROFILING_SECONDS = 0.5
_FEWEST_ROUNDS, _MOST_PROFILED_ROUNDS, _MOST_SAMPLED_ROUNDS = 6, 25, 300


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


class Timing:
    """Stands in for the step in which asv-runner takes the samples, once that has worked out the settings."""

    def __init__(self, benchmark: Any) -> None:
        self._benchmark, self._channel = benchmark, call_timer.call_channel()
        self._run, self._as_asv, self._redo_setup = benchmark.run, benchmark.benchmark_timing, benchmark.redo_setup
        self._parameters: tuple[Any, ...] = ()
        self._lost = 0.0
        """The seconds of the present sample for which other programs had the core."""

    def record(self) -> None:
        vars(self._benchmark).update(run=self._note_parameters, benchmark_timing=self._take_samples)
        if recorder.turns_address and getattr(self._benchmark, "timer", None) is time.perf_counter:
            self._benchmark.redo_setup = self._set_up_in_pair
        self._benchmark.do_run()

    def _note_parameters(self, *parameters: Any) -> Any:
        self._parameters = parameters
        return self._run(*parameters)

    def _take_samples(self, timer: Any, fewest: int, most: int, **settings: Any) -> tuple[list[float], int]:
        if probe.current.libraries and hasattr(self._benchmark, "timer"):
            timer.timer = partial(_time_after_queued_work, timer.timer)
        is_watched = recorder.observing() or os.environ.get("BENCHLOG_PROFILE_OF")
        if is_watched and hasattr(self._benchmark, "timer"):  # A timeraw_ benchmark has none, and runs elsewhere.
            self._under_profiler(calibrates=not settings["number"])
        elif TEST_TIME in os.environ:
            most = most if self._benchmark.repeat else _MOST_SAMPLES
            self._in_turns(timer, float(os.environ[TEST_TIME]), most, settings["warmup_time"], settings["number"])
        else:
            samples, number = self._as_asv(timer, fewest, most, **settings)
            for seconds in samples:
                self._add(seconds / number)
        return [], 1

    def _add(self, seconds: float) -> None:
        if self._channel:
            recorder.sample(self._channel, perf_counter(), seconds)

    def _in_turns(self, timer: Any, seconds: float, most: int, warmup_time: float, number: int) -> None:
        """Take samples for about so many seconds, in turns with the other side. A `number` of 0 is calibrated."""
        call_timer.take_turn()
        if warmup_time > 0:
            until = own_time() + min(warmup_time, seconds / 4)
            timer.timeit(number or 1)
            while own_time() < until:
                timer.timeit(number or 1)
        number, started = number or self._calibrated(timer), own_time()
        for done in range(1, most + 1):
            call_timer.take_turn()
            self._delay()  # What was lost before the sample is no part of it.
            self._lost = 0.0
            took = timer.timeit(number)
            lost = self._lost + self._delay()
            self._add((took - lost if lost < took else took) / number)
            if own_time() - started > seconds * (1 if done >= _FEWEST_SAMPLES else _LONGEST_OVERRUN):
                break

    def _calibrated(self, timer: Any) -> int:
        """Return how many calls fill a sample. One stall must not end the search, so a short try is made twice."""
        number = 1
        while True:
            took = _wall_time(timer, number)
            if _SAMPLE_SECONDS <= took < Settings().slow_first_call:
                took = _wall_time(timer, number)
            if took >= _SAMPLE_SECONDS:
                return number
            number = math.ceil(number * min(1.2 * _SAMPLE_SECONDS / took, 10))

    def _delay(self) -> float:
        """Return how long other programs have had the core since the last call, if that may be taken out of samples."""
        return recorder.turns.delay() if recorder.turns and self._benchmark.redo_setup != self._redo_setup else 0.0

    def _set_up_in_pair(self) -> None:
        self._lost += self._delay()
        self._redo_setup()
        self._delay()

    def _under_profiler(self, calibrates: bool) -> None:
        """Time the function as the pytest plugin does, whose blocks the profilers know."""
        call = Call(self._benchmark.func, self._parameters, {}, is_async=False)
        measurement = Measurement(Settings(disable_gc=True, timer=self._benchmark.timer))
        self._redo_setup()  # asv-runner skips this first one, since it has just set up.
        started = perf_counter()
        call.function(*call.args)
        if calibrates:
            call_timer.finish(measurement.calibrated(call, perf_counter() - started))
            return
        self._redo_setup()  # Each round pays for a set-up, which may take far longer than the call.
        most = _MOST_SAMPLED_ROUNDS if os.environ.get("BENCHLOG_PROFILE_OF") == "stacks" else _MOST_PROFILED_ROUNDS
        rounds = min(max(round(_PROFILING_SECONDS / (perf_counter() - started)), _FEWEST_ROUNDS), most)
        call_timer.finish(measurement.pedantic(call, Pedantic(self._redo_setup, None, rounds, 0, 1)))


def _time_after_queued_work(clock: Callable[[], float]) -> float:
    now = clock()
    return clock() if probe.current.waited_for_queue() else now


def _wall_time(timer: Any, number: int) -> float:
    started = perf_counter()
    return max(float(timer.timeit(number)), perf_counter() - started)


def leave(work: Callable[[], int]) -> NoReturn:
    """End this process with the status that `work` returns, and without the parent's exit handlers."""
    status = 1
    try:
        status = work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


if __name__ == "__main__":
    root, function, job, name = sys.argv[1:]
    leave(lambda: run(discovery.get_benchmark_from_name(root, function), job, name))
