"""A real JAX on the CPU."""

from tests.support.project import one_line

PRODUCT = """
import jax, os, time
from jax import numpy
@jax.jit
def product(a): return a @ a
square = numpy.ones((700, 700))
"""


def test_a_block_waits_for_work_whose_result_is_dropped_or_else_says_that_it_does_not(project):
    code = """
for _ in range(8):
    with WallTimeEvent("by_hand"): product(square).block_until_ready()
for _ in range(8):
    with WallTimeEvent("synced", sync=True): product(square)
    idle = time.process_time(); time.sleep(0.05)
    assert time.process_time() - idle < 0.003
print("so far", file=sys.stderr)
for _ in range(8):
    with WallTimeEvent("queued"): [product(square) for _ in range(4)]
"""
    quiet, warned = project.python("import sys" + PRODUCT + code).stderr.split("so far\n")
    assert quiet == "" and "sync=True" in one_line(warned)
    metrics = project.metrics()
    assert (metrics["synced_wall"]["device"], metrics["jax_recompilations"]["value"]) == ("CPU", 0)
    assert metrics["jax_compile"]["value"] > 0 and "jax" in metrics["synced_wall"]["versions"]


def test_an_explanation_names_the_function_that_is_compiled_again(project):
    code = """
import numpy as plain
for step in range(6):
    with WallTimeEvent("step", sync=True): product(plain.ones((8 + step * int(os.environ["GITHUB_SHA"][-1]),) * 2))
"""
    for commit in ("abcdef0", "abcdef1"):
        project.python(PRODUCT + code, GITHUB_SHA=commit)
    printed = project.benchlog("compare", "abcdef0", "abcdef1", status=None).stdout
    assert "JAX's recompilations, most of them of product, went from 0 to 5" in " ".join(printed.split())
