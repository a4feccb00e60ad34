"""Charts as PNG files, for where no browser draws them."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchlog.model.figures import amount
from benchlog.model.measurements.series import Point, direction
from benchlog.model.text import printable, short


def history(title: str, points: Sequence[Point], path: Path) -> None:
    def text(words: str) -> str:
        return printable(words)[:100].replace("$", r"\$")  # Matplotlib reads what is between two as mathematics.

    def commit(place: float, _: object) -> str:
        return text(short(points[int(place)].commit)) if place in range(len(points)) else ""

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([point.value for point in points], marker="o", markersize=3, color="#0072b2")
    better = direction([point.better for point in points])
    axes.set_title(
        text(title) if better == "unknown" else f"{text(title)} ({better} is better)", loc="left", fontsize=11
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(commit)
    axes.yaxis.set_major_formatter(lambda value, _: text(amount(value, points[-1].unit)))
    axes.grid(axis="y", color="#e5e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings(action="ignore"):  # Of letters that its font lacks.
        figure.savefig(path, dpi=110)
