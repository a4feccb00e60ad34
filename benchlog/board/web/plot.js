// A chart on a page: when it is drawn, and its axes, legend and hover.

import { Outage, RETRY_MS } from "./data.js";
import { el, fill } from "./dom.js";
import { amount, scaleOf } from "./format.js";
import { PlotlyChart } from "./plotly_chart.js";
import { colour } from "./theme.js";
import { Tooltip } from "./tooltip.js";
import { setZoom, zoomOf } from "./zoom.js";

const plots = new Set();
const DRAG_MS = 200;

/** For a change of theme. */
export function redrawPlots() {
  for (const plot of plots) plot.update();
}

/** Frees the charts that are no longer on the page. */
export function dropDetachedPlots() {
  for (const plot of plots) if (!plot.element.isConnected) plot.drop();
}

/** What to divide values by for an axis that shows them, and that axis's settings. */
export function valueAxis(values, unit, isLog) {
  const shown = values.filter((value) => Number.isFinite(value) && (!isLog || value > 0)).map(Math.abs);
  const [low, high] = [Math.min, Math.max].map((pick) => shown.reduce((a, b) => pick(a, b), shown[0] ?? 1));
  const [size, name] = scaleOf(high, unit) ?? [1, ""];
  const axis = { type: isLog ? "log" : "linear", ticksuffix: name && ` ${name}` };
  const decades = Math.log10(high) - Math.log10(low);
  if (!isLog || decades < 0.6)
    return {
      size,
      axis: { ...axis, dtick: isLog ? `L${Number(((high - low) / size / 4).toPrecision(1)) || 1}` : undefined },
    };
  // Plotly's own ticks on a log axis crowd each other and lose their unit.
  const ticks = [];
  for (
    let power = Math.floor(Math.log10(low / size));
    power <= Math.log10(high / size);
    power += Math.ceil(decades / 7)
  ) {
    ticks.push(...(decades < 2.5 ? [1, 2, 5] : [1]).map((digit) => digit * 10 ** power));
  }
  return {
    size,
    axis: { type: "log", tickvals: ticks, ticktext: ticks.map((tick) => amount(tick * size, name && unit)) },
  };
}

export function legend(entries) {
  return entries
    .filter(({ name }) => name)
    .map(({ style, name }) =>
      el("li", el("span", { style: `color: ${style.colour}`, "aria-hidden": "true" }, `${style.glyph} `), name),
    );
}

/** A chart that is drawn only while it is on or near the screen. */
export class Plot {
  #canvas = el("div.canvas");
  #legend = el("ul.legend");
  #reset = el("button.reset", { type: "button", hidden: true, onclick: () => this.zoomTo() }, "Reset zoom");
  #figure = null;
  #isNear = false;
  #isStale = false;

  /** `describe(width)` gives, or promises, `{ traces, layout, legend }`. A trace's `tell(index)` gives its hover. */
  constructor(label, describe, Chart = PlotlyChart) {
    this.label = label;
    this.describe = describe;
    this.chart = new Chart(this.#canvas);
    const about = `${label}. Arrow keys read its points.`;
    const frame = el("div.plot", { tabindex: 0, role: "group", "aria-label": about }, this.#canvas);
    this.tooltip = new Tooltip(frame, this.chart, () => this.#figure?.traces ?? []);
    this.element = el("figure", { "aria-busy": "true" }, frame, this.#legend, this.#reset);
    this.nearness = new IntersectionObserver(
      (entries) => {
        this.#isNear = entries.at(-1).isIntersecting;
        if (this.#isStale || !this.#figure) this.update();
      },
      { rootMargin: "50px" },
    );
    this.nearness.observe(this.element);
    this.size = new ResizeObserver(() => {
      if (this.#figure && this.#canvas.clientWidth !== this.#canvas.layout.width) this.update();
    });
    this.size.observe(this.#canvas);
    plots.add(this);
  }

  update() {
    this.#isStale = true;
    if (!this.#isNear || this.drawing) return;
    this.drawing = this.#draw()
      .catch((error) => {
        fill(this.#legend, el("li", `This chart could not be drawn: ${error.message}`));
        if (error instanceof Outage) setTimeout(() => plots.has(this) && this.update(), RETRY_MS);
      })
      .finally(() => {
        this.drawing = null;
        this.element.removeAttribute("aria-busy");
        if (this.#isStale) this.update();
      });
  }

  zoomTo(ends) {
    setZoom(this.label, ends);
    this.update();
  }

  drop() {
    this.nearness.disconnect();
    this.size.disconnect();
    this.chart.drop();
    plots.delete(this);
  }

  async #draw() {
    this.#isStale = false;
    const [figure] = await Promise.all([this.describe(this.#canvas.clientWidth), this.chart.load()]);
    if (!figure || !this.#canvas.clientWidth) return;
    if (document.querySelector(".dragcover")) {
      // Drawing would end the drag with which the reader is zooming.
      setTimeout(() => this.update(), DRAG_MS);
      return;
    }
    const traces = figure.traces.map(({ tell, ...trace }) => ({ hoverinfo: tell ? "none" : "skip", ...trace }));
    const canZoom = figure.layout.dragmode !== false;
    const zoom = canZoom ? zoomOf(this.label) : {};
    await this.chart.draw(traces, this.#layout(figure.layout, zoom));
    if (!this.#figure) this.tooltip.listen();
    if (!this.#figure && canZoom) this.chart.listenToZoom((ends) => this.zoomTo(ends));
    this.#reset.hidden = !(zoom.x || zoom.y);
    this.#figure = figure;
    fill(this.#legend, figure.legend);
    this.element.dataset.drawn = figure.traces.reduce((sum, trace) => sum + (trace.tell ? trace.x.length : 0), 0);
  }

  #layout({ xaxis, yaxis, ...rest }, zoom) {
    const zoomed = (range) => range && { range, autorange: false };
    const isFixed = rest.dragmode === false || matchMedia("(pointer: coarse)").matches;
    const axis = {
      gridcolor: colour("grid"),
      zeroline: false,
      automargin: true,
      exponentformat: "SI",
      fixedrange: isFixed,
    };
    return {
      width: this.#canvas.clientWidth,
      height: this.#canvas.clientHeight,
      margin: { l: 56, r: 12, t: 10, b: 26 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("quiet") },
      showlegend: false,
      hovermode: "closest",
      hoverdistance: 40,
      dragmode: isFixed ? false : "zoom",
      xaxis: { ...axis, showgrid: false, linecolor: colour("border"), ...xaxis, ...zoomed(zoom.x) },
      yaxis: { ...axis, nticks: 6, ticklabelstandoff: 6, ...yaxis, ...zoomed(zoom.y) },
      ...rest,
    };
  }
}
