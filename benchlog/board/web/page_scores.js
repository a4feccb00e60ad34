// The suite's score over time, and each variant against its baseline.

import { link, setting } from "./address.js";
import { load } from "./data.js";
import { deadlines } from "./deadlines.js";
import { el, joined } from "./dom.js";
import { amount, counted, percent, short, when } from "./format.js";
import { commitTicks } from "./history_chart.js";
import { emptyState, heading, panel, refPicker } from "./parts.js";
import { Plot } from "./plot.js";
import { colour } from "./theme.js";

export async function scoresPage(visit) {
  const ref = setting("ref") ?? visit.board.refs[0] ?? "";
  const { machines, speed_ups: speedUps } = await load("scores", ref).catch(() => ({ machines: [], speed_ups: [] }));
  const families = Map.groupBy(speedUps, (each) => JSON.stringify([each.baseline, each.machine]));
  return [
    heading("Scores", "A geometric mean of each benchmark's main metric. It begins at 100, and higher is faster."),
    deadlines(visit.board),
    visit.board.refs.length > 0 && el("div.controls", refPicker(visit.board.refs, ref)),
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

function scoreChart(machine, scores) {
  const tell = (index) => [
    el("strong", scores[index].score.toFixed(1)),
    index > 0 && el("p", `${percent(scores[index].score / scores[index - 1].score - 1)} from the previous`),
    el(
      "p.quiet",
      joined([
        short(scores[index].commit),
        when(scores[index].commit_time),
        counted(scores[index].series, "benchmark"),
      ]),
    ),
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
  return panel(null, el("h2", scores.at(-1).score.toFixed(1), el("span.quiet", ` on ${machine}`)), plot.element);
}

function speedChart(variants, ref) {
  const [{ baseline, metric, machine }] = variants;
  const most = Math.max(1, ...variants.map((each) => each.factor));
  const rows = variants
    .toSorted((a, b) => b.factor - a.factor)
    .map(({ variant, factor, value, unit }) => {
      const tone = variant === baseline ? "line-5" : factor >= 1 ? "line-0" : "line-1";
      return [
        el("a", { href: link("benchmark", { name: variant, ref }) }, variant),
        el("div.speed", {
          style: `--share: ${factor / most}; --one: ${1 / most}; --tone: var(--${tone})`,
          "aria-hidden": "true",
        }),
        el("span.number", el("strong", `${factor.toFixed(2)}×`), el("span.quiet", ` ${amount(value, unit)}`)),
      ];
    });
  return panel(
    `Against ${baseline}`,
    el("p.quiet", `${metric} on ${machine}; longer is faster`),
    el("div.speeds", rows),
  );
}
