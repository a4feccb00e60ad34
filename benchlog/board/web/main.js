// Shows the page that the URL names, and shows it again when the store has changed.

import { link, pageName, setting } from "./address.js";
import { load, lookForNewSite, Outage, RETRY_MS, Refusal, site } from "./data.js";
import { el, fill } from "./dom.js";
import { ago, capitalized } from "./format.js";
import { benchmarkPage } from "./page_benchmark.js";
import { comparePage } from "./page_compare.js";
import { inspectorPage } from "./page_inspector.js";
import { overviewPage } from "./page_overview.js";
import { regressionsPage } from "./page_regressions.js";
import { runPage } from "./page_run.js";
import { runsPage } from "./page_runs.js";
import { scoresPage } from "./page_scores.js";
import { emptyState, heading, refPicker, setTitles } from "./parts.js";
import { dropDetachedPlots, redrawPlots } from "./plot.js";
import { startTheme } from "./theme.js";
import { capture, historyEntry, keep, keepInHistory, kept, restore } from "./view_state.js";

// Says how up to date a page is with its server, and the server with InfluxDB.

const STALE_SECONDS = 15;
let [lastFreshness, lastOutage] = [null, null];

/** `freshness` is null for a board that does not pull. */
function showFreshness(freshness) {
  lastFreshness = freshness;
  showBoth();
}

/** `outage` is null once all that the page asks for comes again. */
function showOutage(outage) {
  lastOutage = outage;
  showBoth();
}

function showBoth() {
  const [note, stale, offline] = ["freshness", "stale", "offline"].map((id) => document.getElementById(id));
  // Without the server, what it last said of InfluxDB no longer holds.
  const freshness = lastOutage ? null : lastFreshness;
  const { seconds = null, is_catching_up: isCatchingUp, problem = "" } = freshness ?? {};
  const age = seconds < 60 ? `${Math.round(seconds)} s ago` : ago(Date.now() / 1000 - seconds);
  const last = seconds === null ? "InfluxDB has not answered yet" : `InfluxDB last answered ${age}`;
  const isStale = Boolean(problem) || seconds > STALE_SECONDS;
  const current = isCatchingUp ? "Pulling earlier runs…" : `Up to date as of ${age}`;
  setText(note, freshness && (isStale || seconds === null ? last : current));
  setText(stale, isStale && `This page may be out of date. ${problem || `${last}.`} The board keeps trying.`);
  setText(
    offline,
    lastOutage &&
      `This page may be out of date, and keeps trying. ${capitalized(lastOutage.message)} ${lastOutage.advice}`,
  );
}

/** A screen reader says a banner again each time that it is filled. */
function setText(element, text) {
  if (element.textContent !== (text || "")) fill(element, text);
  element.hidden = !text && element.matches(".banner");
}

// The pages.

const PAGES = new Map([
  ["", overviewPage],
  ["regressions", regressionsPage],
  ["benchmark", benchmarkPage],
  ["run", runPage],
  ["runs", runsPage],
  ["scores", scoresPage],
  ["compare", comparePage],
  ["inspector", inspectorPage],
]);
const main = document.querySelector("main");
let current = null;
let shownEntry = null;

/** One showing of a page. What it repeats ends when another begins. */
class Visit {
  redrawsOnNewData = true;
  #outages = new Map();

  async every(milliseconds, work) {
    while (!site && current === this) {
      // A hidden tab asks for nothing, so that it costs a benchmark on this machine nothing.
      if (!document.hidden) await this.watch(work, work()).catch(ignoreUnavailable);
      await pause(milliseconds);
    }
  }

  /** Awaits a part of the page's work. The page says that it is out of date while any part's last try has failed. */
  async watch(part, promise) {
    let outage = null;
    try {
      return await promise;
    } catch (error) {
      if (error instanceof Outage) outage = error;
      throw error;
    } finally {
      this.#outages.set(part, outage);
      const first = [...this.#outages.values()].find(Boolean);
      if (current === this && !site && (first || this.#outages.has(contentOf))) showOutage(first);
    }
  }

  isCurrent() {
    return current === this;
  }

  /** For work that a reader has asked for. If its data does not come, the whole page says so. */
  attempt(work) {
    work().catch((error) => {
      ignoreUnavailable(error);
      this.redraw();
    });
  }

  redraw() {
    if (current === this) show(false);
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function ignoreUnavailable(error) {
  if (!(error instanceof Refusal || error instanceof Outage)) throw error;
}

async function loadBoard(visit) {
  visit.board = await load("board");
  setTitles(visit.board.titles);
  fill(document.getElementById("brand"), visit.board.title || "benchlog");
}

async function contentOf(visit) {
  const readState = async () => {
    const state = await load("stamp");
    showFreshness(state.freshness);
    return state;
  };
  if (site) lookForNewSite();
  let known = site ? {} : await readState();
  visit.grafana = known.grafana;
  visit.every(2000, async () => {
    const state = await readState();
    if (state.stamp === known.stamp) return;
    if (visit.redrawsOnNewData) return visit.redraw();
    await loadBoard(visit);
    known = state;
  });
  await loadBoard(visit);
  const page = PAGES.get(pageName());
  if (!page) throw new Refusal("there is no such page.");
  return page(visit);
}

/** Null if the page that is shown should stay. */
function contentAfter(error, visit, isNewPage) {
  ignoreUnavailable(error);
  const reason = capitalized(error.message);
  if (error instanceof Refusal) {
    visit.redrawsOnNewData = true;
    const picker = visit.board?.refs.length > 0 && pageName() === "benchmark" && refPicker(visit.board);
    return [
      heading("Not here"),
      picker && el("div.controls", picker),
      emptyState(reason, el("a", { href: "#/" }, "Go to the overview")),
    ];
  }
  pause(RETRY_MS).then(() => visit.redraw());
  if (!isNewPage && !site) return null; // The banner says that it is out of date.
  return [heading("No data"), emptyState(reason, `${error.advice} This page keeps trying.`)];
}

async function show(isNewPage) {
  const visit = new Visit();
  const isFirst = current === null;
  if (isNewPage && shownEntry) keep(shownEntry, capture(main));
  if (isNewPage) shownEntry = null;
  current = visit;
  main.setAttribute("aria-busy", "true");
  const entry = historyEntry();
  const content = await visit
    .watch(contentOf, contentOf(visit))
    .catch((error) => contentAfter(error, visit, isNewPage));
  if (current !== visit) return;
  main.removeAttribute("aria-busy");
  if (!content) return;
  const [state, focused] = [shownEntry ? capture(main) : kept(entry), document.activeElement.id];
  fill(main, content);
  shownEntry = entry;
  dropDetachedPlots();
  for (const anchor of document.querySelectorAll("nav a")) {
    const page = anchor.hash.slice(2).split("?")[0];
    anchor.setAttribute("aria-current", page === pageName() ? "page" : "false");
    if (anchor.hasAttribute("data-takes-ref")) anchor.setAttribute("href", link(page, { ref: setting("ref") }));
  }
  (document.getElementById(focused) ?? (isNewPage && !isFirst ? main : null))?.focus({ preventScroll: true });
  if (state) restore(main, state);
  scrollTo(0, state?.top ?? 0);
}

history.scrollRestoration = "manual"; // The browser would do it before the page is there.
startTheme(redrawPlots);
addEventListener("hashchange", () => show(true));
addEventListener("beforeunload", () => shownEntry && keepInHistory(capture(main)));
show(true);
