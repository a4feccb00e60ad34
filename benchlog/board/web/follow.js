// Keeps a run that is under way up to date, by asking only for what is new.

import { load } from "./data.js";

const MOST_KEPT = 10_000; // Points of one track, past which the server thins it anew.

/** Changes `run` in place. Resolves to "whole" if it was loaded anew, "grown", or null if nothing happened. */
export async function catchUp(run) {
  if (run.status !== "running" || !run.edition) return null;
  const counts = () => [...run.samples, { count: 0 }, ...run.curves].map((track) => track.count).join();
  const before = counts();
  const news = await load("news", run.id, run.edition, before);
  const isLong = [...run.samples, ...run.curves].some((track) => track.x.length > MOST_KEPT);
  if (news.is_outdated || news.status !== run.status || isLong) {
    Object.assign(run, await load("run", run.id));
    return "whole";
  }
  run.metrics = news.metrics;
  for (const kind of ["samples", "curves"]) {
    run[kind] = news[kind].map((added, index) => (run[kind][index] ? extended(run[kind][index], added) : added));
  }
  return counts() === before ? null : "grown";
}

function extended(track, added) {
  const levels = (track.levels || added.levels) && [...(track.levels ?? track.y), ...(added.levels ?? added.y)];
  return { ...added, x: [...track.x, ...added.x], y: [...track.y, ...added.y], levels };
}
