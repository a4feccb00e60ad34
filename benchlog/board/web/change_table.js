// A table of changes of level, each with its evidence and its cause.

import { el, joined, withNames } from "./dom.js";
import { amount, changeOf, percent, placeOf } from "./format.js";
import { changeLink } from "./history_chart.js";
import { badge, benchmarkLink, commitLink } from "./parts.js";
import { table } from "./table.js";

/** With `entry`, the changes are those of one commit, and what the entry says for all of them is left out. */
export function changeTable(changes, ref, entry = null) {
  const isOwn = (row, name) => !entry || row[name] !== entry[name];
  const state = (row) =>
    row.outcome === "worse" &&
    row.state !== row.label &&
    isOwn(row, "state") &&
    stateOf(row.state, [row.fixed_by], row.repository);
  const columns = [
    {
      title: "Change",
      cell: (row) => badge(row.label, percent(changeOf(row)), row.after - row.before),
    },
    { title: "Benchmark", kind: "names", cell: (row) => entry && benchmarkLink(row.benchmark, ref) },
    { title: "Commit", cell: (row) => isOwn(row, "commit") && commitLink(row) },
    { title: "State", cell: state },
    { title: "Metric", kind: "names", cell: (row) => row.metric },
    { title: "On", kind: "names", cell: placeOf },
    { title: "Before", isNumber: true, needsTitle: true, cell: (row) => amount(row.before, row.unit) },
    { title: "After", isNumber: true, needsTitle: true, cell: (row) => amount(row.after, row.unit) },
    { title: "Evidence", kind: "quiet.names", cell: (row) => row.evidence },
    {
      title: "Why",
      kind: "prose",
      cell: (row) =>
        joined([row.cause && withNames(row.cause), row.note, el("a", { href: changeLink(row, ref) }, "explain")]),
    },
  ];
  return table(columns, changes, { wraps: true });
}

export function stateOf(state, fixes, repository) {
  const commits = fixes.filter(Boolean).map((commit) => commitLink({ commit, repository }));
  return [badge(state), commits.length > 0 && [" by ", joined(commits, ", ")]];
}
