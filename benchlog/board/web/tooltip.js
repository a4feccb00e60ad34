// A chart's hover. It holds links, so it waits for the pointer to reach it, and a click, a tap or a key pins it.

import { el, fill } from "./dom.js";

const LINGER_MS = 350;

export class Tooltip {
  #box = el("div.tooltip", { role: "status", hidden: true });
  #ring = el("div.ring", { hidden: true });
  #at = null;
  #isPinned = false;
  #timer = 0;

  constructor(frame, chart, traces) {
    Object.assign(this, { frame, chart, traces });
    frame.append(this.#ring, this.#box);
    frame.addEventListener("keydown", (event) => this.#onKey(event));
    frame.addEventListener("focusout", (event) => frame.contains(event.relatedTarget) || this.#hide());
    this.#box.addEventListener("pointerenter", () => clearTimeout(this.#timer));
    this.#box.addEventListener("pointerleave", () => this.#hideSoon());
  }

  /** Once the chart has been drawn. */
  listen() {
    this.chart.listen({
      onHover: (number, index) => this.#isPinned || this.#show(number, index),
      onLeave: () => this.#box.matches(":hover") || this.#hideSoon(),
      onClick: (number, index) => {
        this.frame.focus({ preventScroll: true });
        this.#isPinned = !this.#isPinned || index !== this.#at?.index;
        this.#show(number, index);
      },
    });
  }

  #onKey(event) {
    const readable = this.traces().flatMap((trace, number) => (trace.tell && trace.x.length ? [number] : []));
    if (event.key === "Escape") this.#hide();
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity, ArrowUp: 0, ArrowDown: 0 }[event.key];
    if (move === undefined || !readable.length || (move === 0 && !this.#at)) return;
    event.preventDefault();
    const turn = { ArrowUp: -1, ArrowDown: 1 }[event.key] ?? 0;
    const number = readable.at((Math.max(readable.indexOf(this.#at?.number), 0) + turn) % readable.length);
    const last = this.traces()[number].x.length - 1;
    this.#isPinned = true;
    this.#show(number, Math.min(Math.max((this.#at?.index ?? last + 1) + move, 0), last));
  }

  #show(number, index) {
    clearTimeout(this.#timer);
    this.#at = { number, index };
    const trace = this.traces()[number];
    const [x, y] = this.chart.position(trace, index);
    fill(this.#box, trace.tell(index));
    this.#box.hidden = this.#ring.hidden = false;
    const left = Math.max(Math.min(x - this.#box.offsetWidth / 2, this.frame.clientWidth - this.#box.offsetWidth), 0);
    Object.assign(this.#ring.style, { left: `${x}px`, top: `${y}px` });
    Object.assign(this.#box.style, { left: `${left}px`, top: `${y + 9}px` });
  }

  #hideSoon() {
    clearTimeout(this.#timer);
    if (!this.#isPinned) this.#timer = setTimeout(() => this.#hide(), LINGER_MS);
  }

  #hide() {
    this.#box.hidden = this.#ring.hidden = true;
    this.#isPinned = false;
    this.#at = null;
  }
}
