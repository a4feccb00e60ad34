"""What real tools write, against what they themselves report."""

import json
import re
import sys

import pytest

from benchlog.model import units
from tests.importers import samples
from tests.support.imports import RECORDED, figures, imported, metrics


def seconds(number, unit):
    return units.unit(unit).of(float(number.replace(",", "")))


def test_pytest_benchmark(project):
    project.write("test_a.py", "def test_sum(benchmark): benchmark.pedantic(sum, [range(9999)], rounds=9)")
    commit = project.commit()
    options = [
        "--benchmark-json=a.json",
        "--benchmark-save=a",
        "--benchmark-columns=median",
        "--benchmark-time-unit=us",
    ]
    printed = project.execute([sys.executable, "-m", "pytest", *options]).stdout
    reported = seconds(re.search(r"^test_sum +(\S+)", printed, re.M)[1], "us")
    for path, count in ((project.folder / "a.json", 9), (project.folder / ".benchmarks", 0)):
        (run,) = imported(path)
        (wall,) = run.metrics
        assert (wall.value, wall.n, len(wall.samples)) == (pytest.approx(reported, rel=1e-4), 9, count)
        assert (run.benchmark, run.commit, run.ref, run.commit_time) == (
            "test_a.py::test_sum",
            commit,
            "main",
            1767323045,
        )


def test_a_machine_is_named_by_its_cpu_and_never_by_a_throwaway_host(tmp_path):
    def machine(**about):
        document = {"machine_info": about, "benchmarks": [{"name": "a", "stats": {"data": [1]}}]}
        return imported(tmp_path / "a", json.dumps(document))[0].machine

    cpu = {"brand_raw": "AMD Ryzen 9 7950X 16-Core Processor", "count": 32, "family": 25, "model": 97}
    assert machine(node="a", cpu=cpu) == machine(node="b", cpu=cpu) == "amd-ryzen-9-7950x-32c"
    assert [machine(node="tinybox"), machine(node="fv-az123-456")] == ["tinybox", "unknown"]


def test_pyperf(project):
    pyperf = [sys.executable, "-m", "pyperf"]
    project.execute(
        [*pyperf, "timeit", "-p2", "-n3", "--min-time=0.001", "--name=sum", "-o", "a.json.gz", "sum(range(999))"]
    )
    reported = re.search(r"Median \+- MAD: +(\S+) (\S+)", project.execute([*pyperf, "stats", "a.json.gz"]).stdout)
    wall = metrics(imported(project.folder / "a.json.gz"))["sum", "wall_time"]
    assert (wall.value, len(wall.samples)) == (pytest.approx(seconds(*reported.groups()), rel=0.006), 6)


def test_hyperfine(project):
    project.execute(["hyperfine", "-Nir4", "--export-json=a.json", "--export-csv=a.csv", "sleep 0.01", "false"])
    _, mean, _, median, user, system, *_ = (project.folder / "a.csv").read_text().splitlines()[1].split(",")
    good, bad = imported(project.folder / "a.json")
    wall, cpu = good.metrics[:2]
    assert (wall.value, sum(wall.samples) / 4, cpu.value) == pytest.approx(
        (float(median), float(mean), float(user) + float(system))
    )
    assert (bad.benchmark, bad.status, bad.metrics) == ("false", "failed", ())


def test_google_benchmark():
    runs = imported(RECORDED / "google.json")
    rows = re.findall(r"^(\S+_median|Large\S+) +(\S+) (\w+) +(\S+)", (RECORDED / "google.report").read_text(), re.M)
    found = metrics(runs)
    assert {name.removesuffix("_median") for name, *_ in rows} == {name for name, _ in found} and len(rows) == 4
    for name, wall, unit, cpu in rows:
        own = [found[name.removesuffix("_median"), metric].value for metric in ("wall_time", "cpu_time")]
        assert own == pytest.approx([seconds(wall, unit), seconds(cpu, unit)], rel=0.006)
    assert [len(found[name, "wall_time"].samples) for name in ("Fill/1000/repeats:3", "Summed/10/repeats:3")] == [3, 0]
    assert found["Large/100000", "bytes_per_second"].better == "higher"
    assert [(run.benchmark, run.status) for run in runs if not run.metrics] == [("Broken", "failed")]


def test_go():
    found, printed = metrics(imported(RECORDED / "go.txt")), (RECORDED / "go.txt").read_text()
    names = ["one.BenchmarkPut", "one.BenchmarkGet/size-1024", "one.BenchmarkChatty", "two.BenchmarkPut"]
    names = [f"example.invalid/store/{name}" for name in names]
    assert list(dict.fromkeys(name for name, _ in found)) == names
    walls = [each for name in names for each in found[name, "wall_time"].samples]
    assert walls == [seconds(each, "ns") for each in re.findall(r"(\S+) ns/op", printed)] and len(walls) == 20
    rate, memory = found[names[0], "throughput"], found[names[0], "memory"]
    assert (rate.samples[0], rate.unit, rate.better) == (float(re.search(r"(\S+) MB/s", printed)[1]), "MB/s", "higher")
    assert (memory.value, memory.better, found[names[0], "allocations"].value) == (64, "lower", 1)
    assert [run.benchmark for run in imported(RECORDED / "go-one-cpu.txt")] == [names[0], names[1], names[3]]


@pytest.mark.parametrize(
    ("printed", "names"),
    [
        ("Put-8 Get/size-1024-8", "Put Get/size-1024"),
        ("Get/size-1024-16", "Get/size-1024"),
        ("Get/size-1024", "Get/size-1024"),
        ("Get/size-8 Get/size-16", "Get/size-8 Get/size-16"),
        ("Put Put-8", "Put[cpu=1] Put[cpu=8]"),
    ],
)
def test_only_gos_own_ending_is_dropped(tmp_path, printed, names):
    runs = imported(tmp_path / "a", "".join(f"Benchmark{name} 10 5 ns/op\n" for name in printed.split()))
    assert [run.benchmark.removeprefix("Benchmark") for run in runs] == names.split()


def test_other_units_and_cores_are_one_series(project):
    for commit, line in (("aaaa", "BenchmarkPut-8 9 950 ns/op"), ("bbbb", "BenchmarkPut-16 9 1.05 µs/op")):
        project.benchlog("import", "-", "--commit", commit, input=line)
    (result,) = project.json("compare", "aaaa", "bbbb")["results"]
    assert result["ratio"] == pytest.approx(1.105, abs=5e-4)


def test_cargo_and_criterion(tmp_path):
    printed = re.findall(r"^test (\w+) .*bench: +(\S+) ns", (RECORDED / "cargo.txt").read_text(), re.M)
    found = figures(imported(RECORDED / "cargo.txt"))
    assert found.pop(("long", "throughput"))[1:] == ("MB/s", "higher")
    assert found == {(name, "wall_time"): (seconds(number, "ns"), "s", "lower") for name, number in printed}
    old = imported(tmp_path / "a", "test a::b ... bench:  1,234 ns/iter (+/- 56)")
    assert figures(old) == {("a::b", "wall_time"): (1.234e-6, "s", "lower")}

    text, long = (RECORDED / "criterion.txt").read_text(), "a group with a very long name/sum 10000"
    times = [seconds(*each) for each in re.findall(r"time: +\[\S+ \S+s (\S+) (\S+)", text)]
    rate = float(re.search(r"thrpt: +\[\S+ GiB/s (\S+)", text)[1]) * 2**30 / 1e6
    assert {key: each[0] for key, each in figures(imported(RECORDED / "criterion.txt")).items()} == {
        ("sum 10", "wall_time"): times[0],
        (long, "wall_time"): times[1],
        (long, "throughput"): pytest.approx(rate),
    }


@pytest.mark.parametrize("version", [1, 2])
def test_asv(version):
    runs, report = imported(RECORDED / f"asv{version}"), (RECORDED / f"asv{version}.report").read_text()
    found = metrics(runs)
    for n in (10, 1000):
        wall = found[f"sums.time_make({n}, 'list')", "wall_time"]
        reported = seconds(*re.search(rf"^ +{n} +([\d.]+)±[\d.]+(\S+)", report, re.M).groups())
        assert wall.value == pytest.approx(reported, rel=0.006) and len(wall.samples) == 6
    peak = float(re.search(r"peakmem_list +([\d.]+)M", report)[1]) * 1e6
    assert figures(runs)["sums.peakmem_list", "peak_memory"] == (pytest.approx(peak, rel=0.006), "B", "lower")
    assert figures(runs)["sums.track_rate", "value"] == (41.5, "ops/s", "higher")
    assert [(run.benchmark, run.status) for run in runs if "tuple" in run.benchmark] == [
        ("sums.time_make(1000, 'tuple')", "failed")
    ]
    assert {(run.machine, run.commit[:8]) for run in runs} == {("box", re.search(r"commit (\w{8})", report)[1])}


def test_bencher_and_custom_json(tmp_path):
    assert figures(imported(tmp_path / "a", samples.BENCHER)) == {
        ("sort", "latency"): (8.8e-8, "s", "lower"),
        ("sort", "throughput"): (5.5, "ops/s", "higher"),
        ("app", "file-size"): (42, "B", "lower"),
        ("app", "build-time"): (87, "s", "lower"),
        ("app", "instructions"): (9, "", "lower"),
    }
    assert list(figures(imported(tmp_path / "a", samples.CUSTOM)).values()) == [
        (0.0125, "s", "lower"),
        (70, "req/s", "higher"),
    ]


def test_data_js_is_a_history_with_its_change_and_is_never_run(project):
    project.write("bench/index.html", "<p>")
    project.write("bench/data.js", f"{samples.DATA_JS};\nrequire('fs').writeFileSync('ran', '')")
    assert "18 runs imported" in project.benchlog("import", "bench").stdout
    (change,) = project.json("changes")
    assert (change["benchmark"], change["commit"], change["change"]) == ("sort", "c009", pytest.approx(1.05 / 0.95 - 1))
    assert [(each["benchmark"], each["metric"], each["value"], each["better"]) for each in project.export("*/*")] == [
        ("Size/free", "value", 150, "higher"),
        ("Go/BenchmarkPut", "wall_time", 3.25e-7, "lower"),
        ("Go/BenchmarkPut", "memory", 64, "lower"),
    ]
    first = project.export("sort")[0]
    assert (first["commit_time"], first["ref"], first["repository"]) == (
        "2024-01-01T09:00:00Z",
        "main",
        "https://example.invalid/team/app",
    )
    assert not (project.folder / "ran").exists()


def test_a_github_job_of_tinygrads_benchmarks(tmp_path):
    runs = imported(tmp_path / "a", samples.JOB)
    assert {key: each[0] for key, each in figures(runs).items()} == {
        ("llama", "model_wall"): 0.009,
        ("llama", "step_wall"): 0.0251,
        ("llama", "tokens"): 39.84,
        ("python3 gpt2.py", "step_wall"): 0.00512,
        ("sd", "step_wall"): 0.41233,
        ("cifar", "step_wall"): pytest.approx(0.019),
        ("cifar", "python_wall"): 0.00222,
        ("pilot", "step_wall"): 0.0172,
        ("pilot3", "step_wall"): 0.0173,
        ("pilot3", "enqueue_wall"): 0.0012,
    }
    assert (runs[0].commit, runs[0].time, metrics(runs)["llama", "tokens"].better) == (
        samples.SHA,
        1772600763.123456,
        "higher",
    )


def test_any_log_through_a_pattern_or_the_suites(project):
    project.write("benchlog.yaml", json.dumps({"benchmarks": {"build": {"patterns": {"link": "linked in {}"}}}}))
    log = project.write("night.log", "linked in 1.5s\nwrote 12 files\nlinked in 1,500 ms\n")
    project.benchlog("import", log, "--name", "build")
    project.benchlog("import", log, "--pattern", "files=wrote {}")
    assert [(each["benchmark"], each["metric"], each["samples"], each["unit"]) for each in project.export()] == [
        ("build", "link", [1.5, 1.5], "s"),
        ("night", "files", [12], ""),
    ]


def test_a_suite_takes_another_tools_file_for_its_result(project):
    project.write("benchlog.yaml", "benchmarks:\n  a:\n    run: hyperfine -Nr3 --export-json $BENCHLOG_RESULT true")
    project.benchlog("run")
    assert project.metrics()["true wall_time"]["n"] == 3
