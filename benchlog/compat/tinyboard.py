"""`extra.tinyboard`: TinyBoard's calls, recorded by benchlog."""

from collections.abc import Callable, Mapping
from typing import Any

from benchlog import BENCHMARK_LOG, inspect, log_graph

__all__ = ["tinyboard_inspector", "tinyboard_log_graph"]


def tinyboard_inspector(*_: object, **__: object) -> Callable[[Callable[..., Any]], Any]:
    """`benchlog.inspect` while recording is on, and nothing otherwise, since programs leave the decorator in."""
    return inspect if BENCHMARK_LOG else lambda function: function


def tinyboard_log_graph(
    name: str, type: object = "line", series: object = (), xaxis: object = None, graphinfo: object = None, **_: object
) -> None:
    """`series` has a list of new values for each curve, and `xaxis` their steps. Every kind of chart becomes lines."""
    if not BENCHMARK_LOG:
        return
    names = _listed(graphinfo.get("series_names") if isinstance(graphinfo, Mapping) else None)
    steps = _listed(xaxis)
    for number, values in enumerate(_listed(series)):
        curve = str(names[number]) if number < len(names) else f"series {number + 1}"
        for at, value in enumerate(_listed(values)):
            step = steps[at] if at < len(steps) and isinstance(steps[at], int | float) else None
            log_graph(name, {curve: value}, step)


def _listed(value: Any) -> list[Any]:
    """Turn an array or a tensor into a list of its elements, and a single value into a list of one."""
    try:
        value = value.tolist() if hasattr(value, "tolist") else value
        if value is None:
            return []
        return [value] if isinstance(value, str) else list(value)
    except Exception:  # A tensor library may raise anything; `log_graph` then says what is wrong.
        return [value]
