// What tells the runs of a sweep apart: their knobs, their names and their colours, and what each achieved.

import { amount, duration, short } from "./format.js";
import { runName } from "./parts.js";
import { LINE_COLOURS, lineStyle, stored } from "./theme.js";
import { titleOf } from "./titles.js";

const [MOST_KNOBS, MOST_CURVES, MOST_COLOURED] = [8, 4, 500];
let colours = null;

/** The names of the knobs that do not have one value in all the runs. */
export function differingKnobs(runs) {
  const names = new Set(runs.flatMap((run) => Object.keys(run.knobs)));
  const differs = (name) => !name.startsWith("not_finite.") && new Set(runs.map((run) => knobOf(run, name))).size > 1;
  return [...names].filter(differs).sort().slice(0, MOST_KNOBS);
}

export function knobOf(run, name) {
  return Object.hasOwn(run.knobs, name) ? run.knobs[name] : null;
}

/** Whether the knob is a number wherever it is set. */
export function isNumeric(runs, name) {
  return runs.every((run) => Number.isFinite(Number(knobOf(run, name) ?? 0)));
}

/** Each run's name by its id: the knobs that differ, and more only where those do not tell it from the others. */
export function namesOf(runs) {
  const knobs = differingKnobs(runs);
  const hasTitles = new Set(runs.map((run) => run.benchmark)).size > 1;
  const byKnobs = (run) => {
    const own = knobs.filter((name) => knobOf(run, name) !== null).map((name) => `${name}=${run.knobs[name]}`);
    return own.length ? `${hasTitles ? `${titleOf(run.benchmark)}, ` : ""}${own.join(" ")}` : runName(run);
  };
  const isTaken = (run) => runs.some((other) => other !== run && byKnobs(other) === byKnobs(run));
  return new Map(runs.map((run) => [run.id, `${byKnobs(run)}${isTaken(run) ? ` (${short(run.id)})` : ""}`]));
}

/** A run gets a colour when it is first drawn, one that none of the `others` has, and keeps it in this browser. */
export function styleOf(run, others) {
  colours ??= new Map(readColours());
  if (!colours.has(run.id)) {
    const taken = new Set(others.map((other) => colours.get(other.id) % LINE_COLOURS));
    const next = ([...colours.values()].at(-1) ?? -1) + 1;
    const free = Array.from({ length: LINE_COLOURS }, (_, step) => next + step).find(
      (each) => !taken.has(each % LINE_COLOURS),
    );
    colours.set(run.id, free ?? next);
    stored("colours", JSON.stringify([...colours].slice(-MOST_COLOURED)));
  }
  return lineStyle(colours.get(run.id));
}

function readColours() {
  try {
    return JSON.parse(stored("colours") ?? "[]").filter(([, number]) => Number.isInteger(number));
  } catch {
    return [];
  }
}

/** What listed runs can be sorted and plotted by. Each is `{ title, of(run), text(value) }`, and `of` may give null. */
export function curveResults(runs) {
  const counts = Map.groupBy(
    runs.flatMap((run) => run.curves),
    ([title, series]) => JSON.stringify([title, series]),
  );
  const curves = [...counts.values()]
    .sort((a, b) => b.length - a.length)
    .slice(0, MOST_CURVES)
    .map(([first]) => first);
  return curves.flatMap(([title, series, , , , better]) => {
    const name = curves.filter((each) => each[1] === series).length > 1 ? `${title} ${series}` : series;
    const figure = (at) => (run) => {
      const own = run.curves.find((each) => each[0] === title && each[1] === series);
      // A curve with no finite point has no best one.
      return own && (at === 2 || Number.isFinite(Number(own[at]))) ? Number(own[at]) : null;
    };
    return [
      { title: `${name}, last`, of: figure(2), text: amount },
      better !== "higher" && { title: `${name}, lowest`, of: figure(3), text: amount },
      better !== "lower" && { title: `${name}, highest`, of: figure(4), text: amount },
    ].filter(Boolean);
  });
}

export function metricResults(runs) {
  const units = new Map(runs.flatMap((run) => run.figures.map(([name, , unit]) => [name, unit])));
  return [...units].map(([title, unit]) => ({
    title,
    unit,
    of: (run) => run.figures.find(([name, , own]) => name === title && own === unit)?.[1] ?? null,
    text: (value) => amount(value, unit),
  }));
}

export const DURATION = { title: "Duration", unit: "s", of: (run) => run.duration, text: duration };
