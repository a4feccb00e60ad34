// Values step by step: a metric's samples, or the curves of `log_graph`.

import { el } from "./dom.js";
import { amount, whole } from "./format.js";
import { legend, valueAxis } from "./plot.js";
import { colour, lineStyle } from "./theme.js";

const GAP_SYMBOLS = { NaN: "x", Infinity: "triangle-up", "-Infinity": "triangle-down" };
const DASHES = ["solid", "dash", "dot", "dashdot"];

/** A line is `{ name, track }`, and a track is the server's `{ x, y, levels }`. */
export function curveFigure(
  lines,
  { unit = "", isLog = false, smoothing = 0, warmup = 0, along = "step", fromZero = false },
) {
  const drawn = lines.map((line, index) => ({ ...line, index, style: lineStyle(index), y: line.track.y.map(Number) }));
  const { size, axis } = valueAxis(
    drawn.flatMap((line) => line.y),
    unit,
    isLog,
  );
  const scaled = (values) => values.map((y) => (Number.isFinite(y) && (!isLog || y > 0) ? y / size : null));
  const traces = drawn.flatMap((line) => {
    const { x, levels } = line.track;
    const smooth = smoothing > 0 && smoothed((levels ?? line.y).map(Number), smoothing);
    const tell = (at) => [
      el("strong", amount(line.y[at], unit)),
      smooth && Number.isFinite(smooth[at]) && el("p", `smoothed: ${amount(smooth[at], unit)}`),
      el("p.quiet", `${line.name} · ${along} ${amount(x[at])}`, x[at] < warmup && " · warm-up"),
    ];
    const stroke = { color: line.style.colour, width: 1.6, dash: DASHES[Math.floor(line.index / 2) % DASHES.length] };
    const marker = { symbol: line.style.symbol, size: 5 };
    const mode = x.length <= 60 ? "lines+markers" : "lines";
    const gaps = line.y.flatMap((y, at) => (Number.isFinite(y) ? [] : [at]));
    return [
      { x: [...x], y: scaled(line.y), mode, line: stroke, marker, opacity: smooth ? 0.25 : 1, tell },
      ...(smooth ? [{ x: [...x], y: scaled(smooth), mode: "lines", line: { ...stroke, width: 2 } }] : []),
      {
        x: gaps.map((at) => x[at]),
        y: gaps.map((at) => (line.y[at] < 0 ? 0.04 : 0.96)),
        yaxis: "y2",
        mode: "markers",
        marker: { color: line.style.colour, size: 9, symbol: gaps.map((at) => GAP_SYMBOLS[line.y[at]]) },
        tell: (index) => tell(gaps[index]),
      },
    ];
  });
  const shade = { type: "rect", x0: -0.5, x1: warmup - 0.5, yref: "paper", y0: 0, y1: 1, layer: "below" };
  return {
    traces,
    layout: {
      xaxis: { nticks: 7 },
      yaxis: { ...axis, rangemode: fromZero ? "tozero" : "normal" },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
      shapes: warmup ? [{ ...shade, fillcolor: colour("shade"), line: { width: 0 } }] : [],
    },
    legend: [
      legend(drawn.map((line) => ({ style: line.style, name: `${line.name}${remarks(line)}` }))),
      warmup > 0 && el("li", el("span.swatch"), ` warm-up: ${whole(warmup)}`),
    ],
  };
}

function remarks({ y, track }) {
  const has = (test, words) => (y.some(test) ? [words] : []);
  const found = [
    ...has(Number.isNaN, "✕ NaN"),
    ...has((each) => each === Infinity, "▲ +∞"),
    ...has((each) => each === -Infinity, "▼ −∞"),
    ...(track.count > y.length ? [`${whole(track.count)} points, thinned`] : []),
  ];
  return found.length ? ` (${found.join(", ")})` : "";
}

/** An exponential mean, corrected for its start. A gap stays a gap, and does not spoil what follows. */
function smoothed(values, weight) {
  let [sum, total] = [0, 0];
  return values.map((value) => {
    if (!Number.isFinite(value)) return value;
    [sum, total] = [sum * weight + value, total * weight + 1];
    return sum / total;
  });
}
