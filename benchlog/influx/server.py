"""Speaks HTTP to InfluxDB: signs in, retries until the deadline, and explains each refusal."""

import base64
import gzip
import json
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

from benchlog.errors import BenchlogError
from benchlog.influx.background import in_background
from benchlog.influx.deadline import Deadline, retry_after
from benchlog.influx.settings import Settings

# A failed request is tried again after each of these pauses. A pause that the server asks for with Retry-After
# does not use one up, so only _MAX_TRIES and the deadline limit those tries.
_BACKOFF_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6)
_MAX_TRIES = 30


class ServerError(BenchlogError):
    """The server cannot be used at present. Callers say what was kept between the cause and the cure."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause}; {cure}.")
        self.cause, self.cure = cause, cure


class RejectedError(ServerError):
    """The server works, and will not take these lines."""

    def __init__(self, cause: str, cure: str, reason: str, is_too_large: bool) -> None:
        super().__init__(cause, cure)
        self.reason, self.is_too_large = reason, is_too_large


@dataclass(frozen=True)
class _Answer:
    """A response, or with status 0 the reason why there was none."""

    status: int
    text: str
    is_html: bool = False
    wait: float | None = None


class Server:
    """A connection through influxdb3-python's REST layer.

    The client's own `write` hides the response, so that a login page passes for success, and its `query` uses
    Flight, which only InfluxDB 3 has.
    """

    def __init__(self, settings: Settings, deadline: Deadline) -> None:
        from influxdb_client_3.write_client._sync.rest_client import RestClient  # A third of a second, with pyarrow.

        self.settings = settings
        self._deadline = deadline
        self._client = RestClient(base_url=settings.url, default_header={"User-Agent": "benchlog"})
        self._scheme = settings.schemes[0]
        self._name = f"InfluxDB at {settings.address}"

    def write(self, lines: list[str]) -> None:
        query = {"org": self.settings.org, "bucket": self.settings.database, "precision": "ns"}
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}
        body = gzip.compress("\n".join(lines).encode(), compresslevel=1)
        answer = self._request("POST", "/api/v2/write", query, headers, body)
        if answer.status == 204 or (answer.status == 200 and not answer.text and not answer.is_html):
            return
        failure = self._explain(answer)
        if answer.status == 413 or (answer.status in (400, 422) and not answer.is_html):
            raise RejectedError(failure.cause, failure.cure, self._reason(answer), answer.status == 413)
        raise failure

    def query(self, influxql: str) -> list[dict[str, Any]]:
        """The rows of one InfluxQL statement, with their tags, and times in nanoseconds."""
        query = {"db": self.settings.database, "epoch": "ns", "q": influxql}
        answer = self._request("GET", "/query", query, {"Accept": "application/json"})
        try:
            result = json.loads(answer.text)["results"][0]
            rows = [
                dict(zip(series["columns"], values, strict=True)) | series.get("tags", {})
                for series in result.get("series", ())
                for values in series.get("values", ())
            ]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._explain(answer) from None
        if "error" in result:
            raise self._explain(_Answer(404 if "not found" in str(result["error"]) else 400, json.dumps(result)))
        return rows

    def _request(
        self, method: str, path: str, query: dict[str, str], headers: dict[str, str], body: bytes | None = None
    ) -> _Answer:
        backoff = iter(_BACKOFF_SECONDS)
        for _ in range(_MAX_TRIES):
            scheme = self._scheme
            login = {"Authorization": self.settings.authorization(scheme)} if self.settings.token else {}
            answer = self._attempt(method, path, query, headers | login, body)
            if answer.status == 401 and self.settings.token and scheme != self.settings.schemes[-1]:
                self._scheme = self.settings.schemes[-1]
                continue
            if answer.status not in (0, 408, 429) and answer.status < 500:
                self._deadline.progress()
                break
            pause = next(backoff, None) if answer.wait is None else max(answer.wait, _BACKOFF_SECONDS[0])
            if pause is None or pause + _BACKOFF_SECONDS[0] >= self._deadline.left():
                break
            time.sleep(pause)
        return answer

    def _attempt(
        self, method: str, path: str, query: dict[str, str], headers: dict[str, str], body: bytes | None
    ) -> _Answer:
        """Make one request, in a thread: a socket's time-out limits neither a DNS look-up nor a very slow answer."""
        from influxdb_client_3.write_client.write_exceptions import ApiException

        # Half the time at most, so that one dead connection leaves room for another try.
        limit = min(self._deadline.left(), self._deadline.seconds / 2)
        if limit <= 0:
            raise ServerError(f"the deadline passed before {self._name} had it all", "raise BENCHLOG_DEADLINE")
        try:
            request = in_background(lambda: self._client.request(method, path, query, headers, body, timeout=limit + 1))
            response = request.result(limit)
            return _answer(response.status, response.data, response.getheaders())
        except ApiException as error:
            return _answer(error.status, error.body or error.reason or "", error.headers or {})
        except TimeoutError:
            return _Answer(0, "no answer in time")
        except UnicodeDecodeError:
            return _Answer(200, "", is_html=True)
        except Exception as error:  # urllib3 and its stand-ins share no base class.
            return _Answer(0, _root_cause(error))

    def _explain(self, answer: _Answer) -> ServerError:
        name, status, reason = self._name, answer.status, self._reason(answer)
        if status == 0:
            return ServerError(f"cannot reach {name} ({reason})", "check INFLUXDB_HOST and the server")
        if status in (401, 403):
            refusal = "refused the token" if self.settings.token else "needs a token"
            return ServerError(f"{name} {refusal} ({status})", "fix INFLUXDB_TOKEN")
        if status == 429:
            pause = "" if answer.wait is None else f" of {answer.wait:.0f} s"
            return ServerError(f"{name} asks for a pause{pause} (429)", "wait")
        if status == 413:
            return ServerError(f"{name} refuses even one line as too large (413)", "raise its limit on requests")
        if status >= 500:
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
            f"{self.settings.address} answered with {what} ({status}), not as InfluxDB 1.8 or later does",
            "check INFLUXDB_HOST and any proxy or login in front of it",
        )

    def _reason(self, answer: _Answer) -> str:
        """The server's own words, short, printable and with no trace of the token."""
        text = "" if answer.is_html else answer.text
        try:
            parsed = json.loads(text)
            text = str(parsed.get("error") or parsed["message"])
        except (ValueError, LookupError, AttributeError, RecursionError):
            pass
        if token := self.settings.token:
            for secret in (base64.b64encode(token.encode()).decode(), token, quote_plus(token), token.split(":")[-1]):
                text = text.replace(secret or token, "***")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:200]


def _answer(status: int, text: str, headers: Any) -> _Answer:
    is_html = "html" in headers.get("Content-Type", "") or text.lstrip().startswith("<")
    return _Answer(status, text, is_html, retry_after(headers.get("Retry-After")))


def _root_cause(error: BaseException) -> str:
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
