"""Reaches an existing Grafana through grafana-client, and explains its refusals."""

import hashlib
import html
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from benchlog.errors import BenchlogError
from benchlog.grafana.panels import TAG

_TIMEOUT_SECONDS = 30
_CURES = {
    401: "it refused the token; set GRAFANA_TOKEN to a service account's token that has not expired",
    403: "the token may not do that; give its service account the Admin role, which data sources need",
    409: "something else there has that name; rename or delete it",
    412: "another dashboard or folder has that name or was saved meanwhile; rename it, or run this again",
}


class Grafana:
    def __init__(self, env: Mapping[str, str], url: str = "") -> None:
        self.url = (url or env.get("GRAFANA_URL", "")).strip().rstrip("/")
        self._token = env.get("GRAFANA_TOKEN", "").strip()
        if not is_plain_address(self.url):
            raise BenchlogError(
                "Grafana's address is missing or odd; set GRAFANA_URL like https://grafana.example.com."
            )
        if not self._token or not (self._token.isascii() and self._token.isprintable()):
            raise BenchlogError("GRAFANA_TOKEN is missing or holds a line break; set it to a service account's token.")
        try:
            from grafana_client import GrafanaApi
        except ImportError:
            raise BenchlogError('this needs grafana-client; in a clone of benchlog: pip install ".[grafana]"') from None
        self.api: Any = GrafanaApi.from_url(f"{self.url}/", credential=self._token, timeout=_TIMEOUT_SECONDS)
        self._secrets = [self._token, env.get("INFLUXDB_TOKEN", "").strip()]

    def call(self, doing: str, request: Callable[[], Any], *, absent: tuple[int, ...] = ()) -> Any:
        """Return Grafana's answer, or None if its status is one of `absent`. `doing` names the action in errors."""
        try:
            answer = request()
        except Exception as error:  # grafana-client lets its HTTP library's errors through.
            status = getattr(error, "status_code", 0)
            if status in absent:
                return None
            raise BenchlogError(f"Grafana at {self.url} could not {doing}: {self._explain(status, error)}.") from None
        if not isinstance(answer, dict | list):
            raise BenchlogError(f"{self.url} answered with a web page, not as Grafana's API does; check GRAFANA_URL.")
        return answer

    def annotate(self, benchmark: str, time: float, text: str, identity: str) -> bool:
        """Mark a moment on the time charts, and say whether it was new. A tag made from `identity` finds it again."""
        identity_tag = f"{TAG}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        api = self.api.annotations
        if self.call("list annotations", partial(api.find_annotations, tags=[identity_tag])):
            return False
        moment, tags = int(time * 1000), [TAG, benchmark, identity_tag]
        note = {"time_from": moment, "time_to": moment, "tags": tags, "text": html.escape(text)}
        self.call("add an annotation", partial(api.add_annotation, **note))
        return True

    def _explain(self, status: int, error: Exception) -> str:
        if status in _CURES:
            return f"{_CURES[status]} ({status})"
        if not status:
            return f"it does not answer ({type(error).__name__}); check GRAFANA_URL"
        response = getattr(error, "response", None)
        reason = str(response.get("message", "")) if isinstance(response, dict) else ""
        for secret in filter(None, self._secrets):
            reason = reason.replace(secret, "***")
        return f"{reason[:200] or 'check GRAFANA_URL and the server'} ({status})"


def is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and "@" not in url
    except ValueError:
        return False
