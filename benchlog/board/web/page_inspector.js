// The inspector: source lines beside the kernels that they ended in. Choosing one side lights up the other.

import { link, remember, setting } from "./address.js";
import { RETRY_MS, Refusal } from "./data.js";
import { el, fill, joined } from "./dom.js";
import { amount, counted } from "./format.js";
import { kernelName, kernelTable, secondsOf } from "./kernel_table.js";
import { emptyState, heading, panel, runLink, titleOf } from "./parts.js";
import { loadRun } from "./runs.js";

const HEADER_HEIGHT = 34; // Of the table of kernels, which covers the row under it.

export async function inspectorPage(visit) {
  visit.redrawsOnNewData = false;
  const run = await loadRun(setting("id") ?? "");
  const named = run.inspections.filter((each) => each.name === (setting("name") ?? each.name));
  const found = named[Number(setting("nth") ?? 1) - 1];
  if (run.lacks_details)
    throw new Refusal('this site has only the values of that run; "benchlog serve" shows the rest.');
  if (run.is_summary) {
    visit.every(RETRY_MS, async () => (await loadRun(run.id)).is_summary || visit.redraw());
    return [
      heading("Inspector"),
      emptyState("This run's details have not come from InfluxDB", "This page keeps trying."),
    ];
  }
  if (!found && run.inspections.length) {
    const links = run.inspections.map((each) => inspectionLink(run, each));
    return [
      heading("Inspector"),
      emptyState("This run did not inspect that function", ["It has ", joined(links, ", "), "."]),
    ];
  }
  if (!found) {
    const advice = ["Put ", el("code", "@benchlog.inspect"), " on a function that uses tinygrad, and record it again."];
    return [heading("Inspector"), emptyState("This run inspected nothing", advice)];
  }
  const calls = Math.max(found.calls, 1);
  found.kernels.sort((a, b) => b.seconds - a.seconds); // Of several, the costliest is scrolled to and opened.
  const rows = new Map();
  const generated = el("section.panel.generated");
  const lines = new Map(
    found.lines.map((line) => [line, sourceLine(line, found, calls, () => choose({ line: String(line.number) }))]),
  );
  const name = (kernel) => el("button.plain", { type: "button" }, kernelName(kernel, found.kernels));
  const onRow = (row, kernel) => {
    rows.set(kernel, row);
    row.addEventListener("click", () => choose({ kernel: kernel.id }));
  };
  const kernels = kernelTable(found.kernels, calls, { name, onRow, isBrief: true });

  function choose(choice) {
    remember({ line: null, kernel: null, ...choice });
    light();
    reveal();
  }

  /** Each side scrolls by itself, so the page stays where it is and both are in view. */
  function reveal() {
    for (const side of [[...lines.values()], [...rows.values()]]) {
      const lit = side.filter((element) => element.matches(".lit"));
      const target = lit.find((element) => element.contains(document.activeElement)) ?? lit[0];
      const box = target?.closest(".scrolls");
      if (!box) continue;
      const [own, frame] = [target, box].map((element) => element.getBoundingClientRect());
      if (own.top < frame.top + HEADER_HEIGHT || own.bottom > frame.bottom) {
        box.scrollTop += own.top + own.height / 2 - frame.top - frame.height / 2;
      }
    }
    const [source, table] = [lines, rows].map((side) =>
      [...side.values()][0]?.closest(".scrolls").getBoundingClientRect(),
    );
    const hidden = Math.max(source?.bottom ?? 0, table?.bottom ?? 0) - innerHeight;
    if (hidden > 0) scrollBy(0, hidden + 8);
  }

  function light() {
    const chosenLine = found.lines.find((line) => String(line.number) === setting("line"));
    const ids = chosenLine?.kernels ?? [setting("kernel") ?? found.kernels[0]?.id];
    for (const [line, button] of lines) {
      const isLit = chosenLine ? line === chosenLine : line.kernels.includes(ids[0]);
      button.classList.toggle("lit", isLit);
      if (button.matches("button")) button.setAttribute("aria-pressed", isLit);
    }
    for (const [kernel, row] of rows) {
      row.classList.toggle("lit", ids.includes(kernel.id));
      row.querySelector("button").setAttribute("aria-pressed", ids.includes(kernel.id));
    }
    fill(generated, el("h2", "Generated code"), generatedCode(found, ids, calls, chosenLine));
  }

  light();
  if (setting("line") ?? setting("kernel")) setTimeout(reveal);
  const others = run.inspections.filter((each) => each !== found).map((each) => inspectionLink(run, each));
  const mean = found.kernels.length
    ? `the mean of ${counted(found.calls, "call")}: ${amount(secondsOf(found.kernels) / calls, "s")} in kernels`
    : `${counted(found.calls, "call")}: no kernel was seen`;
  return [
    heading(found.name, joined([found.file, [`${titleOf(run.benchmark)}, `, runLink(run)], mean, ...others])),
    el(
      "div.inspector",
      panel(
        "Source",
        el("div.source.scrolls", el("div", [...lines.values()])),
        el("p.quiet", "Lines that are fused into one kernel share its time evenly."),
        found.lines.every((line) => !line.text) &&
          el(
            "p.quiet",
            "The text of these lines stayed on the runner. ",
            el("code", "BENCHLOG_PUSH_SOURCE=1"),
            " sends it to InfluxDB, and puts it into a site.",
          ),
      ),
      el("div", el("section.panel.kernels", el("h2", "Kernels"), kernels), generated),
    ),
  ];
}

/** Functions of one name are told apart by where they are. */
export function inspectionLink(run, inspection, verb = "") {
  const { name, file, lines } = inspection;
  const namesakes = run.inspections.filter((each) => each.name === name);
  const query = { id: run.id, name, nth: namesakes.indexOf(inspection) ? namesakes.indexOf(inspection) + 1 : null };
  const place = namesakes.length > 1 ? ` (${file}:${lines[0]?.number ?? 1})` : "";
  return el("a", { href: link("inspector", query) }, `${verb}${name}${place}`);
}

function sourceLine(line, { lines, kernels }, calls, onclick) {
  const indent = Math.min(...lines.filter((each) => each.text.trim()).map((each) => each.text.search(/\S/)), 999);
  const style = `--share: ${line.seconds / (secondsOf(kernels) || 1)}`;
  const made = joined(
    [line.operations.join(", "), line.kernels.length > 0 && counted(line.kernels.length, "kernel")],
    " → ",
  );
  const parts = [
    el("span.quiet", String(line.number)),
    el("span.time", { style }, line.kernels.length > 0 && amount(line.seconds / calls, "s")),
    el(
      "span",
      el("code", line.text.slice(indent)),
      made.length > 0 && el("small", { style: `--indent: ${Math.max(line.text.search(/\S/) - indent, 0)}` }, made),
    ),
  ];
  return made.length ? el("button.line", { type: "button", onclick }, parts) : el("div.line", parts);
}

function generatedCode({ kernels, code, operations }, ids, calls, line) {
  const chosen = kernels.filter((kernel) => ids.includes(kernel.id));
  if (!chosen.length)
    return el("p.quiet", line ? "This line's operations ended in no kernel here." : "No kernel was seen.");
  return chosen.map((kernel, index) =>
    el(
      "details",
      { open: index === 0 },
      el("summary", kernelName(kernel, kernels), ` ${amount(kernel.seconds / calls, "s")}`),
      fusedOperations(operations[kernel.id] ?? []),
      el("pre.scrolls", { tabindex: 0 }, code[kernel.id]?.trim() || whyNoCode(kernel)),
    ),
  );
}

function whyNoCode({ kind }) {
  if (kind !== "compute") return "A copy or a graph has no code of its own.";
  return "Its code is not here. BENCHLOG_PUSH_SOURCE=1 shares it.";
}

/** What lies between the lines and a kernel: the operations of each line that were fused into it. */
function fusedOperations(operations) {
  const steps = [...Map.groupBy(operations, (each) => each.line)].map(([number, own]) =>
    el(
      "li",
      el("span.quiet", number ? `line ${number} → ` : "elsewhere → "),
      joined(
        own.map((each) => el("code", each.name)),
        ", ",
      ),
    ),
  );
  return steps.length > 0 && el("ul.operations", { "aria-label": "Operations in this kernel" }, steps);
}
