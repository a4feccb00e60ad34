// Compares any two sides that a static site holds. Where the site has judged the pair in full, that is used.
// Otherwise each word is looked up in its series' table of levels, or is "not judged". No verdict is made here.

import { runsBeginning, runsNumbered, runWithId } from "./catalogue.js";
import { load, nullIfRefused, Refusal } from "./data.js";
import { listed } from "./format.js";

const SHORTEST_HASH = 4;
const SHARED_PARTS = [4, 3, 2]; // Of a series' name. What is left is matched across machines, and then devices.

export async function compareOnSite(before, after, refs) {
  const sides = await Promise.all([before, after].map((name) => namedSide(name, refs)));
  const judged = await load("compare", sides[0].name, sides[1].name).catch(nullIfRefused);
  if (judged) return judged;
  const labelOf = await labelsBetween(sides);
  const [old, now] = sides.map((side) => valuesBySeries(side.runs));
  const rows = matched(old, now).map(([a, b]) => comparedRow(a, b, labelOf(a.key, b.key)));
  if (!rows.length) throw new Refusal(`"${before}" and "${after}" have no series in common.`);
  const named = ({ key: [benchmark, metric, , machine] }) => `${benchmark} ${metric} on ${machine}`;
  const only = (word, left) => left.size > 0 && `Only ${word}: ${listed([...left].map(named), 5)}.`;
  return {
    sides: sides.map(({ runs }) => ({ ...runs[0], runs: runs.length })),
    rows: rows.sort((a, b) => (b.label === "worse") - (a.label === "worse") || b.cost - a.cost),
    remarks: [
      only("before", old),
      only("after", now),
      "This site has not judged this very pair. A word is that of the two levels that the commits are at.",
      `For verdicts, intervals and causes, run: benchlog compare ${sides.map(({ name }) => forShell(name)).join(" ")}`,
    ].filter(Boolean),
    why: [],
  };
}

function forShell(word) {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** Gives a function from the names of a series on both sides to its word. */
async function labelsBetween(sides) {
  const { commits, series } = await load("tables");
  const places = new Map(commits.map((commit, place) => [commit, place]));
  const tables = new Map(series.map((t) => [JSON.stringify([t.benchmark, t.metric, t.device, t.machine]), t]));
  const levelOf = ({ starts, exceptions }, { runs: [{ commit, dirty, status }] }) =>
    dirty || status !== "ok" || exceptions.includes(commit)
      ? -1
      : starts.findLastIndex((start) => places.get(start) <= places.get(commit));
  return (before, after) => {
    const table = JSON.stringify(before) === JSON.stringify(after) ? tables.get(JSON.stringify(after)) : null;
    return table?.labels[levelOf(table, sides[0])]?.[levelOf(table, sides[1])] || "not judged";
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
  label,
) {
  const ratio = Math.min(before, after) > 0 ? after / before : null;
  const cost = ratio && better !== "unknown" ? ratio ** (better === "lower" ? 1 : -1) : 1;
  return { benchmark, metric, device, machine, before, after, unit, better, ratio, cost, label };
}
