// A row's counters in its panel: by topic, in plain words, and each just once.

const TOPICS = {
  stalls: "What the warps were doing",
  memory: "Memory",
  compute: "Compute",
  graphics: "Graphics",
  time: "Time",
  other: "Other counters",
};
// A warp in these states is not held up.
const READY_STATES = ["selected", "not_selected"];

// Two names of one counter make one entry, unless their values differ.
function counterEntries(row) {
  const all = metrics.map((metric, index) => ({ metric, cell: row.cells[index], names: [metric.name] }));
  const applicable = all.filter(({ cell }) => cell.quality !== "inapplicable");
  return [...Map.groupBy(applicable, ({ metric }) => inWords(metric)).values()].flatMap((twins) => {
    const known = twins.filter(({ cell }) => cell.value != null);
    const alike = Map.groupBy(known.length ? known : twins, ({ cell }) => cell.value?.toPrecision(3));
    return [...alike.values()].map((same) => ({ ...(same.find(({ metric }) => metric.is_named) ?? same[0]), names: same.map(({ metric }) => metric.name) }));
  });
}

const isStall = ({ metric }) => Boolean(metric.warp_state) && !READY_STATES.includes(metric.warp_state);

// The sampler of instructions has this one in the plural.
function stateWords(state) {
  const known = state.replace("no_instructions", "no_instruction");
  return Object.hasOwn(profile.warp_states, known) ? profile.warp_states[known] : state;
}

// From the counters, or else from the samples of its instructions.
function findMainStall(row) {
  const all = metrics.map((metric, index) => ({ metric, cell: row.cells[index] }));
  const states = all.filter(({ metric, cell }) => metric.warp_state && cell.value > 0);
  const [counted] = states.filter(isStall).sort((a, b) => b.cell.value - a.cell.value);
  // A state that was not counted may hold all the rest.
  const rest = 100 - sum(states, ({ cell }) => cell.value);
  if (counted) return { state: counted.metric.warp_state, cell: counted.cell, isMain: counted.cell.value >= rest, of: "of the warps' time" };
  const sampled = row.name.stalls.find(([state]) => !READY_STATES.includes(state));
  return sampled ? { state: sampled[0], cell: estimateIf(true, sampled[1]), isMain: true, of: "of the samples of this kernel, in all its shapes" } : null;
}

const mainStallOf = (row) => (row.stall ??= [findMainStall(row)])[0];

function mainStall(row) {
  if (!mainStallOf(row)) return null;
  const { state, cell, isMain, of } = mainStallOf(row);
  const words = [el("b", {}, stateWords(state)), ` (${state.replaceAll("_", " ")}), in `, marked(cell, percent), ` ${of}.`];
  return el("p", { class: "card padded", id: "main-stall" }, isMain ? "Main stall reason: " : "Largest of the stall reasons that were counted: ", words);
}

function counterLine({ metric, cell, names }) {
  const format = formatter(metric.unit);
  const interval = cell.margin > 0 && cell.quality !== "bound" && `± ${format(cell.margin)} (90%)`;
  const spread = (interval || cell.deviation > 0) && el("small", {}, interval || `± ${format(cell.deviation)} between calls`);
  const basis = cell.launches > 0 && `from ${plural(cell.launches, "launch", "launches")}`;
  const quality = el("span", { class: `quality ${cell.quality}` }, cell.quality);
  const about = [metric.words && el("code", {}, breakable(names.join(", "))), !metric.warp_state && metric.description && el("small", {}, metric.description)];
  return [
    el("td", { class: "wrap counter", title: metric.description }, el("span", {}, inWords(metric)), about),
    el("td", { title: cell.value }, el("b", {}, marked(cell, metric.unit === "percent" ? withMeter : format)), spread),
    el("td", { class: "wrap basis" }, quality, el("small", {}, [basis, cell.note].filter(Boolean).join("; "))),
  ];
}

function counterTables(row) {
  const entries = counterEntries(row);
  const byTopic = Map.groupBy(entries.filter(({ cell }) => cell.value != null), ({ metric }) => metric.topic);
  const states = (entry) => (entry.metric.warp_state ? entry.cell.value : -1);
  byTopic.get("stalls")?.sort((a, b) => Number(isStall(b)) - Number(isStall(a)) || states(b) - states(a));
  const table = ([topic, title]) =>
    byTopic.has(topic) && el("div", { class: "topic" }, simpleTable([title, "Mean", " How it is known"], byTopic.get(topic).map(counterLine)));
  const missing = Map.groupBy(entries.filter(({ cell }) => cell.value == null), ({ cell }) => cell.note);
  const reason = ([why, some]) => [
    el("td", { class: "wrap" }, some.map(({ metric }) => inWords(metric)).join(", ")),
    el("td", { class: "wrap muted" }, why),
  ];
  return [Object.entries(TOPICS).map(table), missing.size > 0 && el("div", { class: "topic" }, simpleTable(["Not measured", " Why"], [...missing].map(reason)))];
}

function variantTable({ variants }) {
  if (variants.length < 2) return null;
  const used = [...new Set(variants.flatMap((variant) => variant.cells.map(([index]) => index)))].filter((index) => index > 0);
  const value = (variant, index) => {
    const found = variant.cells.find(([other]) => other === index);
    return marked(found ? unpackCell(found[1]) : { quality: "unavailable" }, formatter(metrics[index].unit));
  };
  const name = (metric) => el("td", { class: "wrap", title: metric.name }, inWords(metric));
  return simpleTable(
    ["", ...variants.map((variant) => `${percent(100 * variant.share)} of calls`)],
    [
      [name(metrics[0]), ...variants.map((variant) => time(variant.time_ns))],
      ...used.map((index) => [name(metrics[index]), ...variants.map((it) => value(it, index))]),
    ],
  );
}
