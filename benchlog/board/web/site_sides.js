// Finds the two sides of a comparison on a static site. A pair that the site has no verdicts for gets only its values.

import { runsBeginning, runsNumbered, runWithId } from "./catalogue.js";
import { load, nullIfRefused, Refusal } from "./data.js";
import { el } from "./dom.js";
import { listed, short } from "./format.js";
import { isOk } from "./history_chart.js";

const SHORTEST_HASH = 4;
const SHARED_PARTS = [5, 4, 3]; // Of a series' name. What is left is matched across machines, and then devices.

export async function compareOnSite(before, after) {
  const sides = await Promise.all([before, after].map(namedSide));
  const judged = await load("compare", sides[0].name, sides[1].name).catch(nullIfRefused);
  if (judged) return judged;
  const [old, now] = sides.map((side) => valuesBySeries(side.runs));
  const rows = matched(old, now);
  if (!rows.length) throw new Refusal(`"${before}" and "${after}" have no series with values in common.`);
  const named = ({ benchmark, metric, machine }) => `${benchmark} ${metric} on ${machine}`;
  const only = (word, left) => left.size > 0 && `Values only ${word}: ${listed([...left].map(named), 5)}.`;
  const command = `benchlog compare ${sides.map(({ name }) => forShell(short(name))).join(" ")}`;
  const size = (row) => Math.abs(Math.log(row.ratio ?? 1));
  return {
    sides: sides.map(({ runs }) => ({ ...runs[0], runs: runs.length })),
    tally: "Values only",
    notice: ["This site has no verdicts for this pair. To get them, run ", el("code", command)],
    rows: rows.sort((a, b) => size(b) - size(a)),
    remarks: [only("before", old), only("after", now)].filter(Boolean),
    why: [],
  };
}

function forShell(word) {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The `ok` runs of a ref, a tag, a run number, a commit or a run's id, and the name that the site has for them. */
async function namedSide(typed) {
  const name = new Map((await load("named")).commits).get(typed) ?? typed;
  const [, mark, number] = name.match(/^(#|run )?([0-9]+)$/i) ?? [];
  const beginning = (start) => runsBeginning(start, (run) => run.commit.toLowerCase().startsWith(start.toLowerCase()));
  const [single, numbered] = await Promise.all([runWithId(name), number ? runsNumbered(number) : []]);
  const isHash = name && !mark && !(numbered.length && name.length < SHORTEST_HASH);
  const begun = isHash && single?.id !== name ? await beginning(name) : [];
  const exact = begun.filter((run) => run.commit === name);
  const found = [...numbered, ...(exact.length ? exact : begun)];
  const commits = [...new Set(found.map((run) => run.commit))];
  if (single?.id === name || (single && !found.length)) return { runs: [single].filter(isOk), name: single.id };
  if (!found.length) throw new Refusal(`this site has no run of the commit, ref or run "${typed}".`);
  if (commits.length > 1) {
    throw new Refusal(`"${typed}" can mean several commits; give more of the hash, or # before a run's number.`);
  }
  const isPart = numbered.length > 0 && (!commits[0] || (await beginning(commits[0])).length > numbered.length);
  const ok = (numbered.length ? numbered : found).filter((run) => run.figures.length && isOk(run));
  const clean = ok.filter((run) => !run.dirty);
  return { runs: clean.length ? clean : ok, name: isPart ? `#${number}` : commits[0] };
}

function nameOf(series, parts) {
  return JSON.stringify([series.unit, series.benchmark, series.metric, series.device, series.machine].slice(0, parts));
}

function valuesBySeries(runs) {
  const figures = runs.flatMap(({ benchmark, device, machine, figures }) =>
    figures.map(([metric, value, unit]) => ({ benchmark, metric, device, machine, value, unit })),
  );
  return new Set(
    [...Map.groupBy(figures, (figure) => nameOf(figure)).values()].map((own) => {
      const values = own.map((each) => each.value).sort((a, b) => a - b);
      const [low, high] = [values[(values.length - 1) >> 1], values[values.length >> 1]];
      return { ...own[0], value: low > 0 ? Math.sqrt(low * high) : (low + high) / 2 };
    }),
  );
}

/** Takes the pairs out of both sets, and gives a row for each. */
function matched(old, now) {
  return SHARED_PARTS.flatMap((parts) => {
    const [olds, nows] = [old, now].map((side) => Map.groupBy(side, (each) => nameOf(each, parts)));
    const pairs = [...olds].filter(([name, own]) => own.length === 1 && nows.get(name)?.length === 1);
    return pairs.map(([name, [a]]) => {
      const [b] = nows.get(name);
      old.delete(a);
      now.delete(b);
      return {
        ...b,
        before: a.value,
        after: b.value,
        ratio: Math.min(a.value, b.value) > 0 ? b.value / a.value : null,
      };
    });
  });
}
