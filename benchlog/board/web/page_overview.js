// The overview: what regressed, and then a card for each benchmark.

import { link, remember, setting } from "./address.js";
import { load, site } from "./data.js";
import { deadlines } from "./deadlines.js";
import { el, fill, joined, withNames } from "./dom.js";
import { amount, counted, percent, placeOf } from "./format.js";
import { historyFigure, isOk } from "./history_chart.js";
import { badge, commitLink, control, emptyState, heading, refPicker, slider, timeAgo } from "./parts.js";
import { Plot } from "./plot.js";

const UNFOLDED = 3;

export async function overviewPage(visit) {
  const live = liveStrip(visit);
  if (!visit.board.refs.length) return [heading("Overview"), live, firstSteps()];
  const ref = setting("ref") ?? visit.board.refs[0];
  const { newest, cards, check } = await load("overview", ref);
  const results = Map.groupBy(
    (check?.results ?? []).filter((each) => each.verdict !== "unchanged"),
    (each) => each.benchmark,
  );
  const last = slider("Last", "last", { min: 2, max: 300, usual: 90 }, () => {
    for (const card of made) card.plot.update();
  });
  const made = cards.map((card) => benchmarkCard(card, ref, results.get(card.name)?.[0], last));
  const groups = [...Map.groupBy(made, (card) => card.group)].sort(([a], [b]) => !a - !b);
  const sections = groups.map(([group, members]) =>
    el(
      "section.group",
      groups.some(([name]) => name) && el("h2", group || "Others"),
      el(
        "div.grid",
        members.map((card) => card.element),
      ),
    ),
  );
  const nothing = emptyState("No benchmark matches", "Clear the filter, or pick another ref.");
  const filter = el("input", { type: "search", id: "filter", value: setting("filter"), placeholder: "name or group" });
  const applyFilter = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const card of made) card.element.hidden = !words.every((word) => card.words.includes(word));
    for (const section of sections) section.hidden = !section.querySelector(".card:not([hidden])");
    nothing.hidden = sections.some((section) => !section.hidden);
  };
  filter.addEventListener("input", () => {
    remember({ filter: filter.value || null });
    applyFilter();
  });
  applyFilter();
  const about = [
    newest?.commit && ["at ", commitLink(newest)],
    counted(cards.length, "benchmark"),
    ["data last came ", timeAgo(visit.board.last)],
  ];
  return [
    heading("Overview", joined([ref, ...about])),
    check && verdicts(check, ref),
    deadlines(visit.board),
    live,
    el("div.controls", control("Filter", filter), refPicker(visit.board.refs, ref), last.element),
    sections,
    nothing,
  ];
}

function firstSteps() {
  return emptyState(
    "No runs yet",
    ["Record one: ", el("code", "BENCHMARK_LOG=mine python bench.py")],
    ["Or time any command: ", el("code", "benchlog time --name tests -- pytest")],
    ["Or bring your history: ", el("code", "benchlog import results/")],
  );
}

/** One benchmark's results that share a verdict and a place, which mostly share a cause too. */
function verdictRow(results, ref) {
  const [{ benchmark, label, against }] = results;
  const distinct = (pick) => [...new Set(results.map(pick))].filter(Boolean);
  const moves = results.map(({ metric, value, baseline, change, unit }) =>
    el(
      "span.move",
      metric,
      change !== null && [" ", el("strong", percent(change))],
      value !== null && baseline !== null && ` (${amount(baseline, unit)} → ${amount(value, unit)})`,
    ),
  );
  const compare = against && el("a", { href: link("compare", { before: against[0], after: against[1] }) }, "compare");
  return el(
    "li",
    badge(label),
    el(
      "div",
      el(
        "p",
        el("a.name", { href: link("benchmark", { name: benchmark, ref }) }, benchmark),
        " ",
        joined([...moves, compare], " "),
      ),
      distinct((result) => result.why).map((why) => el("p", withNames(why))),
      el("p.quiet", joined([placeOf(results[0]), ...distinct((result) => result.notes.join("; "))])),
    ),
  );
}

function verdicts(check, ref) {
  const groups = Map.groupBy(check.results, (each) => JSON.stringify([each.benchmark, each.label, placeOf(each)]));
  const rows = [...groups.values()].map((results) => verdictRow(results, ref));
  const fails = check.results.some((result) => result.fails);
  const title = fails ? "Needs a look" : check.has_baseline ? "Nothing regressed" : "Too little history for a verdict";
  return el(
    `section.panel.verdicts.${fails ? "alarmed" : ""}`,
    el("h2", title),
    el(
      "p.quiet",
      joined([`${check.tally}: ${check.subject}`, !check.has_baseline && "it takes five earlier runs", ...check.notes]),
    ),
    rows.length > 0 && el("ul", rows.slice(0, UNFOLDED)),
    rows.length > UNFOLDED &&
      el("details", el("summary", `${rows.length - UNFOLDED} more`), el("ul", rows.slice(UNFOLDED))),
  );
}

function benchmarkCard(card, ref, worst, last) {
  const figure = el("p.figure");
  let loading = null;
  const plot = new Plot(card.title, async () => {
    loading ??= load("card", ref, card.name);
    const { chart } = await loading;
    if (!chart) {
      plot.element.replaceWith(
        el("p.quiet", "It has no metric yet. ", el("a", { href: link("runs") }, "See its runs and curves.")),
      );
      return null;
    }
    const latest = chart.lines.length === 1 && chart.lines[0].points.findLast(isOk);
    fill(
      figure,
      latest && el("strong", `${amount(latest.value, chart.unit)} `),
      el("span.quiet", metricCaption(chart)),
    );
    return historyFigure(chart, last.value());
  });
  const title = el(
    "h3",
    el("a", { href: link("benchmark", { name: card.name, ref }), title: card.description }, titleOf(card.title)),
  );
  const element = el("article.panel.card", el("header", title, worst && badge(worst.verdict)), figure, plot.element);
  return { element, plot, group: card.group, words: `${card.name} ${card.title} ${card.group}`.toLowerCase() };
}

/** A long name is mostly a path, and its end is what tells it from its neighbours. */
function titleOf(title) {
  const [, path, end] = (title.length > 36 && title.match(/^([^[(]*(?:\/|::|\.(?=\D)))(.{6,})$/s)) || [];
  return path ? [el("small.quiet.path", path), end] : title;
}

export function metricCaption(chart) {
  return joined([chart.metric, !["s", "B"].includes(chart.unit) && chart.unit, `${chart.better} is better`]);
}

function liveStrip(visit) {
  const strip = el("p.live", { hidden: true });
  visit.every(1000, async () => {
    const running = (await load("runs")).runs.filter((run) => run.status === "running");
    const ids = running.map((run) => run.id).join();
    if (ids === strip.dataset.ids) return;
    const links = running.map((run) => el("a", { href: link("run", { id: run.id }) }, run.benchmark));
    fill(strip, badge("running"), " ", joined(links)).hidden = !running.length;
    strip.dataset.ids = ids;
  });
  return site ? null : strip;
}
