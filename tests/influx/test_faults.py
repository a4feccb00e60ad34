"""Whatever the server does, the program keeps its exit status and each sample arrives once in the end."""

import base64

import pytest

from tests.support import faults, influxd
from tests.support.project import one_line

COUNT = 3000
PROGRAM = f"for n in range({COUNT}): log_event_instant('n', n)\nraise SystemExit(7)"
TOKEN = "very-secret-token"
HTML = b"<html><body>Please sign in</body></html>"
SHUTDOWN = b'{"code":"invalid","message":"write buffer error: error from wal: wal is shutdown"}'
BUFFER_FULL = b'{"code":"invalid","message":"write buffer error: error from wal: wal buffer full with 100000 ops"}'


def assert_all_arrived(influx):
    assert influx.values("bench", "n") == list(range(COUNT))
    assert [row["n"] for row in influx.summaries()] == [COUNT]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.answering(500, f'{{"error": "no {TOKEN}"}}'.encode()), "failed (500"),
        (faults.answering(429, headers={"Retry-After": "3600"}), "a pause of 3600 s (429)"),
        (faults.answering(401), "refused the token (401)"),
        (faults.answering(413), "too large (413)"),
        (faults.answering(200, HTML, {"Content-Type": "text/html"}), "a web page (200)"),
        (faults.answering(200, b"\xff\xfe"), "(200)"),
        (faults.answering(400, HTML), "a web page (400)"),
        (faults.answering(302, headers={"Location": "/login"}), "a redirect (302)"),
        (faults.hang, "no answer in time"),
        (faults.trickle, "no answer in time"),
        (faults.reset, "cannot reach"),
        (faults.reset_after_taking, "cannot reach"),
        (None, "Connection refused"),
    ],
    ids=["500", "429", "401", "413", "html", "binary", "html 400", "302", "hang", "trickle", "reset", "taken", "down"],
)
def test_a_lasting_fault_costs_one_line_and_no_sample(project, influx, faulty, fault, cause):
    faulty.fault = fault
    env = {"INFLUXDB_TOKEN": TOKEN + "\n", "BENCHLOG_DEADLINE": "5"}
    env |= {} if fault else {"INFLUXDB_HOST": f"127.0.0.1:{influxd.free_port()}"}
    line = one_line(project.python(PROGRAM, 7, **env).stderr)
    assert cause in line and "1 run is kept" in line and '"benchlog push"' in line and TOKEN not in line
    assert "1 run is kept" in one_line(project.benchlog("push", status=1, **env | {"BENCHLOG_DEADLINE": "1.5"}).stderr)

    faulty.fault = None
    assert project.json("push") == {"delivered": 1, "waiting": 0, "rejected": 0}
    assert_all_arrived(influx)
    requests = len(faulty.requests)
    assert project.json("push")["delivered"] == 0 and len(faulty.requests) == requests
    assert not any(TOKEN.encode() in path.read_bytes() for path in project.store.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "fault",
    [
        faults.answering(503),
        faults.answering(429),
        faults.answering(400, BUFFER_FULL),
        faults.reset,
        faults.reset_after_taking,
    ],
)
def test_a_passing_fault_is_retried_in_silence(project, influx, faulty, fault):
    faulty.fault = faults.first(3, fault)
    assert project.python(PROGRAM, 7).stderr == ""
    assert_all_arrived(influx)


def test_a_run_that_meets_influxdb_3_shutting_down_goes_with_the_next_push(project, influx, faulty):
    faulty.fault = faults.answering(400, SHUTDOWN)
    assert "wal is shutdown). 1 run is kept" in one_line(project.python(PROGRAM, 7, BENCHLOG_DEADLINE="60").stderr)
    faulty.fault = None
    assert project.json("push") == {"delivered": 1, "waiting": 0, "rejected": 0}
    assert_all_arrived(influx)


def test_retry_after_is_honoured(project, influx, faulty):
    faulty.fault = faults.first(1, faults.answering(429, headers={"Retry-After": "2"}))
    project.python(PROGRAM, 7)
    assert faulty.requests[1][0] - faulty.requests[0][0] >= 2
    assert_all_arrived(influx)


def test_a_limit_on_size_makes_the_chunks_smaller(project, influx, faulty):
    faulty.fault = lambda handler: len(handler.lines) > 200 and handler.answer(413)
    assert project.python(PROGRAM, 7, BENCHLOG_DEADLINE="60").stderr == ""
    assert len(faulty.figures) == COUNT + 1
    assert_all_arrived(influx)


def test_a_push_goes_on_where_the_last_one_stopped(project, influx, faulty):
    faulty.fault = lambda handler: len(faulty.requests) > 1 and handler.answer(401)
    project.python("for n in range(50_000): log_event_instant('n', n)")
    assert 0 < len(faulty.passed) < 50_000 and influx.summaries() == []
    faulty.fault = None
    project.python("log_event_instant('m', 1)", BENCHMARK_LOG="next")
    assert len(faulty.figures) == len(set(faulty.figures)) == 50_000 + 3
    assert influx.values("bench", "n") == list(range(50_000))


def test_one_bad_line_that_fails_its_whole_batch_blocks_nothing_else(project, influx, faulty):
    """InfluxDB 3 rejects the batch; 1 and 2 keep the good lines."""
    bad = b'{"error": "parsing failed for write_lp endpoint"}'
    faulty.fault = lambda handler: any(" n=1234.0," in line for line in handler.lines) and handler.answer(400, bad)
    assert "rejected lines of 1 run (parsing failed" in one_line(project.python(PROGRAM, 7).stderr)
    assert influx.values("bench", "n") == [n for n in range(COUNT) if n != 1234]
    assert project.python("log_event_instant('m', 1)", BENCHMARK_LOG="next").stderr == ""
    assert "--rejected" in one_line(project.benchlog("push", status=1).stderr)
    assert project.json("push")["rejected"] == 1
    assert project.json("prune", "--keep", "0") == {"runs": 1, "spared": 1}

    faulty.fault = None
    assert project.json("push", "--rejected") == {"delivered": 1, "waiting": 0, "rejected": 0}
    assert influx.values("bench", "n") == list(range(COUNT))


def test_a_real_conflict_of_types_sets_one_metric_aside(project, influx, faulty):
    influx.write('bench n="text"')
    done = project.python("log_event_instant('m', 1)\n" + PROGRAM, 7, BENCHLOG_DEADLINE="60")
    assert "field type conflict" in one_line(done.stderr)
    assert influx.values("bench", "m") == [1] and len(influx.summaries()) == 2 and len(faulty.requests) < 80


def test_a_missing_database_is_named(project, influx):
    done = project.python(PROGRAM, 7, **influx.env | {"INFLUXDB_DATABASE": "absent"})
    assert 'create the database "absent"' in one_line(done.stderr)


def test_a_deadline_of_zero_leaves_delivery_to_push(project, influx, faulty):
    assert project.python(PROGRAM, 7, BENCHLOG_DEADLINE="0").stderr == "" and faulty.requests == []
    project.benchlog("push", BENCHLOG_DEADLINE="0")
    assert_all_arrived(influx)


@pytest.mark.parametrize(("auth", "schemes"), [(None, ["Token", "Basic"]), ("basic", ["Basic"]), ("token", ["Token"])])
def test_the_request_is_the_one_that_tinygrads_server_takes(project, faulty, auth, schemes):
    faulty.fault = lambda handler: handler.answer(204 if handler.headers["Authorization"] == "Basic abc=" else 401)
    project.python(PROGRAM, 7, INFLUXDB_TOKEN="abc=\n", INFLUXDB_DATABASE=None, BENCHLOG_AUTH=auth)
    assert [headers["Authorization"] for _, _, headers in faulty.requests] == [f"{each} abc=" for each in schemes]
    assert faulty.requests[0][1] == "/api/v2/write?org=tiny&bucket=benchmarks&precision=ns"


def test_a_real_server_with_a_password(project, tmp_path):
    login = f"{influxd.USER}:{influxd.PASSWORD}"
    with influxd.running(tmp_path, auth=True) as server:
        influx = server.fresh()
        project.env |= influx.env
        assert "refused the token" in one_line(project.python(PROGRAM, 7, INFLUXDB_TOKEN="ci:wrong").stderr)
        assert "needs a token" in one_line(project.benchlog("push", status=1).stderr)
        project.benchlog("push", INFLUXDB_TOKEN=login)
        assert_all_arrived(influx)
        encoded = base64.b64encode(login.encode()).decode()
        assert project.json("pull", INFLUXDB_TOKEN=encoded, BENCHLOG_DIR="other")["added"] == 1
