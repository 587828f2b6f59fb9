// Builds elements. Text always goes in as text nodes, so no name can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);
const add = (node, ...children) => fill(node, {}, children);
const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);
const remark = (text) => el("p", { class: "card padded muted" }, text);
const link = (label, onclick) => button(label, onclick, { class: "plain link" });
const swatch = (colour) => el("i", { class: "swatch", style: `background:${colour}` });
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);

// How many of the sorted items, from the first, pass the test.
function partitionPoint(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

function meter(percent) {
  const bar = el("i", { style: `width:${clamp(percent, 0, 100)}%` });
  return el("span", { class: "meter", "aria-hidden": "true" }, bar);
}

// A long name goes on in the next line, since the part that a cut hides may be all that sets it apart.
const breakable = (text) => text.split(/(?<=[_.<](?!_))/).map((part) => [part, el("wbr")]);

// Advice has its commands between backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));

function entitle(section, title) {
  for (const node of document.querySelectorAll(`#${section} h2, nav [href="#${section}"]`)) node.textContent = title;
}

function tile(label, value, note) {
  const parts = [el("span", {}, label), el("b", {}, value), note && el("small", {}, note)];
  return el("div", { class: "card tile" }, parts);
}

// A heading that starts with a space is set to the left.
function simpleTable(headings, rows) {
  const heading = (text) => el("th", { scope: "col", class: text[0] === " " ? "left" : null }, text);
  const cell = (content) => (content?.tagName === "TD" ? content : el("td", {}, content));
  const body = el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map(cell))));
  const head = el("thead", {}, el("tr", {}, headings.map(heading)));
  return el("div", { class: "card scroll" }, el("table", {}, head, body));
}

function showTooltip(text, x, y) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  const below = y + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${clamp(x + 12, 8, innerWidth - tooltip.offsetWidth - 24)}px`;
  tooltip.style.top = `${below ? y + 16 : y - 12 - tooltip.offsetHeight}px`;
}

const hideTooltip = () => showTooltip(null);
