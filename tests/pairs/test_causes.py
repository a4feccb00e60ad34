"""What a proven regression is blamed on, where cProfile alone could not tell."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.model.profiles import Function
from benchlog.pairs import import_times, stack_samples
from benchlog.sides.commit_checkout import Files
from tests.support.project import REPOSITORY

STEPS = "import benchlog, work\nfor at in range({}):\n    with benchlog.WallTimeEvent('step'):\n        work.step(at)\n"


def proven(project, before, after, metric, setup=None, **rule):
    """Return the explanation of `run --against`, with every other metric muted."""
    project.has_few_pairs = True
    entry = {"run": f"{sys.executable} bench.py"} | ({"setup": setup} if setup else {})
    rules = [{"mute": True}, {"metric": metric, "mute": False}, *([rule] if rule else [])]
    project.write("benchlog.yaml", json.dumps({"benchmarks": {"b": entry}, "rules": rules}))
    project.git("init", "-b", "main")
    for files in (before, after):
        for name, text in files.items():
            project.write(name, text)
        project.git("add", ".")
        project.commit()
    results = project.json("run", "--against", "HEAD~1", status=1)["results"]
    (why,) = (result["why"] for result in results if result["metric"] == metric)
    assert "+0 s" not in why["summary"]
    return why


def test_a_compiled_function_in_a_child_process(project):
    code = "long fast(void) {{ volatile long s = 0; for (long i = 0; i < 9000000; i++) s += i; return s; }}\n"
    code += "long slow(void) {{ volatile long s = 0; for (long i = 0; i < {}; i++) s += i; return s; }}\n"
    work = """
        import ctypes, multiprocessing, os, time
        library = ctypes.CDLL("./libwork.so")
        def both():
            return library.fast() + library.slow()
        pool = multiprocessing.get_context("fork").Pool(1)
        if os.environ.get("BENCHLOG_PROFILE_OF") == "stacks":
            time.sleep(2)  # On a busy machine the steps could be over before py-spy has attached to the worker.
        def step(at):
            pool.apply(both)
    """
    before = {"bench.py": STEPS.format(8), "work.py": work, "src/work.c": code.format(2000000)}
    setup = "cc -g -shared -fPIC src/work.c -o libwork.so"
    why = proven(project, before, {"src/work.c": code.format(30000000)}, "step_wall", setup)
    assert [why["functions"][0][key] for key in ("name", "file", "line", "touched")] == ["slow", "src/work.c", 2, True]
    depths = {frame["name"]: frame["depth"] for frame in why["frames"]}
    assert depths["slow"] == depths["fast"] == depths["both"] + 1


def test_memory_by_the_line_that_allocated_it(project):
    work = "def step(at):\n    kept = bytes(3_000_000)\n    size = len(b'x' * {})\n    return size\n"
    before = {"bench.py": STEPS.format(2), "work.py": work.format(1000)}
    why = proven(project, before, {"work.py": "# Moved.\n" + work.format("(at + 60_000_000)")}, "command_peak_memory")
    first = why["functions"][0]
    assert (first["name"], first["file"], first["line"], first["seconds"]) == ("step", "work.py", 4, None)
    assert first["bytes"] == pytest.approx(6e7, rel=0.15) and why["seconds"] is None


def test_import_time_by_the_module(project):
    bench = "import benchlog, time\nstart = time.perf_counter()\nimport package\n"
    bench += "benchlog.log_event_instant('import_time', time.perf_counter() - start, unit='s')"
    before = {
        "bench.py": bench,
        "package/__init__.py": "",
        "package/tables/__init__.py": "import time; time.sleep(0.2)",
    }
    why = proven(project, before, {"package/__init__.py": "import package.tables"}, "import_time")
    assert why["summary"].startswith(
        "import_time: `package.tables` (package/tables/__init__.py:1): newly imported by `package`"
    )


@pytest.mark.parametrize(
    ("slow", "name"),
    [("flush()", "flush"), ("gc.enable(); [[] for _ in range(300)]; gc.disable()", "garbage collection")],
)
def test_a_tail_by_what_the_slow_calls_did(project, slow, name):
    work = "import gc, time\ngc.disable(); gc.set_threshold(100); KEPT = []\n"
    work += "def flush():\n    time.sleep(0.03)\n"
    work += "def step(at):\n    KEPT.extend([[] for _ in range(1000)])\n    if at % 50 == 49:\n        {}\n"
    before = {"bench.py": STEPS.format(200), "work.py": work.format("pass")}
    why = proven(project, before, {"work.py": work.format(slow)}, "step_wall.p99", statistics="p99")
    assert name in [function["name"] for function in why["functions"][:2]]  # The diff touches the caller of flush.


def test_a_cython_method_has_the_name_of_its_source(project):
    project.git("init")
    project.write("lib/packer.pyx", "cdef class Packer:\n    cdef _pack(self): pass\n")
    samples = stack_samples.Samples(Function("command"), Files(project.folder))
    samples.add("thread (1);<module> (bench.py:1);Packer__pack (lib/packer.pyx:2) 7\n")
    assert samples.profile("command", 1.0).functions[-1].name == "Packer._pack"


FILES = Files(REPOSITORY)
PIECES = [
    "import time: ",
    "12",
    " | ",
    "  ",
    "a.b",
    ".",
    "\n",
    "thread (1);",
    "f (x.py:3)",
    ";",
    " 7",
    "0x1 (l.so)",
    "(",
    ")",
]


@given(st.lists(st.sampled_from([*PIECES, "import time: 1 | 2 |   a\n", "thread (1);f (x.py:3) 2\n"])).map("".join))
def test_any_output_of_the_profilers_is_read(text):
    samples = stack_samples.Samples(Function("command"), FILES)
    samples.add(text)
    profile = samples.profile("command", 1.0)
    assert (profile.total if profile else 0) == samples.count
    modules = import_times.read(text, "command", FILES)
    assert modules is None or modules.total == pytest.approx(sum(call.own for call in modules.calls))
