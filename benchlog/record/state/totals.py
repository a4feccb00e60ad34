"""Seconds that a probe adds up while a process runs. They become samples when its run ends."""

from collections.abc import Container, Iterator


class Totals:
    def __init__(self) -> None:
        self._parts: dict[tuple[str, str], dict[object, float]] = {}

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, label: str, metric: str, seconds: float, part: object) -> None:
        """Add seconds to a total.

        Seconds with the same `part` go into the same sample. There is always one for the part None.
        """
        parts = self._parts.setdefault((label, metric), {None: 0.0})
        parts[part] = parts.get(part, 0.0) + seconds

    def so_far(self, label: str, metric: str) -> float:
        return sum(self._parts.get((label, metric), {}).values())

    def drop(self, metrics: Container[str]) -> None:
        self._parts = {key: parts for key, parts in self._parts.items() if key[1] not in metrics}

    def samples(self) -> Iterator[tuple[str, str, float]]:
        """Yield each total with its label and its metric."""
        for (label, metric), parts in self._parts.items():
            for seconds in parts.values():
                yield label, metric, seconds
