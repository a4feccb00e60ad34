// All runs, newest first, with a search, and the curves of the chosen ones overlaid.

import { link, linkHere, remember, setting } from "./address.js";
import { curveBoard } from "./curves.js";
import { nullIfRefused, RETRY_MS } from "./data.js";
import { el, fill, joined } from "./dom.js";
import { placeOf, short, whole } from "./format.js";
import { knobChart } from "./knob_chart.js";
import { badge, commitLink, control, emptyState, heading, runName, timeAgo, titleOf } from "./parts.js";
import { catchUp, loadRun, RUNS_EACH_PAGE, searchRuns } from "./runs.js";
import { namesOf, sweepColumns } from "./sweep.js";
import { table } from "./table.js";
import { refill } from "./view_state.js";

const [TYPING_MS, MOST_TICKED] = [150, 20];

export async function runsPage(visit) {
  const shown = new Map();
  let listed = [];
  let listedText = "";
  let seen = null;
  const curves = curveBoard(() => [...shown.values()], { namesRuns: true });
  const against = knobChart(
    () => compared(listed),
    () => [...shown.values()],
  );
  const [list, advice, showing] = [el("section.panel.runs"), noCurves(), el("p.showing")];
  const chosenIds = () => (setting("show") ?? "").split(",").filter(Boolean);
  const asked = () => [
    setting("q") ?? "",
    Math.max(Number.parseInt(setting("page"), 10) || 1, 1),
    setting("sort") ?? "",
  ];
  visit.redrawsOnNewData = false;

  /** The URL may have ids that are cut short, and gets the whole ones. */
  async function showChosen() {
    const wanted = chosenIds();
    const isCurrent = (run) =>
      !run.is_summary && (listed.find((each) => each.id === run.id)?.status ?? run.status) === run.status;
    const get = (id) => (shown.has(id) && isCurrent(shown.get(id)) ? shown.get(id) : loadRun(id).catch(nullIfRefused));
    const loaded = await Promise.all(wanted.map(get));
    if (!visit.isCurrent() || String(wanted) !== String(chosenIds())) return;
    if (wanted.length) remember({ show: [...new Set(wanted.map((id, index) => loaded[index]?.id ?? id))].join() });
    shown.clear();
    for (const run of loaded.filter(Boolean)) shown.set(run.id, run);
    const names = namesOf([...shown.values()]);
    const links = [...shown.values()].map((run) => [
      el("a", { href: link("run", { id: run.id }) }, names.get(run.id)),
      run.lacks_details ? " (its curves are not in this site)" : "",
      run.is_summary ? " (its curves have not come from InfluxDB)" : "",
    ]);
    const unknown = wanted
      .filter((_, index) => !loaded[index])
      .map((id) => `nothing for "${id}", which is no one run's id`);
    fill(showing, "Showing ", joined([...links, ...unknown], ", ")).hidden = !wanted.length;
    for (const tick of list.querySelectorAll("tbody input")) tick.checked = shown.has(tick.value);
    curves.update();
    against.update();
  }

  function choose(ids, isChosen) {
    remember({ show: [...chosenIds().filter((each) => !ids.includes(each)), ...(isChosen ? ids : [])].join() });
    visit.attempt(showChosen);
  }

  /** At first, whatever is drawing now, else the last run that did. Later, each run that begins to draw joins. */
  function chooseNew(runs, words) {
    const drawing = runs.filter((run) => run.has_curves);
    const running = drawing.filter((run) => run.status === "running");
    const begun = seen ? running.filter((run) => !seen.has(run.id)) : [];
    const first = setting("show") === null && !words ? (running.length ? running : drawing.slice(0, 1)) : [];
    const added = [...first, ...begun].map((run) => run.id).reverse();
    if (added.length) remember({ show: [...new Set([...chosenIds(), ...added])].join() });
    seen = new Set([...(seen ?? []), ...drawing.map((run) => run.id)]);
  }

  function reload() {
    visit.attempt(refreshInTurn);
  }

  async function refresh() {
    const query = asked();
    const [found, grown] = await Promise.all([searchRuns(...query), catchUp([...shown.values()])]);
    if (!visit.isCurrent() || String(query) !== String(asked())) return;
    const text = JSON.stringify([query, found, visit.board.titles, setting("columns")]);
    // A row that is replaced between the press and the release of the mouse would lose its click.
    if (text !== listedText && !list.matches(":active")) {
      [listed, listedText] = [found.runs, text];
      chooseNew(listed, query[0]);
      advice.hidden = setting("show") !== null || Boolean(query[0]);
      refill(list, () => fill(list, runList(found, query, chosenIds(), choose, reload)));
      await showChosen();
    } else if (grown) curves.update();
  }

  // One at a time, or two would both add the same new points.
  let refreshing = refresh();
  const refreshInTurn = () => {
    refreshing = refreshing.catch(() => {}).then(refresh);
    return refreshing;
  };
  await refreshing;
  visit.every(500, refreshInTurn);
  // A run that was ticked while InfluxDB did not answer has only its summary.
  visit.every(RETRY_MS, async () => [...shown.values()].some((run) => run.is_summary) && showChosen());
  return [
    heading("Runs", "Tick runs to overlay their curves. Drag in a chart to zoom."),
    searchBox(reload),
    showing,
    curves.element,
    list,
    against.element,
    advice,
  ];
}

/** The runs whose knobs are compared: those with curves, if there are several. */
function compared(runs) {
  const drawing = runs.filter((run) => run.has_curves);
  return drawing.length > 1 ? drawing : runs;
}

function searchBox(onChange) {
  const placeholder = "name, LR=0.01, id, commit, machine or date";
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

function runList({ runs, has_more: hasMore, stored }, [words, page, sort], chosen, choose, reload) {
  const tick = (run) =>
    el("input", {
      type: "checkbox",
      value: run.id,
      checked: chosen.includes(run.id),
      "aria-label": `Show the curves of ${runName(run)}, id ${run.id}`,
      onchange: (event) => choose([run.id], event.target.checked),
    });
  const sweep = sweepColumns(runs, compared(runs), reload);
  const columns = [
    { title: "Curves", cell: (run) => run.has_curves && tick(run) },
    {
      title: "Benchmark",
      cell: (run) => el("a", { href: link("run", { id: run.id }) }, titleOf(run.benchmark)),
      order: (run) => titleOf(run.benchmark),
    },
    { title: "Status", cell: (run) => badge(run.status), order: (run) => run.status },
    ...sweep.columns,
    { title: "Began", cell: (run) => timeAgo(run.time), order: (run) => run.time },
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
  const [back, forward] = sort ? ["Previous", "Next"] : ["Newer", "Older"];
  const pages = () => el("p", joined([page > 1 && turn(page - 1, back), hasMore && turn(page + 1, forward)]));
  const title = words
    ? `Matches ${range}${hasMore ? ", and there are more" : ""}`
    : `Runs ${range} of ${whole(Math.max(stored, first + runs.length))}`;
  const drawing = runs.filter((run) => run.has_curves).map((run) => run.id);
  const button = (text, onclick) => drawing.length > 1 && el("button.copy", { type: "button", onclick }, text);
  const buttons = [
    button(drawing.length > MOST_TICKED ? `Tick the first ${MOST_TICKED}` : "Tick all", () =>
      choose(drawing.slice(0, MOST_TICKED).reverse(), true),
    ),
    button("Untick all", () => choose([...drawing, ...(setting("show") ?? "").split(",")], false)),
  ];
  const onSort = () => {
    remember({ page: null });
    reload();
  };
  return [
    el("header", el("h2", title), pages(), buttons),
    sweep.picker,
    table(columns, runs, { wraps: true, onSort }),
    runs.length > 20 && pages(),
  ];
}
