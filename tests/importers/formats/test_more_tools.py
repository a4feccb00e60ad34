"""The tools of other languages, and their CSV. Those that could be run are in `recorded/`, the rest in `samples`."""

import json
import re
import sys

import pytest

from benchlog.errors import BenchlogError
from benchlog.model import units
from tests.importers import samples
from tests.support.imports import RECORDED, failed, figures, imported, notes, values


def test_jmh(tmp_path):
    runs = imported(tmp_path / "a", samples.JMH)
    assert figures(runs) == figures(imported(tmp_path / "a", samples.JMH_CSV))
    assert figures(runs) == {
        ("a.Sort.run[size=16]", "wall_time"): (4.5e-6, "s", "lower"),
        ("a.Sort.run[size=16]", "throughput"): (2.5, "ops/ms", "higher"),
        ("a.Sort.run[size=16]", "gc.alloc.rate.norm"): (24, "B/op", "lower"),
        ("a.Sort.run[size=16,threads=4]", "wall_time"): (9.5e-6, "s", "lower"),
    }
    assert (runs[0].machine, list(runs[0].metrics[0].samples)) == ("unknown+java17", [3.5e-6, 5.5e-6])
    german = re.sub(r"(\d)\.(\d)", r"\1,\2", samples.JMH_CSV.replace(",", ";"))
    edited = samples.JMH_CSV.replace(",16", ",16.0") + "Total,,8,10,941,,,80"
    assert [figures(imported(tmp_path / "a", text)) for text in (german, edited)] == [figures(runs)] * 2


def test_benchmark_dotnet(tmp_path):
    runs, name = imported(tmp_path / "a", samples.DOTNET), "App.Sorts.Run(N: 10)[Runtime={}]".format
    assert values(runs, name(".NET 8.0")) == {
        "wall_time": 1.7539e-3,
        "memory": 1536,
        "gen0_collections": 2.5,
        "gen1_collections": 0,
        "gen2_collections": 0,
    }
    from_csv = imported(tmp_path / "App.Sorts-report.csv", samples.DOTNET_CSV)
    assert (figures(from_csv), failed(from_csv)) == (figures(runs), failed(runs)) and failed(runs) == [name("Mono")]


@pytest.mark.parametrize("name", ["v2", "v3", "means"])
def test_catch2(name):
    runs, text = imported(path := RECORDED / f"catch2-{name}.txt"), path.read_text()
    means = re.findall(r" 9 +\d+ +(\S+) (\w+)" if name == "means" else r" 9 +\d+ .*\n +(\S+) (\w+)", text)
    names = ["Vectors/fill", "a name that is too long to fit into the first column of the table", "Strings/fill"]
    assert figures(runs) == {
        (own, "wall_time"): (units.unit(unit).of(float(mean)), "s", "lower")
        for own, (mean, unit) in zip(names, means, strict=True)
    }
    assert failed(runs) == ["throws"]


def test_javascript():
    rates = re.findall(r"([\d,]+) ops/sec", (path := RECORDED / "benchmark-js.txt").read_text())
    assert figures(imported(path)) == {
        (name, "throughput"): (float(rate.replace(",", "")), "ops/sec", "higher")
        for name, rate in zip(("join 2 x 3", "sort"), rates, strict=True)
    }
    assert "no figure for throws" in notes(path)

    runs = imported(path := RECORDED / "vitest.json")
    written = json.loads(path.read_text())["files"][0]["groups"][0]["benchmarks"][0]
    expected = {"wall_time": written["totalTime"] / written["sampleCount"] / 1000, "throughput": written["hz"]}
    assert values(runs, "lists.bench.js > lists > sort") == pytest.approx(expected)
    assert failed(runs) == ["lists.bench.js > lists > throws"]

    assert 1.2 <= values(imported(RECORDED / "console-time.txt", format="console.time"), "load")["wall_time"] < 2


def test_rubys_rehearsal_is_left_out():
    real = re.findall(r"\( *(\S+)\)", (RECORDED / "ruby.txt").read_text())[2:]
    assert [(run.benchmark, *run.metrics[0].samples) for run in imported(RECORDED / "ruby.txt")] == [
        ("sum:", float(real[0])),
        ("nap", float(real[1])),
    ]


@pytest.mark.parametrize("name", ["go-faults.txt", "go-faults.jsonl"])
def test_go_beside_its_benchmarks_own_output_and_faults(name):
    runs, package = imported(RECORDED / name), "example.invalid/faults.Benchmark"
    wall = float(re.search(r"(\d+) ns/op", (RECORDED / name).read_text())[1]) / 1e9
    assert values(runs, f"{package}Talks") == pytest.approx({"wall_time": wall, "99th-ns": 7, "ms/op": 0.003})
    assert values(runs, f"{package}Rows") == {"rows/s": 43}
    assert failed(runs) == [f"{package}Fails", f"{package}Panics"] and {run.machine[-5:] for run in runs} == {"+cpu4"}


def test_gos_unit_lines_are_obeyed_and_a_guess_is_named(tmp_path):
    text = "Unit hits better=higher\nBenchmarkA-8\t9\t1 hits\t2 polls/s\t3 x\tNaN y\n"
    text += "Unit polls/s assume=exact better=lower"
    (run,) = imported(tmp_path / "a", text)
    assert [metric.better for metric in run.metrics] == ["higher", "lower", "unknown"]
    assert "which way is better for x;" in notes(tmp_path / "a") and "in y of BenchmarkA-8" in notes(tmp_path / "a")


def test_a_rust_benchmark_that_talks_fails_or_panics(tmp_path):
    text = """test talks ... hellobench:  135 ns/iter (+/- 2)
test broken ... FAILED
Benchmarking fine: Analyzing
hifine     time:   [1.0 ms 2.0 ms 3.0 ms]
Benchmarking dies: Warming up for 3.0000 s
thread 'main' panicked at benches/a.rs:3:5:
BenchmarkOfGo-8\t100\t500 ns/op
"""
    runs = imported(tmp_path / "a", text)
    assert {name: each[0] for (name, _), each in figures(runs).items()} == {
        "talks": 1.35e-7,
        "fine": 0.002,
        "BenchmarkOfGo": 5e-7,
    }
    assert failed(runs) == ["broken", "dies"]


def test_google_benchmarks_rate_counters_and_csv():
    from_json, from_csv = (figures(imported(RECORDED / f"google-rates.{kind}")) for kind in ("json", "csv"))
    directions = {metric: better for (_, metric), (_, _, better) in from_json.items()}
    assert directions == {"wall_time": "lower", "cpu_time": "lower", "cells": "higher", "depth": "unknown"}
    assert {key: each[0] for key, each in from_csv.items()} == pytest.approx(
        {key: each[0] for key, each in from_json.items()}, rel=1e-5
    )


def test_the_csv_of_hyperfine_and_pytest_benchmark_and_the_json_of_codspeed(project):
    project.execute(["hyperfine", "-Nr3", "-L", "n", "1,2", "--export-json=a.json", "--export-csv=a.csv", "true"])
    project.write("test_a.py", "def test_sum(benchmark): benchmark(sum, range(999))")
    project.commit()
    pytest_run = [sys.executable, "-m", "pytest", "--benchmark-max-time=0.01"]
    project.execute([*pytest_run, "--benchmark-json=b.json"])
    project.execute(["pytest-benchmark", "compare", "b.json", "--csv=b.csv"])
    for stem, names in (("a", ["true[n=1]", "true[n=2]"]), ("b", ["test_a.py::test_sum"])):
        from_json, from_csv = (imported(project.folder / f"{stem}.{kind}") for kind in ("json", "csv"))
        assert [run.benchmark for run in from_csv] == names
        for name in names:
            assert values(from_csv, name) == pytest.approx(values(from_json, name))

    project.execute([*pytest_run, "--codspeed", "--codspeed-max-time=0.05", "--codspeed-warmup-time=0.01"])
    (path,) = (project.folder / ".codspeed").glob("*.json")
    (run,), (written,) = imported(path), json.loads(path.read_text())["benchmarks"]
    assert values([run], "test_a.py::test_sum") == pytest.approx({"wall_time": written["stats"]["median_ns"] / 1e9})
    assert run.machine == f"unknown+py3.{sys.version_info.minor}"


def test_a_tools_csv_with_added_commits_is_a_history(tmp_path):
    text = "command,mean,stddev,median,user,system,commit,date\na,2,0,1,1,0,aaa,2026-01-13\na,4,0,3,1,0,bbb,2026-01-14"
    assert [(run.commit, run.time, run.metrics[0].value) for run in imported(tmp_path / "a", text)] == [
        ("aaa", 1768262400, 1),
        ("bbb", 1768348800, 3),
    ]


_IAI = {"instructions": 1200, "l1_hit_rate": 99.5, "dhat_total_bytes": 64}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "JULIA",
            {
                "sort/10": {"wall_time": 2.505e-7, "memory": 96, "allocations": 2},
                "sum": {"wall_time": 2e-9, "memory": 0, "allocations": 0},
            },
        ),
        ("HYPERFINE_2", {"sort big[cache=cold]": {"wall_time": 0.5, "cpu_time": 0.25, "peak_memory": 4096}}),
        ("BENCHER_LIST", {f"walk[n={n}]": {"latency": 2.5e-7 * n, "latency p99": 9e-7} for n in (1, 2)}),
        ("IAI", {"sums::all::add small:vec![1, 2]": _IAI}),
        ("IAI_JSON", {"sums::all::add small:vec![1, 2]": _IAI}),
        ("LUAU", {"n queens": {"wall_time": 0.00525}, "maze": {}}),
        ("DART", {"Sort": {"wall_time": 1.25e-5}}),
        ("FIREFOX", {"load: all": {"wall_time": 1.2}}),
    ],
)
def test_tools_that_were_not_run(tmp_path, name, expected):
    runs = imported(tmp_path / "a", getattr(samples, name))
    assert {run.benchmark: values(runs, run.benchmark) for run in runs} == expected


def test_what_asv_prints():
    printed, saved = (figures(imported(RECORDED / name)) for name in ("asv2.report", "asv2"))
    key = "sums.peakmem_list", "peak_memory"
    assert printed[key][0] == pytest.approx(saved[key][0], rel=0.006)
    assert "leaves out sums.time_make, which has parameters" in notes(RECORDED / "asv2.report")


@pytest.mark.parametrize(
    "document",
    [
        [{"benchmark": "a", "results": {"score": 1}}],
        {"benchmarks": [{"name": "a", "stats": {"p50": 1}}]},
        {"benchmarks": [{"name": "a", "runs": [1, 2]}]},
        {"context": {}, "benchmarks": [{"name": "a", "nanos": 1}]},
        {"results": [{"command": "make", "status": "ok"}]},
        {"entries": {"a": [{"seconds": 1}]}},
    ],
)
def test_an_unknown_file_is_not_blamed_on_a_format_that_it_resembles(tmp_path, document):
    with pytest.raises(BenchlogError, match="no results in a format that benchlog knows"):
        imported(tmp_path / "a", json.dumps(document))


@pytest.mark.parametrize(
    ("estimates", "rate"),
    [("793.65  elem/s 800.00  elem/s 806.45  elem/s", 800), ("990.00   B/s 999.00   B/s 1.0010 KiB/s", 999e-6)],
)
def test_criterions_padded_units(tmp_path, estimates, rate):
    printed = f"load   time:   [1.2400 ms 1.2500 ms 1.2600 ms]\n       thrpt:  [{estimates}]\n"
    (run,) = imported(tmp_path / "log", printed)
    assert {metric.name: metric.value for metric in run.metrics} == {"wall_time": 0.00125, "throughput": rate}
