"""`BENCHMARK_LOG`: the name of the benchmark that is being recorded."""

from benchlog.record.state.recorder import recorder


class Label:
    """The benchmark's name, true while recording is on. With tinygrad loaded it is also a `ContextVar`."""

    key = "BENCHMARK_LOG"

    @property
    def value(self) -> str:
        return recorder.label

    @value.setter
    def value(self, name: str) -> None:
        recorder.relabel(str(name or ""))

    def __bool__(self) -> bool:
        return bool(recorder.label)

    def __eq__(self, other: object) -> bool:
        return recorder.label == other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"BENCHMARK_LOG({recorder.label!r})"


BENCHMARK_LOG = Label()
recorder.start()
