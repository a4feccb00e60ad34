"""Where InfluxDB is and how to sign in, read once from the environment."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from benchlog.config import value_readers
from benchlog.errors import BenchlogError
from benchlog.model import secrets

_PLAIN_PORTS = (80, 8086, 8181)
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
_HOST_EXAMPLE = "set it like https://influx.example.com or localhost:8086"


@dataclass(frozen=True)
class Settings:
    url: str
    token: str = field(default="", repr=False)
    org: str = "tiny"
    database: str = "benchmarks"
    schemes: tuple[str, ...] = ("Token", "Basic")
    """The ways to present the token, in the order to try them."""
    index_tag: bool = False
    pushes_samples: bool = True
    pushes_source: bool = False
    query_seconds: float = 120.0

    @property
    def address(self) -> str:
        return self.url.partition("://")[2]

    def authorization(self, scheme: str) -> str:
        """Return the header's value. A token for Basic with no colon is already encoded, as tinygrad's is."""
        if not self.token:
            return ""
        if scheme == "Basic" and ":" in self.token:
            return f"Basic {base64.b64encode(self.token.encode()).decode()}"
        return f"{scheme} {self.token}"


def from_environment(env: Mapping[str, str]) -> Settings | None:
    """Return None if INFLUXDB_HOST is not set. benchlog then makes no network call."""
    if not (host := env.get("INFLUXDB_HOST", "").strip()):
        return None
    token = env.get("INFLUXDB_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise BenchlogError("INFLUXDB_TOKEN holds a line break or a character that is not ASCII; paste it again.")
    auth = env.get("BENCHLOG_AUTH", "").strip().capitalize()
    if auth not in ("", *Settings.schemes):
        raise BenchlogError('BENCHLOG_AUTH is neither "token" nor "basic"; set it to one of them, or unset it.')
    timeout = value_readers.seconds(env.get("BENCHLOG_QUERY_TIMEOUT", "").strip() or str(Settings.query_seconds))
    if not timeout or timeout > 86400:
        raise BenchlogError("BENCHLOG_QUERY_TIMEOUT is not a time of up to a day; set it like 5min, or unset it.")
    return Settings(
        url=_url(host),
        token=token,
        org=env.get("INFLUXDB_ORG", "").strip() or Settings.org,
        database=env.get("INFLUXDB_DATABASE", "").strip() or Settings.database,
        schemes=(auth,) if auth else Settings.schemes,
        index_tag=env.get("BENCHLOG_INDEX_TAG", "0") not in ("", "0"),
        pushes_samples=env.get("BENCHLOG_PUSH_SAMPLES", "").strip() != "0",
        pushes_source=secrets.shares_source(env),
        query_seconds=timeout,
    )


def required(env: Mapping[str, str]) -> Settings:
    if (settings := from_environment(env)) is None:
        raise BenchlogError(f"INFLUXDB_HOST is not set; {_HOST_EXAMPLE}.")
    return settings


def _url(host: str) -> str:
    # No message repeats the value, since a malformed one may hold a password.
    try:
        parts = urlsplit(host if "://" in host else f"//{host}")
        name, port = parts.hostname, parts.port
    except ValueError:
        name = None
    if not name or parts.scheme not in ("", "http", "https") or any(letter.isspace() for letter in host):
        raise BenchlogError(f"INFLUXDB_HOST is not an HTTP address; {_HOST_EXAMPLE}.")
    if "@" in parts.netloc or parts.query:
        raise BenchlogError("INFLUXDB_HOST holds a user or a query; put user:password in INFLUXDB_TOKEN instead.")
    is_local = name in _LOCAL_HOSTS
    # Guess plain HTTP, which exposes the token, only for this machine and for the usual unencrypted ports.
    scheme = parts.scheme or ("http" if port in _PLAIN_PORTS or (is_local and port != 443) else "https")
    default_port = ":8086" if is_local and not parts.scheme and port is None else ""
    return f"{scheme}://{parts.netloc}{default_port}{parts.path.rstrip('/').removesuffix('/api/v2/write')}"
