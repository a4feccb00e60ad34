"""A profile names the right function whatever other threads do, on every Python."""

import json

import pytest

PROGRAM = """
import asyncio, threading, time
from concurrent.futures import ThreadPoolExecutor
def heavy():
    for _ in range(4_000_000): pass  # Far longer than a thread waits for a core on a busy machine.
def beat():
    while True: time.sleep(0.001)
async def task():
    await asyncio.sleep(0)
    heavy()
async def tasks():
    await asyncio.gather(task(), task())
def in_thread():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: heavy(), range(2)))
{}
for _ in range(8):
    with WallTimeEvent("step"):
        {}
"""
BEAT = "threading.Thread(target=beat, daemon=True).start()"


@pytest.mark.parametrize(
    ("before", "step"), [(BEAT, "heavy()"), ("", "in_thread()"), (BEAT, "in_thread()"), ("", "asyncio.run(tasks())")]
)
def test_the_function_that_does_the_work_has_the_most_time(project, before, step):
    project.python(PROGRAM.format(before, step), BENCHLOG_PROFILE="1")
    (profile,) = json.loads(project.benchlog("export").stdout)["profiles"]
    costliest = max(profile["calls"], key=lambda call: call["own"])
    assert profile["functions"][costliest["callee"]]["name"] == "heavy"
