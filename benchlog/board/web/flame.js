// A flame graph, with the outermost call on top. A click shows one box at full width.

import { remember, setting } from "./address.js";
import { el, fill } from "./dom.js";
import { percent } from "./format.js";

const SAME = 0.1; // A box that moved by less than this share of itself is not coloured.

/** `frames` list each box before those under it. With `isDifference`, each has a `before` and is coloured by it.
 * The URL has the number of the box that was clicked, under the graph's `name`. */
export function flameGraph(frames, isDifference, name) {
  const boxes = laidOut(frames);
  const graph = el("div.flame", { role: "group", "aria-label": "Flame graph" });
  const readout = el("p.quiet.readout", { role: "status" });
  const tell = (box) => fill(readout, words(box, boxes[0], isDifference));

  function draw(top) {
    const isAbove = (box) => box.depth < top.depth && box.left <= top.left && top.left < box.left + box.after;
    const isUnder = (box) => box.depth >= top.depth && box.left >= top.left && box.left < top.left + top.after;
    const shown = boxes.filter((box) => isAbove(box) || isUnder(box));
    const buttons = shown.map((box) => {
      const [left, width] = isAbove(box) ? [0, 1] : [(box.left - top.left) / top.after, box.after / top.after];
      const style = `--left: ${left}; --width: ${Math.min(width, 1)}; --depth: ${box.depth}; --heat: ${heat(box)}`;
      const show = () => tell(box);
      const onclick = () => {
        remember({ [`flame.${name}`]: boxes.indexOf(box) || null });
        draw(box).focus();
      };
      const listeners = { onclick, onpointerenter: show, onfocus: show };
      const classes = [isDifference ? tone(box) : "", box.touched ? "touched" : ""].join(".");
      return el(`button.${classes}`, { type: "button", style, ...listeners }, box.name);
    });
    graph.style.setProperty("--rows", 1 + Math.max(...shown.map((box) => box.depth)));
    fill(graph, buttons);
    tell(top);
    return buttons[shown.indexOf(top)];
  }

  draw(boxes[Number(setting(`flame.${name}`))] ?? boxes[0]);
  const legend = isDifference
    ? "Widths are the later profile's. Orange grew, blue shrank, and the diff touches what is underlined. "
    : "";
  return [graph, readout, el("p.quiet", legend, "Click a box to zoom in, and the top one to zoom out.")];
}

function laidOut(frames) {
  const nextLeft = [0];
  return frames.map((frame) => {
    const left = nextLeft[frame.depth];
    nextLeft[frame.depth] += frame.after;
    nextLeft[frame.depth + 1] = left;
    return { ...frame, left };
  });
}

function heat({ before = 0, after }) {
  return Math.abs(after - before) / (Math.max(after, before) || 1);
}

function tone(box) {
  return heat(box) < SAME ? "" : box.after > box.before ? "grew" : "shrank";
}

function words(box, whole, isDifference) {
  const change = box.before ? percent(box.after / box.before - 1) : "new here";
  const share = `${((100 * box.after) / whole.after).toFixed(1)}% of the profile`;
  return [el("code", box.name), box.place && ` (${box.place})`, `: ${share}`, isDifference && `, ${change}`];
}
