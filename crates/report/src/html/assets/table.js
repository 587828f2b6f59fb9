// The table of kernels, draws and regions, to sort and search.

const HEADINGS = {
  dram_read_bytes: "DRAM read",
  dram_write_bytes: "Written",
  instructions: "Instructions",
  tensor_active_percent: "Tensor",
  achieved_occupancy_percent: "Occupancy",
  input_vertices: "Vertices",
  input_primitives: "Primitives",
  fragment_invocations: "Fragments",
  samples_passed: "Samples passed",
  compute_invocations: "Invocations",
};

function tableColumns(everyCounter) {
  const withMeter = (value) => [percent(value), meter(value)];
  const calls = (row) => ({ value: row.calls, quality: row.calls_estimated ? "sampled" : "exact" });
  const counters = metrics.slice(1).map((metric, index) => ({
    name: metric.name,
    heading: HEADINGS[metric.name] ?? metric.name,
    about: `${metric.name}, for one call: ${metric.description}`,
    cell: (row) => row.cells[index + 1],
    format: metric.unit === "percent" ? withMeter : formatter(metric.unit),
  }));
  const asked = (name) => profile.run.counters.some((it) => it.toLowerCase() === name.toLowerCase());
  const graphics = work.some((row) => row.kind !== "kernel" && row.kind !== "copy");
  const usual = (name) => Object.hasOwn(HEADINGS, name) && (graphics || name !== "compute_invocations");
  return [
    { heading: "Share", about: "Its share of all GPU time", cell: (row) => row.share, format: withMeter },
    { heading: "Total", about: "The time of all its calls", cell: (row) => row.total, format: time },
    { heading: "Calls", about: "How often it ran", cell: calls, format: whole },
    { heading: "Mean", about: "The time of one call", cell: (row) => row.cells[0], format: time },
    { heading: "Bandwidth", about: "DRAM bandwidth, as a share of the device's peak", cell: (row) => row.memory, format: withMeter },
    ...counters.filter(({ name }) => everyCounter || usual(name) || asked(name)),
  ].filter((column) => rows.some((row) => column.cell(row).value != null));
}

function showTable() {
  const PAGE = 15;
  if (work.some((row) => row.kind === "draw")) {
    for (const title of document.querySelectorAll('#kernels h2, nav [href="#kernels"]')) title.textContent = "Draws and dispatches";
  }
  const state = { query: "", sort: "Total", descending: true, shown: PAGE, everyCounter: false };
  const table = el("table", { "aria-label": "Kernels, draws and regions" });
  const status = el("span", { class: "muted", role: "status" });
  const more = button("Show more", () => update({ shown: state.shown * 4 }), { class: "more" });

  function update(change) {
    Object.assign(state, change);
    const columns = tableColumns(state.everyCounter);
    const found = sorted(matching(state.query), columns.find((it) => it.heading === state.sort), state);
    const headings = [{ heading: "Name", about: "Its name, then its grid × block" }, ...columns].map(heading);
    const lines = found.slice(0, state.shown).map((row) => tableLine(row, columns));
    table.replaceChildren(el("thead", {}, el("tr", {}, headings)), el("tbody", { onkeydown: moveFocus }, lines));
    const share = shareOfTime(sum(found, (row) => (row.kind === "region" ? 0 : row.total.value)));
    status.textContent = `${plural(found.length, "row")}, with ${percent(share)} of GPU time`;
    more.textContent = `Show more (${whole(found.length - lines.length)} left)`;
    more.hidden = lines.length === found.length;
  }

  function heading(column) {
    const active = column.heading === state.sort;
    const sort = () => {
      update({ sort: column.heading, descending: active ? !state.descending : column.heading !== "Name" });
      table.querySelector("[aria-sort] button").focus();
    };
    const order = active ? (state.descending ? "descending" : "ascending") : null;
    const label = button(column.heading, sort, { class: "plain", title: column.about });
    return el("th", { scope: "col", "aria-sort": order }, label);
  }

  const search = el("input", {
    type: "search",
    id: "search",
    placeholder: "Search names and findings (press /)",
    "aria-label": "Search names and findings",
    oninput: () => update({ query: search.value, shown: PAGE }),
  });
  const every = el("input", { type: "checkbox", onchange: () => update({ everyCounter: every.checked }) });
  const omitted = profile.omitted_rows > 0 && `The ${plural(profile.omitted_rows, "row")} with the least time `;
  add(
    byId("kernels"),
    el("div", { class: "toolbar" }, search, status, el("label", { class: "end" }, every, " Every counter")),
    el("div", { class: "card scroll" }, table),
    qualityKey(),
    omitted && el("p", { class: "key" }, omitted, "are left out of this page; --format csv has them all."),
    more,
  );
  update({});
}

function matching(query) {
  const words = query.toLowerCase().split(/\s+/);
  return rows.filter((row) => {
    const titles = row.findings.map((finding) => finding.title);
    row.text ??= [row.name.short, row.name.full, row.name.symbol, row.kind, ...titles].join(" ").toLowerCase();
    return words.every((word) => row.text.includes(word));
  });
}

// Rows without a number come last either way, and so do regions, which hold other rows.
function sorted(someRows, column, { descending }) {
  const sign = descending ? -1 : 1;
  return someRows.toSorted((a, b) => {
    if (!column) return sign * a.name.short.localeCompare(b.name.short);
    const [x, y] = [column.cell(a).value, column.cell(b).value];
    const regionsLast = Number(a.kind === "region") - Number(b.kind === "region");
    return regionsLast || Number(x == null) - Number(y == null) || sign * (x - y);
  });
}

function tableLine(row, columns) {
  const device = profile.devices.length > 1 && `device ${row.device}`;
  const label = [
    swatch(row.name.colour),
    el("span", { class: "name" }, row.name.short),
    el("small", {}, [row.shape ?? row.kind, device].filter(Boolean).join(", ")),
  ];
  return el(
    "tr",
    { onclick: () => openDetail(row) },
    el("td", {}, el("button", { type: "button", class: "plain", title: clip(row.name.full, 300) }, label)),
    columns.map((column) => el("td", {}, marked(column.cell(row), column.format))),
  );
}

function moveFocus(event) {
  const line = event.target.closest("tr");
  const next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button").focus();
}
