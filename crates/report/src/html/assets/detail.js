// Everything about one row, in a panel. It is open while the address names a row.

function showDetails() {
  const dialog = document.querySelector("dialog");
  const close = () => go({ kernel: null });
  dialog.onclose = () => dialog.open || close();
  closeByBackdrop(dialog, close);
  followAddress(["kernel"], () => {
    const row = rowsByKey.get(addressed("kernel"));
    if (!row) return dialog.close();
    hideTooltip();
    dialog.replaceChildren(detailOf(row, close));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
    dialog.querySelector("button").focus();
  });
}

// Only a whole click on the backdrop closes it. The second half of the double click that opened it
// does nothing, wherever it lands.
function closeByBackdrop(dialog, close) {
  let [isOwnClick, isFromBackdrop] = [false, false];
  const isBackdrop = (event) => event.target === dialog && event.clientX < dialog.getBoundingClientRect().left;
  const pressed = (event) => {
    if (event.detail < 2) isOwnClick = dialog.open;
    else if (!isOwnClick && dialog.open) event.preventDefault();
    isFromBackdrop = isBackdrop(event);
  };
  const clicked = (event) => {
    if (event.detail > 1 && !isOwnClick) event.stopPropagation();
    else if (isFromBackdrop && isBackdrop(event)) close();
  };
  addEventListener("mousedown", pressed, true);
  dialog.addEventListener("click", clicked, true);
}

function detailOf(row, close) {
  const title = el("h2", { id: "detail-title" }, row.name.short);
  const section = (heading, content) => content && [el("h3", {}, heading), content];
  const advice = row.findings.map((finding) => findingCard(finding, row));
  return el(
    "div",
    {},
    el("header", {}, swatch(row.name.colour), title, button("Close", close, { title: "Close (Esc)" })),
    el("p", { class: "muted" }, launchFacts(row).join("  ·  ")),
    fullNames(row.name),
    rowTiles(row),
    mainStall(row),
    section("Findings", advice.length > 0 && el("div", { class: "card" }, advice)),
    section("Launched from", lineTable(row)),
    section("Hot source lines", hotTable(row.name.hot_lines, "Line")),
    section("Hot instructions", hotTable(row.name.hot_instructions, "Instruction")),
    section("Counters, for one call", counterTables(row)),
    section("Kinds of launch with this name and shape", variantTable(row)),
    section("Occupancy", occupancyCharts(row)),
    section("The same name with other shapes or devices", siblingTable(row)),
  );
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
  const timed = row.cells[0].launches;
  const ofSome = timed < row.calls && row.cells[0].value != null && `${whole(timed)} of the calls were timed`;
  const range = [timed > 1 && row.time_range_ns?.map(time).join(" to "), ofSome].filter(Boolean).join("; ");
  const ofPeak = row.memory.value != null && `${row.memory.quality === "bound" ? "at most " : ""}${percent(row.memory.value)} of the peak`;
  return el(
    "div",
    { class: "tiles" },
    tile(`${row.calls_estimated ? "About " : ""}${plural(row.calls, "call")}`, marked(row.total, time), share),
    tile("One call", marked(row.cells[0], time), range),
    row.bandwidth.value != null && tile(profile.headings.bandwidth, marked(row.bandwidth, bandwidth), ofPeak),
    row.compute.value != null && tile("Compute", marked(row.compute, percent), `of ${row.compute_unit}`),
  );
}

function lineTable({ lines, calls }) {
  const line = ([place, what, own, spent]) => [
    el("code", {}, place),
    el("td", { class: "wrap wide" }, el("code", {}, what)),
    whole(own),
    marked(spent ? unpackCell(spent) : { quality: "unavailable" }, time),
  ];
  const rest = calls - sum(lines, ([, , own]) => own);
  const others = rest > 0 ? [[el("span", { class: "muted" }, "elsewhere"), "", whole(rest), ""]] : [];
  const { headings } = profile;
  return lines.length > 0 && simpleTable([headings.line, " In", headings.calls, headings.total], [...lines.map(line), ...others]);
}

// The charts are gputally's own drawings, made from numbers alone.
function occupancyCharts({ occupancy }) {
  if (!occupancy) return null;
  const drawing = (text) => new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const charts = el("div", { class: "charts" }, occupancy.charts.map(drawing));
  return el("div", { class: "card padded" }, el("p", {}, occupancy.text), charts);
}

function siblingTable(row) {
  const siblings = row.name.rows.filter((other) => other !== row).slice(0, 50);
  const line = (other) => [
    link(rowVariety(other), () => openDetail(other)),
    marked(other.total, time),
    whole(other.calls),
    marked(other.cells[0], time),
  ];
  const { headings } = profile;
  return siblings.length > 0 && simpleTable(["Grid × block", headings.total, headings.calls, headings.time], siblings.map(line));
}
