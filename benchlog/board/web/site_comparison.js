// Compares any two sides that a static site holds. Where the site has judged the pair in full, that is used.
// Otherwise each ratio is set against the threshold that judging gave for its series when the site was written.

import { runsBeginning, runsNumbered, runWithId } from "./catalogue.js";
import { load, nullIfRefused, Refusal } from "./data.js";
import { listed } from "./format.js";

const SHORTEST_HASH = 4;
const SHARED_PARTS = [4, 3, 2]; // Of a series' name. What is left is matched across machines, and then devices.

export async function compareOnSite(before, after, refs) {
  const sides = await Promise.all([before, after].map((name) => namedSide(name, refs)));
  const judged = await load("compare", sides[0].name, sides[1].name).catch(nullIfRefused);
  if (judged) return judged;
  const thresholds = new Map((await load("thresholds")).series.map((row) => [JSON.stringify(row.slice(0, 4)), row[4]]));
  const [old, now] = sides.map((side) => valuesBySeries(side.runs));
  const rows = matched(old, now).map(([a, b]) => comparedRow(a, b, thresholds.get(JSON.stringify(a.key))));
  if (!rows.length) throw new Refusal(`"${before}" and "${after}" have no series in common.`);
  const named = ({ key: [benchmark, metric, , machine] }) => `${benchmark} ${metric} on ${machine}`;
  const only = (word, left) => left.size > 0 && `Only ${word}: ${listed([...left].map(named), 5)}.`;
  return {
    sides: sides.map(({ runs }) => ({ ...runs[0], runs: runs.length })),
    rows: rows.sort((a, b) => (b.label === "worse") - (a.label === "worse") || b.cost - a.cost),
    remarks: [
      only("before", old),
      only("after", now),
      `Each ratio is judged by its series' recent noise. For intervals and causes, run: benchlog compare ${before} ${after}`,
    ].filter(Boolean),
    why: [],
  };
}

/** The `ok` runs of a ref, a run number, a commit or a run's id, and the name under which the site would keep them. */
async function namedSide(typed, refs) {
  const name = refs.includes(typed) ? ((await load("overview", typed)).newest?.commit ?? "") : typed;
  const [, mark, number] = name.match(/^(#|run )?([0-9]+)$/i) ?? [];
  const begins = (run) => run.commit.toLowerCase().startsWith(name.toLowerCase());
  const [single, numbered] = await Promise.all([runWithId(name), number ? runsNumbered(number) : []]);
  const isHash = name && !mark && !(numbered.length && name.length < SHORTEST_HASH);
  const begun = isHash && single?.id !== name ? await runsBeginning(name, begins) : [];
  const exact = begun.filter((run) => run.commit === name);
  const ofCommit = exact.length ? exact : begun;
  const commits = new Set([...numbered, ...ofCommit].map((run) => run.commit));
  if (single?.id !== name && commits.size > 1) {
    throw new Refusal(`"${typed}" can mean several commits; give more of the hash, or # before a run's number.`);
  }
  const isSingle = single?.id === name || (single && !commits.size);
  const found = isSingle ? [single] : numbered.length ? numbered : ofCommit;
  const usable = found.filter((run) => run.figures.length && (run.status === "ok" || isSingle));
  const runs = usable.some((run) => !run.dirty) ? usable.filter((run) => !run.dirty) : usable;
  if (!runs.length) throw new Refusal(`this site has no run with figures of the commit, ref or run "${typed}".`);
  return { runs, name: isSingle ? single.id : numbered.length ? `#${number}` : runs[0].commit };
}

function valuesBySeries(runs) {
  const figures = runs.flatMap(({ benchmark, device, machine, figures }) =>
    figures.map(([metric, value, unit, better]) => ({
      key: [benchmark, metric, device, machine],
      value,
      unit,
      better,
    })),
  );
  return new Set(
    [...Map.groupBy(figures, (figure) => JSON.stringify(figure.key)).values()].map((own) => {
      const values = own
        .filter((each) => each.unit === own[0].unit)
        .map((each) => each.value)
        .sort((a, b) => a - b);
      const [low, high] = [values[(values.length - 1) >> 1], values[values.length >> 1]];
      return { ...own[0], value: low > 0 ? Math.sqrt(low * high) : (low + high) / 2 };
    }),
  );
}

/** Takes the pairs out of both sets. */
function matched(old, now) {
  return SHARED_PARTS.flatMap((parts) => {
    const [olds, nows] = [old, now].map((side) =>
      Map.groupBy(side, (each) => JSON.stringify([...each.key.slice(0, parts), each.unit])),
    );
    const pairs = [...olds].filter(([name, own]) => own.length === 1 && nows.get(name)?.length === 1);
    return pairs.map(([name, [a]]) => {
      const [b] = nows.get(name);
      old.delete(a);
      now.delete(b);
      return [a, b];
    });
  });
}

function comparedRow(
  { value: before },
  { key: [benchmark, metric, device, machine], value: after, unit, better },
  threshold,
) {
  const ratio = Math.min(before, after) > 0 ? after / before : null;
  const cost = ratio ? ratio ** (better === "lower" ? 1 : -1) : 1;
  let label = before === after ? "same" : "unknown";
  if (ratio && threshold !== undefined) {
    const limit = better === "lower" ? 1 + threshold : 1 / (1 - threshold);
    label =
      cost > limit ? "worse" : cost < 1 / limit ? "better" : Math.max(cost, 1 / cost) >= 1.1 ? "inconclusive" : "same";
  }
  return { benchmark, metric, device, machine, before, after, unit, better, ratio, cost, label };
}
