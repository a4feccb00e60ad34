// A chart on a page: when it is drawn, and its axes, legend and hover.

import { loadScript, Outage, RETRY_MS } from "./data.js";
import { el, fill } from "./dom.js";
import { amount, scaleOf } from "./format.js";
import { colour } from "./theme.js";
import { setZoom, zoomOf } from "./zoom.js";

// Draws with Plotly. Users' text never reaches it, since it reads tags: legends and hovers are the page's own.

class PlotlyChart {
  constructor(canvas) {
    this.canvas = canvas;
  }

  load() {
    return loadScript("board/plotly.js");
  }

  draw(traces, layout) {
    return window.Plotly.react(this.canvas, traces, layout, {
      displayModeBar: false,
      showTips: false,
      doubleClick: "autosize",
    });
  }

  /** In pixels. A point with no value lies on the axis. */
  position(trace, index) {
    const { xaxis, yaxis, yaxis2 } = this.canvas._fullLayout;
    const vertical = trace.yaxis === "y2" ? yaxis2 : yaxis;
    const down = trace.y[index] === null ? vertical._length : vertical.d2p(trace.y[index]);
    return [xaxis._offset + xaxis.d2p(trace.x[index]), vertical._offset + down];
  }

  /** Each handler but `onLeave` gets the numbers of a trace and of its point. */
  listen({ onHover, onLeave, onClick }) {
    this.canvas.on("plotly_hover", ({ points: [at] }) => onHover(at.curveNumber, at.pointNumber));
    this.canvas.on("plotly_unhover", onLeave);
    this.canvas.on("plotly_click", ({ points: [at] }) => onClick(at.curveNumber, at.pointNumber));
  }

  /** The handler gets the ends of each axis, or null for one that shows all. */
  listenToZoom(onZoom) {
    this.canvas.on("plotly_relayout", () => {
      const [x, y] = [this.canvas.layout.xaxis, this.canvas.layout.yaxis].map((axis) =>
        axis.autorange ? null : axis.range,
      );
      onZoom({ x, y });
    });
  }

  drop() {
    window.Plotly?.purge(this.canvas);
  }
}

/** For the few names that must stand on an axis. */
export function asPlotlyText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

// A chart's hover. It holds links, so it waits for the pointer to reach it, and a click, a tap or a key pins it.

const LINGER_MS = 350;

class Tooltip {
  #box = el("div.tooltip", { role: "status", hidden: true });
  #ring = el("div.ring", { hidden: true });
  #at = null;
  #isPinned = false;
  #timer = 0;

  constructor(frame, chart, traces) {
    Object.assign(this, { frame, chart, traces });
    frame.append(this.#ring, this.#box);
    frame.addEventListener("keydown", (event) => this.#onKey(event));
    frame.addEventListener("focusout", (event) => frame.contains(event.relatedTarget) || this.#hide());
    this.#box.addEventListener("pointerenter", () => clearTimeout(this.#timer));
    this.#box.addEventListener("pointerleave", () => this.#hideSoon());
  }

  /** Once the chart has been drawn. */
  listen() {
    this.chart.listen({
      onHover: (number, index) => this.#isPinned || this.#show(number, index),
      onLeave: () => this.#box.matches(":hover") || this.#hideSoon(),
      onClick: (number, index) => {
        this.frame.focus({ preventScroll: true });
        this.#isPinned = !this.#isPinned || index !== this.#at?.index;
        this.#show(number, index);
      },
    });
  }

  #onKey(event) {
    const readable = this.traces().flatMap((trace, number) => (trace.tell && trace.x.length ? [number] : []));
    if (event.key === "Escape") this.#hide();
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity, ArrowUp: 0, ArrowDown: 0 }[event.key];
    if (move === undefined || !readable.length || (move === 0 && !this.#at)) return;
    event.preventDefault();
    const turn = { ArrowUp: -1, ArrowDown: 1 }[event.key] ?? 0;
    const number = readable.at((Math.max(readable.indexOf(this.#at?.number), 0) + turn) % readable.length);
    const last = this.traces()[number].x.length - 1;
    this.#isPinned = true;
    this.#show(number, Math.min(Math.max((this.#at?.index ?? last + 1) + move, 0), last));
  }

  #show(number, index) {
    clearTimeout(this.#timer);
    this.#at = { number, index };
    const trace = this.traces()[number];
    const [x, y] = this.chart.position(trace, index);
    fill(this.#box, trace.tell(index));
    this.#box.hidden = this.#ring.hidden = false;
    const left = Math.max(Math.min(x - this.#box.offsetWidth / 2, this.frame.clientWidth - this.#box.offsetWidth), 0);
    Object.assign(this.#ring.style, { left: `${x}px`, top: `${y}px` });
    Object.assign(this.#box.style, { left: `${left}px`, top: `${y + 9}px` });
  }

  #hideSoon() {
    clearTimeout(this.#timer);
    if (!this.#isPinned) this.#timer = setTimeout(() => this.#hide(), LINGER_MS);
  }

  #hide() {
    this.#box.hidden = this.#ring.hidden = true;
    this.#isPinned = false;
    this.#at = null;
  }
}

// The chart itself.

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
