"""What `import benchlog` costs with recording on, beside the InfluxDB client that tinygrad's module imports."""

from statistics import median

from benchmarks.harness import Targets, python, scratch

HEAVY = {"tinygrad", "numpy", "pyarrow", "influxdb_client_3"}
PROGRAM = """
import sys, time
start = time.perf_counter()
import {module}
print(time.perf_counter() - start, *sys.modules)
"""


def main() -> None:
    targets = Targets("Importing")
    milliseconds: dict[str, list[float]] = {"benchlog": [], "codetiming": [], "influxdb_client_3": []}
    loaded: set[str] = set()
    with scratch() as folder:
        env = {"BENCHMARK_LOG": "import", "BENCHLOG_DIR": str(folder)}
        for _ in range(15):
            for module, times in milliseconds.items():
                seconds, *modules = python(["-c", PROGRAM.format(module=module)], env).printed.split()
                times.append(1000 * float(seconds))
                loaded.update(modules if module == "benchlog" else ())
    for module, times in milliseconds.items():
        print(f"  {module}: {median(times):.1f} ms")
    targets.at_most("import benchlog, ms", median(milliseconds["benchlog"]), 20)
    targets.at_most("heavy modules loaded", len(loaded & HEAVY), 0)
    targets.finish()


if __name__ == "__main__":
    main()
