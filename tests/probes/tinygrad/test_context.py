import pytest

ORDERS = {
    "benchlog first": "from benchlog import *\nfrom tinygrad import *\n",
    "tinygrad first": "from tinygrad import *\nfrom benchlog import *\n",
}
BOTH = ORDERS["benchlog first"]


@pytest.mark.parametrize("prelude", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("outer", ["bench", None])
def test_context_labels_what_runs_inside_it(project, prelude, outer):
    code = """
        from tinygrad.helpers import ContextVar
        assert isinstance(BENCHMARK_LOG, ContextVar) and ContextVar._cache["BENCHMARK_LOG"] is BENCHMARK_LOG
        def record(n):
            for _ in range(n):
                with WallTimeEvent("step"): pass
        record(20)
        for name, n in [("a", 30), ("b", 40), ("a", 5), ("", 7)]:
            with Context(BENCHMARK_LOG=name):
                assert BENCHMARK_LOG.value == name and bool(BENCHMARK_LOG) == bool(name)
                record(n)
        record(1)
    """
    project.python(code, prelude=prelude, BENCHMARK_LOG=outer)
    lines = project.export()
    assert [(line["benchmark"], line["n"]) for line in lines] == [("bench", 21)] * bool(outer) + [("a", 35), ("b", 40)]
    assert len({line["id"] for line in lines}) == len(lines)


def test_a_child_started_inside_a_context_joins_that_run(project):
    code = """
        import subprocess, sys
        child = [sys.executable, "-c", "import benchlog; benchlog.log_event_instant('n', 2)"]
        with Context(BENCHMARK_LOG="inner"):
            log_event_instant("n", 1)
            subprocess.run(child)
        subprocess.run(child)
    """
    project.python(code, prelude=BOTH, BENCHMARK_LOG=None)
    assert [(line["benchmark"], line["samples"]) for line in project.export()] == [("inner", [1, 2])]


@pytest.mark.parametrize("is_earlier", [True, False])
def test_someone_elses_variable_of_the_same_name_is_shared(project, is_earlier):
    theirs = "from tinygrad.helpers import Context, ContextVar\ntheirs = ContextVar('BENCHMARK_LOG', '')\n"
    ours = "from benchlog import *\n"
    code = "with Context(BENCHMARK_LOG='x'): print(theirs.value, BENCHMARK_LOG.value)\nprint(theirs.value)"
    assert project.python(code, prelude=theirs + ours if is_earlier else ours + theirs).stdout == "x x\nbench\n"


def test_knobs_are_those_set_by_the_environment_or_by_context(project):
    code = """
        with WallTimeEvent("step"): pass
        with Context(NOOPT=1, JIT=2, DEFAULT_FLOAT="half", LRU=0):
            with WallTimeEvent("step"): pass
    """
    project.python(code, prelude=BOTH, BS="8", JIT="1", DEV="NULL", BENCHLOG_KNOBS="LRU")
    line = project.metrics()["step_wall"]
    assert line["knobs"] == {"BS": "8", "NOOPT": "1", "JIT": "2", "DEFAULT_FLOAT": "half", "DEV": "NULL", "LRU": "0"}
    assert line["device"] == "NULL" and line["versions"]["tinygrad"].startswith("0.14")


def test_finding_the_device_opens_none(project):
    code = """
        with WallTimeEvent("step", sync=True): pass
        write_events()
        print(Device._opened_devices)
    """
    assert project.python(code, prelude=BOTH).stdout == "set()\n"
    assert project.metrics()["step_wall"]["knobs"] == {}


def test_a_device_that_is_opened_within_the_only_block_is_found(project):
    project.python("with WallTimeEvent('step'): Tensor.ones(4, device='NULL').contiguous().realize()", prelude=BOTH)
    assert project.metrics()["step_wall"]["device"] == "NULL"
