// Keeps runs that are under way up to date, by asking only for what is new.

import { load } from "./data.js";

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
