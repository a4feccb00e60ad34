"""BENCHLOG_LIVE: real programs, their real sending processes, and a real influxd."""

import os
import signal
from contextlib import contextmanager

import psutil

from benchlog.api.influx_follower import Following
from benchlog.influx import documents, server_settings
from benchlog.workspace import Workspace
from tests.support.board import OBEDIENT, eventually, order
from tests.support.faults import answering
from tests.support.project import Project, one_line


def senders(project):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if str(project.store) in (each.info["cmdline"] or ())[-1:]]


@contextmanager
def live(project):
    with project.start(project.script(OBEDIENT), BENCHLOG_LIVE="1") as program:
        try:
            yield program
        finally:
            program.kill()
            for sender in senders(project):
                sender.kill()


def losses(influx):
    return influx.values("benchlog_summary_curves", "value")


def test_points_come_while_it_runs_and_the_exit_doubles_none_though_the_device_changed(project, influx):
    project.env |= influx.env
    step = "log_graph('t', {'loss': %d}); log_event_instant('rate', %d)"
    with live(project) as program:
        order(program, step % (1, 1))
        assert psutil.Process(program.pid).children() == []
        eventually(lambda: losses(influx) == [1] == influx.values("bench", "rate"))
        assert influx.summaries() == []
        order(program, "import benchlog.record.probe as p; p.current.device = lambda: 'AMD'")
        order(program, step % (2, 2))
        eventually(lambda: losses(influx) == [1, 2])
        order(program, step % (3, 3))
        assert program.communicate()[1] == ""
        eventually(lambda: not senders(project))
    rows = influx.query("SELECT * FROM bench")
    assert [(row["rate"], row["position"], row["device"]) for row in rows] == [
        (1, 0, "CPU"),
        (2, 1, "AMD"),
        (3, 2, "AMD"),
    ]
    assert losses(influx) == [1, 2, 3] and [(row["status"], row["device"]) for row in influx.summaries()] == [
        ("ok", "AMD")
    ]


def test_threads_children_and_figures_of_one_moment_are_each_there_once(project, influx):
    project.env |= influx.env
    project.write("child.py", "import benchlog\nfor n in range(300): benchlog.log_event_instant('rate', n)")
    with live(project) as program:
        order(
            program, "def work(): [WallTimeEvent('step').__enter__().__exit__(None, None, None) for _ in range(2000)]"
        )
        order(program, "import subprocess; child = subprocess.Popen([sys.executable, 'child.py'])")
        order(
            program,
            "own = [threading.Thread(target=work) for _ in 'ab']; [t.start() for t in own]; [t.join() for t in own]",
        )
        order(program, "[log_event_instant('rate', n) for n in range(300)]; child.wait()")
        order(program, "from benchlog.record.recorder import recorder as r; import time; now = time.perf_counter()")
        order(program, "r.sample(r.event_channel('a', 'wall'), now, 9.0)")
        eventually(lambda: influx.values("bench", "a_wall"))
        order(program, "r.sample(r.event_channel('b', 'wall'), now, 1.0)")
        assert program.communicate()[1] == ""
        eventually(lambda: not senders(project))
    assert [len(influx.values("bench", name)) for name in ("step_wall", "rate", "a_wall", "b_wall")] == [
        4000,
        600,
        1,
        1,
    ]
    assert list(project.store.glob("live/*")) == []


def test_an_outage_only_delays_even_if_the_program_is_killed_during_it(project, influx, faulty):
    with live(project) as program:
        order(program, "log_graph('t', {'loss': 1})")
        eventually(lambda: losses(influx))
        faulty.fault, before = answering(503), len(faulty.requests)
        order(program, "log_graph('t', {'loss': 2}); log_event_instant('rate', 5)")
        eventually(lambda: len(faulty.requests) > before)
        program.kill()
        eventually(lambda: not list(project.store.glob("journals/*")))
        faulty.fault = None
        eventually(lambda: not senders(project))
    assert losses(influx) == [1, 2] and [(row["value"], row["status"]) for row in influx.summaries()] == [
        (5, "interrupted")
    ]


def test_a_run_whose_machine_dies_is_interrupted_with_all_that_was_sent_and_not_withdrawn(
    project, influx, tmp_path, monkeypatch
):
    project.env |= influx.env
    desk = Project(tmp_path / "desk")
    desk.store.mkdir()
    following = Following(Workspace.at(desk.folder), server_settings.required(influx.env))

    def drawn():
        following.poll()
        return [list(curve.values) for own in following.live.values() for curve in own.run.curves]

    with live(project) as program:
        order(program, "for n in (7, 8, 9): log_graph('t', {'loss': n})")
        eventually(drawn, lambda found: found == [[7, 8, 9]])
        order(program, "clear_events(); log_graph('t', {'loss': 1}); log_event_instant('rate', 5)")
        eventually(drawn, lambda found: found == [[1]])
        eventually(lambda: drawn() and next(iter(following.live.values())).run.metrics)
        for process in (*senders(project), program):
            os.kill(process.pid, signal.SIGKILL)
    assert drawn() == [[1]]
    monkeypatch.setattr(documents, "SILENT_SECONDS", 0.2)
    eventually(drawn, lambda found: found == [])
    assert following.fetch_details([own["id"] for own in desk.export()])
    (line,) = desk.export()
    assert (line["status"], line["samples"], line["curves"][0]["values"]) == ("interrupted", [5], [1])


def test_a_command_of_the_suite_is_sent_live(project, influx):
    waiting = "while not os.path.exists('go'): time.sleep(0.05)"
    project.write("b.py", f"import benchlog, os, time\nbenchlog.log_graph('t', dict(loss=4))\n{waiting}")
    project.write("benchlog.yaml", "benchmarks: {b: {run: python b.py}}")
    with project.start(["benchlog", "run"], BENCHLOG_LIVE="1", **influx.env) as runner:
        try:
            eventually(lambda: losses(influx))
            assert len(senders(project)) == 1
        finally:
            project.write("go", "")
        assert runner.wait() == 0
    eventually(lambda: not senders(project))
    assert losses(influx).count(4) == 1


def test_without_a_server_it_says_so_and_keeps_the_run(project):
    assert "needs INFLUXDB_HOST" in one_line(project.python("log_event_instant('m', 1)", BENCHLOG_LIVE="1").stderr)
    assert project.metrics()["m"]["value"] == 1
