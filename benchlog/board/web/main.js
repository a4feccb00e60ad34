// Shows the page that the URL names, and shows it again when the store has changed.

import { pageName } from "./address.js";
import { load, Refusal, site } from "./data.js";
import { el, fill } from "./dom.js";
import { benchmarkPage } from "./page_benchmark.js";
import { comparePage } from "./page_compare.js";
import { inspectorPage } from "./page_inspector.js";
import { overviewPage } from "./page_overview.js";
import { runPage } from "./page_run.js";
import { runsPage } from "./page_runs.js";
import { scoresPage } from "./page_scores.js";
import { emptyState, heading } from "./parts.js";
import { dropDetachedPlots, plotly } from "./plot.js";
import { startTheme } from "./theme.js";

const PAGES = new Map([
  ["", overviewPage],
  ["benchmark", benchmarkPage],
  ["run", runPage],
  ["runs", runsPage],
  ["scores", scoresPage],
  ["compare", comparePage],
  ["inspector", inspectorPage],
]);
const main = document.querySelector("main");
let current = null;

/** One showing of a page. What it repeats ends when another begins. */
class Visit {
  redrawsOnNewData = true;

  async every(milliseconds, work) {
    while (!site && current === this) {
      // A hidden tab asks for nothing, so that it costs a benchmark on this machine nothing.
      if (!document.hidden) await work().catch(ignoreRefusal);
      await new Promise((resolve) => setTimeout(resolve, milliseconds));
    }
  }

  redraw() {
    if (current === this) show(false);
  }
}

function ignoreRefusal(error) {
  if (!(error instanceof Refusal)) throw error;
}

async function contentOf(visit) {
  try {
    const stamp = site ? null : (await load("stamp")).stamp;
    visit.every(2000, async () => {
      const isTyping = document.activeElement.matches("form input");
      if (visit.redrawsOnNewData && !isTyping && (await load("stamp")).stamp !== stamp) visit.redraw();
    });
    visit.board = await load("board");
    fill(document.getElementById("brand"), visit.board.title || "benchlog");
    const page = PAGES.get(pageName());
    if (!page) throw new Refusal("there is no such page.");
    const content = page(visit);
    plotly().catch(ignoreRefusal); // It loads while the server works on the page's data.
    return await content;
  } catch (error) {
    ignoreRefusal(error);
    const reason = error.message[0].toUpperCase() + error.message.slice(1);
    return [heading("Not here"), emptyState(reason, el("a", { href: "#/" }, "Go to the overview"))];
  }
}

async function show(isNewPage) {
  const visit = new Visit();
  const isFirst = current === null;
  current = visit;
  main.setAttribute("aria-busy", "true");
  const content = await contentOf(visit);
  if (current !== visit) return;
  const focused = document.activeElement.id;
  fill(main, content).removeAttribute("aria-busy");
  dropDetachedPlots();
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.setAttribute("aria-current", anchor.hash === `#/${pageName()}` ? "page" : "false");
  }
  if (isNewPage) scrollTo(0, 0);
  (document.getElementById(focused) ?? (isNewPage && !isFirst ? main : null))?.focus({ preventScroll: true });
}

startTheme(() => show(false));
addEventListener("hashchange", () => show(true));
show(true);
