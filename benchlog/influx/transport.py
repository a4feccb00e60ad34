"""Makes single requests: writes through influxdb3-python, and through requests what that client does not offer.

The client's `query` uses Flight, which only InfluxDB 3 has. Its `write` drops a path from the address, reads no proxy
variables, and hides the answer's text.
"""

import functools
import gzip
import threading
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from benchlog.influx.deadline import retry_after
from benchlog.influx.settings import Settings

_LONGEST_WRITE_MILLISECONDS = 86_400_000  # The caller has a deadline of its own.


@dataclass(frozen=True)
class Answer:
    """A response, or with status 0 the reason why there was none."""

    status: int
    text: str
    is_html: bool = False
    wait: float | None = None


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._address = settings, urlsplit(settings.url)
        self._clients: dict[str, Any] = {}
        self._last = threading.local()

    def write(self, lines: bytes, scheme: str, seconds: float) -> Answer:
        from urllib.request import getproxies

        body, settings = gzip.compress(lines, compresslevel=1), self._settings
        has_proxy = {self._address.scheme, "all"} & getproxies().keys()
        # InfluxDB says 204. Any other success may be a login page, which only its text can show.
        if not (self._address.path or has_proxy) and (answer := self._write_with_client(body, scheme)).status != 200:
            return answer
        query = {"org": settings.org, "bucket": settings.database, "precision": "ns"}
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}
        return self._send("POST", "/api/v2/write", scheme, headers, params=query, data=body, timeout=seconds)

    def query(self, influxql: str, scheme: str, seconds_to_connect: float) -> Answer:
        query = {"db": self._settings.database, "epoch": "ns", "q": influxql}
        timeout = (seconds_to_connect, self._settings.query_seconds + 1)
        return self._send("GET", "/query", scheme, {"Accept": "application/json"}, params=query, timeout=timeout)

    def _write_with_client(self, body: bytes, scheme: str) -> Answer:
        self._last.status = 0
        try:
            self._client(scheme).write(record=body, write_precision="ns", content_encoding="gzip")
        except Exception as error:  # The client's errors and urllib3's share no base class.
            if not self._last.status:
                return Answer(0, _root_cause(error))
            text, headers = getattr(error, "body", None) or "", getattr(error, "headers", None) or {}
            return _answer(self._last.status, text if isinstance(text, str) else text.decode(errors="replace"), headers)
        return Answer(self._last.status, "")

    def _client(self, scheme: str) -> Any:
        from influxdb_client_3 import InfluxDBClient3  # A third of a second, with pyarrow.
        from urllib3 import Retry

        last, settings = self._last, self._settings

        class NoRetry(Retry):
            """urllib3 shows this each status, which the client itself does not."""

            def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
                last.status = status_code
                return False

            def increment(self, *arguments: Any, **named: Any) -> Any:
                last.status = getattr(named.get("response"), "status", 0)
                return super().increment(*arguments, **named)

        if scheme not in self._clients:
            self._clients[scheme] = InfluxDBClient3(
                host=settings.url,
                write_port_overwrite=self._address.port or {"http": 80, "https": 443}[self._address.scheme],
                org=settings.org,
                database=settings.database,
                auth_scheme=scheme,
                token=settings.authorization(scheme).partition(" ")[2] or "none",  # It insists on one.
                write_use_v2_api=True,
                write_timeout=_LONGEST_WRITE_MILLISECONDS,
                retries=NoRetry(total=False),
            )
        return self._clients[scheme]

    def _send(self, method: str, path: str, scheme: str, headers: dict[str, str], **options: Any) -> Answer:
        import requests

        from benchlog.model.http import session_options

        login = {"Authorization": self._settings.authorization(scheme)} if self._settings.token else {}
        try:
            response = self._session.request(
                method, self._settings.url + path, headers=headers | login, **options, **session_options()
            )
        except (requests.RequestException, OSError) as error:
            return Answer(0, _root_cause(error))
        return _answer(response.status_code, response.content.decode(errors="replace"), response.headers)

    @functools.cached_property
    def _session(self) -> Any:
        import requests

        return requests.Session()


def _answer(status: int, text: str, headers: Any) -> Answer:
    is_html = "html" in headers.get("Content-Type", "") or text.lstrip().startswith("<")
    return Answer(status, text, is_html, retry_after(headers.get("Retry-After")))


def _root_cause(error: BaseException) -> str:
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
