"""Spreads the work on a static site over the machine's cores."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from benchlog.api.store_view import Browser
from benchlog.errors import BenchlogError

T = TypeVar("T")
_MOST_PROCESSES = 8
_inherited: Browser  # In a worker.


class Pool:
    def __init__(self, executor: ProcessPoolExecutor) -> None:
        self._executor = executor

    def map(self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Start `work(browser, *call)` for each call at once, and give the results in order."""
        return self._executor.map(partial(_work, work), calls)


@contextmanager
def forked(browser: Browser) -> Iterator[Pool]:
    """Start a pool of forked workers. The workers begin with all that the browser has worked out so far."""
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    executor = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (browser,))
    try:
        yield Pool(executor)
    except BrokenProcessPool:
        raise BenchlogError("a process that was writing the site was killed; run the command again.") from None
    finally:
        executor.shutdown(cancel_futures=True)


def _begin(browser: Browser) -> None:
    global _inherited  # noqa: PLW0603
    _inherited = browser
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports it.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Make this worker end when its parent does. A worker would otherwise wait for ever, and hold the site's lock."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _work(work: Callable[..., T], call: tuple[Any, ...]) -> T:
    with _inherited.in_forked_process() as browser:
        return work(browser, *call)
