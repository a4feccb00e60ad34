// Gets one run, or a page of a search, from the server or from a static site.

import { runWithId, searchSite } from "./catalogue.js";
import { load, nullIfRefused, Refusal, site } from "./data.js";

export const RUNS_EACH_PAGE = 100;

export function searchRuns(words, page, sort) {
  return site ? searchSite(words, page, sort, RUNS_EACH_PAGE) : load("search", words, String(page), sort);
}

/** The id may be cut short. A site has the values of every run, and the details of the recent ones. */
export async function loadRun(id) {
  if (!site) return load("run", id);
  const listed = await runWithId(id);
  if (!listed) throw new Refusal(`no one run has the id "${id}"; it may have been pruned, or be in another store.`);
  const whole = listed.has_details && (await load("run", listed.id).catch(nullIfRefused));
  if (whole) return whole;
  const metrics = listed.figures.map(([name, value, unit]) => ({ name, value, unit, warmup_cost: null }));
  const empty = { samples: [], curves: [], kernel_tables: [], inspections: [], profiles: [], versions: {} };
  return { ...listed, ...empty, metrics, previous: await previousOf(listed), lacks_details: listed.has_details };
}

async function previousOf({ id, ref, benchmark, status }) {
  const page = status === "ok" && (await load("benchmark", ref, benchmark).catch(nullIfRefused));
  const lines = (page?.charts ?? []).flatMap((chart) => chart.lines);
  const ids = lines.map((line) => line.points.filter((point) => point.status === "ok").map((point) => point.id));
  const own = ids.find((each) => each.includes(id));
  return own?.[own.indexOf(id) - 1] ?? null;
}
