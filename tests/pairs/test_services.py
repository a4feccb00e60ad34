"""Each side has its own service, and the function that was slowed in it is named. An outside server proves nothing."""

import sys

from benchlog.model.profiles import Function
from benchlog.model.runs import Metric
from benchlog.pairs import service_samples

SERVER = """
import asyncio, itertools, time
from contextlib import asynccontextmanager
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

async def tidy():
    while True:
        await asyncio.sleep(0.05)

@asynccontextmanager
async def lifespan(app):
    task = asyncio.create_task(tidy())
    yield
    task.cancel()

app, numbers = FastAPI(lifespan=lifespan), itertools.count(1)

def rank():
    until = time.perf_counter() + {rank}
    while time.perf_counter() < until:
        pass

def evict():
    time.sleep({evict})

async def prefill():
    await asyncio.sleep({prefill})

async def tokens():
    await prefill()
    yield "one\\n"
    yield "two\\n"

@app.get("/search")
def search():
    rank()
    if next(numbers) % 10 == 0:
        evict()

@app.get("/generate")
async def generate():
    return StreamingResponse(tokens())
"""
CLIENT = """
import http.client, os, time
from benchlog import WallTimeEvent, log_event_instant
connection = http.client.HTTPConnection("localhost", int(os.environ["BENCHLOG_PORT"]))
for _ in range(35):
    with WallTimeEvent("search"):
        connection.request("GET", "/search")
        connection.getresponse().read()
for _ in range(6):
    began = time.perf_counter()
    connection.request("GET", "/generate")
    (response := connection.getresponse()).readline()
    log_event_instant("ttft", time.perf_counter() - began, unit="s")
    response.read()
"""


def test_the_function_in_a_fastapi_server_is_named_for_the_median_the_tail_and_the_first_token(project, suite):
    project.has_few_pairs = True
    project.git("init", "-b", "main")
    project.write("client.py", CLIENT)
    suite(
        {"api": {"run": "python client.py", "service": "uvicorn server:app --port $BENCHLOG_PORT"}},
        rules=[{"metric": "search_wall", "statistics": ["p95"]}, {"metric": "command_*", "mute": True}],
    )
    for seconds in ({"rank": 0.001, "evict": 0, "prefill": 0.002}, {"rank": 0.015, "evict": 0.12, "prefill": 0.06}):
        project.write("server.py", SERVER.format(**seconds))
        project.git("add", ".")
        project.commit()
    results = project.json("run", "--against", "HEAD^", status=1)["results"]
    named = {
        result["metric"]: (result["why"]["functions"][0]["name"], result["why"]["functions"][0]["file"])
        for result in results
        if result["verdict"] == "regressed" and not result["metric"].startswith("command_")
    }
    expected = {"search_wall": "rank", "search_wall.p95": "evict", "ttft": "prefill"}
    assert named == {metric: (name, "server.py") for metric, name in expected.items()}


def test_pairs_that_call_one_outside_server_of_the_repository_clear_nothing(project):
    project.git("init", "-b", "main")
    project.write(
        "client.py",
        """
        import os, socket, benchlog
        socket.create_connection(("localhost", int(os.environ["PORT"]))).close()
        benchlog.log_event_instant("latency", 0.005, unit="s")
        """,
    )
    for seconds in (0.005, 0.02):
        project.write("handlers.py", f"DELAY = {seconds}")
        project.git("add", ".")
        project.commit()
    with project.start([sys.executable, "-um", "http.server", "-b", "127.0.0.1", "0"]) as server:
        try:
            project.env["PORT"] = server.stdout.readline().split()[5]
            project.execute([sys.executable, "client.py"])
            done = project.benchlog("check", "--confirm", "--strict", status=2)
        finally:
            server.kill()
    printed = " ".join((done.stdout + done.stderr).split())
    assert f"the same server at port {project.env['PORT']} (process {server.pid})" in printed and "`service`" in printed


def test_a_caller_that_the_samples_of_the_slowest_step_missed_is_still_in_the_profile():
    handler, helper = Function("search", "server.py", 1), Function("rank", "server.py", 9)
    samples = [service_samples.Sample(5 * 10**8, 0.001, [(handler, helper)])]  # It falls into the quicker step.
    metric = Metric("search_wall", 1, samples=[1, 2], times_ns=[10**9, 4 * 10**9])
    (work := service_samples.Work("search_wall.p95")).add(samples, metric, is_printed=False)
    assert handler in work.profile().functions
