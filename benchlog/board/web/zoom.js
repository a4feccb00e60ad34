// The part of a chart that a reader has zoomed to, which the URL holds, and the finer points for that part.

import { remember, setting } from "./address.js";
import { load, nullIfRefused, site } from "./data.js";

const MOST_REMEMBERED = 200;
const finerTracks = new Map();

/** Gives `{ x, y }`, each the two ends of an axis or else null. */
export function zoomOf(chart) {
  const ends = (setting(`zoom.${chart}`) ?? "").split("_").map(Number.parseFloat);
  const pair = (at) => (Number.isFinite(ends[at]) && Number.isFinite(ends[at + 1]) ? ends.slice(at, at + 2) : null);
  return { x: pair(0), y: pair(2) };
}

export function setZoom(chart, { x = null, y = null } = {}) {
  const ends = [...(x ?? ["", ""]), ...(y ?? [])].map((end) => end && Number(end.toPrecision(10)));
  remember({ [`zoom.${chart}`]: x || y ? ends.join("_") : null });
}

/** The track with as many points between two ends as can be drawn. `axis` is "step" or "time". */
export async function zoomedTrack(run, track, axis, ends) {
  if (!ends || !track.levels) return track;
  const names = [run.id, track.title ?? track.name, track.series ?? "", track.chart ?? "samples"];
  const last = (axis === "time" ? track.seconds : track.x).at(-1);
  const key = JSON.stringify([names, axis, site || ends, ends[1] >= last && track.count]);
  if (finerTracks.size > MOST_REMEMBERED) finerTracks.clear();
  if (!finerTracks.has(key)) {
    const asked = site ? load("finer", ...names) : load("zoomed", ...names, axis, ...ends.map(String));
    const found = await asked.catch(nullIfRefused);
    if (!found) return track;
    finerTracks.set(key, found);
  }
  return site ? partBetween(finerTracks.get(key), axis, ends) : finerTracks.get(key);
}

function partBetween(track, axis, [low, high]) {
  const places = axis === "time" ? track.seconds : track.x;
  const first = Math.max(places.findIndex((place) => place >= low) - 1, 0);
  const end = places.findLastIndex((place) => place <= high) + 2;
  const [x, y, seconds, levels] = [track.x, track.y, track.seconds, track.levels].map((own) => own?.slice(first, end));
  return { ...track, x, y, seconds, levels };
}
