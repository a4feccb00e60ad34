// Says how up to date the board is with InfluxDB.

import { fill } from "./dom.js";
import { ago } from "./format.js";

const STALE_SECONDS = 15;

/** `freshness` is null for a board that does not pull. */
export function showFreshness(freshness) {
  const [note, banner] = ["freshness", "stale"].map((id) => document.getElementById(id));
  const { seconds = null, is_catching_up: isCatchingUp, problem = "" } = freshness ?? {};
  const age = seconds < 60 ? `${Math.round(seconds)} s ago` : ago(Date.now() / 1000 - seconds);
  const last = seconds === null ? "InfluxDB has not answered yet" : `InfluxDB last answered ${age}`;
  const isStale = Boolean(problem) || seconds > STALE_SECONDS;
  fill(
    note,
    freshness &&
      (isStale || seconds === null ? last : isCatchingUp ? "Pulling earlier runs…" : `Up to date as of ${age}`),
  );
  fill(banner, `This page may be out of date. ${problem || `${last}.`} The board keeps trying.`).hidden = !isStale;
}
