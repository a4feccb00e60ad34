// The verdicts on a ref's last commit: a row for each benchmark that needs a look.

import { link } from "./address.js";
import { el, joined, withNames } from "./dom.js";
import { amount, changeOf, counted, listed, percent, placeOf, whole } from "./format.js";
import { badge, benchmarkLink, titleOf } from "./parts.js";

const ROOMY_ROWS = 4; // With more that fail, each has only its first line until it is opened.
const MOST_ROWS = 12; // Past these, the rest are only named.
const SHOWN_MOVES = 3;

export function verdictPanel(check, ref, { isOpen = false, footer = null } = {}) {
  const groups = [
    ...Map.groupBy(
      check.results.map((each) => ({ ...each, change: changeOf(each) })),
      (each) => each.benchmark,
    ).values(),
  ];
  const section = (name) => groups.filter(([first]) => first.section === name);
  const failing = section("failing");
  const row = (results) => verdictRow(results, check.commit, ref, { isOpen, hasCause: failing.length <= ROOMY_ROWS });
  const folded = (key, words, rest) =>
    rest.length > 0 &&
    el("details", { "data-key": key, open: isOpen }, el("summary", words(rest)), el("ul", rest.map(row)));
  const names = (rest) => rest.map(([first]) => `${titleOf(first.benchmark)} (${first.label})`);
  return el(
    `section.panel.verdicts.${check.fails ? "alarmed" : ""}`,
    el("h2", check.headline),
    el(
      "p.quiet",
      joined([`${check.tally}: ${check.subject}`, !check.has_baseline && "it takes five earlier runs", ...check.notes]),
    ),
    failing.length > 0 && el("ul", failing.slice(0, MOST_ROWS).map(row)),
    folded("failing", (rest) => `Also: ${listed(names(rest), 40)}`, failing.slice(MOST_ROWS)),
    check.silent.map(silentMachine),
    folded("unproven", (rest) => `Not judged: ${listed(names(rest), 6)}`, section("not judged")),
    folded("allowed", (rest) => `Allowed by a rule: ${listed(names(rest), 6)}`, section("allowed")),
    folded("passing", (rest) => `Moved, and passed: ${listed(names(rest), 6)}`, section("passing")),
    footer,
  );
}

function silentMachine([label, machine, series]) {
  return el("p.silent", badge(label), ` ${machine} has not reported for this commit (${whole(series)} series).`);
}

/** `results` are of one benchmark, the worst first. */
function verdictRow(results, commit, ref, { isOpen, hasCause }) {
  const [worst] = results;
  const moves = [...Map.groupBy(results, (each) => [each.label, each.change === null || each.metric].join()).values()];
  const judged = results.find((each) => each.against && each.value !== null && each.baseline !== null);
  const query = judged && { before: judged.against[0], after: judged.against[1], baseline: worst.benchmark, commit };
  const cause = results.find((each) => each.why)?.why;
  const isOnePlace = moves.length > 1 && new Set(results.map(placeOf)).size === 1; // It is then named once.
  const line = [
    benchmarkLink(worst.benchmark, ref),
    el("wbr"),
    moves.slice(0, SHOWN_MOVES).map((alike) => move(alike, worst.label, isOnePlace)),
    moves.length > SHOWN_MOVES && el("span.move.quiet", `and ${counted(moves.length - SHOWN_MOVES, "more metric")}`),
    isOnePlace && el("span.move.quiet", placeOf({ machine: worst.machine }) || placeOf(worst)),
    query && el("a", { href: link("compare", query) }, "compare"),
  ];
  return el(
    "li",
    { "data-key": worst.benchmark },
    badge(worst.label, "", worst.change),
    el(
      "div",
      el("details", { open: isOpen }, el("summary", line), results.map(detail(hasCause && cause))),
      hasCause && cause && el("p.cause", withNames(cause)),
    ),
  );
}

/** The results of one metric on several machines, or all those that have no figure. */
function move(alike, usualLabel, hidesPlace) {
  const [{ metric, label, change }] = alike;
  const places = hidesPlace ? [] : [...new Set(alike.map(placeOf))].filter(Boolean);
  const hasDevices = new Set(alike.map((each) => each.device)).size > 1;
  const where = (each) => (hasDevices ? placeOf(each) : placeOf({ machine: each.machine }) || placeOf(each));
  const figures = alike
    .slice(0, SHOWN_MOVES)
    .map((each) => [el("strong", percent(each.change)), !hidesPlace && ` ${where(each)}`]);
  const metrics = listed([...new Set(alike.map((each) => each.metric))].filter(Boolean), 2);
  return el(
    "span.move",
    label !== usualLabel && [badge(label, "", change), " "],
    change === null
      ? joined([metrics, places.length > 0 && `on ${listed([...new Set(alike.map(where))], SHOWN_MOVES)}`], " ")
      : [`${metric} `, joined([...figures, alike.length > SHOWN_MOVES && `${alike.length - SHOWN_MOVES} more`], ", ")],
  );
}

function detail(causeShown) {
  return ({ metric, label, value, baseline, unit, notes, why, ...place }) =>
    el(
      "p.quiet",
      joined([
        `${metric} ${label}`.trim(),
        placeOf(place),
        value !== null && baseline !== null && `${amount(baseline, unit)} → ${amount(value, unit)}`,
        why && why !== causeShown && withNames(why),
        ...notes,
      ]),
    );
}
