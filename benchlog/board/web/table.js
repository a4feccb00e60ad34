// Tables, which sort where a column says by what. On a phone they scroll sideways, or else wrap each row.

import { remember, setting } from "./address.js";
import { el, fill } from "./dom.js";

/**
 * A column is `{ title, cell(row), isNumber, order(row) }`. One that is empty in every row is left out.
 * In a table that `wraps` there is no header on a phone, so a column that `needsTitle` shows it in each cell.
 * The URL has the reader's order under `sortSetting`: the column's title, with a minus if it descends.
 * With `onSort` the rows are one page of many: they come sorted, and it is called to fetch them in a new order.
 */
export function table(
  allColumns,
  rows,
  { sortedBy = null, onRow = () => {}, wraps = false, sortSetting = "sort", onSort = null } = {},
) {
  const columns = allColumns.filter((column) => rows.some((row) => column.cell(row)));
  const classOf = (column) => (column.isNumber ? "number" : (column.kind ?? ""));
  const lines = new Map(
    rows.map((row) => [
      row,
      el(
        "tr",
        columns.map((c) => el(`td.${classOf(c)}`, { "data-title": c.needsTitle && c.title }, c.cell(row) || null)),
      ),
    ]),
  );
  for (const [row, line] of lines) onRow(line, row);
  const body = el("tbody", [...lines.values()]);
  const heads = columns.map((column, index) => {
    const title = column.order
      ? el("button", { type: "button", onclick: () => toggle(index) }, column.title)
      : column.title;
    return el(`th.${classOf(column)}`, { scope: "col" }, title);
  });

  const element = el(`table.${wraps ? "wraps" : ""}`, el("thead", el("tr", heads)), body);

  function toggle(index) {
    const now = heads[index].getAttribute("aria-sort");
    const descends = now ? now === "ascending" : Boolean(columns[index].isNumber);
    remember({ [sortSetting]: `${descends ? "-" : ""}${columns[index].title}` });
    sort(columns[index].title, descends);
    onSort?.();
  }

  function sort(title, descends) {
    const index = columns.findIndex((column) => column.title === title && column.order);
    if (index < 0) return;
    const { order } = columns[index];
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
    if (onSort) return;
    const isBlank = (row) => [null, undefined, Number.NaN].includes(order(row));
    const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : (a > b) - (a < b));
    const ordered = rows
      .filter((row) => !isBlank(row))
      .sort((a, b) => compare(order(a), order(b)) * (descends ? -1 : 1));
    fill(
      body,
      [...ordered, ...rows.filter(isBlank)].map((row) => lines.get(row)),
    );
  }

  sort(sortedBy, true);
  const chosen = setting(sortSetting) ?? "";
  sort(chosen.replace(/^-/, ""), chosen.startsWith("-"));
  return el("div.scrolls", { tabindex: 0 }, element);
}
