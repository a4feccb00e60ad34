"""Speaks to InfluxDB: signs in, retries until the deadline, and explains each refusal.

It uses requests, since InfluxData's own client queries only InfluxDB 3, and its writes drop a path from the address,
read no proxy variables, and hide the answer's text.
"""

import base64
import gzip
import json
import re
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any
from urllib.parse import quote_plus

from benchlog.errors import BenchlogError
from benchlog.influx.server_settings import Settings
from benchlog.model.http import TIMED_OUT, UNREACHABLE, Answer, Deadline, Session, with_retries

Row = dict[str, Any]
DAY = 86400 * 10**9
LAST_TIME = 2**63 - 2
NARROWEST_WINDOW = 600 * 10**9
"""InfluxDB 3 Core keeps a file for each ten minutes that have data, and by default refuses a query over 432 of them."""
_LONGEST_REASON = 2000
# InfluxDB 3 Core, and then Cloud Serverless.
_TOO_WIDE = re.compile(r"file limit|parquet files|would process more than \d+ partitions", re.I)
_TOO_MANY_TABLES = re.compile(
    r"number of tables|tables? limit|too many tables|couldn't create new table|max(?:imum)? tables", re.I
)
_TOO_MANY_COLUMNS = re.compile(r"columns per table|column limit|field limit|couldn't create columns", re.I)
# InfluxDB 3 answers 400 for these faults of its own, as it does for bad lines.
_PASSING_FAULT = re.compile(
    r"(write buffer error: )?(catalog update error: )?"
    r"(error from wal|wal is shutdown|wal buffer full|error from persister|object store error)"
)
TABLE_ADVICE = "each benchmark's samples take a table, so raise that limit, or set BENCHLOG_PUSH_SAMPLES=0"
_COLUMN_ADVICE = (
    "each metric takes a column of its benchmark's table, so raise the limit on columns, "
    "spread the metrics over several benchmarks, or set BENCHLOG_PUSH_SAMPLES=0"
)


class ServerError(BenchlogError):
    """The server cannot be used at present. Callers say what was kept between the cause and the cure."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause}; {cure}.")
        self.cause, self.cure = cause, cure


class Rejection(Enum):
    BAD_LINES = auto()
    TOO_LARGE = auto()
    OVER_SCHEMA_LIMIT = auto()


class RejectedError(ServerError):
    """The server works, and will not take these lines."""

    def __init__(self, cause: str, cure: str, reason: str, status: int) -> None:
        super().__init__(cause, cure)
        self.kind, self.reason = Rejection.BAD_LINES, reason
        if status == 413:
            self.kind = Rejection.TOO_LARGE
        elif _TOO_MANY_COLUMNS.search(reason):  # First, since "columns per table limit" also reads as one on tables.
            self.kind, self.reason = Rejection.OVER_SCHEMA_LIMIT, f"{reason}; {_COLUMN_ADVICE}"
        elif _TOO_MANY_TABLES.search(reason):
            self.kind, self.reason = Rejection.OVER_SCHEMA_LIMIT, f"{reason}; {TABLE_ADVICE}"


class TooWideError(ServerError):
    """The server would answer for a shorter range of time."""


def between(start: int, end: int) -> str:
    return f"time >= {start} AND time < {end}"


class Server:
    def __init__(self, settings: Settings, deadline: Deadline) -> None:
        self.settings = settings
        self._deadline, self._session = deadline, Session()
        self._scheme = settings.schemes[0]
        self._has_v2_endpoint = True
        self._name = f"InfluxDB at {settings.address}"

    def write(self, lines: list[str]) -> None:
        """Write to the endpoint that all versions from 1.8 on have, or to that of 1.x if the server lacks it."""
        body = gzip.compress("\n".join(lines).encode(), compresslevel=1)
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}

        def post(path: str, **params: str) -> Answer:
            return self._request("POST", path, headers, self._deadline.left, params=params, data=body)

        if self._has_v2_endpoint:
            answer = post("/api/v2/write", org=self.settings.org, bucket=self.settings.database, precision="ns")
            self._has_v2_endpoint = (answer.status, answer.text.strip()) != (404, "404 page not found")
        if not self._has_v2_endpoint:
            answer = post("/write", db=self.settings.database, precision="n")
        if answer.status == 204 or (answer.status == 200 and not answer.text and not answer.is_html):
            return
        if answer.status == TIMED_OUT:
            raise ServerError(f"{self._name} gave no answer in time", "check the server, or raise BENCHLOG_DEADLINE")
        failure = self._explain(answer)
        has_bad_lines = answer.status in (400, 422) and not answer.is_html and not self._is_server_fault(answer)
        if answer.status == 413 or has_bad_lines:
            raise RejectedError(failure.cause, failure.cure, self._reason(answer), answer.status)
        raise failure

    def query(self, influxql: str) -> list[Row]:
        """Return all the rows of one InfluxQL statement, with their tags, and times in nanoseconds.

        It asks for chunks, a JSON document on each line. 1.x cuts any other answer at its max-row-limit, and does not
        mark a cut that falls between two series.
        """
        limit, headers = self.settings.query_seconds, {"Accept": "application/json"}

        def get(**params: str) -> Answer:
            params |= {"db": self.settings.database, "epoch": "ns", "q": influxql}
            timeout = (self._deadline.seconds / 2, limit + 1)  # To connect, and to read.
            return self._request("GET", "/query", headers, lambda: limit, params=params, timeout=timeout)

        self._deadline.progress()
        answer = get(chunked="true")
        if answer.status == 200 and not answer.text:  # No chunk at all does not say that there are no rows.
            answer = get()
        if answer.status == TIMED_OUT:
            cure = "check the server's load, or raise BENCHLOG_QUERY_TIMEOUT"
            raise ServerError(f"{self._name} took a query, and had not answered it after {limit:g} s", cure)
        try:
            chunks = [json.loads(line)["results"][0] for line in answer.text.strip().split("\n")]
            rows = [
                dict(zip(series["columns"], values, strict=True)) | series.get("tags", {})
                for chunk in chunks
                for series in chunk.get("series", ())
                for values in series.get("values", ())
            ]
            result = chunks[-1]
            if "error" not in result:
                if any(part.get("partial") for part in (result, *result.get("series", ()))):
                    cure = "set its max-row-limit to 0, and check any proxy in front of it"
                    raise ServerError(f"{self._name} gave only a part of an answer", cure)
                return rows
            answer = Answer(404 if "not found" in str(result["error"]) else 400, json.dumps(result))
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        failure, reason = self._explain(answer), self._reason(answer)
        if _TOO_WIDE.search(reason):
            raise TooWideError(failure.cause, "do as it says")
        if answer.status in (400, 404) and re.search(r"database not found|dbrp|mapping", reason, re.I):
            mapping = 'on InfluxDB Cloud, a bucket can be read only through a mapping ("influx v1 dbrp create")'
            raise ServerError(failure.cause, f"{failure.cure}; {mapping}")
        raise failure

    def pages(self, select: str, where: str, size: int, start: int, until: int = LAST_TIME) -> Iterator[list[Row]]:
        """Yield rows in order of time, about `size` at once, from windows of time that the server will answer for.

        `where` is empty, or begins with AND. It pages by time, since OFFSET rereads every earlier row and rows of one
        time come in no fixed order.
        """
        start, present = max(start, 0), min(time.time_ns() + DAY, until)
        end = start
        while start < until:
            if end == start:
                end = present if start < present else until
            try:
                rows = self.query(f"{select} WHERE {between(start, end)}{where} ORDER BY time LIMIT {size}")
            except TooWideError:
                if end - start <= NARROWEST_WINDOW:
                    raise
                end = start + (end - start) // 2
                continue
            if len(rows) == size:  # The page may end among the rows of one time.
                last = rows[-1]["time"]
                end = last + 1
                rows = [row for row in rows if row["time"] < last]
                rows += self.query(f"{select} WHERE {between(last, end)}{where}")
            if rows:
                yield rows
            start = end

    def _request(
        self, method: str, path: str, headers: dict[str, str], time_limit: Callable[[], float], **options: Any
    ) -> Answer:
        def send() -> Answer:
            if (seconds := time_limit()) <= 0:
                raise ServerError(f"the deadline passed before {self._name} had it all", "raise BENCHLOG_DEADLINE")
            url, scheme = self.settings.url + path, self._scheme
            login = {"Authorization": self.settings.authorization(scheme)} if self.settings.token else {}
            answer = self._session.request(method, url, seconds, headers=headers | login, **options)
            if answer.status == 401 and login and scheme != self.settings.schemes[-1]:
                self._scheme = self.settings.schemes[-1]
                return send()
            return answer

        return with_retries(send, self._may_pass, self._deadline)

    def _may_pass(self, answer: Answer) -> bool:
        is_down_or_busy = answer.status in (UNREACHABLE, 408, 429) or self._is_server_fault(answer)
        return is_down_or_busy and not _TOO_WIDE.search(answer.text[:_LONGEST_REASON])

    def _is_server_fault(self, answer: Answer) -> bool:
        return answer.status >= 500 or (answer.status == 400 and bool(_PASSING_FAULT.match(self._reason(answer))))

    def _explain(self, answer: Answer) -> ServerError:
        name, status, reason = self._name, answer.status, self._reason(answer)
        if status == UNREACHABLE:
            return ServerError(f"cannot reach {name} ({reason})", "check INFLUXDB_HOST and the server")
        if status in (401, 403):
            refusal = "refused the token" if self.settings.token else "needs a token"
            return ServerError(f"{name} {refusal} ({status})", "fix INFLUXDB_TOKEN")
        if status == 429:
            pause = "" if answer.wait is None else f" of {answer.wait:.0f} s"
            return ServerError(f"{name} asks for a pause{pause} (429)", "wait")
        if status == 413:
            return ServerError(f"{name} refuses even one line as too large (413)", "raise its limit on requests")
        if self._is_server_fault(answer):
            detail = f"{status}: {reason}" if reason else str(status)
            return ServerError(f"{name} failed ({detail})", "check the server")
        if status == 404 and any(word in reason for word in ("database", "bucket", "organization")):
            cure = f'create the database "{self.settings.database}" or fix INFLUXDB_DATABASE and INFLUXDB_ORG'
            return ServerError(f"{name} says {reason} (404)", cure)
        if status in (400, 422) and not answer.is_html:
            return ServerError(f"{name} refused the request ({status}: {reason})", "fix what it names")
        if answer.is_html:
            what = "a web page"
        elif 300 <= status < 400:
            what = "a redirect"
        else:
            what = "something else"
        return ServerError(
            f"{self.settings.address} answered with {what} ({status}), not as InfluxDB does",
            "check INFLUXDB_HOST and any proxy or login in front of it",
        )

    def _reason(self, answer: Answer) -> str:
        """Return the server's own words, printable and with no trace of the token."""
        text = "" if answer.is_html else answer.text
        try:
            parsed = json.loads(text)
            text = str(parsed.get("error") or parsed["message"])
            text += f": {parsed['data'][0]['error_message']}"  # InfluxDB 3 gives a reason beside each bad line.
        except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
            pass
        if token := self.settings.token:
            for secret in (base64.b64encode(token.encode()).decode(), token, quote_plus(token), token.split(":")[-1]):
                text = text.replace(secret or token, "***")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:_LONGEST_REASON]
