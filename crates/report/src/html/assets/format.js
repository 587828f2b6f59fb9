// Numbers as people read them, each with the mark of how it is known.

// A tie goes to the even digit, as in the terminal.
function fixed(value, decimals) {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isTie ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

function digits(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  return size < 0.01 ? value.toPrecision(1) : fixed(value, size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

function scaled(value, units) {
  let step = 0;
  while (Math.abs(value) >= 999.5 && step < units.length - 1) [value, step] = [value / 1000, step + 1];
  return (step === 0 && Number.isInteger(value) ? value : digits(value)) + units[step];
}

const time = (ns) => scaled(ns, [" ns", " µs", " ms", " s"]);
const bytes = (value) => scaled(value, [" B", " kB", " MB", " GB", " TB", " PB"]);
const bandwidth = (value) => `${bytes(value)}/s`;
const whole = (value) => Math.round(value).toLocaleString("en-US");
const percent = (value) =>
  value > 0 && value < 0.05 ? "<0.1%" : `${fixed(value, value > 0 && value < 9.95 ? 1 : 0)}%`;
const plural = (number, noun, nouns = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : nouns}`;
const count = (value) =>
  Number.isInteger(value) && value < 1e5 ? whole(value) : scaled(value, ["", " k", " M", " G", " T"]);
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

// Like names differ at either end, so the middle goes.
function clipMiddle(text, length) {
  if (text.length <= length) return text;
  const tail = Math.floor((length - 1) / 2);
  return `${text.slice(0, length - 1 - tail)}…${text.slice(text.length - tail)}`;
}

function formatter(unit) {
  if (unit === "fraction") return (value) => percent(100 * value);
  if (unit === "ns") return time;
  if (unit === "bytes") return bytes;
  if (unit === "bytes/second") return bandwidth;
  return unit === "percent" ? percent : count;
}

const MARKS = { sampled: "~", shared: "*", rough: "?", bound: "<" };
const MEANINGS = {
  exact: "counted for this work alone",
  sampled: "attributed from samples, or estimated from some calls",
  shared: "other work overlapped it",
  rough: "it may be off by over 10%",
  bound: "it is at most this, and the samples say no more",
};

// A cell is { value, quality, note }; without a value, the note is the reason.
function explain(cell) {
  const note = cell.note ?? MEANINGS[cell.quality] ?? "it was not measured";
  return note.startsWith(cell.quality) ? note : `${cell.quality}: ${note}`;
}

const markOf = (cell) => (cell.isShared && cell.quality !== "shared" ? MARKS.shared : "") + (MARKS[cell.quality] ?? "");
const afterMark = (cell, text) => (cell.quality === "bound" ? text.replace(/^</, "") : text);

// `format` gives a text, or a text and what follows it.
function marked(cell, format) {
  if (cell.value == null) return el("span", { class: "mark", title: explain(cell) }, "–");
  const [text, ...rest] = [format(cell.value)].flat();
  const mark = markOf(cell) && el("span", { class: `mark ${cell.quality}` }, markOf(cell));
  return el("span", { title: explain(cell) }, mark, afterMark(cell, text), rest);
}

const estimateIf = (isEstimate, value) => ({ value, quality: isEstimate ? "sampled" : "exact" });

const markKey = (quality) => `${MARKS[quality]} ${quality}: ${MEANINGS[quality]}`;

function qualityKey() {
  const keys = [`No mark: exact, ${MEANINGS.exact}`, ...Object.keys(MARKS).map(markKey), "– unavailable: open the row for the reason"];
  const means = `Columns from ${profile.headings.time} on are means for one call`;
  return el("p", { class: "key" }, [means, ...keys].join("  ·  "));
}

// Of just the marks that stand in an element.
function keyTo(node) {
  const marks = [...node.querySelectorAll(".mark")].map((it) => it.textContent).join("");
  const used = Object.keys(MARKS).filter((quality) => marks.includes(MARKS[quality]));
  return used.length > 0 && el("p", { class: "key lead" }, used.map(markKey).join("  ·  "));
}
