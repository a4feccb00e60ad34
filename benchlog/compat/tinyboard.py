"""`extra.tinyboard`: TinyBoard's calls, recorded by benchlog."""

from collections.abc import Callable, Mapping
from typing import Any

from benchlog import BENCHMARK_LOG, inspect
from benchlog.record.values import log_chart

__all__ = ["tinyboard_inspector", "tinyboard_log_graph"]
_CHARTS = {"area": "area", "scatter": "scatter", "bar": "bar", "column": "bar", "histogram": "bar", "pie": "pie"}


def tinyboard_inspector(*_: object, **__: object) -> Callable[[Callable[..., Any]], Any]:
    """Return `benchlog.inspect` while recording is on. Else it does nothing, since programs leave it in."""
    return inspect if BENCHMARK_LOG else lambda function: function


def tinyboard_log_graph(
    name: str, type: object = "line", series: object = (), xaxis: object = None, graphinfo: object = None, **_: object
) -> None:
    """Add points to a chart. `series` has a list of new values for each curve, and `xaxis` their steps or names."""
    if not BENCHMARK_LOG:
        return
    chart = _CHARTS.get(str(type).lower(), "line")
    names = _listed(graphinfo.get("series_names") if isinstance(graphinfo, Mapping) else None)
    all_values, axis = _listed(series), _listed(xaxis)
    for number, own in enumerate(all_values):
        curve = str(names[number]) if number < len(names) else f"series {number + 1}"
        has_own_axis = number < len(axis) and isinstance(axis[number], list | tuple)
        values, places = _listed(own), axis[number] if has_own_axis else axis
        for value, place in zip(values, [*places, *[None] * len(values)], strict=False):
            if chart in ("bar", "pie") and isinstance(place, str):
                label = place if len(all_values) == 1 else f"{curve}: {place}"
                log_chart(name, {label: value}, None, "pie" if chart == "pie" else "categories")
            elif chart != "pie":
                log_chart(name, {curve: value}, place if isinstance(place, int | float) else None, chart)
        if chart == "pie" and not any(isinstance(place, str) for place in places):
            slices = {f"{curve}: {at}": value for at, value in enumerate(values, 1)}
            log_chart(name, {curve: values[0]} if len(values) == 1 else slices, None, chart)


def _listed(value: Any) -> list[Any]:
    """Turn an array or a tensor into a list of its elements, and a single value into a list of one."""
    try:
        value = value.tolist() if hasattr(value, "tolist") else value
        if value is None:
            return []
        return [value] if isinstance(value, str) else list(value)
    except Exception:  # A tensor library may raise anything; `log_graph` then says what is wrong.
        return [value]
