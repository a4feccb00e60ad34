"""The limits of servers that cannot be run here, as their source words them, in front of a real influxd."""

import json
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from benchlog.influx.lines import layout
from tests.support import faults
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
        (faults.hang, "had not answered it after 1 s"),
    ],
    ids=["file limit", "no mapping", "slow"],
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


def test_proxy_variables_are_obeyed(project, influx, faulty):
    project.env |= influx.env | {"HTTP_PROXY": faulty.url}
    faulty.fault = faults.answering(403)
    assert "(403)" in project.python("log_event_instant('m', 1)").stderr
    assert faulty.requests[0][1].startswith(influx.url)
    project.benchlog("push", NO_PROXY="127.0.0.1")
    assert len(faulty.requests) == 1 and len(influx.summaries()) == 1
