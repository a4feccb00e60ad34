// Tables, which scroll sideways on a phone, and sort where a column says by what.

import { el, fill } from "./dom.js";

/** A column is `{ title, cell(row), isNumber, order(row) }`. One that is empty in every row is left out. */
export function table(allColumns, rows, { sortedBy = null, onRow = () => {} } = {}) {
  const columns = allColumns.filter((column) => rows.some((row) => column.cell(row)));
  const classOf = (column) => (column.isNumber ? "number" : (column.kind ?? ""));
  const lines = new Map(
    rows.map((row) => [
      row,
      el(
        "tr",
        columns.map((c) => el(`td.${classOf(c)}`, c.cell(row))),
      ),
    ]),
  );
  for (const [row, line] of lines) onRow(line, row);
  const body = el("tbody", [...lines.values()]);
  const heads = columns.map((column, index) => {
    const title = column.order
      ? el("button", { type: "button", onclick: () => sort(index) }, column.title)
      : column.title;
    return el(`th.${classOf(column)}`, { scope: "col" }, title);
  });

  function sort(index) {
    const { order, isNumber } = columns[index];
    const now = heads[index].getAttribute("aria-sort");
    const descends = now ? now === "ascending" : isNumber;
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
    const compare = (a, b) => (isNumber ? order(a) - order(b) : order(a).localeCompare(order(b)));
    fill(
      body,
      [...rows].sort((a, b) => (descends ? compare(b, a) : compare(a, b))).map((row) => lines.get(row)),
    );
  }

  const first = columns.findIndex((column) => column.title === sortedBy);
  if (first >= 0) sort(first);
  return el("div.scrolls", { tabindex: 0 }, el("table", el("thead", el("tr", heads)), body));
}
