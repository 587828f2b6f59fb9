// Everything about one row, in a panel.

function openDetail(row) {
  const dialog = document.querySelector("dialog");
  const header = el(
    "header",
    {},
    swatch(row.name.colour),
    el("h2", { id: "detail-title" }, row.name.short),
    button("Close", () => dialog.close(), { autofocus: "", title: "Close (Esc)" }),
  );
  const section = (title, content) => content && [el("h3", {}, title), content];
  const advice = row.findings.map((finding) => findingCard(finding, false));
  hideTooltip();
  dialog.replaceChildren(
    el(
      "div",
      {},
      header,
      el("p", { class: "muted" }, launchFacts(row).join("  ·  ")),
      fullNames(row.name),
      rowTiles(row),
      section("Findings", advice.length > 0 && el("div", { class: "card" }, advice)),
      section("Hot source lines", hotTable(row.name.hot_lines, "Line")),
      section("Hot instructions", hotTable(row.name.hot_instructions, "Instruction")),
      section("Counters, for one call", counterTable(row)),
      section("Kinds of launch with this name and shape", variantTable(row)),
      section("Occupancy", occupancyCharts(row)),
      section("The same name with other shapes or devices", siblingTable(row)),
    ),
  );
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
}

function launchFacts(row) {
  const shape = row.grid ? [`grid ${row.grid.join(" × ")}`, `block ${row.block.join(" × ")}`] : [];
  return [row.kind, ...shape, ...row.resources, profile.devices[row.device].name];
}

function fullNames({ short, full, symbol }) {
  const names = [full !== short && full, symbol !== full && symbol].filter(Boolean);
  const lines = names.map((name) => el("p", {}, el("code", {}, name)));
  return names.length > 0 && el("details", {}, el("summary", {}, "Full name"), lines);
}

function rowTiles(row) {
  const share = row.share.value != null && `${percent(row.share.value)} of GPU time`;
  const range = row.time_range_ns?.map(time).join(" to ");
  const ofPeak = row.memory.value != null && `${row.memory.quality === "bound" ? "at most " : ""}${percent(row.memory.value)} of the peak`;
  return el(
    "div",
    { class: "tiles" },
    tile(`${row.calls_estimated ? "About " : ""}${plural(row.calls, "call")}`, marked(row.total, time), share),
    tile("One call", marked(row.cells[0], time), range),
    row.bandwidth.value != null && tile("DRAM bandwidth", marked(row.bandwidth, bandwidth), ofPeak),
    row.compute.value != null && tile("Compute", marked(row.compute, percent), `of ${row.compute_unit}`),
  );
}

function counterTable(row) {
  const line = ([metric, cell]) => {
    const format = formatter(metric.unit);
    const interval = cell.margin > 0 && cell.quality !== "bound" && `± ${format(cell.margin)} (90%)`;
    const spread = (interval || cell.deviation > 0) && el("small", {}, interval || `± ${format(cell.deviation)}`);
    const basis = cell.value != null && cell.launches > 0 && `from ${plural(cell.launches, "launch", "launches")}`;
    const quality = el("span", { class: `quality ${cell.quality}` }, cell.quality);
    return [
      el("td", { class: "wrap" }, el("code", {}, metric.name), el("small", {}, metric.description)),
      el("td", { title: cell.value }, cell.value == null ? "–" : el("b", {}, cell.quality === "bound" ? marked(cell, format) : format(cell.value)), spread),
      el("td", { class: "wrap", style: "width:30%" }, quality, el("small", {}, [basis, cell.note].filter(Boolean).join("; "))),
    ];
  };
  const entries = metrics.map((metric, index) => [metric, row.cells[index]]);
  entries.sort(([, a], [, b]) => Number(a.value == null) - Number(b.value == null));
  return simpleTable(["Counter", "Mean", " How it is known"], entries.map(line));
}

function variantTable({ variants }) {
  if (variants.length < 2) return null;
  const used = [...new Set(variants.flatMap((variant) => variant.cells.map(([index]) => index)))];
  const value = (variant, index) => {
    const found = variant.cells.find(([other]) => other === index);
    return marked(found ? unpackCell(found[1]) : { quality: "unavailable" }, formatter(metrics[index].unit));
  };
  return simpleTable(
    ["", ...variants.map((variant) => `${percent(100 * variant.share)} of calls`)],
    [
      [el("code", {}, "time_ns"), ...variants.map((variant) => time(variant.time_ns))],
      ...used.map((index) => [el("code", {}, metrics[index].name), ...variants.map((it) => value(it, index))]),
    ],
  );
}

// The charts are gputally's own drawings, made from numbers alone.
function occupancyCharts(row) {
  const occupancy = profile.occupancies[row.occupancy];
  if (!occupancy) return null;
  const drawing = (text) => new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const charts = el("div", { class: "charts" }, occupancy.charts.map(drawing));
  return el("div", { class: "card padded" }, el("p", {}, occupancy.text), charts);
}

function hotTable(spots, heading) {
  if (!spots.length) return null;
  const withoutFolder = (place) => (heading === "Line" ? place : place.replace(/ {2}.*[/\\]/, "  "));
  const stall = ([state, share]) => `${state.replaceAll("_", " ")} ${percent(share)}`;
  const line = (spot) => [
    el("td", { class: "wrap", title: spot.place }, el("code", {}, withoutFolder(spot.place))),
    [percent(spot.percent), meter(spot.percent)],
    whole(spot.samples),
    el("td", { class: "wrap muted" }, spot.stalls.map(stall).join(", ")),
  ];
  return simpleTable([heading, "Share", "Samples", " What the warps were doing"], spots.map(line));
}

function siblingTable(row) {
  const siblings = row.name.rows.filter((other) => other !== row).slice(0, 50);
  const line = (other) => [
    button(`${other.shape ?? other.kind} on device ${other.device}`, () => openDetail(other), { class: "plain name" }),
    marked(other.total, time),
    whole(other.calls),
    marked(other.cells[0], time),
  ];
  return siblings.length > 0 && simpleTable(["Grid × block", "Total", "Calls", "Mean"], siblings.map(line));
}
