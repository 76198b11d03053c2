// Tables. A column has a `key`, a `heading`, a line of `help`, and functions of a row: `cell` gives
// its content and `order` what it sorts by. A column is `numeric`, `wide` (a line to itself on a
// phone) or neither, and is left out if it is `optional` and no row has anything to sort by.

import { get, set, view } from "lookback/address.js";
import { moreButton } from "lookback/controls.js";
import { el } from "lookback/dom.js";

const PAGE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });

/** A table that sorts, and grows a page at a time. `name` sets its part of the address apart. */
export function sortedTable(allColumns, rows, { name = "", initial = "", ...options } = {}) {
  if (!rows.length) return el("p.empty", "Nothing matches.");
  const [sortKey, rowsKey] = ["sort", "rows"].map((key) => (name ? `${name}.${key}` : key));
  const columns = used(allColumns, rows);
  const body = view([sortKey, rowsKey, ...(options.keys ?? [])], () => {
    const sort = get(sortKey) || initial;
    const descending = sort.startsWith("-");
    const by = columns.find((column) => column.key === sort.replace(/^-/, ""));
    const heading = (column) => {
      const next = (column === by ? !descending : column.numeric) ? `-${column.key}` : column.key;
      const button = el(
        "button",
        { id: `${sortKey}-${column.key}`, onclick: () => set({ [sortKey]: next }) },
        column.heading,
      );
      return headingCell(
        column,
        button,
        column === by && (descending ? "descending" : "ascending"),
      );
    };
    const sorted = by ? sortRows(rows, by, descending) : rows;
    const shown = Math.max(
      Number(get(rowsKey)) || PAGE_ROWS,
      sorted.findIndex(options.mustShow ?? (() => false)) + 1,
    );
    return [
      table(columns, sorted.slice(0, shown), { heading, ...options }),
      moreButton(rowsKey, shown, rows.length, PAGE_ROWS),
    ];
  });
  return [glossary(columns), body];
}

/** `mark` gives a row's class, and `detail` what to show under it, if anything. */
export function table(allColumns, rows, { heading = headingCell, mark, detail } = {}) {
  const columns = heading === headingCell ? used(allColumns, rows) : allColumns;
  const line = (row) => {
    const cells = columns.map((column) =>
      el(`td.${style(column)}`, { "data-heading": column.heading }, column.cell(row)),
    );
    const more = detail?.(row);
    return [
      el(`tr.${mark?.(row) || ""}`, cells),
      more && el("tr.detail", el("td", { colspan: columns.length }, more)),
    ];
  };
  return el(
    `table.${heading === headingCell ? "plain" : "sorted"}`,
    el(
      "thead",
      el(
        "tr",
        columns.map((column) => heading(column)),
      ),
    ),
    el("tbody", rows.map(line)),
  );
}

export function glossary(columns) {
  const terms = columns.map((column) => [el("dt", column.heading), el("dd", column.help)]);
  return el("details.glossary", el("summary", "What the columns mean"), el("dl", terms));
}

function headingCell(column, content = column.heading, sort = false) {
  return el(
    `th.${style(column)}`,
    { scope: "col", title: column.help, "aria-sort": sort },
    content,
  );
}

function style(column) {
  return column.numeric ? "number" : column.wide ? "wide" : "";
}

function used(columns, rows) {
  return columns.filter(
    (column) => column && (!column.optional || rows.some((row) => !isBlank(column.order(row)))),
  );
}

function sortRows(rows, column, descending) {
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : (a > b) - (a < b));
  // Blanks go last, whichever way the rest run.
  return rows
    .map((row) => ({ row, key: column.order(row) }))
    .sort(
      (a, b) =>
        isBlank(a.key) - isBlank(b.key) ||
        (descending ? -1 : 1) * compare(a.key ?? "", b.key ?? ""),
    )
    .map(({ row }) => row);
}

function isBlank(value) {
  return value == null || value === "" || Number.isNaN(value);
}
