// Draws a small chart as plain SVG, from the same description that Plotly takes.
// Loading Plotly takes longer than all else on the overview, whose cards need only lines, marks and labels.

import { colour } from "./theme.js";

const MARKS = {
  circle: "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
  square: "M-1-1h2v2h-2z",
  diamond: "M0-1.3L1.3 0L0 1.3L-1.3 0z",
  star: "M0-1.4L.8 1.1L-1.3-.4H1.3L-.8 1.1z",
  x: "M-1-.6L-.6-1L0-.4L.6-1L1-.6L.4 0L1 .6L.6 1L0 .4L-.6 1L-1 .6L-.4 0z",
};
const HOVER_DISTANCE = 40;

function svg(selector, attributes, ...children) {
  const [tag, name] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries({ ...attributes, class: name })) {
    if (value !== undefined) element.setAttribute(key, value);
  }
  element.append(...children.flat());
  return element;
}

export class Sketch {
  #scales = null;

  constructor(canvas) {
    this.canvas = canvas;
  }

  async load() {}

  draw(traces, layout) {
    const { width, height, margin, xaxis, yaxis } = layout;
    const [top, bottom] = [margin.t, height - margin.b];
    const values = traces.flatMap((trace) => (trace.yaxis ? [] : trace.y.filter(Number.isFinite)));
    const { share, ticks } = verticalScale(values, yaxis);
    const left = Math.max(margin.l, 10 + 6.5 * Math.max(...ticks.map(([, label]) => label.length)));
    const [first, last] = xaxis.range;
    const x = (value) => left + ((value - first) / (last - first)) * (width - margin.r - left);
    const y2 = (value) => bottom - value * (bottom - top);
    const y = (value) => y2(share(value));
    const rule = (x1, y1, x2, end, stroke, dashes) =>
      svg("line", { x1, y1, x2, y2: end, stroke, "stroke-dasharray": dashes });
    const text = (at, down, anchor, words) => svg("text", { x: at, y: down, "text-anchor": anchor }, words);
    this.#scales = { x, y, y2 };
    Object.assign(this.canvas, { data: traces, layout });
    this.canvas.replaceChildren(
      svg(
        "svg.sketch",
        { width, height, "aria-hidden": "true" },
        ticks.flatMap(([value, label]) => [
          rule(left, y(value), width - margin.r, y(value), yaxis.gridcolor),
          text(left - 6, y(value) + 4, "end", label),
        ]),
        rule(left, bottom, width - margin.r, bottom, xaxis.linecolor),
        xaxis.tickvals.map((value, index) =>
          text(Math.min(x(value), width - 34), bottom + 15, "middle", xaxis.ticktext[index]),
        ),
        layout.shapes.map(({ x0, line }) => rule(x(x0), top, x(x0), bottom, line.color, "2 3")),
        svg(
          "g.scatterlayer",
          {},
          traces.map((trace) => this.#trace(trace)),
        ),
        layout.annotations.map((label) =>
          svg(
            "text.annotation-text",
            {
              x: x(label.x),
              y: top - 2 - label.yshift - 2,
              "text-anchor": label.xanchor === "right" ? "end" : "middle",
              style: `fill: ${label.font.color}; stroke: ${colour("panel")}`,
            },
            label.text,
          ),
        ),
      ),
    );
  }

  #trace(trace) {
    const points = trace.x.map((_, index) => (trace.y[index] === null ? null : this.position(trace, index)));
    const path = points.map((point, index) => (point ? `${points[index - 1] ? "L" : "M"}${point}` : "")).join("");
    const fill = trace.marker.color ?? trace.line.color;
    const [d, scale] = [MARKS[trace.marker.symbol], trace.marker.size / 2];
    return svg(
      "g.trace",
      { fill },
      trace.line ? svg("path", { d: path, fill: "none", stroke: fill, "stroke-width": trace.line.width }) : [],
      points.filter(Boolean).map((point) => svg("path.point", { d, transform: `translate(${point}) scale(${scale})` })),
    );
  }

  /** In pixels. A point with no value lies on the axis. */
  position(trace, index) {
    const { x, y, y2 } = this.#scales;
    const value = trace.y[index];
    return [x(trace.x[index]), value === null ? y2(0) : (trace.yaxis ? y2 : y)(value)];
  }

  /** Each handler but `onLeave` gets the numbers of a trace and of its point. */
  listen({ onHover, onLeave, onClick }) {
    const nearest = (event) => {
      const box = this.canvas.getBoundingClientRect();
      let [least, found] = [HOVER_DISTANCE, null];
      for (const [number, trace] of this.canvas.data.entries()) {
        for (const index of trace.x.keys()) {
          const [x, y] = this.position(trace, index);
          const distance = Math.hypot(box.left + x - event.clientX, box.top + y - event.clientY);
          if (trace.y[index] !== null && distance < least) [least, found] = [distance, [number, index]];
        }
      }
      return found;
    };
    const handle = (handler) => (event) => {
      const point = nearest(event);
      return point ? handler(...point) : onLeave();
    };
    this.canvas.addEventListener("pointermove", handle(onHover));
    this.canvas.addEventListener("click", handle(onClick));
    this.canvas.addEventListener("pointerleave", onLeave);
  }

  drop() {}
}

/** How far up a value lies, from 0 to 1, and the ticks with their labels. */
function verticalScale(values, axis) {
  const place = axis.type === "log" ? Math.log10 : Number;
  const [least, most] = values.length ? [Math.min(...values), Math.max(...values)].map(place) : [0, 1];
  const room = (most - least) * 0.08 || Math.abs(most) * 0.1 || 1;
  const [low, high] = [least - room, most + room];
  const share = (value) => (place(value) - low) / (high - low);
  if (axis.tickvals) {
    const ticks = axis.tickvals.map((value, index) => [value, axis.ticktext[index]]);
    return { share, ticks: ticks.filter(([value]) => share(value) >= 0 && share(value) <= 1) };
  }
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((size) => (high - low) / size <= 5.5);
  const steps = Array.from({ length: 6 }, (_, index) => (Math.ceil(low / step) + index) * step + 0);
  const notation = Math.abs(high) >= 1e5 ? "compact" : "standard";
  const label = new Intl.NumberFormat("en-US", { notation, maximumSignificantDigits: 7 }).format;
  return {
    share,
    ticks: steps.filter((value) => value <= high).map((value) => [value, label(value) + axis.ticksuffix]),
  };
}
