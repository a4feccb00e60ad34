"""The limits of servers that cannot be run here, as their source words them, in front of a real influxd."""

import json
import random
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from benchlog.influx import layout, server_settings
from benchlog.influx.client import Server
from benchlog.model.http import Deadline
from tests.support import faults, influxd
from tests.support.commits import line
from tests.support.project import one_line

DAY = 86400
ADVICE = "Query would scan 500 Parquet files, exceeding the file limit. " + "Read on. " * 40 + "Use --query-file-limit."


@pytest.mark.parametrize(
    "refusal", [ADVICE, "Resources exhausted: Query would process more than 500 partitions"], ids=["Core", "Serverless"]
)
def test_history_is_read_in_windows_that_the_server_takes(project, faulty, refusal):
    now = time.time()
    starts = [now - (20 - 2 * n) * DAY for n in range(8)]
    project.load(line(n, 1.0, time=at, commit_time=at) for n, at in enumerate(starts))
    project.benchlog("push")

    def at_most_three_runs(handler):
        query = parse_qs(urlsplit(handler.path).query)["q"][0]
        start, end = (int(re.search(rf"time {sign} (\d+)", query)[1]) / 1e9 for sign in (">=", "<"))
        return sum(start <= at < end for at in starts) > 3 and handler.answer(500, refusal.encode())

    faulty.query_fault = at_most_three_runs
    project.env["BENCHLOG_DIR"] = "throwaway"
    project.load([line(8, 2.0, time=now, commit_time=now)])
    (result,) = project.json("check", status=1)["results"]
    assert result["history"] == 8
    project.benchlog("pull", BENCHLOG_DIR="pulled")
    assert len(project.export(BENCHLOG_DIR="pulled")) == 8


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (faults.answering(500, ADVICE.encode()), "Use --query-file-limit."),
        (faults.answering(200, b'{"results": [{"error": "database not found: b"}]}'), "influx v1 dbrp create"),
        (faults.answering(200, b'{"results": [{"series": [{"partial": true}]}]}'), "only a part of an answer"),
        (faults.answering(200, b'{"results": [{"series": [], "partial": true}]}'), "only a part of an answer"),
        (faults.answering(200), "something else (200)"),
        (faults.hang, "had not answered it after 1 s"),
    ],
    ids=["file limit", "no mapping", "cut series", "last chunk lost", "empty", "slow"],
)
def test_a_refused_query_says_the_cure(project, faulty, fault, said):
    faulty.query_fault = fault
    assert said in one_line(project.benchlog("pull", status=2, BENCHLOG_QUERY_TIMEOUT="1").stderr)


def test_a_query_may_take_longer_than_the_deadline(project, faulty):
    pauses = [2.5]
    faulty.query_fault = lambda handler: pauses and time.sleep(pauses.pop())
    project.benchlog("pull", BENCHLOG_DEADLINE="2")
    assert not pauses


def test_runs_that_would_share_a_timestamp_are_all_kept_and_only_once(project, influx):
    by_time = {}
    for id in map(str, range(10**5)):
        if (rival := by_time.setdefault(layout.hashed_time_ns(id, 0), id)) != id:
            break
    project.env |= influx.env
    for each in (rival, id):
        project.load([line(0, 1.0, id=each)])
        project.benchlog("push")
    assert sorted(row["id"] for row in influx.summaries()) == sorted([rival, id])
    exported = project.export()
    project.env["BENCHLOG_DIR"] = "another"
    project.load(reversed(exported))
    project.benchlog("push")
    assert sorted(row["id"] for row in influx.summaries()) == sorted([rival, id])


def test_a_server_out_of_tables_says_how_to_do_without_them(project, influx, faulty):
    refusal = json.dumps({"error": "Update to schema would exceed number of tables limit of 2000 tables"}).encode()
    faulty.fault = lambda handler: (
        any(row.startswith("bench,") for row in handler.lines) and handler.answer(422, refusal)
    )
    assert "BENCHLOG_PUSH_SAMPLES=0" in project.python("log_event_instant('m', 1)").stderr
    assert project.python("log_event_instant('m', 2)", BENCHLOG_PUSH_SAMPLES="0").stderr == ""
    assert 2 in [row["value"] for row in influx.summaries()]


@pytest.mark.parametrize(
    "refusal",
    [
        "Update to schema would exceed number of columns per table limit of 500 columns",
        "Schema update for table 'bench' would exceed the column limit",
    ],
)
def test_a_table_out_of_columns_is_not_taken_for_a_server_out_of_tables(project, influx, faulty, refusal):
    faulty.fault = lambda handler: (
        any(" late=" in row for row in handler.lines) and handler.answer(422, json.dumps({"error": refusal}).encode())
    )
    said = one_line(project.python("log_event_instant('early', 1); log_event_instant('late', 2)").stderr)
    assert "each metric takes a column" in said and "take a table" not in said
    assert influx.values("bench", "early") == [1]


def test_a_real_limit_on_rows_cuts_no_answer(tmp_path):
    with influxd.running(tmp_path, max_rows=4) as running:
        influx = running.fresh()
        influx.write("\n".join(f"m,part={n % 3} value={n} {n}" for n in range(12)))
        server = Server(server_settings.required(influx.env), Deadline(60))
        for query in ("SELECT value FROM m", "SELECT value FROM m GROUP BY *"):
            assert len(influx.query(query)) == 4
            assert sorted(row["value"] for row in server.query(query)) == list(range(12))


def test_a_large_first_request_reaches_a_server_that_lacks_the_v2_endpoint(influx):
    """The server answers 404 and hangs up before it has read the request."""
    noise = random.Random(0)
    lines = [f'm n={n},text="{noise.randbytes(100).hex()}" {n}' for n in range(12_000)]
    server = Server(server_settings.required(influx.env), Deadline(60))
    server.write(lines)
    assert [row["n"] for row in server.query("SELECT n FROM m")] == list(range(12_000))


def test_proxy_variables_are_obeyed(project, influx, faulty):
    project.env |= influx.env | {"HTTP_PROXY": faulty.url}
    faulty.fault = faults.answering(403)
    assert "(403)" in project.python("log_event_instant('m', 1)").stderr
    assert faulty.requests[0][1].startswith(influx.url)
    project.benchlog("push", NO_PROXY="127.0.0.1")
    assert len(faulty.requests) == 1 and len(influx.summaries()) == 1
