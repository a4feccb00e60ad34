"""What differs never shares a series, what is the same never splits, and what was imported before goes on."""

import json
from collections import Counter
from itertools import count

import pytest

from benchlog.model.runs import Metric, Run
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer
from tests.importers import samples
from tests.support.imports import add, runs_in


class Importer:
    """Gives each file a commit and a time of its own."""

    def __init__(self, store, path):
        self.store, self._path, self._numbers = store, path, count(1)

    def __call__(self, content, name="", **fields):
        number = next(self._numbers)
        text = content if isinstance(content, str) else json.dumps(content)
        fields = {"commit": f"d{number:03}", "time": 1.8e9 + number} | fields
        return add(self.store, self._path, text, name=name, fields=fields)[1]

    def history(self, tool, *benches, suite="Benchmark", extra=""):
        entries = [samples.entry(number, tool, *benches) for number in range(1, 7)]
        for bench in (bench for entry in entries for bench in entry["benches"]):
            bench["extra"] = extra
        return add(self.store, self._path, json.dumps({"entries": {suite: entries}}))

    def series(self, metric=None):
        runs = runs_in(self.store)
        return Counter((run.benchmark, run.machine) for run in runs for m in run.metrics if metric in (None, m.name))

    def last(self):
        return runs_in(self.store)[-1]


@pytest.fixture
def put(tmp_path):
    with open_store(None) as store:
        yield Importer(store, tmp_path / "a")


def pyperf(python):
    return {"metadata": {"name": "a", "python_version": python}, "benchmarks": [{"runs": [{"values": [1]}]}]}


def google(cpus=None, name="a"):
    return {"context": {"num_cpus": cpus}, "benchmarks": [{"name": name, "real_time": 200, "time_unit": "ns"}]}


def hyperfine(value):
    return {"results": [{"command": "a", "mean": 1, "parameters": {"cache": value}}]}


def of_pytest(python):
    about = {"python_version": python, "cpu": {"brand_raw": "X1"}}
    return {"machine_info": about, "benchmarks": [{"fullname": "a.py::t", "stats": {"median": 0.4, "mean": 0.5}}]}


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        (pyperf("3.11.1"), pyperf("3.11.9 (64-bit)"), pyperf("3.12.1")),
        (of_pytest("3.11.1"), of_pytest("3.11.9"), of_pytest("3.12.1")),
        (google(4), google(4), google(8)),
        ("BenchmarkA-4 9 5 ns/op", "BenchmarkA-4 9 5 us/op", "BenchmarkA-8 9 5 ns/op"),
        (hyperfine("cold"), hyperfine("cold"), hyperfine("warm")),
        *(
            tuple([{"name": "a", "value": 1, "unit": "s", "extra": extra}] for extra in extras)
            for extras in (("Python 3.11", "python: 3.11.2", "Python 3.12"), ("threads: 2", "2 threads", "threads=4"))
        ),
        tuple(f"name,num_threads,took (s)\na,{threads},1" for threads in (1, 1, 8)),
    ],
)
def test_pythons_cpus_and_parameters_tell_series_apart(put, one, same, other):
    for content in (one, other, same):
        put(content)
    assert sorted(put.series().values()) == [1, 2]


def test_a_benchmark_keeps_its_series_when_a_file_has_fewer_variants(put):
    put("BenchmarkA-4 9 5 ns/op\nBenchmarkA-8 9 5 ns/op")
    put("BenchmarkA-8 9 5 ns/op")
    assert put.series() == {("BenchmarkA[cpu=4]", "unknown+cpu4"): 1, ("BenchmarkA[cpu=8]", "unknown+cpu8"): 2}


def test_a_series_of_an_earlier_release_goes_on_for_its_own_setting(put):
    about = {"device": "CPU", "knobs": {"GOMAXPROCS": "8"}, "metrics": (Metric("wall_time", 1),)}
    run_writer.add_all(put.store, [Run("old", "BenchmarkA", 1e9, 1e9, **about)])
    put("BenchmarkA-4 9 5 ns/op")
    put("BenchmarkA-8 9 5 ns/op")
    assert put.series() == {("BenchmarkA", "unknown"): 2, ("BenchmarkA", "unknown+cpu4"): 1}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([[{"name": "a", "value": v, "unit": u}] for v, u in ((900, "KB"), (1.5, " mb"))], (1500, "KB")),
        ([f"a time: [1 s 1 s 1 s]\n thrpt: [{r} {r} {r}]" for r in ("1.2 Gb/s", "600 Mb/s")], (0.6, "Gb/s")),
        (["name,size (KiB)\na,1", "name,size (MiB)\na,2"], (2048, "KiB")),
    ],
)
def test_a_series_keeps_its_first_unit(put, texts, expected):
    for text in texts:
        put(text)
    assert (put.last().metrics[-1].value, put.last().metrics[-1].unit) == expected


def test_a_csv_keeps_its_first_unit_too(put, tmp_path):
    add(put.store, tmp_path / "a", "date,size\n2026-01-01,900 KB\n2026-01-02,1.5 MB\n2026-01-03,2 MB\n2026-01-04,3 GB")
    assert [run.metrics[0].value for run in runs_in(put.store)] == [900, 1500, 2000, 3e6]


@pytest.mark.parametrize("suite", ["Benchmark", "Nightly"])
@pytest.mark.parametrize(
    ("tool", "kept", "extra", "output", "expected"),
    [
        ("cargo", ("a", 1, "ns/iter"), "", "test a ... bench: 200 ns/iter (+/- 1)", (2e-7, "lower")),
        (
            "go",
            ("BenchmarkA", 1, "ns/op"),
            "9 times\n8 procs",
            "pkg: p\ncpu: X1\nBenchmarkA-8 9 5 ns/op",
            (5e-9, "lower"),
        ),
        ("googlecpp", ("a", 1, "ns/iter"), "threads: 1", google(4), (2e-7, "lower")),
        ("pytest", ("a.py::t", 1, "iter/sec"), "", of_pytest("3.11.1"), (2, "higher")),
        ("benchmarkjs", ("a", 1, "ops/sec"), "", "a x 5 ops/sec ±1.00% (9 runs sampled)", (5, "higher")),
        ("benchmarkluau", ("n queens", 5, "5ms"), "", samples.LUAU, (0.00525, "lower")),
        ("julia", ("sort/10", 1, "ns"), "", samples.JULIA, (2.505e-7, "lower")),
        ("benchmarkdotnet", ("App.Sorts.Run(N: 10)", 1, "ns"), "", samples.DOTNET, (1.7539e-3, "lower")),
        ("jmh", ('a.Sort.run ( {"size":"16"} )', 1, "us/op"), "threads: 4", samples.JMH, (9.5e-6, "lower")),
        ("customBiggerIsBetter", ("free", 1, "MB"), "", [{"name": "free", "value": 2, "unit": "GB"}], (2000, "higher")),
    ],
)
def test_a_tools_output_goes_on_from_its_data_js(put, suite, tool, kept, extra, output, expected):
    put.history(tool, kept, suite=suite, extra=extra)
    (old,) = {(run.benchmark, run.device, run.machine, run.metrics[0].name) for run in runs_in(put.store)}
    for _ in range(10):
        put(output)
    metrics = [
        m for run in runs_in(put.store) for m in run.metrics if (run.benchmark, run.device, run.machine, m.name) == old
    ]
    assert (len(metrics), metrics[-1].value, metrics[-1].better) == (16, *expected)


def test_a_history_takes_one_machine_and_python_and_asks_which_of_two_suites(put):
    put.history("pytest", ("a.py::t", 1, "iter/sec"))
    for python in ("3.11.1", "3.12.1"):
        put(of_pytest(python))
    put(of_pytest("3.11.1"), machine="lab")
    assert put.series() == {("a.py::t", "unknown"): 7, ("a.py::t", "x1+py3.12"): 1, ("a.py::t", "lab+py3.11"): 1}

    for suite in ("Linux", "Mac"):
        put.history("googlecpp", ("b", 1, "ns/iter"), suite=suite)
    assert '"Linux" or "Mac"; choose one with --name' in put(google(name="b"))
    put(google(name="b"), name="Mac")
    assert put.series("value")["Mac/b", "unknown"] == 7


def test_a_data_js_keeps_pull_requests_and_cpu_counts_apart(put, tmp_path):
    entries = [samples.entry(n, "go", ("BenchmarkA", 1, "ns/op"), ("BenchmarkA", 2, "ns/op")) for n in (1, 2)]
    entries[1]["commit"]["url"] = "https://example.invalid/team/app/pull/7/commits/c002"
    for entry in entries:
        for bench, procs in zip(entry["benches"], ("", "\n4 procs"), strict=True):
            bench["extra"] = f"9 times{procs}"
    text = json.dumps({"entries": {"Benchmark": entries}})
    assert [add(put.store, tmp_path / "a", text, usual_ref="main")[0] for _ in range(2)] == [4, 0]
    assert [(run.ref, run.machine[8:], run.metrics[0].value) for run in runs_in(put.store)] == [
        (ref, cpus, value) for ref in ("main", "7/merge") for cpus, value in (("cpu1", 1e-9), ("cpu4", 2e-9))
    ]


_BENCHES = [{"name": "BenchmarkA", "value": n, "unit": "ns/op", "extra": f"{n} procs"} for n in (2, 4)]
PULL_REQUEST = json.dumps(
    {"entries": {"Go": [{"commit": {"id": "a", "url": "/pull/7/commits/a"}, "tool": "go", "benches": _BENCHES}]}}
)
# Each file, with the ids that the release 2a54e8f gave its runs.
FIRST_IDS = {
    "BenchmarkA 9 5 ns/op\nBenchmarkB-8 9 5 ns/op 7 99th-ns": [
        "503091bc-0580-5e83-4289-06c0ca84ac66",
        "dc5c6045-68e6-5541-792d-f7826553092e",
    ],
    '{"context": {"num_cpus": 4}, "benchmarks": [{"name": "a", "real_time": 2}]}': [
        "3f8c7631-8528-3900-1817-a6bec3c71af2"
    ],
    '{"results": [{"command": "a", "mean": 1, "parameters": {"cache": "cold"}}]}': [
        "957a2fb7-fc66-574b-0435-39a7e87aec28"
    ],
    PULL_REQUEST: ["c1fe9811-6930-4129-a032-3d7f57a47a2c"],
    "date,name,threads,took\n2026-01-13,a,1,8\n2026-01-13,a,8,1": [
        "8e3fe962-5c42-8908-0e78-15fb627cc733",
        "dda872b3-7756-b425-7434-41a783fe3b9c",
    ],
    "date,name,threads,value\n2026-01-13,a,1,8\n2026-01-13,a,8,1": [
        "44809ac7-7e61-0f9d-9dce-e695390aa8a7",
        "4ca00ee0-f094-b488-318a-eb098b477327",
    ],
    "date,name,took\n2026-01-13,a,8\n2026-01-13,a,8": ["f8ec076a-b9ad-a4ac-924a-2f18eb74023d"],
}


@pytest.mark.parametrize("text", FIRST_IDS)
def test_a_file_that_the_first_release_imported_adds_nothing(put, tmp_path, text):
    run_writer.add_all(put.store, [Run(id, "a", 1e9, 1e9, metrics=(Metric("took", 8),)) for id in FIRST_IDS[text]])
    assert add(put.store, tmp_path / "a", text)[0] == 0
