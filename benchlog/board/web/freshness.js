// Says how up to date a page is with its server, and the server with InfluxDB.

import { fill } from "./dom.js";
import { ago, capitalized } from "./format.js";

const STALE_SECONDS = 15;
let [lastFreshness, lastOutage] = [null, null];

/** `freshness` is null for a board that does not pull. */
export function showFreshness(freshness) {
  lastFreshness = freshness;
  showBoth();
}

/** `outage` is null once all that the page asks for comes again. */
export function showOutage(outage) {
  lastOutage = outage;
  showBoth();
}

function showBoth() {
  const [note, stale, offline] = ["freshness", "stale", "offline"].map((id) => document.getElementById(id));
  // Without the server, what it last said of InfluxDB no longer holds.
  const freshness = lastOutage ? null : lastFreshness;
  const { seconds = null, is_catching_up: isCatchingUp, problem = "" } = freshness ?? {};
  const age = seconds < 60 ? `${Math.round(seconds)} s ago` : ago(Date.now() / 1000 - seconds);
  const last = seconds === null ? "InfluxDB has not answered yet" : `InfluxDB last answered ${age}`;
  const isStale = Boolean(problem) || seconds > STALE_SECONDS;
  const current = isCatchingUp ? "Pulling earlier runs…" : `Up to date as of ${age}`;
  setText(note, freshness && (isStale || seconds === null ? last : current));
  setText(stale, isStale && `This page may be out of date. ${problem || `${last}.`} The board keeps trying.`);
  setText(
    offline,
    lastOutage &&
      `This page may be out of date, and keeps trying. ${capitalized(lastOutage.message)} ${lastOutage.advice}`,
  );
}

/** A screen reader says a banner again each time that it is filled. */
function setText(element, text) {
  if (element.textContent !== (text || "")) fill(element, text);
  element.hidden = !text && element.matches(".banner");
}
