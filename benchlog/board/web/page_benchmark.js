// One benchmark: its verdict, each of its metrics with its spread, its changes of level, and its last runs.

import { link, setting } from "./address.js";
import { changeTable } from "./change_table.js";
import { load } from "./data.js";
import { el } from "./dom.js";
import { amount, placeOf, when } from "./format.js";
import { historyFigure, isOk, metricCaption } from "./history_chart.js";
import { badge, chosenRef, commitLink, emptyState, heading, panel, refPicker, runLink, slider } from "./parts.js";
import { Plot } from "./plot.js";
import { table } from "./table.js";
import { verdictPanel } from "./verdicts.js";

const LISTED_RUNS = 15;

export async function benchmarkPage(visit) {
  const [name, ref] = [setting("name") ?? "", chosenRef(visit.board)];
  const { title, description, charts, check, changes } = await load("benchmark", ref, name);
  const allRuns = el("a", { href: link("runs", { q: name }) }, "All its runs");
  const top = [
    heading(title, description, [title !== name && [el("code", name), " · "], allRuns]),
    check && verdictPanel(check, ref, { isOpen: true }),
  ];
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
    (chart) => new Plot(chart.metric, (width) => historyFigure(chart, ref, last.value(), width, { withSpread: true })),
  );
  const panels = charts.map((chart, index) => {
    const [metric, ...rest] = metricCaption(chart);
    return panel(null, el("h3", metric, el("span.quiet", rest)), plots[index].element);
  });
  return [
    top,
    el(
      "div.controls",
      refPicker(visit.board),
      last.element,
      el("span.quiet", "A band is the middle half of a run's samples."),
    ),
    panels[0],
    changes.length > 0 && panel("Changes of level", changeTable(changes, ref)),
    el("div.grid", panels.slice(1)),
    runTable(charts[0]),
  ];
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
  return panel(
    "Last runs",
    table(columns, rows.sort((a, b) => b.slot - a.slot).slice(0, LISTED_RUNS), { wraps: true }),
  );
}
