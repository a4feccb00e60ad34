// What tells the runs of a sweep apart: their knobs, their names and their colours, and what each achieved.

import { remember, setting } from "./address.js";
import { el } from "./dom.js";
import { amount, duration, short, whole } from "./format.js";
import { runName, titleOf } from "./parts.js";
import { LINE_COLOURS, lineStyle, stored } from "./theme.js";

const MOST_COLOURED = 500;
export const USUAL_KNOBS = 8;
const OF_CURVE = { last: 2, lowest: 3, highest: 4 }; // Where a listed curve has each figure.
const BEST = { lower: "lowest", higher: "highest" };
let colours = null;

/** The names of the knobs that do not have one value in all the runs. */
export function differingKnobs(runs) {
  const names = new Set(runs.flatMap((run) => Object.keys(run.knobs)));
  const differs = (name) => !name.startsWith("not_finite.") && new Set(runs.map((run) => knobOf(run, name))).size > 1;
  return [...names].filter(differs).sort();
}

export function knobOf(run, name) {
  return Object.hasOwn(run.knobs, name) ? run.knobs[name] : null;
}

/** A number where it is one, so that 0.01 equals 1e-2. */
export function knobValue(text) {
  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text));
  return isNumber ? Number(text) : text.toLowerCase();
}

/** Whether the knob is a number wherever it is set. */
export function isNumeric(runs, name) {
  return runs.every((run) => Number.isFinite(Number(knobOf(run, name) ?? 0)));
}

/** Each run's name by its id: the knobs that differ, and more only where those do not tell it from the others. */
export function namesOf(runs) {
  const knobs = differingKnobs(runs).slice(0, USUAL_KNOBS);
  const hasTitles = new Set(runs.map((run) => run.benchmark)).size > 1;
  const byKnobs = (run) => {
    const own = knobs.filter((name) => knobOf(run, name) !== null).map((name) => `${name}=${run.knobs[name]}`);
    if (!own.length) return runName(run);
    if (!hasTitles) return own.join(" ");
    const title = titleOf(run.benchmark);
    const inTitle = title.split(/[[,\]]/); // A variant's name has its knobs.
    return [title, own.filter((knob) => !inTitle.includes(knob)).join(" ")].filter(Boolean).join(", ");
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

/**
 * What listed runs can be sorted and plotted by, the likeliest to matter first. Each is `{ title, unit, rank, of(run),
 * text(value) }`, and `of` may give null. Where there is not room for all, those of a low `rank` get a column.
 */
export function resultsOf(runs) {
  const [curves, metrics] = [curveResults(runs), metricResults(runs)];
  return [
    ...metrics.filter((each) => each.rank === 0),
    ...curves.filter((each) => each.hasBest),
    ...metrics.filter((each) => each.rank > 0),
    ...curves.filter((each) => !each.hasBest),
    { title: "Duration", unit: "s", rank: 0, of: (run) => run.duration, text: duration },
  ];
}

/** One of each kind, the commonest first. */
function commonest(entries, kindOf) {
  const groups = Map.groupBy(entries, (entry) => JSON.stringify(kindOf(entry)));
  return [...groups.values()].sort((a, b) => b.length - a.length).map(([first]) => first);
}

function curveResults(runs) {
  const curves = commonest(
    runs.flatMap((run) => run.curves),
    ([title, series]) => [title, series],
  );
  return curves.flatMap(([title, series, , , , better]) => {
    const name = curves.filter((each) => each[1] === series).length > 1 ? `${title} ${series}` : series;
    const best = BEST[better];
    const ranks = best ? { last: 1, [best]: 0 } : { last: 3, lowest: 4, highest: 4 };
    return Object.entries(OF_CURVE).map(([figure, at]) => ({
      title: `${name}, ${figure}`,
      hasBest: Boolean(best),
      rank: ranks[figure] ?? Infinity,
      text: amount,
      of(run) {
        const own = run.curves.find((each) => each[0] === title && each[1] === series);
        // A curve with no finite point has no best one.
        return own && (figure === "last" || Number.isFinite(Number(own[at]))) ? Number(own[at]) : null;
      },
    }));
  });
}

/** A metric that is no time and no size is one that the program logged as its result. */
function metricResults(runs) {
  const metrics = commonest(
    runs.flatMap((run) => run.figures),
    ([name, , unit]) => [name, unit],
  );
  return metrics.map(([name, , unit]) => ({
    title: metrics.filter(([other]) => other === name).length > 1 ? `${name} (${unit})` : name,
    unit,
    rank: ["s", "B"].includes(unit) ? 2 : 0,
    of: (run) => run.figures.find(([other, , own]) => other === name && own === unit)?.[1] ?? null,
    text: (value) => amount(value, unit),
  }));
}

/** In the order that `Finder.first_by` gives them on the server. */
export function sortedRuns(runs, sort) {
  const [sign, column] = [sort.startsWith("-") ? -1 : 1, sort.replace(/^-/, "")];
  const valued = runs.map((run) => ({ run, value: sortValue(run, column) }));
  const compare = (a, b) => (typeof a === "string") - (typeof b === "string") || (a > b) - (a < b);
  valued.sort((a, b) => (a.value === null) - (b.value === null) || sign * compare(a.value, b.value));
  return valued.map(({ run }) => run);
}

function sortValue(run, column) {
  const fields = { Status: "status", Duration: "duration", Began: "time" };
  if (column === "Benchmark") return titleOf(run.benchmark).toLowerCase();
  if (Object.hasOwn(fields, column)) return run[fields[column]];
  if (knobOf(run, column) !== null) return knobValue(run.knobs[column]);
  const [, name, figure] = column.match(/^(.*), (last|lowest|highest)$/s) ?? [];
  const metric = run.figures.find(([own, , unit]) => [own, `${own} (${unit})`].includes(column));
  const curve = run.curves.find(([title, series]) => [series, `${title} ${series}`].includes(name));
  const value = Number(metric?.[1] ?? curve?.[OF_CURVE[figure]]);
  return Number.isFinite(value) ? value : null;
}

// The columns of knobs and results in the list of runs, and the reader's choice among them.

const USUAL_RESULTS = 8;

/** Gives the chosen columns and their picker. `compared` are the runs whose knobs may differ. */
export function sweepColumns(runs, compared, onChange) {
  const sortedBy = setting("sort")?.replace(/^-/, "");
  const knobs = differingKnobs(compared);
  // Sorted by a knob, all the runs of a page can have one value of it.
  if (!knobs.includes(sortedBy) && runs.some((run) => knobOf(run, sortedBy) !== null)) knobs.push(sortedBy);
  const results = resultsOf(runs).filter((result) => runs.some((run) => result.of(run) !== null));
  const all = [...knobs.map((name) => knobColumn(name, runs)), ...results.map(resultColumn)];
  const chosen = new Set(setting("columns")?.split("\n") ?? usualColumns(knobs, results));
  if (sortedBy) chosen.add(sortedBy);
  const columns = all.filter(({ title }) => chosen.has(title));
  const box = ({ title }) => {
    const onchange = (event) => {
      const isSorted = title === sortedBy && !event.target.checked;
      if (event.target.checked) chosen.add(title);
      else chosen.delete(title);
      remember({ columns: [...chosen].join("\n"), ...(isSorted && { sort: null, page: null }) });
      onChange();
    };
    const input = el("input", { type: "checkbox", "aria-label": title, checked: chosen.has(title), onchange });
    return el("label.control", input, title);
  };
  const summary = `Columns: ${whole(columns.length)} of ${whole(all.length)} knobs and results`;
  const picker = all.length > 1 && el("details.columns", el("summary", summary), el("div.controls", all.map(box)));
  return { columns, picker };
}

function usualColumns(knobs, results) {
  const best = results.filter(({ rank }) => rank < Infinity).sort((a, b) => a.rank - b.rank);
  return [...knobs.slice(0, USUAL_KNOBS), ...best.slice(0, USUAL_RESULTS).map(({ title }) => title)];
}

function knobColumn(title, runs) {
  const cell = (run) => knobOf(run, title);
  return { title, isNumber: isNumeric(runs, title), needsTitle: true, cell, order: cell };
}

function resultColumn({ title, of, text }) {
  return { title, isNumber: true, needsTitle: true, cell: (run) => of(run) !== null && text(of(run)), order: of };
}
