// The charts of `log_graph` for one or several runs, with their controls.

import { curveFigure } from "./curve_chart.js";
import { el } from "./dom.js";
import { short } from "./format.js";
import { panel, runName, slider, toggle } from "./parts.js";
import { Plot } from "./plot.js";

const MACHINE = "Machine: ";

export function isTelemetry(curve) {
  return curve.title.startsWith(MACHINE);
}

/** `runs()` gives the runs as they are now. Call `update` when they have grown. */
export function curveBoard(runs, { namesRuns = false } = {}) {
  const smoothing = slider("Smoothing", "smooth", { min: 0, max: 0.99, step: 0.01, usual: 0 }, () => board.update());
  const log = toggle("Log axis", "log", () => board.update());
  const lines = () => {
    const all = runs();
    const isTaken = (run) => all.some((other) => other !== run && runName(other) === runName(run));
    const prefix = (run) => (namesRuns ? `${runName(run)}${isTaken(run) ? ` (${short(run.id)})` : ""}: ` : "");
    const own = (run) => run.curves.filter((curve) => !isTelemetry(curve));
    return all.flatMap((run) =>
      own(run).map((track) => ({ title: track.title, name: prefix(run) + track.series, track })),
    );
  };
  const top = el("div.controls", el("h2", "Curves"), smoothing.element, log.element);
  const board = chartsByTitle(top, el("div.grid.wide"), lines, () => ({
    isLog: log.value(),
    smoothing: smoothing.value(),
  }));
  return board;
}

export function machineBoard(run) {
  const line = (track) => ({ title: track.title.slice(MACHINE.length), name: track.series, track });
  const top = el("div.controls", el("h2", "Machine"), el("span.quiet", "By seconds since the run began."));
  return chartsByTitle(
    top,
    el("div.grid"),
    () => run.curves.filter(isTelemetry).map(line),
    () => ({ along: "second", fromZero: true }),
  );
}

function chartsByTitle(top, grid, lines, options) {
  const plots = new Map();
  const element = el("section", top, grid);

  function update() {
    const titles = new Set(lines().map((line) => line.title));
    for (const title of titles) {
      if (plots.has(title)) continue;
      const plot = new Plot(title, () =>
        curveFigure(
          lines().filter((line) => line.title === title),
          options(),
        ),
      );
      plots.set(title, { plot, card: grid.appendChild(panel(null, el("h3", title), plot.element)) });
    }
    for (const [title, { plot, card }] of plots) {
      card.hidden = !titles.has(title);
      plot.update();
    }
    element.hidden = !titles.size;
  }

  update();
  return { element, update };
}
