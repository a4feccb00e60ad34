// One run: its metrics, samples, curves, kernels, knobs and versions. It follows a run that is under way.

import { link, remember, setting } from "./address.js";
import { curveFigure } from "./curve_chart.js";
import { curveBoard, isTelemetry, machineBoard } from "./curves.js";
import { el, fill, joined } from "./dom.js";
import { flameGraph } from "./flame.js";
import { amount, counted, placeOf, when, whole } from "./format.js";
import { kernelTable, secondsOf } from "./kernel_table.js";
import { inspectionLink } from "./page_inspector.js";
import { badge, commitLink, control, facts, heading, panel, titleOf } from "./parts.js";
import { Plot } from "./plot.js";
import { catchUp, loadRun } from "./runs.js";
import { table } from "./table.js";
import { refill } from "./view_state.js";
import { setZoom, zoomedTrack, zoomOf } from "./zoom.js";

export async function runPage(visit) {
  const run = await loadRun(setting("id") ?? "");
  const metrics = el("div", metricTable(run));
  const [samples, curves] = [sampleCharts(run), curveBoard(() => [run])];
  const machine = machineBoard(run);
  // A run that was cut off, or whose details are still on the server, may yet get more.
  visit.redrawsOnNewData = run.status === "running" && !run.edition;
  if (run.is_summary || (run.status === "interrupted" && !run.edition)) {
    visit.every(2000, async () => {
      const now = await loadRun(run.id);
      if (now.status !== run.status || now.is_summary !== run.is_summary) visit.redraw();
    });
  }
  visit.every(500, async () => {
    const news = await catchUp([run]);
    if (news === "whole") visit.redraw();
    if (news !== "grown") return;
    refill(metrics, () => fill(metrics, metricTable(run)));
    samples.update();
    curves.update();
    machine.update();
  });
  return [
    heading(
      titleOf(run.benchmark),
      identity(run),
      ["id ", el("code.id", run.id)],
      joined(neighbours(run, visit.grafana)),
    ),
    run.lacks_details
      ? el("p.banner", 'This site has only the values of this run. "benchlog serve" shows the rest.')
      : null,
    run.is_summary &&
      el("p.banner", "Only this run's summary is here. Its samples and curves have not come from InfluxDB."),
    metrics,
    curves.element,
    samples.element,
    machine.element,
    run.kernel_tables.map(kernels),
    run.profiles.map(({ title, frames }) => panel(title, flameGraph(frames, false, title))),
    !run.lacks_details && el("div.grid", settings("Knobs", run.knobs), settings("Versions", run.versions)),
  ];
}

function identity(run) {
  const number = run.run && `run ${run.run}${["", "1"].includes(run.attempt) ? "" : `, attempt ${run.attempt}`}`;
  const where = placeOf(run);
  return [
    badge(run.status),
    " ",
    run.conditions && [badge("disturbed", `(the machine was ${run.conditions})`), " "],
    joined([run.ref, commitLink(run), run.dirty && "with uncommitted changes", number, where, when(run.time)]),
  ];
}

function neighbours(run, grafana) {
  const to = (page, query, words) => el("a", { href: link(page, query) }, words);
  return [
    !run.edition && to("benchmark", { name: run.benchmark, ref: run.ref }, "History"),
    run.previous && to("compare", { before: run.previous, after: run.id }, "Compare with the run before"),
    !run.curves.every(isTelemetry) && to("runs", { show: run.id }, "Overlay its curves"),
    ...run.inspections.map((each) => inspectionLink(run, each, "Inspect ")),
    grafana && el("a", { href: grafanaAddress(grafana, run), rel: "noreferrer" }, "Open in Grafana"),
  ];
}

/** A run that is under way has no summary yet, so only the dashboard of curves has it. */
function grafanaAddress(grafana, run) {
  const hasSummary = run.status !== "running" && run.metrics.length > 0;
  const [from, to] = [run.time - 3600, run.time + 14 * 86400].map((seconds) => Math.floor(seconds * 1000));
  const query = new URLSearchParams({
    "var-benchmark": run.benchmark,
    "var-id": run.id,
    from,
    to: to > Date.now() ? "now" : to,
  });
  return `${grafana}/d/benchlog-${hasSummary ? "run" : "curves"}?${query}`;
}

function metricTable({ metrics }) {
  const range = (metric, low, high) =>
    metric.spread &&
    metric.n - metric.warmup > 1 &&
    `${amount(metric.spread[low], metric.unit)} to ${amount(metric.spread[high], metric.unit)}`;
  const columns = [
    { title: "Metric", cell: (metric) => metric.name },
    { title: "Value", isNumber: true, cell: (metric) => el("strong", amount(metric.value, metric.unit)) },
    { title: "Middle half", isNumber: true, cell: (metric) => range(metric, "p25", "p75") },
    { title: "Range", isNumber: true, cell: (metric) => range(metric, "min", "max") },
    { title: "Samples", isNumber: true, cell: (metric) => metric.n && whole(metric.n) },
    { title: "Warm-up", isNumber: true, cell: (metric) => metric.warmup > 0 && whole(metric.warmup) },
    {
      title: "Its cost",
      isNumber: true,
      cell: (metric) => metric.warmup_cost !== null && amount(metric.warmup_cost, "s"),
    },
    { title: "Note", cell: (metric) => (metric.n > 1 || metric.caveat !== "few samples") && metric.caveat },
  ];
  return metrics.length > 0 && panel("Metrics", table(columns, metrics));
}

function sampleCharts(run) {
  const picker = el("select", { id: "metric" });
  const titles = ["Every step", "After warm-up"];
  const figure = (title, isSettled) => async () => {
    const metric = run.metrics.find((each) => each.name === picker.value);
    if (!metric) return null;
    const thinned = run.samples.find((each) => each.name === metric.name);
    const all = await zoomedTrack(run, thinned, "step", zoomOf(title).x);
    const from = isSettled ? all.x.findIndex((step) => step >= metric.warmup) : 0;
    const track = { x: all.x.slice(from), y: all.y.slice(from), count: all.count - from, levels: all.levels };
    const isLog = !isSettled && metric.value > 0 && thinned.y.some((value) => value > 20 * metric.value);
    const options = { unit: metric.unit, isLog, warmup: isSettled ? 0 : metric.warmup };
    return curveFigure([{ name: metric.name, track }], options);
  };
  const plots = titles.map((title, index) => new Plot(title, figure(title, index > 0)));
  const panels = titles.map((title, index) => panel(null, el("h3", title), plots[index].element));
  const element = el(
    "section",
    el("div.controls", el("h2", "Samples"), control("Metric", picker)),
    el("div.grid.wide", panels),
  );

  function update() {
    const names = run.samples.filter((track) => track.count > 1).map((track) => track.name);
    if (names.length !== picker.length) {
      const chosen = [setting("metric"), "step_wall"].find((name) => names.includes(name));
      fill(
        picker,
        names.map((name) => el("option", { value: name, selected: name === chosen }, name)),
      );
    }
    element.hidden = !names.length;
    panels[1].hidden = !run.metrics.find((each) => each.name === picker.value)?.warmup;
    for (const plot of plots) plot.update();
  }

  picker.addEventListener("change", () => {
    remember({ metric: picker.value });
    for (const title of titles) setZoom(title);
    update();
  });
  update();
  return { element, update };
}

function kernels({ event, steps, kernels: rows }) {
  const time = (isCopy) => amount(secondsOf(rows.filter((row) => (row.kind === "copy") === isCopy)) / steps, "s");
  const summary = `The mean of ${counted(steps, "step")} after warm-up: ${time(false)} compute, ${time(true)} copies.`;
  return el(
    "section.panel.kernels",
    el("h2", `Kernels of ${event}`),
    el("p.quiet", summary),
    kernelTable(rows, steps, { sortSetting: `sort.${event}` }),
  );
}

function settings(title, values) {
  const entries = Object.entries(values).sort();
  return panel(title, entries.length ? facts(entries) : el("p.quiet", "None recorded."));
}
