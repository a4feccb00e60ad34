// A sortable table of kernels.

import { el } from "./dom.js";
import { amount } from "./format.js";
import { bar } from "./parts.js";
import { table } from "./table.js";

/** Figures are for one of `steps`. */
export function kernelTable(
  kernels,
  steps,
  { name = (kernel) => kernelName(kernel, kernels), onRow, isBrief = false, sortSetting } = {},
) {
  const total = secondsOf(kernels);
  const rate = (kernel, key) => (kernel.seconds ? kernel[key] / kernel.seconds / 1e9 : 0);
  const number = (title, order, cell) => ({ title, isNumber: true, order, cell: (row) => cell(order(row)) });
  const devices = new Set(
    kernels.filter((each) => ["compute", "graph"].includes(each.kind)).map((each) => each.device),
  );
  const columns = [
    { title: "Kernel", cell: name, order: (kernel) => kernel.name },
    { title: "On", cell: (kernel) => devices.size > 1 && kernel.device, order: (kernel) => kernel.device },
    { title: "Kind", cell: (kernel) => !isBrief && kernel.kind, order: (kernel) => kernel.kind },
    number("Calls", (kernel) => kernel.calls / steps, amount),
    number(
      "Time",
      (kernel) => kernel.seconds / steps,
      (time) => amount(time, "s"),
    ),
    number(
      "Share",
      (kernel) => kernel.seconds / (total || 1),
      (share) => [`${(100 * share).toFixed(1)}%`, bar(share)],
    ),
    number(
      "GFLOPS",
      (kernel) => rate(kernel, "flops"),
      (each) => each > 0 && amount(each),
    ),
    number(
      "GB/s",
      (kernel) => rate(kernel, "bytes"),
      (each) => each > 0 && amount(each),
    ),
    { title: "From", cell: (kernel) => !isBrief && kernel.line, order: (kernel) => kernel.line },
  ];
  return [
    table(columns, kernels, { sortedBy: "Time", onRow, sortSetting }),
    graphAdvice(kernels.some((each) => each.kind === "graph")),
  ];
}

/** Kernels of one name get the first thing that tells them all apart, which is at worst the digest of their code. */
export function kernelName(kernel, kernels) {
  const namesakes = kernels.filter((each) => each.name === kernel.name);
  const count = (field) => new Set(namesakes.map((each) => each[field])).size;
  const field = ["line", "buffers", "options"].find(
    (own) => count(own) >= count("id") && namesakes.every((each) => each[own]),
  );
  return [
    el("code", kernel.name),
    count("id") > 1 && el("small.quiet", ` ${field ? kernel[field] : kernel.id.slice(0, 8)}`),
  ];
}

export function secondsOf(kernels) {
  return kernels.reduce((sum, kernel) => sum + kernel.seconds, 0);
}

export function graphAdvice(hasGraphs) {
  return hasGraphs && el("p.quiet", "The JIT runs a graph of kernels as one call; ", el("code", "JIT=2"), " opens it.");
}
