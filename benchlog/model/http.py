"""Makes the requests to InfluxDB and to GitHub: each within a time limit, and again after a fault that may pass."""

import functools
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")
UNREACHABLE, TIMED_OUT = 0, -1
"""The statuses of an `Answer` that stands for none."""
# A failed request is tried again after each of these pauses. A pause that the server asks for
# does not use one up, so only _MAX_TRIES and the deadline limit those tries.
_BACKOFF_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6)
_MAX_TRIES = 30


@dataclass(frozen=True)
class Answer:
    """A response, or the reason why there was none."""

    status: int
    text: str
    headers: Mapping[str, str] = field(default_factory=dict)
    wait: float | None = None
    """The seconds after which the server asks to be tried again."""

    @property
    def is_html(self) -> bool:
        return "html" in self.headers.get("Content-Type", "") or self.text.lstrip().startswith("<")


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


class Session:
    def request(self, method: str, url: str, seconds: float, **options: Any) -> Answer:
        """Make one request, in a thread: a socket's time-out limits neither a DNS look-up nor a very slow answer."""
        options.setdefault("timeout", seconds + 1)
        options["allow_redirects"] = False  # A token goes only to the address that it was given for.
        options["verify"] = ssl.get_default_verify_paths().cafile or True  # The system's, or SSL_CERT_FILE.
        try:
            response = in_background(lambda: self._requests.request(method, url, **options)).result(seconds)
        except TimeoutError:
            return Answer(TIMED_OUT, "no answer in time")
        except ValueError as error:  # Its text may quote the header that has the token.
            return Answer(UNREACHABLE, type(error).__name__)
        except OSError as error:
            return Answer(UNREACHABLE, _root_cause(error))
        text, headers = response.content.decode(errors="replace"), response.headers
        return Answer(response.status_code, text, headers, retry_after(headers.get("Retry-After")))

    @functools.cached_property
    def _requests(self) -> Any:
        import requests  # It is slow to import, and most commands make no request.

        session = requests.Session()
        session.auth = lambda request: request  # Or a login from ~/.netrc would take the token's place.
        return session


def with_retries(send: Callable[[], Answer], may_pass: Callable[[Answer], bool], deadline: Deadline) -> Answer:
    """Send a request until its answer is final, or the next pause would outlast the deadline.

    urllib3's Retry knows no deadline, and cannot read the text that tells InfluxDB's passing 400 from bad lines.
    """
    backoff = iter(_BACKOFF_SECONDS)
    for _ in range(_MAX_TRIES):
        answer = send()
        if not may_pass(answer):
            deadline.progress()
            break
        pause = next(backoff, None) if answer.wait is None else max(answer.wait, _BACKOFF_SECONDS[0])
        if pause is None or pause + _BACKOFF_SECONDS[0] >= deadline.left():
            break
        time.sleep(pause)
    return answer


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


def retry_after(header: str | None) -> float | None:
    """Return the seconds that a Retry-After header asks for, given as a number or as a date."""
    from urllib3 import Retry, exceptions

    try:
        return Retry().parse_retry_after(header or "")
    except (exceptions.InvalidHeader, ValueError, OverflowError):
        return None


def _root_cause(error: BaseException) -> str:
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
