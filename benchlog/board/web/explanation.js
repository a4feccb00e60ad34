// Why two sides differ: the causes, and the kernels and functions behind them.

import { el, withNames } from "./dom.js";
import { flameGraph } from "./flame.js";
import { amount, percent, placeOf } from "./format.js";
import { graphAdvice } from "./kernel_table.js";
import { bar, titleOf } from "./parts.js";
import { table } from "./table.js";

const LISTED_KERNELS = 8;

export function explanation(why) {
  const unit = why.seconds !== null ? "s" : why.instructions !== null ? "instructions" : "B";
  const size = why.seconds ?? why.instructions ?? why.bytes;
  const isRounding = (part) => Math.abs(part) <= Math.abs(size) * 1e-9;
  const [kernels, python] = [why.kernel_seconds, why.python_seconds].map((part) => (isRounding(part) ? 0 : part));
  const split = why.python_seconds !== null && ` Kernels ${signed(kernels)}, Python ${signed(python)}.`;
  const key = [why.benchmark, why.phase, placeOf(why)].join();
  const rest = isRounding(why.unexplained) ? "nothing" : signed(why.unexplained, unit);
  return el(
    "section.panel.why",
    { "data-key": key },
    el("h2", `Why ${titleOf(why.benchmark)} differs`, placeOf(why) && ` on ${placeOf(why)}`),
    size !== 0 && el("p.quiet", `${why.phase} ${signed(size, unit)}.`, split, ` Unexplained: ${rest}.`),
    why.is_cut && el("p.quiet", "A profile had only its costliest calls, so a smaller cause may be missing."),
    el(
      "ol",
      why.causes.map((cause) =>
        el("li", el("p", withNames(cause.text)), cause.kernels.length > 0 && changedKernels(cause.kernels)),
      ),
    ),
    why.packages?.length > 1 && el("p.quiet", `Versions that differ: ${why.packages.map(moved).join(", ")}.`),
    graphAdvice(why.has_graphs),
    why.functions.length > 1 && changedFunctions(why.functions, unit),
    why.frames.length > 0 && flameGraph(why.frames, true, key),
  );
}

function moved({ name, before, after }) {
  return `${name} ${before || "absent"} to ${after || "absent"}`;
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
    { title: "Change", isNumber: true, cell: (row) => signed(row.seconds ?? row.instructions ?? row.bytes, unit) },
    { title: "Calls", isNumber: true, cell: (row) => row.calls !== 0 && signed(row.calls, "") },
    { title: "Where", cell: (row) => (row.line ? `${row.file}:${row.line}` : row.file) },
    { title: "Diff", cell: (row) => row.touched && "touched" },
  ];
  return [table(columns, functions), el("p.quiet", "A caller and its callee may be listed for the same cost.")];
}

function signed(value, unit = "s") {
  return `${value < 0 ? "-" : "+"}${amount(Math.abs(value), unit)}`;
}
