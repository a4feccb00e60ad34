"""A matrix product of JAX on the CPU: a block with `sync=True`, beside a hand-written loop in the same process."""

from benchmarks.harness import Targets, python, scratch

PROGRAM = """
import jax, statistics, sys, time
from benchlog import WallTimeEvent
square, product, ratios = jax.numpy.ones((int(sys.argv[1]),) * 2), jax.jit(lambda a: a @ a), []
for _ in range(201):
    start = time.perf_counter()
    product(square).block_until_ready()
    by_hand = time.perf_counter() - start
    with WallTimeEvent("step", sync=True) as block:
        product(square)
    ratios.append(block.time / by_hand)
print(statistics.median(ratios), by_hand)
"""


def main() -> None:
    targets = Targets("A matrix product of JAX")
    for size in (256, 512, 1024):
        with scratch() as folder:
            printed = python(["-c", PROGRAM, str(size)], {"BENCHMARK_LOG": "jax", "BENCHLOG_DIR": str(folder)}).printed
        ratio, seconds = map(float, printed.split())
        targets.at_most(f"% from the loop's {1000 * seconds:.1f} ms, at size {size}", 100 * abs(ratio - 1), 10)
    targets.finish()


if __name__ == "__main__":
    main()
