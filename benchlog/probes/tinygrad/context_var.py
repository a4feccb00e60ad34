"""Makes `BENCHMARK_LOG` tinygrad's ContextVar of that name, so that `Context(BENCHMARK_LOG=...)` labels a run."""

from typing import Any

from benchlog.record.interface.label import BENCHMARK_LOG, Label


def adopt_label(context_var: Any) -> None:
    """Join tinygrad's ContextVar to the label.

    Every variable of the name, declared before or after this call, becomes a view of the one label.
    """
    BENCHMARK_LOG.__class__ = type("ContextVar", (Label, context_var), {})
    shared_class = type("ContextVar", (context_var,), {"key": Label.key, "value": vars(Label)["value"]})
    if (earlier := context_var._cache.get(Label.key)) is not None:
        if value := earlier.value:
            BENCHMARK_LOG.value = value
        earlier.__class__ = shared_class
    context_var._cache[Label.key] = BENCHMARK_LOG

    # tinygrad raises when a name is declared twice, and its own extra/bench_log.py declares this one.
    declare = context_var.__init__

    def declare_or_share(self: Any, key: str, *args: Any, **kwargs: Any) -> None:
        if key == Label.key:
            self.__class__ = shared_class
        else:
            declare(self, key, *args, **kwargs)

    context_var.__init__ = declare_or_share
