"""Delivering a million samples to a real influxd, beside a `Point` for each and one request.

Both sides send the same rows, with timestamps and without tinygrad's `index` tag, and both are read back. The clock
runs from the last sample to the end of the process, so ours includes taking the journal into the store.
"""

import time

from benchmarks.harness import Targets, python, scratch
from tests.support import influxd

SAMPLES = 1_000_000
IDENTITY = {"GITHUB_SHA": "a" * 40, "GITHUB_REF_NAME": "main", "GITHUB_RUN_NUMBER": "42", "GITHUB_RUN_ATTEMPT": "1"}
OURS = """
import time
from benchlog import BenchEvent, WallTimeEvent
for _ in range({count}):
    with WallTimeEvent(BenchEvent.STEP): pass
print(time.time())
"""
POINTS = """
import os, time, urllib.request, uuid
from influxdb_client_3 import Point
samples, env, id = [], os.environ, str(uuid.uuid4())
for _ in range({count}):
    start = time.perf_counter()
    samples.append((time.time_ns(), time.perf_counter() - start))
print(time.time())
points = [
    Point("bench").tag("id", id).tag("device", "CPU").tag("attempt", "1").tag("ref", "main").tag("run", "42")
    .tag("commit", env["GITHUB_SHA"]).field("step_wall", value).field("x", "42").field("position", n).time(at)
    for n, (at, value) in enumerate(samples)
]
# The client's own write needs an endpoint that InfluxDB 1.6 lacks, so this posts the lines that it would.
body = "\\n".join(point.to_line_protocol() for point in points).encode()
urllib.request.urlopen(env["INFLUXDB_HOST"] + "/write?db=" + env["INFLUXDB_DATABASE"], body).close()
"""


def deliver(server: influxd.Database, program: str, count: int) -> tuple[float, float]:
    database = server.fresh()
    with scratch() as folder:
        env = {"BENCHMARK_LOG": "bench", "BENCHLOG_DIR": str(folder), "BENCHLOG_DEADLINE": "600"}
        usage = python(["-c", program.format(count=count)], env | IDENTITY | database.env)
        seconds = time.time() - float(usage.printed)
    arrived = database.query("SELECT count(step_wall) FROM bench")[0]["count"]
    assert arrived == count, f"{arrived} of {count} samples arrived"
    database.query(f"DROP DATABASE {database.name}")
    return seconds, usage.megabytes


def main() -> None:
    targets = Targets("Delivering samples")
    cases = {"tenth": (OURS, SAMPLES // 10), "ours": (OURS, SAMPLES), "points": (POINTS, SAMPLES)}
    with scratch() as folder, influxd.running(folder) as server:
        rounds = [{name: deliver(server, *case) for name, case in cases.items()} for _ in range(3)]
    tenth, ours, points = (sorted(each[name] for each in rounds)[1] for name in cases)
    print(f"  benchlog, {SAMPLES // 10:,}: {tenth[0]:.2f} s, {tenth[1]:.0f} MB")
    print(f"  benchlog, {SAMPLES:,}: {ours[0]:.2f} s, {ours[1]:.0f} MB")
    print(f"  a Point each, {SAMPLES:,}: {points[0]:.2f} s, {points[1]:.0f} MB")
    targets.at_least("× faster than a Point each", points[0] / ours[0], 5)
    targets.at_most("peak MB", max(each["ours"][1] for each in rounds), 200)
    targets.at_most("× the time for 10× the samples", ours[0] / tenth[0], 12)
    targets.finish()


if __name__ == "__main__":
    main()
