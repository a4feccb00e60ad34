// The charts of `log_graph` for one or several runs, with their controls.

import { remember, setting } from "./address.js";
import { curveFigure } from "./curve_chart.js";
import { el } from "./dom.js";
import { amount } from "./format.js";
import { control, panel, slider, toggle } from "./parts.js";
import { asPlotlyText, legend, Plot } from "./plot.js";
import { namesOf, styleOf } from "./sweep.js";
import { lineStyle } from "./theme.js";
import { zoomedTrack, zoomOf } from "./zoom.js";

// The last value of each curve of a chart, as a bar or a slice with the curve's name.

const lastOf = (line) => Number(line?.track.y.at(-1));

/** A line is `{ run, runName, style, track }`. Several runs stand side by side. */
function shareFigure(lines) {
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

const MACHINE = "Machine: ";

// The charts and their controls.

export function isTelemetry(curve) {
  return curve.title.startsWith(MACHINE);
}

/** `runs()` gives the runs as they are now. Call `update` when they have grown. */
export function curveBoard(runs, { namesRuns = false } = {}) {
  const smoothing = slider("Smoothing", "smooth", { min: 0, max: 0.99, step: 0.01, usual: 0 }, () => board.update());
  const log = toggle("Log axis", "log", () => board.resetZoom());
  const onchange = () => {
    remember({ axis: axis.value === "time" ? "time" : null });
    board.resetZoom();
  };
  const options = ["step", "time"].map((value) => el("option", { value, selected: value === setting("axis") }, value));
  const axis = el("select", { id: "axis", onchange }, options);
  const lines = () => {
    const all = runs();
    const names = namesOf(all);
    const seriesOf = (title) => [
      ...new Set(all.flatMap((run) => run.curves.filter((each) => each.title === title)).map((each) => each.series)),
    ];
    const line = (run, track) => {
      const plain = { run, runName: "", title: track.title, name: track.series, track };
      if (!namesRuns) return plain;
      // A run has one colour in every chart, so its curves in one chart differ by their dashes.
      const dash = seriesOf(track.title).indexOf(track.series);
      const runName = names.get(run.id);
      return { ...plain, runName, name: `${runName}: ${track.series}`, style: styleOf(run, all), dash };
    };
    return all.flatMap((run) => run.curves.filter((curve) => !isTelemetry(curve)).map((track) => line(run, track)));
  };
  const top = el("div.controls", el("h2", "Curves"), smoothing.element, log.element, control("Along", axis));
  const board = chartsByTitle(top, el("div.grid.wide"), lines, () => ({
    isLog: log.value(),
    smoothing: smoothing.value(),
    byTime: axis.value === "time",
  }));
  return board;
}

export function machineBoard(run) {
  const line = (track) => ({ run, title: track.title.slice(MACHINE.length), name: track.series, track });
  const top = el("div.controls", el("h2", "Machine"), el("span.quiet", "By seconds since the run began."));
  return chartsByTitle(
    top,
    el("div.grid"),
    () => run.curves.filter(isTelemetry).map(line),
    () => ({ along: "second", fromZero: true }),
  );
}

async function figureOf(title, all, options) {
  if (!all.length) return null;
  const isShare = ({ track }) => ["categories", "pie"].includes(track.chart);
  if (all.every(isShare)) return shareFigure(all);
  const [lines, timeless] = [true, false].map((has) =>
    all.filter(({ track }) => !isShare({ track }) && (!options.byTime || track.seconds.length > 0) === has),
  );
  const finer = (line) => zoomedTrack(line.run, line.track, options.byTime ? "time" : "step", zoomOf(title).x);
  const figure = curveFigure(
    await Promise.all(lines.map(async (line) => ({ ...line, track: await finer(line) }))),
    options,
  );
  const note = timeless.length > 0 && el("li", `Stored without times: ${timeless.map((line) => line.name).join(", ")}`);
  return { ...figure, legend: [figure.legend, note] };
}

function chartsByTitle(top, grid, lines, options) {
  const plots = new Map();
  const element = el("section", top, grid);
  let byTitle = new Map();

  function update() {
    byTitle = Map.groupBy(lines(), (line) => line.title);
    for (const title of byTitle.keys()) {
      if (plots.has(title)) continue;
      const plot = new Plot(title, () => figureOf(title, byTitle.get(title) ?? [], options()));
      plots.set(title, { plot, card: grid.appendChild(panel(null, el("h3", title), plot.element)) });
    }
    for (const [title, { plot, card }] of plots) {
      card.hidden = !byTitle.has(title);
      plot.update();
    }
    element.hidden = !byTitle.size;
  }

  function resetZoom() {
    for (const { plot } of plots.values()) plot.zoomTo();
  }

  update();
  return { element, update, resetZoom };
}
