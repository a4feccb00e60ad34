// The charts of `log_graph` for one or several runs, with their controls.

import { curveFigure } from "./curve_chart.js";
import { el } from "./dom.js";
import { panel, slider, toggle } from "./parts.js";
import { Plot } from "./plot.js";

/** `runs()` gives the runs as they are now. Call `update` when they have grown. */
export function curveBoard(runs) {
  const plots = new Map();
  const redraw = () => {
    for (const { plot } of plots.values()) plot.update();
  };
  const smoothing = slider("Smoothing", "smooth", { min: 0, max: 0.99, step: 0.01, usual: 0 }, redraw);
  const log = toggle("Log axis", "log", redraw);
  const grid = el("div.grid.wide");
  const element = el("section", el("div.controls", el("h2", "Curves"), smoothing.element, log.element), grid);

  function linesOf(title) {
    const all = runs();
    const prefix = (run) => (all.length > 1 ? `${run.benchmark} ${run.run || run.id.slice(0, 8)}: ` : "");
    return all.flatMap((run) =>
      run.curves.filter((curve) => curve.title === title).map((track) => ({ name: prefix(run) + track.series, track })),
    );
  }

  function update() {
    const titles = new Set(runs().flatMap((run) => run.curves.map((curve) => curve.title)));
    for (const title of titles) {
      if (plots.has(title)) continue;
      const plot = new Plot(title, () =>
        curveFigure(linesOf(title), { isLog: log.value(), smoothing: smoothing.value() }),
      );
      plots.set(title, { plot, card: grid.appendChild(panel(null, el("h3", title), plot.element)) });
    }
    for (const [title, { card }] of plots) card.hidden = !titles.has(title);
    element.hidden = !titles.size;
    redraw();
  }

  update();
  return { element, update };
}
