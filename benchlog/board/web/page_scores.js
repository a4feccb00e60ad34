// The suite's score over time, and each variant against its baseline.

import { load } from "./data.js";
import { el, joined } from "./dom.js";
import { amount, counted, listed, percent, short, when } from "./format.js";
import { commitTicks } from "./history_chart.js";
import { benchmarkLink, chosenRef, deadlines, emptyState, heading, panel, refPicker, titleOf } from "./parts.js";
import { Plot } from "./plot.js";
import { colour } from "./theme.js";

export async function scoresPage(visit) {
  const ref = chosenRef(visit.board);
  const { machines, speed_ups: speedUps } = visit.board.refs.length
    ? await load("scores", ref)
    : { machines: [], speed_ups: [] };
  const families = Map.groupBy(speedUps, (each) => JSON.stringify([each.baseline, each.machine]));
  return [
    heading("Scores", "A geometric mean of each benchmark's main metric. It begins at 100, and higher is faster."),
    deadlines(visit.board),
    visit.board.refs.length > 0 && el("div.controls", refPicker(visit.board)),
    machines.map(([machine, scores]) => scoreChart(machine, scores)),
    !machines.length && emptyState("No score yet", ["Run the suite with ", el("code", "benchlog run"), "."]),
    el(
      "div.grid.wide",
      [...families.values()].map((variants) => speedChart(variants, ref)),
    ),
    !families.size &&
      emptyState("No speed-ups yet", [
        "Give a benchmark a ",
        el("code", "matrix"),
        " and a ",
        el("code", "baseline"),
        " in benchlog.yaml.",
      ]),
  ];
}

function edited({ dirty }) {
  return dirty ? " with uncommitted changes" : "";
}

function on(machine) {
  return machine === "unknown" ? "" : ` on ${machine}`;
}

function scoreChart(machine, scores) {
  const tell = (index) => [
    el("strong", scores[index].score.toFixed(1)),
    scores[index].change !== null && el("p", `${percent(scores[index].change)} from the previous`),
    el(
      "p.quiet",
      joined([
        short(scores[index].commit),
        scores[index].dirty && "with uncommitted changes",
        when(scores[index].commit_time),
        counted(scores[index].series, "benchmark"),
      ]),
    ),
    scores[index].unchanged.length > 0 &&
      el("p.quiet", `With no value here, and counted as unchanged: ${listed(scores[index].unchanged.map(titleOf), 8)}`),
  ];
  const plot = new Plot(`The score on ${machine}`, () => ({
    traces: [
      {
        x: [...scores.keys()],
        y: scores.map((each) => each.score),
        mode: "lines+markers",
        line: { color: colour("line-0"), width: 2 },
        marker: { size: 5 },
        tell,
      },
    ],
    layout: { dragmode: false, xaxis: commitTicks(scores, 0), yaxis: { type: "linear" } },
  }));
  return panel(
    null,
    el("h2", scores.at(-1).score.toFixed(1), el("span.quiet", `${on(machine)}${edited(scores.at(-1))}`)),
    plot.element,
  );
}

/** The bars are of the baseline's last commit. A variant with no value there is listed under them. */
function speedChart(variants, ref) {
  const [{ baseline, metric, machine }] = variants;
  const last = variants.find((each) => each.variant === baseline) ?? variants[0];
  const { commit } = last;
  const isCurrent = (each) => each.commit === commit && each.dirty === last.dirty;
  const fastestFirst = variants.toSorted((a, b) => b.factor - a.factor);
  const [current, earlier] = [true, false].map((is) => fastestFirst.filter((each) => isCurrent(each) === is));
  const most = Math.max(1, ...current.map((each) => each.factor));
  const rows = current.map(({ variant, factor, value, unit }) => {
    const tone = variant === baseline ? "line-5" : factor >= 1 ? "line-0" : "line-1";
    return [
      benchmarkLink(variant, ref),
      el("div.speed", {
        style: `--share: ${factor / most}; --one: ${1 / most}; --tone: var(--${tone})`,
        "aria-hidden": "true",
      }),
      el("span.number", el("strong", `${factor.toFixed(2)}×`), el("span.quiet", ` ${amount(value, unit)}`)),
    ];
  });
  const stale = ({ variant, factor, value, baseline_value: base, unit, commit: own, dirty }) =>
    el(
      "p.quiet.stale",
      benchmarkLink(variant, ref),
      ` has no value at this commit. At ${short(own)}${edited({ dirty })} it was ${factor.toFixed(2)}×:`,
      ` ${amount(value, unit)} against ${amount(base, unit)}.`,
    );
  return panel(
    `Against ${titleOf(baseline)}`,
    el("p.quiet", `${metric}${on(machine)}${commit && ` at ${short(commit)}`}${edited(last)}; longer is faster`),
    el("div.speeds", rows),
    earlier.map(stale),
  );
}
