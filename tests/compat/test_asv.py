"""asv suites, unedited, under each command, and beside the real asv."""

import json
import sys
from types import SimpleNamespace

import pytest
from asv import environment as real_environment

from benchlog.config import asv_conf
from tests.support import wheels
from tests.support.few_pairs import NO_PROFILES
from tests.support.project import one_line

PYTHON = f"{sys.version_info[0]}.{sys.version_info[1]}"
# A clock that only the library moves, so that each time is known.
LIBRARY = """
now = [0.0]
def clock(): return now[0]
def work(size):
    now[0] += size * {seconds}
    return parse(size)
def parse(size): return [str(number) for number in range(size * {seconds} ** 6 * 30)]
"""
TIMED = """
import library
class Timed:
    params, timer, warmup_time = [1, 2], staticmethod(library.clock), 0
    def setup(self, size): library.now[0] += 1000
    def time_work(self, size): library.work(size)
def track_size(): return 7
"""
CONVENTIONS = """
import os, time
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params
class Cached:
    params, param_names = (["a::b", None], [1]), ["text", "number"]
    def setup_cache(self):
        with open("beside", "w") as file: file.write("2")
        return {"factor": 3}
    def setup(self, cache, text, number):
        if text is None: raise NotImplementedError
    def track_product(self, cache, text, number): return cache["factor"] * int(open("beside").read())
    track_product.unit = "ms"
def mem_list(): return [0] * 10_000
def peakmem_bytes(): bytearray(b"x") * 200_000_000
def timeraw_import(): return "import json"
timeraw_import.repeat, timeraw_import.rounds, timeraw_import.warmup_time = 1, 1, 0
def track_variable(): return len(os.environ["ASV"])
track_variable.version = "second"
def track_nothing(): return float("nan")
def track_later(): raise SkipNotImplemented
def track_broken(): raise RuntimeError
def track_crash(): os._exit(0)
def time_hang(): time.sleep(60)
time_hang.timeout = 1
"""


def commit(project, seconds=1, files=None, **config):
    if not (project.folder / ".git").exists():
        project.git("init", "-b", "main")
        project.env |= {"HOME": str(project.folder.parent), "BENCHMARK_LOG": None}
    settings = json.dumps(
        {"version": 1, "project": "library", "repo": "..", "branches": ["main"], "environment_type": "virtualenv"}
        | config
    )
    usual = {
        ".gitignore": "__pycache__\nresults\nenv\n",
        "library.py": LIBRARY.format(seconds=seconds),
        "bench/asv.conf.json": f"// A comment.\n{settings[:-1]},}}",
        "bench/benchmarks/__init__.py": "",
        "bench/benchmarks/timed.py": TIMED,
    }
    for name, text in (usual | (files or {})).items():
        project.write(name, text)
    project.git("add", ".")
    return project.commit()


def labels(results):
    return {result["benchmark"]: "unproven" if result["unproven"] else result["verdict"] for result in results}


def test_each_convention_gives_the_series_and_the_values_that_asvs_own_results_have(project):
    head = commit(project, files={"bench/benchmarks/all.py": CONVENTIONS})
    asv = "cd bench; asv machine --yes --machine desk; asv run -a repeat=1 -a rounds=1 --python=same"
    asv += f" --set-commit-hash={head}"
    paths = dict.fromkeys(("ASV_PYTHONPATH", "PYTHONPATH"), str(project.folder))
    project.execute(["sh", "-c", asv], None, ASV="true", **paths)  # asv sets ASV only in environments that it makes.
    project.benchlog("import", "bench/results")
    theirs = {line["benchmark"]: line for line in project.export()}
    (outcome,) = project.json("run", status=1)["benchmarks"]
    assert "3 benchmarks failed: all.time_hang, all.track_broken, all.track_crash" in outcome["stages"][0]["note"]
    ours = {
        line["benchmark"]: line for line in project.export() if line["suite_run"] and "benchmark" in line["versions"]
    }
    assert ours.keys() == theirs.keys() and len(ours) == 11 and "all.Cached.track_product('a::b', 1)" in ours
    for name, line in theirs.items():
        for key in ("status", "metric", "unit", "better", "device", "machine", "commit", "ref"):
            assert ours[name].get(key) == line.get(key), (name, key)
        assert ours[name]["versions"]["benchmark"] == line["versions"]["benchmark"]
        assert ("value" in ours[name]) == ("value" in line), name
        if "timeraw" not in name and "value" in line:
            assert ours[name]["value"] == pytest.approx(line["value"], rel=0.05), name
    assert ours["timed.Timed.time_work(2)"]["samples"] == [2] * 10


def test_against_confirm_and_bisect_prove_it_with_the_working_trees_benchmarks(project):
    real = "import library\ndef time_parse(size): library.parse(size)\ntime_parse.params = [1, 2]\n"
    real += "def track_parsed(): return len(library.parse(1))\n"
    good, slow = commit(project, files={"bench/benchmarks/real.py": real}), commit(project, 2)
    added = "import library\ndef track_new(): return 1\ndef track_too_new(): return library.NEW\n"
    commit(project, files={"bench/benchmarks/more.py": added, "library.py": LIBRARY.format(seconds=2) + "NEW = 1"})
    results = project.json("run", "--against", good, "--only", "real.*(1)", "more.*", status=1)["results"]
    assert labels(results) == {
        "real.time_parse(1)": "regressed",
        "more.track_new": "unchanged",
        "more.track_too_new": "new",
    }
    assert "turns" in results[0]["method"] and results[0]["why"]["functions"][0]["file"] == "library.py"
    project.has_few_pairs, project.env[NO_PROFILES] = True, "1"  # From here on every figure is exact.
    assert project.json("bisect", good, "HEAD", "--only", "real.track_parsed", status=None)["commit"] == slow

    project.write("bench/benchmarks/staged.py", "")
    project.write("library.py", LIBRARY.format(seconds=1))
    project.git("add", ".")
    project.benchlog("run", "--only", "timed.track_size", BENCHLOG_DIR="../other")
    results = project.json("check", "--confirm", "--strict", BENCHLOG_DIR="../other")["results"]
    assert [(result["verdict"], result["evidence"]) for result in results] == [("unchanged", "paired")]


def test_what_could_not_run_is_unproven_and_never_passed_over(project):
    broken = {"bench/benchmarks/more.py": "def track_never(): raise RuntimeError"}
    base = commit(project, files=broken | {"library.py": "raise RuntimeError"})
    commit(project, files=broken)
    results = project.json("run", "--against", base, "--strict", "--only", "*track*", status=2)["results"]
    assert labels(results) == {"timed.track_size": "unproven", "more.track_never": "unproven"}


def test_commits_fills_in_history_once_and_a_new_version_begins_another(project):
    for _ in range(3):
        commit(project)
    filling = ["run", "--commits", "HEAD~2..HEAD", "--only", "timed.track_size"]
    assert [[entry["state"] for entry in project.json(*filling)["entries"]] for _ in range(2)] == [
        ["ok"] * 2,
        ["stored"] * 2,
    ]
    assert project.json("check", "--no-confirm")["results"][0]["history"] == 1
    commit(project, files={"bench/benchmarks/timed.py": TIMED.replace("return 7", "return 70")})
    (result,) = project.json("run", "--only", "timed.track_size")["benchmarks"][0]["results"]
    assert (result["verdict"], result["history"], result["value"]) == ("new", 0, 70)


def test_the_matrix_and_the_commands_are_obeyed_and_the_rest_is_named(project, tmp_path):
    index = wheels.Index(project)
    for version in ("1.0", "2.0"):
        index.publish("helper", version, f"VERSION = {version}")
    build = """
        import os, pathlib, sys
        with open(os.environ["TALLY"], "a") as tally: tally.write("x")
        pathlib.Path(sys.argv[1], "built.py").write_text(f"LEVEL = {os.environ['LEVEL']}{os.environ['MORE']}")
        sys.exit(3)
    """
    commit(
        project,
        files={
            "make.py": build,
            "bench/benchmarks/timed.py": "import built, helper\ndef track_it(): return built.LEVEL + helper.VERSION",
        },
        pythons=[PYTHON, "3.99"],
        matrix={"req": {"helper": ["1.0", "2.0"], "only-in-conda": []}, "env": {"LEVEL": ["1", "2"]}},
        exclude=[{"req": {"helper": "1.0"}, "env": {"LEVEL": "2"}}, {"req": {"helper": "2.*"}, "env": {"LEVEL": "1"}}],
        build_command=["return-code=3 MORE=00 python make.py {build_cache_dir}"],
        install_command=f"in-dir={{build_cache_dir}} cp built.py {{env_dir}}/lib/python{PYTHON}/site-packages",
    )
    project.env["TALLY"] = str(tmp_path / "tally")
    said = project.benchlog("run").stderr
    assert "Python 3.99 are left out" in said and "only-in-conda is left out" in said
    assert {line["device"]: line["value"] for line in project.export("timed.*")} == {
        f"py{PYTHON}-helper1.0-only-in-conda-LEVEL=1": 101,
        f"py{PYTHON}-helper2.0-only-in-conda-LEVEL=2": 202,
    }
    project.benchlog("run", "--only", "asv-*LEVEL=1")
    assert (tmp_path / "tally").read_text() == "xx"
    project.write("make.py", "raise SystemExit('no compiler')")
    assert "no compiler" in project.benchlog("run", "--only", "asv-*LEVEL=1", status=1).stdout


def test_a_suite_for_an_older_python_keeps_each_pin_that_installs(project):
    index = wheels.Index(project)
    for name, version in (("kept", 1), ("kept", 2), ("gone", 30)):
        index.publish(name, version, f"VERSION = {version}")
    timed = "import kept, gone\ndef track_it(): return kept.VERSION + gone.VERSION"
    matrix = {"kept": ["1"], "gone": ["10"]}
    commit(project, files={"bench/benchmarks/timed.py": timed}, pythons=["3.10"], matrix=matrix)
    assert "gone==10 cannot be installed" in project.benchlog("run").stderr
    assert [line["value"] for line in project.export("timed.*")] == [31]


def test_the_matrix_stands_for_the_environments_that_asv_makes_of_it():
    written = {
        "matrix": {
            "req": {"a": ["1", "2", None], "b": [], "c": ""},
            "env": {"X": ["0", None]},
            "env_nobuild": {"Y": "1"},
        },
        "exclude": [
            {"python": "3.1[23]", "req": {"a": None}},
            {"sys_platform": "(?!win32).*", "env": {"X": "0"}, "req": {"a": "2"}},
        ],
        "include": [{"python": "3.14", "req": {"a": "3"}}, {"python": "3.14", "environment_type": "conda"}],
        "environment_type": "virtualenv",
    }
    theirs = real_environment.iter_matrix("virtualenv", ["3.11", "3.12"], SimpleNamespace(**written))
    expected = [{name or section: value for (section, name), value in entry.items()} for entry in theirs]
    ours = asv_conf.AsvConfig(**written).choices(["3.11", "3.12"], with_included=True)
    assert [{"python": entry.python, **entry.requirements, **entry.variables} for entry in ours] == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"repo": ".", ', "cannot be read"),
        ('{"pythons": "3.11"}', "pythons is wrong"),
        ('{"matrix": {"req": []}}', '"req" in its matrix'),
        ('{"matrix": {"a": "1"}, "exclude": [{"a": "("}]}', "cannot be read"),
        ('{"repo": "https://example.invalid/other.git"}', "measures only the repository"),
        (json.dumps({"matrix": {name: ["1", "2"] for name in "abcdefghijklmnopqrstuvwxyz"}}), "limit of 1,000"),
    ],
)
def test_a_bad_file_gets_one_line(project, text, said):
    project.write("asv.conf.json", text)
    assert said in one_line(project.benchlog("run", status=2).stderr)
