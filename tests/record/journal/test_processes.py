"""However a process ends or multiplies, InfluxDB gets each sample once, and the exit status is the program's."""

import signal

import pytest

from tests.support.project import one_line

RECORD = """
import multiprocessing, os, signal, subprocess, sys, time
from benchlog import *
def record(numbers):
    for n in numbers:
        with WallTimeEvent(BenchEvent.STEP):
            log_event_instant("n", n)
"""


def assert_delivered_once(influx, faulty, count, status="ok"):
    assert sorted(influx.values("bench", "n")) == list(range(count))
    assert len(influx.values("bench", "step_wall")) == count
    assert sum(line.startswith("bench,") for line in faulty.passed) == 2 * count
    assert [(row["n"], row["status"]) for row in influx.summaries()] == [(count, status)] * 2


@pytest.mark.parametrize(
    ("ending", "exit_status", "status"),
    [
        ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM, "interrupted"),
        # Under nohup, the program would inherit a setting that ignores the signal.
        (
            "signal.signal(signal.SIGHUP, signal.SIG_DFL); os.kill(os.getpid(), signal.SIGHUP)",
            -signal.SIGHUP,
            "interrupted",
        ),
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, "interrupted"),
        ("os._exit(3)", 3, "interrupted"),
        ("raise KeyboardInterrupt", -signal.SIGINT, "interrupted"),
        ("raise ValueError", 1, "failed"),
        ("sys.exit(4)", 4, "failed"),
        ("write_events(); write_events()", 0, "ok"),
        ("write_events(); os._exit(0)", 0, "interrupted"),
        ("import shutil; shutil.rmtree('.benchlog')", 0, "ok"),
    ],
)
def test_every_ending(project, influx, faulty, ending, exit_status, status):
    project.python(f"record(range(5000))\n{ending}", exit_status, RECORD)
    project.benchlog("push")
    assert_delivered_once(influx, faulty, 5000, status)
    assert not list(project.store.glob("journals/*"))


@pytest.mark.parametrize(
    ("ending", "exit_status", "status"),
    [
        ("sys.exit('wrong')", 1, "failed"),
        ("exit(2)", 2, "failed"),
        ("leave(3)", 3, "failed"),
        ("raise SystemExit(len('abcd'))", 4, "failed"),
        ("import argparse; argparse.ArgumentParser().parse_args(['--unknown'])", 2, "failed"),
        ("import click; click.command()(lambda: None)(['--unknown'])", 2, "failed"),
        ("import click; click.command()(lambda: None)([])", 0, "ok"),
        ("sys.exit(0)", 0, "ok"),
        ("try: sys.exit(1)\nexcept SystemExit as error: assert error.code == 1", 0, "ok"),
        ("try: sys.exit(1)\nexcept SystemExit as error: error.code = 0; raise", 0, "ok"),
        ("import threading; threading.Thread(target=sys.exit, args=[1]).start()", 0, "ok"),
    ],
)
def test_a_run_fails_if_and_only_if_the_exit_status_says_so(project, ending, exit_status, status):
    prelude = "import sys, benchlog\nfrom sys import exit as leave\nbenchlog.log_event_instant('n', 1)\n"
    project.python(ending, exit_status, prelude)
    assert project.metrics()["n"]["status"] == status


@pytest.mark.parametrize(
    ("result", "exit_status", "status"), [("3", 3, "failed"), ("'wrong'", 1, "failed"), ("", 0, "ok")]
)
def test_the_status_shows_though_sys_exit_was_looked_up_before_benchlog_was_imported(
    project, result, exit_status, status
):
    code = f"""
        def main():
            import benchlog
            benchlog.log_event_instant("n", 1)
            return {result}
        sys.exit(main())
    """
    assert project.python(code, exit_status, "import sys\n").stderr == ("wrong\n" if exit_status == 1 else "")
    assert project.metrics()["n"]["status"] == status


def test_a_kill_in_full_flight_keeps_every_block_that_ended(project):
    code = "for n in range(10**8):\n    record([n])\n    if n % 20_000 == 0: print(n, flush=True)"
    with project.start(project.script(code, RECORD)) as process:
        ended = [int(process.stdout.readline()) for _ in range(4)][-1]
        process.kill()
    shown = project.benchlog("show")
    samples = project.metrics()["n"]["samples"]
    assert shown.stderr == "" and "[interrupted]" in shown.stdout
    assert len(samples) > ended and samples == list(range(len(samples)))


def test_the_next_exit_delivers_a_killed_run(project, influx, faulty):
    project.python("record(range(10)); os._exit(0)", 0, RECORD)
    project.python("log_event_instant('m', 1)", BENCHMARK_LOG="other")
    assert influx.values("bench", "n") == list(range(10))


def test_write_events_delivers_at_once_and_the_exit_adds_only_the_rest(project, influx, faulty):
    code = "record(range(100)); write_events(); print(flush=True); input(); record(range(100, 300))"
    with project.start(project.script(code, RECORD)) as process:
        process.stdout.readline()
        assert len(influx.values("bench", "n")) == 100
        assert project.metrics()["n"]["status"] == "running"
        assert process.communicate("\n")[1] == ""
    assert_delivered_once(influx, faulty, 300)
    assert [row["position"] for row in influx.query("SELECT n, position FROM bench WHERE n >= 0")] == list(range(300))


def test_other_commands_leave_a_live_run_alone(project, influx, faulty):
    code = "record(range(5)); print(flush=True); input(); record(range(5, 9))"
    with project.start(project.script(code, RECORD)) as process:
        process.stdout.readline()
        project.benchlog("push")
        assert project.export() == [] and faulty.requests == []
        process.communicate("\n")
    assert_delivered_once(influx, faulty, 9)


@pytest.mark.parametrize("leave", ["sys.exit(0)", "os._exit(0)", "raise ValueError"])
def test_a_fork_doubles_nothing(project, influx, faulty, leave):
    code = f"""
        record(range(50))
        with WallTimeEvent(BenchEvent.STEP):
            child = os.fork()
        if not child:
            record(range(51, 100))
            {leave}
        log_event_instant("n", 50)
        record(range(100, 150))
        os.waitpid(child, 0)
    """
    project.python(code, 0, RECORD)
    assert_delivered_once(influx, faulty, 150)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_joins_the_run_of_a_parent_that_records_nothing(project, influx, faulty, method, tmp_path_factory):
    project.env["TMPDIR"] = str(tmp_path_factory.mktemp("t"))  # The path of a fork server's socket must be short.
    code = f"""
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(3) as pool:
                pool.map(record, [range(n, 6000, 6) for n in range(6)])
    """
    assert project.python(code, 0, RECORD).stderr == ""
    assert_delivered_once(influx, faulty, 6000)


def test_a_child_that_was_never_joined_is_waited_for(project, influx, faulty):
    code = """
        def late():
            time.sleep(1)
            record(range(5, 10))
        record(range(5))
        multiprocessing.get_context("fork").Process(target=late).start()
    """
    project.python(code, 0, "import multiprocessing.util" + RECORD)
    assert_delivered_once(influx, faulty, 10)


def test_a_child_that_outlives_its_parent_delivers_the_rest(project, influx, faulty):
    code = """
        record(range(5))
        parent = os.getpid()
        if not os.fork():
            record(range(5, 7))
            while os.path.exists(f"/proc/{parent}"):
                time.sleep(0.02)
            record(range(7, 10))
    """
    with project.start(project.script(code, RECORD)) as process:
        process.wait()
        assert process.stderr.read() == ""
    assert_delivered_once(influx, faulty, 10)


def test_a_subprocess_joins_unless_it_is_given_another_name(project):
    code = """
        child = [sys.executable, "-c", "import benchlog; benchlog.log_event_instant('n', 2)"]
        record([1])
        subprocess.run(child)
        for _ in range(2):
            subprocess.run(child, env={**os.environ, "BENCHMARK_LOG": "other"})
    """
    project.python(code, 0, RECORD)
    found = [(line["benchmark"], line["samples"]) for line in project.export() if line["metric"] == "n"]
    assert found == [("bench", [1, 2]), ("other", [2]), ("other", [2])]


def test_a_worker_that_turns_recording_on_by_itself_ends_its_own_run(project):
    code = """
        def work():
            BENCHMARK_LOG.value = "worker"
            record([1])
        (child := multiprocessing.get_context("fork").Process(target=work)).start()
        child.join()
    """
    project.python(code, 0, RECORD, BENCHMARK_LOG=None)
    assert project.metrics()["n"]["status"] == "ok"


def test_sixteen_processes_at_once(project, influx, faulty):
    script = project.script("record(range(500 * int(sys.argv[1]), 500 * int(sys.argv[1]) + 500))", RECORD)
    processes = [project.start([*script, str(n)], BENCHLOG_DEADLINE="120") for n in range(16)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 16
    assert sorted(influx.values("bench", "n")) == list(range(8000))
    assert len(faulty.figures) == len(set(faulty.figures)) == 2 * 8000 + 2 * 16
    assert len({row["id"] for row in influx.summaries() if row["status"] == "ok"}) == 16


def test_ctrl_c_during_delivery_keeps_the_run(project, influx, faulty):
    # The program waits for a line, so that it cannot reach the server before the fault is in place.
    with project.start(project.script("record(range(5)); input()", RECORD)) as process:
        faulty.fault = lambda handler: process.send_signal(signal.SIGINT) or faulty.closing.wait(2) or True
        assert "Samples are kept" in one_line(process.communicate("\n")[1])
    faulty.fault = None
    project.benchlog("push")
    assert process.returncode == 0
    assert_delivered_once(influx, faulty, 5)
