// The rows of a comparison as a file. Text is kept from spreadsheets and Markdown as reports/text.py keeps it.

import { el } from "lookback/dom.js";

const HEADER = ["benchmark", "params", "unit", "before", "after", "change", "noise", "verdict"];
const NUMERIC = ["before", "after", "change", "noise"];
const DIGITS = 6; // of figures that are worked out here

export function exportButtons(name, rows) {
  const button = (label, ending, write) => {
    const onclick = () => {
      const file = new Blob([write(rows.map(cellsOf))], { type: "text/plain;charset=utf-8" });
      const href = URL.createObjectURL(file);
      el("a", { href, download: `${name}.${ending}` }).click();
      URL.revokeObjectURL(href);
    };
    return el("button.link", { onclick }, label);
  };
  return [button("Export as CSV", "csv", csv), button("Export as Markdown", "md", markdownTable)];
}

export function csvCell(text) {
  const risky = /^\s*[=+\-@]/.test(text) && !/^[+-]?\d+(\.\d*)?([eE][+-]?\d+)?$/.test(text);
  return risky ? `'${text}` : text;
}

export function markdown(text) {
  return text
    .replace(/[\\`*[\]|~!#$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])/g, "\\$&")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replace(/@|:\/\/|(?<=www)\.|\\#(?=\d)/g, "$&<!---->");
}

function cellsOf({ series: { case: one }, before, after, change, noise, outcome, why }) {
  const derived = (value) => (Number.isFinite(value) ? Number(value.toPrecision(DIGITS)) : null);
  const numbers = [before?.value, after?.value, derived(change), derived(noise)];
  const params = one.values.length ? one.key : "";
  return [one.row, params, one.unit, ...numbers.map((n) => `${n ?? ""}`), why || outcome];
}

function csv(rows) {
  const quoted = (text) => (/[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return [HEADER, ...rows].map((row) => `${row.map(csvCell).map(quoted).join(",")}\n`).join("");
}

function markdownTable(rows) {
  const rule = HEADER.map((name) => (NUMERIC.includes(name) ? "--:" : "---"));
  const lines = [HEADER, rule, ...rows.map((row) => row.map(markdown))];
  return lines.map((line) => `| ${line.join(" | ")} |\n`).join("");
}
