"""Keeps what has been worked out of one state of the store, for all the requests that ask for it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_ANSWERS = 2000


class Memo:
    """Keeps answers for several threads: one works an answer out while the others wait for it."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        if len(self._locks) > _MOST_ANSWERS:
            self._answers, self._locks = {}, {}
        answers = self._answers
        with self._locks.setdefault(key, threading.Lock()):
            if key not in answers:
                answers[key] = work()
            answer: T = answers[key]
        return answer
