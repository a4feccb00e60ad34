"""Writes numbers the way that people read them."""

from datetime import UTC, datetime

from benchlog.model.measurements.metrics import Metric
from benchlog.model.measurements.runs import UNKNOWN

_SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")),
}


def amount(value: float, unit: str) -> str:
    """Write a value with four significant digits, and seconds and bytes in the unit that suits their size."""
    if value and (scales := _SCALES.get(unit)):
        size, unit = next((scale for scale in scales if abs(value) >= scale[0] * 0.99995), scales[-1])
        value /= size
    digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def signed(value: float, unit: str) -> str:
    return f"{'+' if value >= 0 else '-'}{amount(abs(value), unit)}"


def scatter(metric: Metric) -> str:
    """Write half the range of the middle half of the samples, as a share of the value."""
    if metric.spread is None or metric.n - metric.warmup < 2 or not metric.value:
        return ""
    return f"±{(metric.spread.p75 - metric.spread.p25) / 2 / abs(metric.value):.1%}"


def when(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def percent(change: float | None) -> str:
    if change is None:
        return ""
    return f"{change:+.1%}" if abs(change) < 100 else f"×{change + 1:.3g}"


def place(device: str, machine: str) -> str:
    """Write a run's device and machine. Imported runs often say neither."""
    return ", ".join(name for name in (device, machine) if name not in ("", UNKNOWN))
