// The table of kernels, draws and regions, to sort and search.

const FIRST_ROWS = 15;

// Shows the rows that make up a name's share, or a finding.
const showOnlyRows = (filter) => goToSection("kernels", { name: null, finding: null, search: null, kernel: null, ...filter });

function rowFilter() {
  const [name, finding] = [addressed("name"), findings[Number(addressed("finding")) - 1]];
  if (finding) return { words: `Only the rows of “${finding.title}”`, rows: finding.rows };
  return name ? { words: `Only ${name}`, rows: work.filter((row) => row.name.short === name) } : { words: null, rows };
}

function tableOrder(columns) {
  const chosen = columns.find((column) => column.key === addressed("sort"));
  if (chosen) return { column: chosen, descending: addressed("order") !== "up" };
  const column = ["total", "calls"].map((key) => columns.find((it) => it.key === key)).find(Boolean);
  return { column, descending: true };
}

function showTable() {
  entitle("kernels", profile.rows_title);
  let shown = FIRST_ROWS;
  const table = el("table", { "aria-label": profile.rows_title });
  const status = el("span", { class: "muted", role: "status" });
  const foundFindings = el("div", { class: "card found" });
  const more = button("", () => fillTable(4 * shown), { class: "more" });
  const filter = button("", () => go({ name: null, finding: null }), { class: "filter", title: "Show all rows" });
  const every = el("input", { type: "checkbox", onchange: () => go({ counters: every.checked ? "all" : null }) });
  const search = searchBox(table, foundFindings);

  function fillTable(most) {
    const [query, columns, only] = [addressed("search") ?? "", tableColumns(every.checked), rowFilter()];
    const order = tableOrder(columns);
    const found = sortedBy(matchingRows(only.rows, query), order.column, order.descending);
    const lines = found.slice(0, (shown = most)).map((row) => tableLine(row, columns));
    const headings = columns.map((column) => tableHeading(column, order));
    table.replaceChildren(el("thead", {}, el("tr", {}, headings)), el("tbody", { onkeydown: moveFocus }, lines));
    const share = shareOfTime(sum(found, (row) => (row.kind === "region" ? 0 : row.total.value)));
    status.textContent = `${plural(found.length, "row")}, with ${percent(share)} of GPU time`;
    Object.assign(more, { textContent: `Show more (${whole(found.length - lines.length)} left)`, hidden: lines.length === found.length });
    Object.assign(filter, { textContent: only.words, hidden: !only.words });
    // A finding about the whole program has no row to stand for it.
    const rowless = matchingFindings(query).filter((finding) => !finding.rows.length);
    foundFindings.replaceChildren(...rowless.map((finding) => findingCard(finding)));
  }

  function moveFocus(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const index = event.target.closest("tr").sectionRowIndex + by;
    if (index === shown && !more.hidden) more.click();
    (index < 0 ? search : table.querySelectorAll("tbody button")[index])?.focus();
  }

  const omitted = profile.omitted_rows > 0 && `The ${plural(profile.omitted_rows, "row")} with the least time `;
  add(
    byId("kernels"),
    el("div", { class: "toolbar" }, search, filter, status, el("label", { class: "end" }, every, " Every counter")),
    el("div", { class: "card scroll" }, table),
    more,
    foundFindings,
    qualityKey(),
    omitted && el("p", { class: "key" }, omitted, "are left out of this page; --format csv has them all."),
  );
  followAddress(["search", "name", "finding"], () => (shown = FIRST_ROWS));
  followAddress(["search", "name", "finding", "sort", "order", "counters"], () => {
    // Safari moves the caret when a box is given the text that it has.
    if (search.value !== (addressed("search") ?? "")) search.value = addressed("search") ?? "";
    every.checked = addressed("counters") === "all";
    fillTable(shown);
  });
}

function searchBox(table, foundFindings) {
  const toResults = (event) => {
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    const first = table.querySelector("tbody button");
    if (first) first.focus();
    else foundFindings.scrollIntoView({ block: "nearest" });
  };
  return el("input", {
    type: "search",
    id: "search",
    placeholder: "Search names, shapes, lines, findings (/)",
    "aria-label": "Search names, shapes, lines and findings",
    oninput: (event) => go({ search: event.target.value, at: "kernels" }, "search"),
    onkeydown: toResults,
  });
}

function tableHeading(column, order) {
  const isActive = column === order.column;
  const sort = () => {
    const descending = isActive ? !order.descending : !column.text;
    go({ sort: column.key, order: descending ? null : "up", at: "kernels" });
    /** @type {HTMLElement} */ (document.querySelector("#kernels [aria-sort] button")).focus();
  };
  const direction = isActive ? (order.descending ? "descending" : "ascending") : null;
  const label = button(breakable(column.heading), sort, { class: "plain", title: column.about, "aria-label": column.heading });
  return el("th", { scope: "col", "aria-sort": direction, class: column.text && "left" }, label);
}

function tableLine(row, columns) {
  const name = el("span", {}, el("span", { class: "name" }, breakable(row.name.short)), " ", el("small", {}, rowVariety(row)));
  const label = el("button", { type: "button", class: "plain", title: clip(row.name.full, 300) }, swatch(row.name.colour), name);
  const cell = (column) =>
    column.text
      ? el("td", { class: column.show ? "left whole" : "left" }, column.show?.(row) ?? el("span", { class: "name muted" }, column.text(row)))
      : el("td", {}, column.show?.(row) ?? marked(column.cell(row), column.format));
  // A drag that selects text ends in a click too.
  const open = (event) => {
    if (event.detail > 0 && !event.target.closest("button") && !getSelection().isCollapsed) return;
    label.focus({ preventScroll: true });
    openDetail(row);
  };
  return el("tr", { onclick: open }, el("td", {}, label), columns.slice(1).map(cell));
}
