"""Makes single requests to InfluxDB's HTTP API.

It uses requests, since InfluxData's own client queries only InfluxDB 3, and its writes drop a path from the address,
read no proxy variables, and hide the answer's text.
"""

import functools
import gzip
from dataclasses import dataclass
from typing import Any

from benchlog.influx.connection.deadline import retry_after
from benchlog.influx.connection.server_settings import Settings

_NO_SUCH_ENDPOINT = "404 page not found"


@dataclass(frozen=True)
class Answer:
    """A response, or with status 0 the reason why there was none."""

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
            return Answer(0, _root_cause(error))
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
