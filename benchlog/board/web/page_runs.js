// The latest runs, those under way first, with the curves of the chosen ones overlaid.

import { link, remember, setting } from "./address.js";
import { curveBoard } from "./curves.js";
import { load } from "./data.js";
import { el, fill } from "./dom.js";
import { catchUp } from "./follow.js";
import { placeOf } from "./format.js";
import { badge, commitLink, emptyState, heading, panel, timeAgo } from "./parts.js";
import { table } from "./table.js";

export async function runsPage(visit) {
  const shown = new Map();
  const curves = curveBoard(() => [...shown.values()]);
  const [list, advice] = [el("div"), noCurves()];
  let listed = [];
  visit.redrawsOnNewData = false;

  /** Until the reader chooses: whatever is drawing now, else the last run that did. */
  function chosenIds() {
    if (setting("show") !== null) return setting("show").split(",").filter(Boolean);
    const drawing = listed.filter((run) => run.has_curves);
    const running = drawing.filter((run) => run.status === "running");
    return (running.length ? running : drawing.slice(0, 1)).map((run) => run.id);
  }

  async function showChosen() {
    const loaded = await Promise.all(chosenIds().map((id) => shown.get(id) ?? load("run", id).catch(() => null)));
    const ids = chosenIds();
    for (const run of loaded.filter(Boolean)) shown.set(run.id, run);
    for (const id of shown.keys()) if (!ids.includes(id)) shown.delete(id);
    curves.update();
  }

  function choose(id, isChosen) {
    remember({ show: [...chosenIds().filter((each) => each !== id), ...(isChosen ? [id] : [])].join() });
    showChosen();
  }

  async function refresh() {
    const { runs } = await load("runs");
    const grown = await Promise.all([...shown.values()].map(catchUp));
    if (JSON.stringify(runs) !== JSON.stringify(listed)) {
      listed = runs;
      advice.hidden = runs.some((run) => run.has_curves);
      fill(list, runs.length > 0 && panel("Latest runs", runList(runs, chosenIds(), choose)));
      await showChosen();
    } else if (grown.some(Boolean)) curves.update();
  }

  await refresh();
  visit.every(500, refresh);
  return [heading("Runs", "Tick runs to overlay their curves."), curves.element, advice, list];
}

function noCurves() {
  return emptyState("No curves yet", [
    "Call ",
    el("code", 'log_graph("Training", {"loss": loss})'),
    " in a program that has ",
    el("code", "BENCHMARK_LOG"),
    " set, and its curves appear here as it runs.",
  ]);
}

function runList(runs, chosen, choose) {
  const tick = (run) =>
    el("input", {
      type: "checkbox",
      checked: chosen.includes(run.id),
      "aria-label": `Show the curves of ${run.benchmark} ${run.id.slice(0, 8)}`,
      onchange: (event) => choose(run.id, event.target.checked),
    });
  const columns = [
    { title: "Curves", cell: (run) => run.has_curves && tick(run) },
    { title: "Benchmark", cell: (run) => el("a", { href: link("run", { id: run.id }) }, run.benchmark) },
    { title: "Status", cell: (run) => badge(run.status) },
    { title: "Began", cell: (run) => timeAgo(run.time) },
    { title: "Run", cell: (run) => el("code", run.run || run.id.slice(0, 8)) },
    { title: "Ref", cell: (run) => run.ref },
    { title: "Commit", cell: commitLink },
    { title: "On", cell: (run) => placeOf(run) },
  ];
  return table(columns, runs);
}
