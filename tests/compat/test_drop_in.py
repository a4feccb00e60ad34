import pytest

ON = {"BENCHLOG_DROP_IN": "1"}
PROGRAM = """
from extra.bench_log import BenchEvent, WallTimeEvent
with WallTimeEvent(BenchEvent.STEP): pass
"""


def test_a_program_runs_unchanged_with_no_extra_package(project):
    project.python(PROGRAM, prelude="", **ON)
    assert project.metrics()["step_wall"]["n"] == 1


@pytest.mark.parametrize("is_namespace", [True, False])
def test_beside_a_checkout_only_its_bench_log_is_replaced(project, is_namespace):
    project.write("extra/bench_log.py", "raise SystemExit('theirs')")
    project.write("extra/models/resnet.py", "NAME = 'resnet'")
    if not is_namespace:
        project.write("extra/__init__.py", "print('their package')")
    program = PROGRAM + "import extra.models.resnet, extra.bench_log\nprint(extra.models.resnet.NAME)"
    done = project.python(program + "\nextra.bench_log.clear_events", prelude="", **ON)
    assert done.stdout == "their package\n" * (not is_namespace) + "resnet\n"
    assert project.metrics()["step_wall"]["n"] == 1
    assert "theirs" in project.python(program, 1, prelude="").stderr


def test_an_extra_folder_that_joins_the_path_later_is_found(project):
    project.write("checkout/extra/helper.py", "print('found')")
    program = PROGRAM + "import sys; sys.path.append('checkout'); import extra.helper"
    assert project.python(program, prelude="", **ON).stdout == "found\n"


def test_nothing_is_installed_or_loaded_until_asked(project):
    assert "No module named 'extra'" in project.python("import benchlog, extra", 1, prelude="").stderr
    assert project.python("import sys; print('benchlog' in sys.modules)", prelude="", **ON).stdout == "False\n"


def test_the_lists_that_tinygrads_tests_read_fill_with_recording_off(project):
    code = """
        from extra.bench_log import *
        from extra.bench_log import _events
        from tinygrad import Tensor
        for event in BenchEvent:
            with WallTimeEvent(event) as wall, KernelTimeEvent(event) as kernels:
                Tensor.ones(8).contiguous().realize()
            assert _events[event] == {"wall": [wall.time], "kernel": [kernels.time]} and kernels.time > 0
        WallTimeEvent(BenchEvent.STEP)(lambda: None)()
        log_event_instant(InstantBenchEvent.GFLOPS, 1000)
        print(_events[InstantBenchEvent.GFLOPS], len(_events[BenchEvent.STEP]["wall"]))
        clear_events()
        print(_events[InstantBenchEvent.GFLOPS], _events[BenchEvent.STEP])
    """
    done = project.python(code, prelude="", BENCHMARK_LOG=None, DEV="NULL", **ON)
    assert done.stdout == "[1000] 2\n[] {'wall': [], 'kernel': []}\n" and not project.store.exists()
