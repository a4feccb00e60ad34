// Counts down to the deadlines in benchlog.yaml, by the reader's clock, so that a static site stays right.

import { el } from "./dom.js";
import { counted } from "./format.js";

export function deadlines(board) {
  const cards = board.deadlines.map(([title, time, day]) => {
    const left = time - Date.now() / 1000;
    const minutes = Math.floor(Math.abs(left) / 60);
    const [size, unit] = minutes >= 2 * 1440 ? [1440, "day"] : minutes >= 2 * 60 ? [60, "hour"] : [1, "minute"];
    const span = minutes ? counted(Math.floor(minutes / size), unit) : "under a minute";
    return el(
      "div.panel",
      el("strong", left < 0 ? `${span} ago` : `${span} left`),
      el("span.quiet", `${title} · ${day}`),
    );
  });
  return cards.length > 0 && el("div.deadlines", cards);
}
