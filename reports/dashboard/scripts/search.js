// Filters by words. A size matches however it is written: 16777216, 2^24, 2²⁴, 16M or 1.6777216e7.

const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";
const SUFFIXES = "kmgt";

/** A test of whether every word of the query is in a text, or in `more`, where sizes are not sought. */
export function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = words.map((word) => [wordTest(word), /^\d/.test(word) ? null : word]);
  return (text, more = "") => {
    if (!tests.length) return true;
    const [lower, rest] = [text.toLowerCase(), more.toLowerCase()];
    return tests.every(([test, word]) => test(lower) || (word && rest.includes(word)));
  };
}

/** A test of a series, by its case, machine, kernels, peers and state today, and any other `text`. */
export function seriesMatcher(query) {
  const matches = matcher(query);
  return (one, text = "") => {
    const state = [
      one.status,
      one.status === "failed" && "failing",
      one.unjudged,
      one.open.length > 0 && "open regression",
      (one.dropped || one.track.retired) && "retired",
      one.loses && "loses",
    ];
    const more = [one.kernels, one.peers, ...state].filter(Boolean).join(" ");
    return matches(`${caseText(one.case)} ${trackText(one.track)} ${text}`, more);
  };
}

function wordTest(typed) {
  const word = typed.replace(/,$/, "");
  const [, name, value] = word.match(/^(.*=)?(.*)$/s);
  const sizes = sizesIn(value);
  if (!sizes.length) return (text) => text.includes(word);
  // 2² must not find 2²⁴, nor 1k find 10240, but 4k may be part of a name and 12e4 of a hash.
  const number = new RegExp(
    `((?<![\\w.])|(?<=\\dx))(${sizes.map(BigInt).join("|")})(\\b|(?=x\\d))`,
    "g",
  );
  const literal = /^\w+$/.test(value) && new RegExp(`(?<![a-z\\d])${value}`, "g");
  const found = (text, pattern) =>
    [...text.matchAll(pattern)].some(({ index }) => text.endsWith(name ?? "", index));
  return (text) => found(text, number) || (literal && found(text, literal));
}

/** The whole numbers that a word may stand for. M may be 2²⁰ or a million. */
function sizesIn(word) {
  const text = word.replace(
    /[⁰¹²³⁴⁵⁶⁷⁸⁹]+/,
    (power) => `^${[...power].map((c) => SUPERSCRIPTS.indexOf(c)).join("")}`,
  );
  const forms = [
    [/^(\d+)(?:\^|\*\*)(\d+)$/, (base, power) => [base ** power]],
    [/^(\d+)<<(\d+)$/, (factor, shift) => [factor * 2 ** shift]],
    [
      /^([\d.]+)([kmgt])(i?)b?$/,
      (factor, suffix, binary) =>
        (binary ? [1024] : [1024, 1000]).map((base) =>
          Math.round(factor * base ** (SUFFIXES.indexOf(suffix) + 1)),
        ),
    ],
    [/^([\d.]+e\d+|\d{1,3}(?:[,_]\d{3})+)$/, (digits) => [Number(digits.replace(/[,_]/g, ""))]],
  ];
  const sizes = forms.flatMap(([pattern, read]) =>
    pattern.test(text) ? read(...text.match(pattern).slice(1)) : [],
  );
  return sizes.filter(Number.isInteger);
}

export const caseText = (one) => `${one.name} ${one.key}`;
export const commitText = (commit) => `${commit.id} ${commit.day} ${commit.subject}`;
export const trackText = (track) => `${track.label} ${track.name}`;
