// The overview: what regressed, and then a card for each benchmark.

import { link, remember, setting } from "./address.js";
import { load, nullIfRefused, site } from "./data.js";
import { el, fill, joined } from "./dom.js";
import { ago, amount, changeOf, counted, listed, placeOf } from "./format.js";
import { historyFigure, isOk, metricCaption } from "./history_chart.js";
import {
  badge,
  chosenRef,
  commitLink,
  control,
  deadlines,
  emptyState,
  heading,
  refPicker,
  slider,
  timeAgo,
  titleOf,
} from "./parts.js";
import { Plot } from "./plot.js";
import { Sketch } from "./sketch.js";
import { verdictPanel } from "./verdicts.js";

const AFTER_CARDS_MS = 400; // Finding every change of level is slow, and would hold up the cards.
let lastOpenLine = { ref: null, content: [] };

export async function overviewPage(visit) {
  const live = liveStrip(visit);
  if (!visit.board.refs.length) return [heading("Overview"), live, firstSteps()];
  const ref = chosenRef(visit.board);
  const { newest, cards, check, lacks_commit: lacksCommit } = await load("overview", ref);
  const last = slider("Last", "last", { min: 2, max: 300, usual: 90 }, () => {
    for (const card of made) card.plot.update();
  });
  const made = cards.map((card) => benchmarkCard(card, ref, last));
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
    lacksCommit &&
      !site &&
      el("p.quiet.no-git", "Git here does not have that commit, so commits are in the order of their times and refs."),
    check && verdictPanel(check, ref, { footer: openRegressions(ref) }),
    deadlines(visit.board),
    live,
    el("div.controls", control("Filter", filter), refPicker(visit.board), last.element),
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

/** One line, of a fixed height, so that nothing moves when it is filled in. */
function openRegressions(ref) {
  const line = el(
    "p.earlier",
    lastOpenLine.ref === ref ? lastOpenLine.content : el("span.quiet", "Looking at earlier commits…"),
  );
  const find = async () => {
    const { entries } = (await load("regressions", ref).catch(nullIfRefused)) ?? { entries: [] };
    const open = entries.filter((entry) => entry.state === "open");
    const changes = open.flatMap((entry) => entry.changes).filter((change) => change.state === "open");
    const names = [...new Set(changes.map((change) => titleOf(change.benchmark)))];
    const words = open.length
      ? `${counted(open.length, "open regression")} from earlier`
      : "No open regression from earlier";
    const content = [
      el("a", { href: link("regressions", { ref }) }, words),
      names.length > 0 && `: ${listed(names, 8)}`,
    ];
    lastOpenLine = { ref, content };
    fill(line, content);
  };
  const tryToFind = () =>
    find().catch((error) => {
      fill(line, el("span.quiet", `Earlier regressions are not known: ${error.message}`));
      if (line.isConnected) setTimeout(tryToFind, 5 * AFTER_CARDS_MS);
    });
  setTimeout(tryToFind, site ? 0 : AFTER_CARDS_MS);
  return line;
}

function benchmarkCard(card, ref, last) {
  const figure = el("p.figure");
  const stopped = el("div.stopped");
  const mark = el("span", card.mark && badge(card.mark.label, "", changeOf(card.mark)));
  let loaded = null;
  const describe = async (width) => {
    loaded ??= await load("card", ref, card.name);
    const { chart } = loaded;
    if (!chart) {
      plot.element.replaceWith(
        el(
          "p.quiet",
          "It has no metric yet. ",
          el("a", { href: link("runs", { q: card.name }) }, "See its runs and curves."),
        ),
      );
      return null;
    }
    const accepted = chart.lines.map((line) => line.changes.at(-1)).find((change) => change?.label === "accepted");
    if (accepted && !card.mark) fill(mark, badge(accepted.label, "earlier"));
    const latest = chart.lines.length === 1 && chart.lines[0].points.findLast(isOk);
    fill(
      figure,
      latest && el("strong", `${amount(latest.value, chart.unit)} `),
      el("span.quiet", metricCaption(chart)),
    );
    fill(
      stopped,
      loaded.stopped.map((line) => stoppedLine(line, chart.lines.length)),
    );
    return historyFigure(chart, ref, last.value(), width);
  };
  const plot = new Plot(card.title, describe, Sketch);
  const title = el(
    "h3",
    el("a", { href: link("benchmark", { name: card.name, ref }), title: card.description }, cardTitle(card.title)),
  );
  const element = el("article.panel.card", el("header", title, mark), figure, stopped, plot.element);
  return { element, plot, group: card.group, words: `${card.name} ${card.title} ${card.group}`.toLowerCase() };
}

function stoppedLine(line, lines) {
  const who = lines > 1 ? `${placeOf(line)}: no` : "No";
  return el(
    "p.quiet",
    badge("stopped"),
    ` ${who} run in the last ${counted(line.commits, "commit")}; the last was ${ago(line.time)}.`,
  );
}

/** A long name is mostly a path, and its end is what tells it from its neighbours. */
function cardTitle(title) {
  const [, path, end] = (title.length > 36 && title.match(/^([^[(]*(?:\/|::|\.(?=\D)))(.{6,})$/s)) || [];
  return path ? [el("small.quiet.path", path), end] : title;
}

function liveStrip(visit) {
  const strip = el("p.live", { hidden: true });
  visit.every(1000, async () => {
    const running = (await load("running")).runs;
    const ids = running.map((run) => run.id).join();
    if (ids === strip.dataset.ids) return;
    const links = running.map((run) => el("a", { href: link("run", { id: run.id }) }, titleOf(run.benchmark)));
    if (running.length > 1) links.push(el("a", { href: link("runs", { show: ids }) }, "all their curves"));
    fill(strip, badge("running"), " ", joined(links)).hidden = !running.length;
    strip.dataset.ids = ids;
  });
  return site ? null : strip;
}
