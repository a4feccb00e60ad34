// All runs, newest first, with a search, and the curves of the chosen ones overlaid.

import { link, linkHere, remember, setting } from "./address.js";
import { curveBoard } from "./curves.js";
import { nullIfRefused } from "./data.js";
import { el, fill, joined } from "./dom.js";
import { catchUp } from "./follow.js";
import { placeOf, short, whole } from "./format.js";
import { badge, commitLink, control, emptyState, heading, runName, timeAgo } from "./parts.js";
import { loadRun, RUNS_EACH_PAGE, searchRuns } from "./runs.js";
import { table } from "./table.js";
import { titleOf } from "./titles.js";
import { refill } from "./view_state.js";

const TYPING_MS = 150;

export async function runsPage(visit) {
  const shown = new Map();
  const curves = curveBoard(() => [...shown.values()], { namesRuns: true });
  const [list, advice, showing] = [el("section.panel.runs"), noCurves(), el("p.showing")];
  const chosenIds = () => (setting("show") ?? "").split(",").filter(Boolean);
  const asked = () => [setting("q") ?? "", Math.max(Number.parseInt(setting("page"), 10) || 1, 1)];
  let listed = "";
  visit.redrawsOnNewData = false;

  async function showChosen() {
    const loaded = await Promise.all(chosenIds().map((id) => shown.get(id) ?? loadRun(id).catch(nullIfRefused)));
    const ids = chosenIds();
    for (const run of loaded.filter(Boolean)) shown.set(run.id, run);
    for (const id of shown.keys()) if (!ids.includes(id)) shown.delete(id);
    const links = [...shown.values()].map((run) => [
      el("a", { href: link("run", { id: run.id }) }, runName(run)),
      run.lacks_details ? " (its curves are not in this site)" : "",
    ]);
    fill(showing, "Showing ", joined(links, ", ")).hidden = !links.length;
    curves.update();
  }

  function choose(id, isChosen) {
    remember({ show: [...chosenIds().filter((each) => each !== id), ...(isChosen ? [id] : [])].join() });
    showChosen();
  }

  /** Whatever is drawing now, else the last run that did. From then on only the reader changes it. */
  function chooseAtFirst(runs) {
    const drawing = runs.filter((run) => run.has_curves);
    const running = drawing.filter((run) => run.status === "running");
    if (drawing.length) remember({ show: (running.length ? running : [drawing[0]]).map((run) => run.id).join() });
  }

  async function refresh() {
    const query = asked();
    const found = await searchRuns(...query);
    const grown = await Promise.all([...shown.values()].map(catchUp));
    if (!visit.isCurrent() || String(query) !== String(asked())) return;
    if (JSON.stringify([query, found]) !== listed) {
      listed = JSON.stringify([query, found]);
      if (setting("show") === null && !query[0]) chooseAtFirst(found.runs);
      advice.hidden = setting("show") !== null || Boolean(query[0]);
      refill(list, () => fill(list, runList(found, query, chosenIds(), choose)));
      await showChosen();
    } else if (grown.some(Boolean)) curves.update();
  }

  await refresh();
  visit.every(500, refresh);
  return [
    heading("Runs", "Tick runs to overlay their curves."),
    searchBox(() => visit.attempt(refresh)),
    showing,
    curves.element,
    list,
    advice,
  ];
}

function searchBox(onChange) {
  const placeholder = "id, commit, number, name, machine or status";
  const input = el("input.search", { type: "search", id: "search", value: setting("q"), placeholder });
  let timer = 0;
  input.addEventListener("input", () => {
    remember({ q: input.value.trim() || null, page: null });
    clearTimeout(timer);
    timer = setTimeout(onChange, TYPING_MS);
  });
  return el("div.controls", control("Search", input));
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

function runList({ runs, has_more: hasMore, stored }, [words, page], chosen, choose) {
  const tick = (run) =>
    el("input", {
      type: "checkbox",
      checked: chosen.includes(run.id),
      "aria-label": `Show the curves of ${runName(run)}, id ${run.id}`,
      onchange: (event) => choose(run.id, event.target.checked),
    });
  const columns = [
    { title: "Curves", cell: (run) => run.has_curves && tick(run) },
    { title: "Benchmark", cell: (run) => el("a", { href: link("run", { id: run.id }) }, titleOf(run.benchmark)) },
    { title: "Status", cell: (run) => badge(run.status) },
    { title: "Began", cell: (run) => timeAgo(run.time) },
    { title: "Run", needsTitle: true, cell: (run) => run.run },
    { title: "Id", needsTitle: true, cell: (run) => el("code", short(run.id)) },
    { title: "Ref", cell: (run) => run.ref },
    { title: "Commit", cell: commitLink },
    { title: "On", cell: (run) => placeOf(run) },
  ];
  if (!runs.length)
    return el("h2", words ? `No run fits "${words}"` : stored ? "There are no older runs" : "No runs yet");
  const first = (page - 1) * RUNS_EACH_PAGE;
  const range = `${whole(first + 1)} to ${whole(first + runs.length)}`;
  const turn = (to, text) => {
    const anchor = el("a", { href: linkHere({ page: to }) }, text);
    anchor.addEventListener("click", () => anchor.setAttribute("href", linkHere({ page: to }))); // With the ticks since.
    return anchor;
  };
  const pages = () => el("p", joined([page > 1 && turn(page - 1, "Newer"), hasMore && turn(page + 1, "Older")]));
  const title = words
    ? `Matches ${range}${hasMore ? ", and there are more" : ""}`
    : `Runs ${range} of ${whole(Math.max(stored, first + runs.length))}`;
  return [el("header", el("h2", title), pages()), table(columns, runs, { wraps: true }), runs.length > 20 && pages()];
}
