// What people are shown for a benchmark: its title from benchlog.yaml, or else its name.

import { link } from "./address.js";
import { el } from "./dom.js";

let titles = new Map();

export function setTitles(pairs) {
  titles = new Map(pairs);
}

export function titleOf(name) {
  return titles.get(name) ?? name;
}

export function benchmarkLink(name, ref) {
  return el("a.name", { href: link("benchmark", { name, ref }), title: titles.has(name) && name }, titleOf(name));
}
