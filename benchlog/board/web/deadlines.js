// Counts down to the deadlines in benchlog.yaml, by the reader's clock, so that a static site stays right.

import { el } from "./dom.js";
import { counted, when } from "./format.js";

export function deadlines(board) {
  const cards = board.deadlines.map(([title, time]) => {
    const left = time - Date.now() / 1000;
    const [days, hours] = [Math.floor(Math.abs(left) / 86400), Math.floor((Math.abs(left) % 86400) / 3600)];
    const span = days >= 2 ? counted(days, "day") : counted(24 * days + hours, "hour");
    return el(
      "div.panel",
      el("strong", left < 0 ? `${span} ago` : `${span} left`),
      el("span.quiet", `${title} · ${when(time).slice(0, 10)}`),
    );
  });
  return cards.length > 0 && el("div.deadlines", cards);
}
