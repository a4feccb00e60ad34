// Gets one run, or a page of a search, from the server or from a static site, and follows live runs.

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

// Keeps runs that are under way up to date, by asking only for what is new.

const MOST_KEPT = 10_000; // Points of one track, past which the server thins it anew.

/** Changes the runs in place. Resolves to "whole" if one was loaded anew, "grown", or null if nothing happened. */
export async function catchUp(runs) {
  const live = runs.filter((run) => run.status === "running" && run.edition);
  if (!live.length) return null;
  const news = await load("all_news", JSON.stringify(live.map((run) => [run.id, run.edition, countsOf(run)])));
  const outcomes = await Promise.all(live.map((run, index) => addNews(run, news.runs[index])));
  return ["whole", "grown"].find((outcome) => outcomes.includes(outcome)) ?? null;
}

function countsOf(run) {
  return [...run.samples, { count: 0 }, ...run.curves].map((track) => track.count).join();
}

async function addNews(run, news) {
  const before = countsOf(run);
  const isLong = [...run.samples, ...run.curves].some((track) => track.x.length > MOST_KEPT);
  if (news.is_outdated || news.status !== run.status || String(news.attached) !== String(run.attached) || isLong) {
    Object.assign(run, await load("run", run.id));
    return "whole";
  }
  const hasNewFigures = JSON.stringify(run.metrics) !== JSON.stringify(news.metrics);
  run.metrics = news.metrics;
  for (const kind of ["samples", "curves"]) {
    run[kind] = news[kind].map((added, index) => (run[kind][index] ? extended(run[kind][index], added) : added));
  }
  return countsOf(run) !== before || hasNewFigures ? "grown" : null;
}

function extended(track, added) {
  const levels = (track.levels || added.levels) && [...(track.levels ?? track.y), ...(added.levels ?? added.y)];
  return {
    ...added,
    x: [...track.x, ...added.x],
    y: [...track.y, ...added.y],
    levels,
    seconds: added.seconds && [...track.seconds, ...added.seconds],
  };
}
