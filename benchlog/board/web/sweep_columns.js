// The columns of knobs and results in the list of runs, and the reader's choice among them.

import { remember, setting } from "./address.js";
import { el } from "./dom.js";
import { whole } from "./format.js";
import { differingKnobs, isNumeric, knobOf, resultsOf, USUAL_KNOBS } from "./sweep.js";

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
