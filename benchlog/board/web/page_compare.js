// Two commits, refs or runs side by side, and why they differ.

import { link, setting } from "./address.js";
import { load, Refusal, site } from "./data.js";
import { el, joined, withNames } from "./dom.js";
import { flameGraph } from "./flame.js";
import { amount, counted, percent, placeOf, short } from "./format.js";
import { graphAdvice } from "./kernel_table.js";
import { badge, bar, commitLink, control, emptyState, heading, panel, runLink } from "./parts.js";
import { table } from "./table.js";

const LISTED_KERNELS = 8;

export async function comparePage(visit) {
  const [before, after] = [setting("before"), setting("after")];
  const form = !site && sideForm(before, after, visit.board.refs);
  if (!before || !after) return [heading("Compare"), form, await suggestions()];
  try {
    const { sides, rows, remarks, why } = await load("compare", before, after);
    return [
      heading("Compare", ["Before: ", side(sides[0])], ["After: ", side(sides[1])]),
      form,
      why.map(explanation),
      panel(
        "Series",
        seriesTable(rows),
        remarks.map((line) => el("p.quiet", line)),
      ),
    ];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [heading("Compare"), form, emptyState("These cannot be compared", error.message), await suggestions()];
  }
}

function sideForm(before, after, refs) {
  const input = (id, value) =>
    el("input", { id, value, required: true, list: "refs", placeholder: "commit, ref or run id" });
  const inputs = [input("before", before), input("after", after)];
  const onsubmit = (event) => {
    event.preventDefault();
    location.assign(link("compare", { before: inputs[0].value.trim(), after: inputs[1].value.trim() }));
  };
  const known = el(
    "datalist",
    { id: "refs" },
    refs.map((value) => el("option", { value })),
  );
  return el(
    "form.controls",
    { onsubmit },
    control("Before", inputs[0]),
    control("After", inputs[1]),
    known,
    el("button.primary", "Compare"),
  );
}

async function suggestions() {
  const { pairs } = await load("comparisons");
  if (!pairs.length)
    return emptyState(
      "No two commits yet",
      "Record a benchmark at another commit, or compare two runs from a run's page.",
    );
  const columns = [
    {
      title: "Commits",
      cell: ({ before, after }) =>
        el("a", { href: link("compare", { before, after }) }, el("code", `${short(before)} → ${short(after)}`)),
    },
    { title: "Ref", cell: (pair) => pair.ref },
  ];
  return panel("Recent commits", table(columns, pairs));
}

function side(run) {
  return joined([
    run.ref,
    commitLink(run),
    run.dirty && "with uncommitted changes",
    run.runs > 1 ? counted(run.runs, "run") : runLink(run),
  ]);
}

function seriesTable(rows) {
  const hasPlaces = new Set(rows.map(placeOf)).size > 1;
  const ratio = (number) => number.toFixed(3);
  const columns = [
    { title: "Outcome", cell: (row) => row.label !== "unknown" && badge(row.label) },
    { title: "Benchmark", cell: (row) => row.benchmark, order: (row) => row.benchmark },
    { title: "Metric", cell: (row) => row.metric, order: (row) => row.metric },
    { title: "On", cell: (row) => hasPlaces && placeOf(row) },
    { title: "Ratio", isNumber: true, cell: (row) => row.ratio && ratio(row.ratio), order: (row) => row.ratio ?? 0 },
    { title: "95% interval", isNumber: true, cell: (row) => row.interval?.map(ratio).join(" to ") },
    { title: "Before", isNumber: true, cell: (row) => amount(row.before, row.unit) },
    { title: "After", isNumber: true, cell: (row) => amount(row.after, row.unit) },
    { title: "Note", cell: (row) => row.note },
  ];
  return table(columns, rows);
}

function explanation(why) {
  const unit = why.seconds === null ? "instructions" : "s";
  const size = signed(why.seconds ?? why.instructions, unit);
  const split =
    why.python_seconds !== null && ` Kernels ${signed(why.kernel_seconds)}, Python ${signed(why.python_seconds)}.`;
  return el(
    "section.panel.why",
    el("h2", `Why ${why.benchmark} differs on ${why.device}`),
    el("p.quiet", `${why.phase} ${size}.`, split, ` Unexplained: ${signed(why.unexplained, unit)}.`),
    el(
      "ol",
      why.causes.map((cause) =>
        el("li", el("p", withNames(cause.text)), cause.kernels.length > 0 && changedKernels(cause.kernels)),
      ),
    ),
    graphAdvice(why.has_graphs),
    why.functions.length > 1 && changedFunctions(why.functions, unit),
    why.frames.length > 0 && flameGraph(why.frames, true),
  );
}

function changedKernels(kernels) {
  const added = ({ seconds }) => seconds[1] - seconds[0];
  const costlier = (a, b) => Math.abs(added(b)) - Math.abs(added(a)) || Math.max(...b.flops) - Math.max(...a.flops);
  const rows = [...kernels].sort(costlier).slice(0, LISTED_KERNELS);
  const columns = [
    { title: "Kernel", cell: (row) => el("code", row.name) },
    { title: "On", cell: (row) => row.device },
    { title: "Is", cell: (row) => (row.how !== "same" ? row.how : added(row) > 0 ? "slower" : "faster") },
    { title: "Was", cell: (row) => ![row.name, ""].includes(row.name_before) && el("code", row.name_before) },
    { title: "Time", isNumber: true, cell: (row) => (row.is_graphed ? "in a graph" : signed(added(row))) },
    { title: "Share", isNumber: true, cell: (row) => row.share !== null && [percent(row.share), bar(row.share)] },
    { title: "From", cell: (row) => row.line },
  ];
  return [
    table(columns, rows),
    kernels.length > rows.length && el("p.quiet", `and ${kernels.length - rows.length} more`),
    rows.filter((row) => row.options[0] || row.source_diff.length).map(recompiled),
  ];
}

function recompiled({ name, options: [before, after], source_diff: lines }) {
  const kinds = { "+": "span.added", "-": "span.removed" };
  return el(
    "details.recompiled",
    el("summary", el("code", name), before ? ` optimisations: ${before} → ${after}` : " has other source"),
    lines.length > 0 &&
      el(
        "pre",
        lines.map((line) => el(kinds[line[0]] ?? "span", `${line}\n`)),
      ),
  );
}

function changedFunctions(functions, unit) {
  const columns = [
    { title: "Function", cell: (row) => el("code", row.name) },
    { title: "Share", isNumber: true, cell: (row) => [percent(row.share), bar(row.share)] },
    { title: "Change", isNumber: true, cell: (row) => signed(row.seconds ?? row.instructions, unit) },
    { title: "Calls", isNumber: true, cell: (row) => row.calls !== 0 && signed(row.calls, "") },
    { title: "Where", cell: (row) => (row.line ? `${row.file}:${row.line}` : row.file) },
    { title: "Diff", cell: (row) => row.touched && "touched" },
  ];
  return [table(columns, functions), el("p.quiet", "A caller and its callee may be listed for the same cost.")];
}

function signed(value, unit = "s") {
  return `${value < 0 ? "-" : "+"}${amount(Math.abs(value), unit)}`;
}
