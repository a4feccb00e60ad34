// The samples of one series on both sides of a comparison, as two histograms with one axis.

import { el } from "./dom.js";
import { amount, counted, placeOf } from "./format.js";
import { panel } from "./parts.js";
import { titleOf } from "./titles.js";

const SIDES = ["Before", "After"];

export function distributions({ benchmark, metric, unit, edges, counts, is_logarithmic: isLogarithmic, ...place }) {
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
