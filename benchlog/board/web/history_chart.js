// One metric over commits: a line for each device and machine, with changes of level and failed runs marked.

import { link } from "./address.js";
import { el, joined } from "./dom.js";
import { amount, changeFrom, changeOf, percent, placeOf, when } from "./format.js";
import { badge, commitLink, facts, runLink, toneOf } from "./parts.js";
import { legend, valueAxis } from "./plot.js";
import { colour, lineStyle } from "./theme.js";

const LOG_ABOVE = 20; // Lines this far apart would be flat on one linear axis.
const [LABEL_WIDTH, LABEL_HEIGHT, LABEL_ROWS, AXIS_WIDTH] = [48, 13, 4, 70]; // In pixels, but for the rows.

export function historyFigure(chart, ref, last, width, { withSpread = false } = {}) {
  const first = Math.max(chart.slots.length - last, 0);
  const lines = chart.lines
    .map((line, index) => ({
      ...line,
      ref,
      style: lineStyle(index),
      shown: line.points.filter((p) => p.slot >= first),
    }))
    .filter((line) => line.shown.length);
  const values = lines.flatMap((line) => line.shown.filter(isOk).map((point) => point.value));
  const ends = lines.flatMap((line) => line.shown.findLast(isOk)?.value ?? []);
  const isLog = values.every((value) => value > 0) && Math.max(...ends) > LOG_ABOVE * Math.min(...ends);
  const { size, axis } = valueAxis(values, chart.unit, isLog);
  const marks = lines.flatMap((line) =>
    line.changes.flatMap((change) => line.shown.filter((p) => p.id === change.id).map((p) => ({ ...change, ...p }))),
  );
  const margin = Math.max((chart.slots.length - first) * 0.02, 0.3);
  return {
    traces: [
      ...(withSpread ? lines.flatMap((line) => spreadBands(line, size)) : []),
      ...lines.map((line) => valueTrace(chart, line, size)),
      ...lines.map((line) => failureTrace(chart, line)),
    ],
    layout: {
      dragmode: false,
      xaxis: { ...commitTicks(chart.slots, first), range: [first - margin, chart.slots.length - 1 + margin] },
      yaxis: axis,
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
      shapes: marks.map(changeLine),
      annotations: changeLabels(marks, first, chart.slots.length, width),
    },
    legend: legend(lines.map((line) => ({ style: line.style, name: placeOf(line) }))),
  };
}

export function isOk(point) {
  return point.status === "ok";
}

function valueTrace(chart, line, size) {
  return {
    x: line.shown.map((point) => point.slot),
    y: line.shown.map((point) => (isOk(point) ? point.value / size : null)),
    mode: "lines+markers",
    line: { color: line.style.colour, width: 1.6 },
    marker: { symbol: line.style.symbol, size: line.shown.length > 120 ? 2.5 : line.shown.length > 40 ? 4 : 6 },
    tell: (index) => hover(chart, line, line.shown[index]),
  };
}

function failureTrace(chart, line) {
  const failed = line.shown.filter((point) => !isOk(point));
  return {
    x: failed.map((point) => point.slot),
    y: failed.map(() => 0.04),
    yaxis: "y2",
    mode: "markers",
    marker: { symbol: "x", size: 8, color: colour("worse") },
    tell: (index) => hover(chart, line, failed[index]),
  };
}

function spreadBands(line, size) {
  const points = line.shown.filter(isOk);
  const edge = (name) => ({
    x: points.map((point) => point.slot),
    y: points.map((point) => (point[name] ?? point.value) / size),
    mode: "lines",
    line: { width: 0 },
  });
  return [edge("p25"), { ...edge("p75"), fill: "tonexty", fillcolor: `${line.style.colour}26` }];
}

function colourOf(mark) {
  return colour(toneOf(mark.label) || "quiet");
}

function changeLine(mark) {
  const line = { color: colourOf(mark), width: 1, dash: "dot" };
  return { type: "line", x0: mark.slot - 0.5, x1: mark.slot - 0.5, yref: "paper", y0: 0, y1: 1, line, layer: "below" };
}

/** The largest change first, each in the first row that has room. The hover has any that finds none. */
function changeLabels(marks, first, end, width) {
  const reach = (LABEL_WIDTH * (end - first)) / Math.max(width - AXIS_WIDTH, 1);
  const rows = Array.from({ length: LABEL_ROWS }, () => []);
  const largestFirst = marks.toSorted((a, b) => Math.abs(b.change ?? Infinity) - Math.abs(a.change ?? Infinity));
  const oneEach = Map.groupBy(largestFirst, (mark) => `${mark.slot} ${mark.label}`);
  return [...oneEach.values()].flatMap(([mark]) => {
    const isAtEnd = end - mark.slot < reach / 2;
    const centre = isAtEnd ? mark.slot - reach / 2 : mark.slot;
    const row = rows.findIndex((taken) => taken.every((other) => Math.abs(other - centre) >= reach));
    rows[row]?.push(centre);
    return row < 0 ? [] : [changeLabel(mark, row, isAtEnd)];
  });
}

function changeLabel(mark, row, isAtEnd) {
  return {
    x: mark.slot - 0.5,
    yref: "paper",
    y: 1,
    yanchor: "bottom",
    yshift: -6 - row * LABEL_HEIGHT,
    xanchor: isAtEnd ? "right" : "center",
    text: percent(changeOf(mark)),
    showarrow: false,
    borderpad: 0,
    bgcolor: colour("panel"),
    font: { color: colourOf(mark) },
  };
}

export function commitTicks(slots, first) {
  const places = [0.08, 0.5, 0.92].map((share) => Math.round(first + share * (slots.length - 1 - first)));
  const tickvals = [...new Set(places)];
  const day = (slot) => when(slots[slot].commit_time).slice(0, 10);
  const label = day(first) === day(slots.length - 1) ? (slot) => when(slots[slot].commit_time).slice(11, 16) : day;
  return { tickvals, ticktext: tickvals.map(label), tickangle: 0 };
}

function hover(chart, line, point) {
  const slot = chart.slots[point.slot];
  const previous = line.points.findLast((each) => isOk(each) && each.slot < point.slot);
  const first = line.shown.find(isOk);
  const from = (other) => isOk(point) && other && other !== point && percent(changeFrom(other.value, point.value));
  const change = line.changes.find((each) => each.id === point.id);
  const hasSpread = isOk(point) && point.p25 !== point.p75;
  return [
    el("strong", isOk(point) ? amount(point.value, chart.unit) : badge(point.status)),
    el("p", joined([commitLink(slot), point.dirty && "with edits", runLink(point)])),
    facts([
      ["from the previous", from(previous)],
      ["from the first shown", from(first)],
      ["middle half", hasSpread && `${amount(point.p25, chart.unit)} to ${amount(point.p75, chart.unit)}`],
      [
        "new level",
        change &&
          el("a", { href: changeLink(change, line.ref) }, `${percent(changeOf(change))}, ${change.label}: why?`),
      ],
    ]),
    point.conditions && el("p", badge("disturbed", `(${point.conditions})`)),
    el("p.quiet", placeOf(line)),
    el("p.quiet", when(point.time)),
  ];
}

/** It opens the two levels. The runs on either side are for a reader whose store no longer has that change. */
export function changeLink({ previous, id, metric }, ref) {
  return link("compare", { before: previous, after: id, level: metric, ref });
}

export function metricCaption(chart) {
  const direction = chart.better === "unknown" ? "not known which way is better" : `${chart.better} is better`;
  return joined([chart.metric, !["s", "B"].includes(chart.unit) && chart.unit, direction]);
}
