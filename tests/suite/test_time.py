"""`benchlog time`."""

import json
import signal

import pytest

from tests.support.processes import left_in, wait_for
from tests.support.project import one_line


def test_streams_and_status_pass_through_and_the_first_failure_ends_it(project):
    done = project.benchlog("time", "--repeats", 3, "--", "sh", "-c", "cat; echo bad >&2; exit 7", input="in", status=7)
    assert done.stdout == "in" and done.stderr.startswith("bad\nbench  [failed]")
    assert (project.metrics()["command_wall"]["status"], project.metrics()["command_wall"]["n"]) == ("failed", 1)
    project.benchlog("time", "--", "sh", "-c", "kill -SEGV $$", status=139)
    assert "No such file" in one_line(project.benchlog("time", "--", "no-such-program", status=127).stderr)
    assert "nothing to time" in one_line(project.benchlog("time", status=2).stderr)


def test_it_measures_the_command_and_its_children_and_not_itself(project, influx):
    burn = "import time; block = b'x' * 200_000_000; time.sleep(0.3)\nwhile time.process_time() < 0.4: pass\nprint(1)"
    # Load can only lengthen the wall time, and the kernel rounds CPU time down to its ticks.
    command = ["sh", "-c", 'python -c "$0"; true', burn]
    done = project.benchlog(
        "time", "--name", "a b", "--warmup", 1, "--repeats", 2, "--json", "--", *command, **influx.env
    )
    wall, cpu, peak, total = json.loads(done.stdout)
    assert (wall["benchmark"], wall["n"], wall["warmup"], done.stderr) == ("a b", 3, 1, "1\n" * 3)
    assert 0.35 <= cpu["value"] < wall["value"] and wall["value"] >= 0.65 and 200e6 < peak["value"] < 260e6
    assert peak["value"] <= total["value"] < 260e6
    assert len(influx.values("a b", "command_wall")) == 3
    assert influx.query("SELECT value FROM benchlog_summary_machine WHERE part = 'RAM'")
    (*_, small) = json.loads(project.benchlog("time", "--json", "true", BENCHMARK_LOG=None).stdout)
    assert small["benchmark"] == "true" and small["value"] < 15e6  # benchlog itself takes twice that.


@pytest.mark.parametrize(("own", "shared", "total"), [(100, 0, 400), (0, 200, 200)])
def test_the_total_memory_sums_the_workers_and_counts_shared_pages_once(project, own, shared, total):
    program = f"""
        import multiprocessing, time
        shared = b"x" * ({shared} * 10**6)
        def work(ready):
            block = b"x" * ({own} * 10**6)
            ready.wait()
            time.sleep(1.5)
        context = multiprocessing.get_context("fork")
        ready = context.Barrier(4)
        for worker in [context.Process(target=work, args=(ready,)) for _ in range(4)]:
            worker.start()
        """
    project.benchlog("time", "--", *project.script(program, prelude=""))
    megabytes = {name: line["value"] / 1e6 for name, line in project.metrics().items()}
    assert 0.95 * total < megabytes["command_total_memory"] < total + 60
    assert own + shared < megabytes["command_peak_memory"] < own + shared + 40


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_command_and_keeps_the_samples(project, number):
    script = "if [ -e once ]; then touch twice; exec sleep 600; fi; touch once"
    with project.start(["setsid", "benchlog", "time", "--repeats", "5", "--", "sh", "-c", script]) as timing:
        wait_for((project.folder / "twice").exists)
        timing.send_signal(number)
        timing.wait(30)
    wait_for(lambda: not left_in(project))
    assert project.metrics()["command_wall"]["status"] == "interrupted"
