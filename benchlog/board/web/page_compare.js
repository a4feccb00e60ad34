// Two commits, refs or runs side by side, and why they differ.

import { link, remember, setting } from "./address.js";
import { load, nullIfRefused, Refusal, site } from "./data.js";
import { el, joined } from "./dom.js";
import { explanation } from "./explanation.js";
import { amount, changeFrom, counted, percent, placeOf, short } from "./format.js";
import {
  badge,
  benchmarkLink,
  chosenRef,
  commitLink,
  control,
  emptyState,
  heading,
  panel,
  runLink,
  titleOf,
  toneOf,
} from "./parts.js";
import { compareOnSite } from "./site_sides.js";
import { table } from "./table.js";

const SHOWN_SERIES = 12; // With more, those that did not change come after the explanations.

export async function comparePage(visit) {
  const [before, after] = [setting("before"), setting("after")];
  const form = (names = [before, after]) => sideForm(...names, visit.board.refs);
  if (!before || !after) return [heading("Compare"), form(), await suggestions()];
  try {
    const found = await comparison(before, after, visit.board);
    const { sides, rows, remarks, why, distributions: samples = [] } = found;
    const rest = rows.length > SHOWN_SERIES ? rows.filter((row) => row.label === "same") : [];
    const shown = rows.slice(0, rows.length - rest.length);
    // A link from a verdict or a change names two runs, and its figures are of their commits.
    const commits = sides.map(({ commit }) => short(commit));
    const isOfCommits = sides[0].level && commits.every(Boolean) && commits[0] !== commits[1];
    return [
      heading("Compare", ["Before: ", side(sides[0])], ["After: ", side(sides[1])]),
      isOfCommits ? form(commits) : form(),
      el(
        `section.panel.summary.${toneOf(rows[0].label) === "worse" ? "alarmed" : ""}`,
        { "data-key": "summary" },
        summary(found),
        shown.length > 0 && seriesTable(shown, sides[1].ref, "sort"),
        remarks.map((line) => el("p.quiet", line)),
      ),
      samples.map(distributions),
      why.map(explanation),
      rest.length > 0 && panel("The same", seriesTable(rest, sides[1].ref, "sort.same")),
    ];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [heading("Compare"), form(), emptyState("These cannot be compared", error.message), await suggestions()];
  }
}

/** A link from a verdict or from a change of level opens the very figures that it stood beside. */
async function comparison(before, after, board) {
  const [level, baseline] = [setting("level"), setting("baseline")];
  const linked =
    level === null ? ["baseline", setting("commit") ?? "", baseline] : ["levels", chosenRef(board), after, level];
  const isLinked = level !== null || baseline !== null;
  const found = isLinked && (await load(...linked).catch(nullIfRefused));
  if (found) return found;
  const plain = await (site ? compareOnSite(before, after) : load("compare", before, after));
  if (isLinked)
    plain.remarks.unshift("What this link was of is no longer known, so these are only the two runs beside it.");
  return plain;
}

function summary({ tally, notice, rows }) {
  const [worst] = rows;
  const change = `${worst.metric} ${percent(changeFrom(worst.before, worst.after))}`;
  return [
    el("h2", tally),
    notice && el("p.notice", notice),
    rows.length > 1 &&
      worst.label === "worse" &&
      el("p", "Worst: ", joined([titleOf(worst.benchmark), change, placeOf(worst)])),
  ];
}

function sideForm(before, after, refs) {
  const input = (id, value) =>
    el("input", {
      id,
      value: setting(`typed.${id}`) ?? value,
      required: true,
      list: "refs",
      placeholder: "commit, ref or run",
      oninput: (event) => remember({ [`typed.${id}`]: event.target.value }),
    });
  const inputs = [input("before", before), input("after", after)];
  const onsubmit = (event) => {
    event.preventDefault();
    // Back then shows this comparison with its own two sides in the form.
    if (before && after) remember({ "typed.before": null, "typed.after": null });
    location.assign(link("compare", { before: inputs[0].value.trim(), after: inputs[1].value.trim() }));
  };
  const known = el(
    "datalist",
    { id: "refs" },
    refs.map((value) => el("option", { value })),
  );
  return el(
    "form.controls",
    { onsubmit },
    control("Before", inputs[0]),
    control("After", inputs[1]),
    known,
    el("button.primary", "Compare"),
  );
}

async function suggestions() {
  const { pairs } = await load("comparisons");
  if (!pairs.length)
    return emptyState(
      "No two commits yet",
      "Record a benchmark at another commit, or compare two runs from a run's page.",
    );
  const columns = [
    {
      title: "Commits",
      cell: ({ before, after }) =>
        el("a", { href: link("compare", { before, after }) }, el("code", `${short(before)} → ${short(after)}`)),
    },
    { title: "Ref", cell: (pair) => pair.ref },
  ];
  return panel("Recent commits", table(columns, pairs));
}

function side(run) {
  return joined([
    run.ref,
    run.level ? [`${run.level} `, commitLink(run) ?? runLink(run)] : commitLink(run),
    run.dirty && "with uncommitted changes",
    !run.level && (run.runs > 1 ? counted(run.runs, "run") : runLink(run)),
  ]);
}

function seriesTable(rows, ref, sortSetting) {
  const ratio = (number) => number.toFixed(3);
  const change = (row) => changeFrom(row.before, row.after);
  const number = (title, cell, order) => ({ title, isNumber: true, needsTitle: true, cell, order });
  const columns = [
    {
      title: "Outcome",
      cell: (row) => row.label && row.label !== "unknown" && badge(row.label, "", row.after - row.before),
    },
    { title: "Change", isNumber: true, cell: (row) => el("strong", percent(change(row))), order: change },
    {
      title: "Benchmark",
      kind: "names",
      cell: (row) => benchmarkLink(row.benchmark, ref),
      order: (row) => titleOf(row.benchmark),
    },
    { title: "Metric", kind: "names", cell: (row) => row.metric, order: (row) => row.metric },
    { title: "On", kind: "names", cell: placeOf, order: placeOf },
    number(
      "Ratio",
      (row) => row.ratio && ratio(row.ratio),
      (row) => row.ratio ?? 0,
    ),
    number("95% interval", (row) => row.interval?.map(ratio).join(" to ")),
    number("Before", (row) => amount(row.before, row.unit)),
    number("After", (row) => amount(row.after, row.unit)),
    { title: "Note", kind: "prose", cell: (row) => row.note },
  ];
  return table(columns, rows, { wraps: true, sortSetting });
}

// The samples of one series on both sides of a comparison, as two histograms with one axis.

const SIDES = ["Before", "After"];

function distributions({ benchmark, metric, unit, edges, counts, is_logarithmic: isLogarithmic, ...place }) {
  const tallest = Math.sqrt(Math.max(...counts.map((own) => Math.max(...own) / total(own))));
  const side = (own, index) => {
    const bars = own.map((count, bin) =>
      el("span", {
        style: `height: ${count && Math.max((100 * Math.sqrt(count / total(own))) / tallest, 3)}%`,
        title: `${amount(edges[bin], unit)} to ${amount(edges[bin + 1], unit)}: ${counted(count, "sample")}`,
      }),
    );
    const ticks = [0, own.length / 2, own.length].map((edge) => el("span", amount(edges[edge], unit)));
    return el(
      "figure",
      el("figcaption", `${SIDES[index]}: ${counted(total(own), "sample")}`),
      el("div.bars", { style: `--tone: var(--line-${index})` }, bars),
      el("div.ticks.quiet", ticks),
    );
  };
  return panel(
    `Samples of ${titleOf(benchmark)} ${metric}${placeOf(place) && ` on ${placeOf(place)}`}`,
    el("div.distributions", counts.map(side)),
    el(
      "p.quiet",
      `After the warm-up. ${isLogarithmic ? "The axis is logarithmic. " : ""}`,
      "A bar's height is the square root of its share, so that rare samples show.",
    ),
  );
}

function total(counts) {
  return counts.reduce((sum, count) => sum + count, 0);
}
