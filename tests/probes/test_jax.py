"""A real JAX on the CPU."""

import sys

import pytest

from tests.support.project import one_line

PRODUCT = """
import jax, os, time
from jax import numpy
@jax.jit
def product(a): return a @ a
square = numpy.ones((700, 700))
"""


MESH = """
jax.set_mesh(mesh := jax.make_mesh((2,), ("x",)))
square = jax.device_put(square, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec()))
"""


@pytest.mark.parametrize("mesh", ["", MESH], ids=["one device", "a mesh"])
def test_a_plain_block_waits_for_its_work_and_its_method_says_so(project, mesh):
    code = """
for _ in range(5):
    with WallTimeEvent("plain"): results = [product(square) for _ in range(4)]
    assert results[-1].is_ready()
    with WallTimeEvent("host", sync=False): results = [product(square) for _ in range(4)]
"""
    flags = "--xla_force_host_platform_device_count=2"
    assert project.python(PRODUCT + mesh + code, XLA_FLAGS=flags).stderr == ""
    metrics = project.metrics()
    assert [metrics[name]["method"].endswith("+device") for name in ("plain_wall", "host_wall")] == [True, False]
    assert (metrics["plain_wall"]["device"], metrics["jax_recompilations"]["value"]) == ("CPU", 0)
    assert metrics["jax_compile"]["value"] > 0 and "jax" in metrics["plain_wall"]["versions"]


def test_a_block_in_traced_code_gives_no_sample_and_says_why(project):
    code = """
@jax.jit
def outer(a):
    with WallTimeEvent("traced"): return product(a)
with WallTimeEvent("step"): outer(square)
"""
    assert "being traced" in one_line(project.python(PRODUCT + code).stderr)
    assert [name for name in project.metrics() if name.endswith("_wall")] == ["step_wall"]


def test_a_forked_loader_does_not_wait_for_the_parents_device(project):
    code = """
import signal
with WallTimeEvent("step"): product(square)
[product(square) for _ in range(20)]
if not os.fork():
    signal.alarm(30)
    with WallTimeEvent("load"): pass
    os._exit(0)
assert os.wait()[1] == 0
"""
    project.python(PRODUCT + code)
    assert "+device" not in project.metrics()["load_wall"]["method"]


def test_the_pytest_fixture_waits(project):
    code = """
def test_product(benchmark):
    assert benchmark.pedantic(lambda: [product(square) for _ in range(4)], rounds=3)[-1].is_ready()
"""
    project.write("test_it.py", PRODUCT + code)
    project.execute([sys.executable, "-m", "pytest", "--benchlog"], BENCHMARK_LOG=None)
    assert project.metrics()["wall_time"]["method"].endswith("+device")


def test_an_explanation_names_the_function_that_is_compiled_again(project):
    code = """
import numpy as plain
for step in range(6):
    with WallTimeEvent("step"): product(plain.ones((8 + step * int(os.environ["GITHUB_SHA"][-1]),) * 2))
"""
    for commit in ("abcdef0", "abcdef1"):
        project.python(PRODUCT + code, GITHUB_SHA=commit)
    printed = project.benchlog("compare", "abcdef0", "abcdef1", status=None).stdout
    assert "JAX's recompilations, most of them of product, went from 0 to 5" in " ".join(printed.split())
