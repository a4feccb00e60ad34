// The last value of each curve of a chart, as a bar or a slice with the curve's name.

import { el } from "./dom.js";
import { amount } from "./format.js";
import { legend } from "./plot.js";
import { asPlotlyText } from "./plotly_chart.js";
import { lineStyle } from "./theme.js";

const lastOf = (line) => Number(line?.track.y.at(-1));

/** A line is `{ run, runName, style, track }`. Several runs stand side by side. */
export function shareFigure(lines) {
  const names = [...new Set(lines.map((line) => line.track.series))];
  const byRun = [...Map.groupBy(lines, (line) => line.run.id).values()];
  const valuesOf = (own) => names.map((name) => lastOf(own.find((line) => line.track.series === name)));
  return (lines[0].track.chart === "pie" ? pies : bars)(names, byRun, byRun.map(valuesOf));
}

function bars(names, byRun, values) {
  const traces = byRun.map(([first], index) => ({
    type: "bar",
    x: [...names.keys()],
    y: values[index].map((value) => (Number.isFinite(value) ? value : null)),
    marker: { color: (first.style ?? lineStyle(0)).colour },
    tell: (at) => [el("strong", amount(values[index][at])), el("p.quiet", `${first.runName} ${names[at]}`)],
  }));
  return {
    traces,
    layout: { dragmode: false, xaxis: { tickvals: [...names.keys()], ticktext: names.map(asPlotlyText) }, yaxis: {} },
    legend: legend(byRun.map(([first]) => ({ style: first.style, name: first.runName }))),
  };
}

function pies(names, byRun, values) {
  const traces = values.map((own, index) => ({
    type: "pie",
    values: own.map((value) => (value > 0 && value < Infinity ? value : 0)),
    sort: false,
    textinfo: "percent",
    textposition: "inside",
    marker: { colors: names.map((_, at) => lineStyle(at).colour) },
    domain: { x: [(index + 0.05) / byRun.length, (index + 0.95) / byRun.length] },
  }));
  const slices = names.map((name, at) => ({
    style: { ...lineStyle(at), glyph: "■" },
    name: `${name}: ${values.map((own) => amount(own[at])).join(", ")}`,
  }));
  const order = byRun.length > 1 && el("li", `From the left: ${byRun.map(([first]) => first.runName).join("; ")}`);
  return { traces, layout: { dragmode: false, xaxis: {}, yaxis: {} }, legend: [legend(slices), order] };
}
