// Sorting and filtering for every table. Cells are only ever read and written as text.
"use strict";

const FILTER_FROM_ROWS = 7;
const SCALES = {
  ns: 1e-9, "µs": 1e-6, ms: 1e-3, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30,
  k: 1e3, M: 1e6, G: 1e9, T: 1e12,
};
const collator = new Intl.Collator("en", { numeric: true });

// Older commits' rows are lines of tab-separated cells: a case's number, a class, the values.
function unpack(table) {
  for (const line of table.dataset.rows.split("\n")) {
    const [number, mark, ...values] = line.split("\t");
    const [benchmark, page, params] = CASES[number];
    const row = table.tBodies[0].insertRow();
    row.className = mark;
    const link = Object.assign(document.createElement("a"), { href: page, textContent: benchmark });
    row.insertCell().append(link);
    row.insertCell().textContent = params;
    for (const textContent of values) Object.assign(row.insertCell(), { className: "n", textContent });
  }
}

// A dotted name has no spaces, and would push the numbers off a narrow screen.
function breakAtDots(link) {
  const parts = link.textContent.split(/(?<=\.)/);
  link.replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
}

function numberIn(text) {
  const [digits, unit] = text.replaceAll(",", "").replace("∞", "Infinity").split(" ");
  return parseFloat(digits) * (Object.hasOwn(SCALES, unit) ? SCALES[unit] : 1);
}

function sortBy(table, heading) {
  const numeric = heading.classList.contains("number");
  const was = heading.getAttribute("aria-sort");
  const sign = was === "ascending" || (numeric && !was) ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, key: numeric ? numberIn(text) : text };
  });
  // Cells with no number go last, whichever way the rest run.
  keyed.sort((a, b) =>
    numeric
      ? isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) || 0
      : sign * collator.compare(a.key, b.key));
  for (const { row } of keyed) table.tBodies[0].append(row);
}

function addFilter(table) {
  const rows = [...table.tBodies[0].rows];
  const input = Object.assign(document.createElement("input"), {
    type: "search", placeholder: "Filter by words", ariaLabel: "Filter the table",
  });
  const count = Object.assign(document.createElement("output"), { className: "quiet" });
  const update = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [row.className, ...[...row.cells].map((cell) => cell.textContent)].join(" ");
      row.hidden = !words.every((word) => text.toLowerCase().includes(word));
    }
    count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  };
  input.addEventListener("input", update);
  count.value = `${rows.length} rows`;
  const bar = Object.assign(document.createElement("div"), { className: "filter" });
  bar.append(input, count);
  table.parentNode.before(bar);
}

for (const table of document.querySelectorAll("table")) {
  if (table.dataset.rows) unpack(table);
  table.querySelectorAll("td a").forEach(breakAtDots);
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.textContent = heading.textContent.trim();
    heading.replaceChildren(button);
    heading.addEventListener("click", () => sortBy(table, heading));
  }
  if (table.tBodies[0].rows.length >= FILTER_FROM_ROWS) addFilter(table);
}
