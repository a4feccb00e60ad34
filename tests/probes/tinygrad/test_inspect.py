import pytest

from tests.support.project import one_line

PRELUDE = """import benchlog
from benchlog import *
from tinygrad import *
Tensor.manual_seed(0)
x, w = Tensor.rand(8, 32).realize(), Tensor.rand(32, 16).realize()
"""
BODY = """
    scaled = x * 3
    hidden = scaled.relu().contiguous()
    product = hidden @ w
    turned = product.T.exp().contiguous()
    unused = x.sqrt()
    return turned.sum(0).tolist()
"""


def inspection(project):
    (found,) = [each for line in project.export() for each in line.get("inspections", ())]
    return found, {line["text"].split()[0]: line for line in found["lines"] if line["text"].strip()}


@pytest.mark.parametrize("decorator", ["@benchlog.inspect", "@benchlog.inspect()"])
def test_lines_map_to_operations_and_kernels_and_no_time_counts_twice(project, recent_tinygrad_env, decorator):
    code = f"{decorator}\ndef model(x):{BODY}\nassert model(x) == model(x) == model.__wrapped__(x)"
    done = project.python(code, prelude=PRELUDE, DEV="CPU", **recent_tinygrad_env)
    found, lines = inspection(project)
    first, second, third = ([kernel["id"]] for kernel in found["kernels"])
    assert [lines[name]["operations"] for name in ("scaled", "hidden", "product", "unused")] == [
        ["mul"],
        ["relu", "contiguous"],
        ["matmul"],
        ["sqrt"],
    ]
    mapped = [lines[name]["kernels"] for name in ("def", "scaled", "hidden", "product", "turned", "unused", "return")]
    assert mapped == [[], first, first, second, second, [], third]
    assert sum(line["seconds"] for line in found["lines"]) == pytest.approx(sum(k["seconds"] for k in found["kernels"]))
    assert found["calls"] == 2 and all("void " in found["code"][each["id"]] for each in found["kernels"])
    assert "product = hidden @ w" in done.stderr and "matmul -> k2*" in done.stderr and done.stdout == ""
    shown = project.benchlog("show", "--code").stdout
    assert done.stderr in shown and "void " in shown


def test_a_with_block_and_a_helper_that_it_calls(project):
    code = """
        def helper(x):
            return (x @ w).realize()
        with inspect(show=False) as seen:
            y = helper(x)
        print(seen)
    """
    done = project.python(code, prelude=PRELUDE, DEV="CPU")
    found, lines = inspection(project)
    assert list(lines) == ["with", "y"] and lines["y"]["operations"] == ["matmul"]
    assert found["kernels"][0]["line"] == "script1.py:8" and "y = helper(x)" in done.stdout and done.stderr == ""


def test_under_the_jit_replayed_kernels_keep_their_lines(project):
    code = """
        @inspect
        @TinyJit
        def model(x):
            product = x @ w
            return product.realize()
        for _ in range(5): model(x)
    """
    project.python(code, prelude=PRELUDE, DEV="CPU")
    found, lines = inspection(project)
    assert [kernel["calls"] for kernel in found["kernels"]] == [5] and len(lines["product"]["kernels"]) == 1


def test_tinygrad_is_left_as_it_was_even_after_an_exception(project, recent_tinygrad_env):
    code = """
        from tinygrad import helpers
        from tinygrad.engine import realize
        from tinygrad.uop.ops import RewriteContext
        state = lambda: [dict(vars(each)) for each in (Tensor, RewriteContext, realize)] + [helpers.SCACHE.value]
        before = state()
        try:
            with inspect(), inspect():
                (x + 1).realize()
                raise KeyError
        except KeyError:
            print(before == state())
    """
    assert project.python(code, prelude=PRELUDE, DEV="NULL", **recent_tinygrad_env).stdout == "True\n"


def test_no_block_inside_or_around_an_inspection_is_a_sample(project):
    code = """
        def work():
            with WallTimeEvent("inner"), KernelTimeEvent("inner"):
                (x + 1).realize()
            log_event_instant("rate", 1)
        with WallTimeEvent(BenchEvent.FULL):
            for n in range(40):
                with WallTimeEvent("outer"), KernelTimeEvent("outer"):
                    (inspect(work, show=False) if n in (0, 30, 31) else work)()
    """
    project.python(code, prelude=PRELUDE, DEV="NULL")
    metrics = project.metrics()
    assert {line["n"] for line in metrics.values() if line["event"]} == {37} and "full_wall" not in metrics


def test_a_run_that_was_only_inspected_exports_and_is_not_checked(project):
    project.python("with inspect(show=False): (x + 1).realize()", prelude=PRELUDE, DEV="NULL")
    exported = project.benchlog("export", "--samples").stdout
    project.benchlog("import", "-", input=exported, BENCHLOG_DIR="other")
    assert project.benchlog("export", "--samples", BENCHLOG_DIR="other").stdout == exported
    assert "no runs to check" in project.benchlog("check", status=2).stderr


def test_without_tinygrad_the_function_still_runs(project):
    done = project.python("print(inspect(lambda: 7)(), inspect(lambda: 8)())")
    assert done.stdout == "7 8\n" and "tinygrad is not loaded" in one_line(done.stderr)


@pytest.mark.parametrize("board", ["1", None])
def test_tinyboards_decorator_works_while_recording_is_on(project, board):
    code = f"from extra.tinyboard import tinyboard_inspector\n@tinyboard_inspector()\ndef model(x):{BODY}\nmodel(x)"
    done = project.python(code, prelude=PRELUDE, DEV="CPU", BENCHLOG_DROP_IN="1", BENCHMARK_LOG=None, TINYBOARD=board)
    assert ("matmul" in done.stderr) == bool(project.export()) == bool(board)


def test_functions_of_one_name_in_different_files_are_each_kept(project):
    source = "import benchlog\n@benchlog.inspect\ndef forward(x):\n    return (x {} 2).sum().realize()\n"
    for name, operator in (("first.py", "+"), ("second.py", "+"), ("other/first.py", "*")):
        project.write(name, source.format(operator))
    code = "import first, second, other.first\nfor module in (first, second, other.first): module.forward(x)"
    project.python(code, prelude=PRELUDE, DEV="NULL")
    exported = project.export()
    found = [each for line in exported for each in line.get("inspections", ())]
    assert [(each["name"], each["file"], each["calls"]) for each in found] == [
        ("forward", file, 1) for file in ("first.py", "second.py", "first.py")
    ]
    for _ in range(2):
        project.load(exported, BENCHLOG_DIR="copy")
    assert project.export(BENCHLOG_DIR="copy") == exported
