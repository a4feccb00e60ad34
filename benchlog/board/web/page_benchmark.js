// One benchmark: each of its metrics with its spread, its changes of level, and its last runs.

import { setting } from "./address.js";
import { load } from "./data.js";
import { el } from "./dom.js";
import { amount, percent, placeOf, when } from "./format.js";
import { changeLink, historyFigure, isOk } from "./history_chart.js";
import { metricCaption } from "./page_overview.js";
import { badge, commitLink, emptyState, heading, panel, refPicker, runLink, slider } from "./parts.js";
import { Plot } from "./plot.js";
import { table } from "./table.js";

const LISTED_RUNS = 15;

export async function benchmarkPage(visit) {
  const [name, ref] = [setting("name") ?? "", setting("ref") ?? visit.board.refs[0] ?? ""];
  const { title, description, charts } = await load("benchmark", ref, name);
  const top = heading(title, description, title !== name && el("code", name));
  if (!charts.length) {
    return [
      top,
      emptyState("No metric yet", ["Wrap its steps in ", el("code", "with WallTimeEvent(BenchEvent.STEP):")]),
    ];
  }
  const most = Math.max(2, ...charts.map((chart) => chart.slots.length));
  const last = slider("Last", "last", { min: 2, max: most, usual: most }, () => {
    for (const plot of plots) plot.update();
  });
  const plots = charts.map(
    (chart) => new Plot(chart.metric, () => historyFigure(chart, last.value(), { withSpread: true })),
  );
  const panels = charts.map((chart, index) => {
    const [metric, ...rest] = metricCaption(chart);
    return panel(null, el("h3", metric, el("span.quiet", rest)), plots[index].element);
  });
  return [
    top,
    el(
      "div.controls",
      refPicker(visit.board.refs, ref),
      last.element,
      el("span.quiet", "A band is the middle half of a run's samples."),
    ),
    panels[0],
    changeTable(charts),
    el("div.grid", panels.slice(1)),
    runTable(charts[0]),
  ];
}

function changeTable(charts) {
  const rows = charts.flatMap((chart) =>
    chart.lines.flatMap((line) =>
      line.changes.map((change) => {
        const slot = chart.slots[line.points.find((point) => point.id === change.id)?.slot];
        return { ...change, chart, line, slot: slot ?? { commit: change.commit, commit_time: 0 } };
      }),
    ),
  );
  const columns = [
    { title: "Change", cell: (row) => badge(row.is_worse ? "worse" : "better", percent(row.change)) },
    { title: "Metric", cell: (row) => row.chart.metric },
    { title: "Before", isNumber: true, cell: (row) => amount(row.before, row.chart.unit) },
    { title: "After", isNumber: true, cell: (row) => amount(row.after, row.chart.unit) },
    { title: "Commit", cell: (row) => commitLink(row.slot) },
    { title: "On", cell: (row) => placeOf(row.line) },
    { title: "Why", cell: (row) => el("a", { href: changeLink(row) }, "explain") },
  ];
  rows.sort((a, b) => b.slot.commit_time - a.slot.commit_time);
  return rows.length > 0 && panel("Changes of level", table(columns, rows));
}

function runTable(chart) {
  const rows = chart.lines.flatMap((line) => line.points.slice(-LISTED_RUNS).map((point) => ({ ...point, line })));
  const columns = [
    { title: "Run", cell: runLink },
    { title: "Status", cell: (row) => badge(row.status) },
    { title: chart.metric, isNumber: true, cell: (row) => isOk(row) && amount(row.value, chart.unit) },
    { title: "Commit", cell: (row) => commitLink(chart.slots[row.slot]) },
    { title: "On", cell: (row) => placeOf(row.line) },
    { title: "Began", cell: (row) => when(row.time) },
  ];
  return panel("Last runs", table(columns, rows.sort((a, b) => b.slot - a.slot).slice(0, LISTED_RUNS)));
}
