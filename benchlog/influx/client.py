"""Speaks to InfluxDB: signs in, retries until the deadline, and explains each refusal.

It uses requests, since InfluxData's own client queries only InfluxDB 3, and its writes drop a path from the address,
read no proxy variables, and hide the answer's text.
"""

import base64
import functools
import gzip
import json
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar
from urllib.parse import quote_plus

from benchlog.errors import BenchlogError
from benchlog.influx.server_settings import Settings

T = TypeVar("T")
_NO_SUCH_ENDPOINT = "404 page not found"
# A failed request is tried again after each of these pauses. A pause that the server asks for with Retry-After
# does not use one up, so only _MAX_TRIES and the deadline limit those tries.
_BACKOFF_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6)
_MAX_TRIES = 30
_UNREACHABLE, _TIMED_OUT = 0, -1
"""The statuses of an `Answer` that stands for none."""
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


def in_background(call: Callable[[], T]) -> Future[T]:
    """Run a call in a thread that cannot hold up the exit, as an executor's can."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


class Deadline:
    """A deadline `seconds` from now. If it `renews`, each answer from the server sets it anew."""

    def __init__(self, seconds: float, *, renews: bool = False) -> None:
        self.seconds = seconds
        self._renews = renews
        self.until = time.monotonic() + seconds

    def left(self) -> float:
        return self.until - time.monotonic()

    def progress(self) -> None:
        if self._renews:
            self.until = time.monotonic() + self.seconds


def retry_after(header: str | None) -> float | None:
    """Return the seconds that a Retry-After header asks for, given as a number or as a date."""
    from urllib3 import Retry, exceptions

    try:
        return Retry().parse_retry_after(header or "")
    except (exceptions.InvalidHeader, ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class Answer:
    """A response, or the reason why there was none."""

    status: int
    text: str
    is_html: bool = False
    wait: float | None = None


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._has_v2_endpoint = True

    def write(self, lines: bytes, scheme: str, seconds: float) -> Answer:
        """Write to the endpoint that all versions from 1.8 on have, or to that of 1.x if the server lacks it."""
        body, settings = gzip.compress(lines, compresslevel=1), self._settings
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}
        if self._has_v2_endpoint:
            query = {"org": settings.org, "bucket": settings.database, "precision": "ns"}
            answer = self._send("POST", "/api/v2/write", scheme, headers, params=query, data=body, timeout=seconds)
            if answer.status != 404 or answer.text.strip() != _NO_SUCH_ENDPOINT:
                return answer
            self._has_v2_endpoint = False
        query = {"db": settings.database, "precision": "n"}
        return self._send("POST", "/write", scheme, headers, params=query, data=body, timeout=seconds)

    def query(self, influxql: str, scheme: str, seconds_to_connect: float) -> Answer:
        """Ask for the answer in chunks, a JSON document on each line.

        1.x cuts any other answer at its max-row-limit, and does not mark a cut that falls between two series.
        """
        query = {"db": self._settings.database, "epoch": "ns", "q": influxql}
        timeout = (seconds_to_connect, self._settings.query_seconds + 1)
        headers = {"Accept": "application/json"}
        answer = self._send("GET", "/query", scheme, headers, params=query | {"chunked": "true"}, timeout=timeout)
        if answer.status == 200 and not answer.text:  # No chunk at all does not say that there are no rows.
            return self._send("GET", "/query", scheme, headers, params=query, timeout=timeout)
        return answer

    def _send(self, method: str, path: str, scheme: str, headers: dict[str, str], **options: Any) -> Answer:
        import requests

        from benchlog.model.http import session_options

        login = {"Authorization": self._settings.authorization(scheme)} if self._settings.token else {}
        try:
            response = self._session.request(
                method, self._settings.url + path, headers=headers | login, **options, **session_options()
            )
        except (requests.RequestException, OSError) as error:
            return Answer(_UNREACHABLE, _root_cause(error))
        text = response.content.decode(errors="replace")
        is_html = "html" in response.headers.get("Content-Type", "") or text.lstrip().startswith("<")
        return Answer(response.status_code, text, is_html, retry_after(response.headers.get("Retry-After")))

    @functools.cached_property
    def _session(self) -> Any:
        import requests

        return requests.Session()


def _root_cause(error: BaseException) -> str:
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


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


class Server:
    def __init__(self, settings: Settings, deadline: Deadline) -> None:
        self.settings = settings
        self._deadline, self._transport = deadline, Transport(settings)
        self._scheme = settings.schemes[0]
        self._name = f"InfluxDB at {settings.address}"

    def write(self, lines: list[str]) -> None:
        body = "\n".join(lines).encode()
        answer = self._request(
            lambda scheme, seconds: self._transport.write(body, scheme, seconds), self._deadline.left
        )
        if answer.status == 204 or (answer.status == 200 and not answer.text and not answer.is_html):
            return
        if answer.status == _TIMED_OUT:
            raise ServerError(f"{self._name} gave no answer in time", "check the server, or raise BENCHLOG_DEADLINE")
        failure = self._explain(answer)
        has_bad_lines = answer.status in (400, 422) and not answer.is_html and not self._is_server_fault(answer)
        if answer.status == 413 or has_bad_lines:
            raise RejectedError(failure.cause, failure.cure, self._reason(answer), answer.status)
        raise failure

    def query(self, influxql: str) -> list[dict[str, Any]]:
        """Return all the rows of one InfluxQL statement, with their tags, and times in nanoseconds."""
        limit, to_connect = self.settings.query_seconds, self._deadline.seconds / 2
        self._deadline.progress()
        answer = self._request(lambda scheme, _: self._transport.query(influxql, scheme, to_connect), lambda: limit)
        if answer.status == _TIMED_OUT:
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

    def _request(self, send: Callable[[str, float], Answer], time_limit: Callable[[], float]) -> Answer:
        # urllib3's Retry knows no deadline, and cannot read the text that tells a passing 400 from bad lines.
        backoff = iter(_BACKOFF_SECONDS)
        for _ in range(_MAX_TRIES):
            answer = self._attempt(send, scheme := self._scheme, time_limit())
            if answer.status == 401 and self.settings.token and scheme != self.settings.schemes[-1]:
                self._scheme = self.settings.schemes[-1]
                continue
            may_pass = answer.status in (_UNREACHABLE, 408, 429) or self._is_server_fault(answer)
            if not may_pass or _TOO_WIDE.search(answer.text[:_LONGEST_REASON]):
                self._deadline.progress()
                break
            pause = next(backoff, None) if answer.wait is None else max(answer.wait, _BACKOFF_SECONDS[0])
            if pause is None or pause + _BACKOFF_SECONDS[0] >= self._deadline.left():
                break
            time.sleep(pause)
        return answer

    def _attempt(self, send: Callable[[str, float], Answer], scheme: str, seconds: float) -> Answer:
        """Make one request, in a thread: a socket's time-out limits neither a DNS look-up nor a very slow answer."""
        if seconds <= 0:
            raise ServerError(f"the deadline passed before {self._name} had it all", "raise BENCHLOG_DEADLINE")
        try:
            return in_background(lambda: send(scheme, seconds + 1)).result(seconds)
        except TimeoutError:
            return Answer(_TIMED_OUT, "")

    def _is_server_fault(self, answer: Answer) -> bool:
        return answer.status >= 500 or (answer.status == 400 and bool(_PASSING_FAULT.match(self._reason(answer))))

    def _explain(self, answer: Answer) -> ServerError:
        name, status, reason = self._name, answer.status, self._reason(answer)
        if status == _UNREACHABLE:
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
            # InfluxDB 3 gives the reason for a partial write beside each line.
            details = (
                [line["error_message"] for line in parsed["data"][:1]] if isinstance(parsed.get("data"), list) else []
            )
            text = ": ".join(map(str, [parsed.get("error") or parsed["message"], *details]))
        except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
            pass
        if token := self.settings.token:
            for secret in (base64.b64encode(token.encode()).decode(), token, quote_plus(token), token.split(":")[-1]):
                text = text.replace(secret or token, "***")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:_LONGEST_REASON]
