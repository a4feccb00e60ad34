// Values step by step: a metric's samples, or the curves of `log_graph`.

import { el } from "./dom.js";
import { amount, duration, whole } from "./format.js";
import { legend, valueAxis } from "./plot.js";
import { colour, lineStyle } from "./theme.js";

const GAP_SYMBOLS = { NaN: "x", Infinity: "triangle-up", "-Infinity": "triangle-down" };
const DASHES = ["solid", "dash", "dot", "dashdot"];
const DASH_GLYPHS = ["—", "– –", "···", "– ·"];

/** A line is `{ name, track }`, and may have its own `style` and `dash`. A track is the server's `{ x, y, levels }`. */
export function curveFigure(
  lines,
  { unit = "", isLog = false, smoothing = 0, warmup = 0, along = "step", fromZero = false, byTime = false },
) {
  const drawn = lines.map((line, index) => ({
    style: lineStyle(index),
    dash: Math.floor(index / 2),
    ...line,
    y: line.track.y.map(Number),
  }));
  const { size, axis } = valueAxis(
    drawn.flatMap((line) => line.y),
    unit,
    isLog,
  );
  const scaled = (values) => values.map((y) => (Number.isFinite(y) && (!isLog || y > 0) ? y / size : null));
  const traces = drawn.flatMap((line) => {
    const { levels, chart = "line" } = line.track;
    const x = byTime ? line.track.seconds : line.track.x;
    const smooth = smoothing > 0 && chart !== "bar" && smoothed((levels ?? line.y).map(Number), smoothing);
    const tell = (at) => [
      el("strong", amount(line.y[at], unit)),
      smooth && Number.isFinite(smooth[at]) && el("p", `smoothed: ${amount(smooth[at], unit)}`),
      el(
        "p.quiet",
        `${line.name} · ${along} ${amount(line.track.x[at])}`,
        byTime && ` · ${duration(x[at])}`,
        x[at] < warmup && " · warm-up",
      ),
    ];
    const stroke = { color: line.style.colour, width: 1.6, dash: DASHES[line.dash % DASHES.length] };
    const marker = { symbol: line.style.symbol, size: 5, color: line.style.colour };
    const asLine = { mode: x.length <= 60 ? "lines+markers" : "lines", line: stroke, marker };
    const shape = {
      line: asLine,
      area: { ...asLine, fill: "tozeroy", fillcolor: `${line.style.colour}33` },
      scatter: { mode: "markers", marker },
      bar: { type: "bar", marker: { color: line.style.colour } },
    }[chart];
    const gaps = line.y.flatMap((y, at) => (Number.isFinite(y) ? [] : [at]));
    return [
      { x: [...x], y: scaled(line.y), ...shape, opacity: smooth ? 0.25 : 1, tell },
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
      xaxis: byTime ? timeAxis(drawn) : { nticks: 7 },
      yaxis: { ...axis, rangemode: fromZero ? "tozero" : "normal" },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
      shapes: warmup ? [{ ...shade, fillcolor: colour("shade"), line: { width: 0 } }] : [],
    },
    legend: [
      legend(drawn.map((line) => ({ style: legendStyle(line), name: `${line.name}${remarks(line)}` }))),
      warmup > 0 && el("li", el("span.swatch"), ` warm-up: ${whole(warmup)}`),
    ],
  };
}

/** Its ticks are in seconds, minutes or hours. */
function timeAxis(lines) {
  const ends = lines.flatMap(({ track }) => [track.seconds[0], track.seconds.at(-1)]).filter(Number.isFinite);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  if (!(high - low > 300)) return { nticks: 7, ticksuffix: " s", exponentformat: "none" };
  const [size, unit] = high - low > 4 * 3600 ? [3600, "h"] : [60, "min"];
  const rough = (high - low) / size / 6;
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const ticks = Array.from({ length: 8 }, (_, at) => (Math.ceil(low / size / step) + at) * step);
  return { tickvals: ticks.map((tick) => tick * size), ticktext: ticks.map((tick) => `${amount(tick)} ${unit}`) };
}

/** The curves of one run have its colour, and the legend shows their dashes. */
function legendStyle({ style, dash, runName }) {
  return runName && dash ? { ...style, glyph: `${style.glyph} ${DASH_GLYPHS[dash % DASHES.length]}` } : style;
}

function remarks({ y, track }) {
  const has = (test, words) => (y.some(test) ? [words] : []);
  const found = [
    ...has(Number.isNaN, "✕ NaN"),
    ...has((each) => each === Infinity, "▲ +∞"),
    ...has((each) => each === -Infinity, "▼ −∞"),
    ...(track.levels ? [`${whole(track.count)} points, thinned`] : []),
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
