// What ran, where the time went, and what could not be measured.

function showSummary() {
  const { run } = profile;
  document.title = `${clip(run.command, 60)} · gputally`;
  add(
    byId("summary"),
    el("h1", { title: run.command }, clip(run.command, 200) || "A profile"),
    el("p", { class: "muted" }, circumstances().join("  ·  ")),
    profile.why_empty ? el("p", { class: "notice", id: "empty" }, profile.why_empty) : [totals(), timeSplit()],
    profile.steps.length > 0 && el("p", { id: "steps" }, profile.steps.join(" ")),
    profile.notices.map(notice),
    profile.processes.length > 1 && processTable(),
  );
}

function circumstances() {
  const { run } = profile;
  const device = (it) => `${it.count > 1 ? `${it.count} × ` : ""}${it.name}, ${it.driver}`;
  const started = run.start_ms && `${new Date(run.start_ms).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  const status = run.exit_status && `exit status ${run.exit_status}`;
  return [...profile.devices.map(device), `${run.mode} mode`, run.host, started, status].filter(Boolean);
}

function totals() {
  const { run, busy_percent: busy } = profile;
  const gpuTime = total(work, (row) => row.cells[0]);
  if (gpuTime.value != null) gpuTime.value = profile.total_time_ns;
  const partlyTimed = (profile.timed_share ?? 1) < 1;
  const cost = profile.added_ns && `of the launches, at a cost of about ${time(profile.added_ns)}`;
  const estimated = work.some((row) => row.calls_estimated);
  const launches = { value: profile.launches, quality: estimated ? "sampled" : "exact" };
  const traffic = ["dram_read_bytes", "dram_write_bytes"].map((name) => {
    const index = metrics.findIndex((metric) => metric.name === name);
    return index < 0 ? {} : total(work, (row) => row.cells[index], profile.work_rows);
  });
  return el(
    "div",
    { class: "tiles" },
    tile("GPU time", marked(gpuTime, time), run.duration_ns && `in a run of ${time(run.duration_ns)}`),
    busy != null && tile("GPU busy", marked({ value: busy, quality: partlyTimed ? "sampled" : "exact" }, percent), "without start-up and shutdown"),
    tile("Launches", marked(launches, whole), profile.is_whole ? `in ${plural(profile.work_rows, "row")} of the table` : "and more that are missing"),
    (partlyTimed || cost) && tile("Timed", percent(100 * (profile.timed_share ?? 1)), cost ?? "of the launches"),
    traffic[0].value != null && tile("DRAM read", marked(traffic[0], bytes), traffic[0].note ?? "in all"),
    traffic[1].value != null && tile("DRAM written", marked(traffic[1], bytes), traffic[1].note ?? "in all"),
  );
}

function timeSplit() {
  if (!topNames.length) return null;
  /** @type {{short: string, time: number, colour?: string}[]} */
  const parts = [...topNames];
  const rest = profile.total_time_ns - sum(topNames, (name) => name.time);
  if (shareOfTime(rest) > 0.05) parts.push({ short: "all others", time: rest, colour: GREYS[0] });
  const segment = (part) =>
    el("i", { style: `flex:${shareOfTime(part.time)} 0 0;background:${part.colour}`, title: part.short });
  const entry = (part) => {
    const share = el("span", { class: "muted" }, percent(shareOfTime(part.time)));
    const content = [swatch(part.colour), el("span", { class: "name" }, part.short), share];
    if (!part.rows) return el("span", {}, content);
    return button(content, () => openDetail(part.rows[0]), { class: "plain", title: part.short });
  };
  return el(
    "div",
    { class: "card padded" },
    el("div", { class: "split", "aria-hidden": "true" }, parts.map(segment)),
    el("div", { class: "legend" }, parts.map(entry)),
  );
}

function notice({ cause, fix }) {
  return el("div", { class: "notice" }, el("p", {}, cause), fix && el("p", {}, el("b", {}, "Fix: "), fix));
}

// Slowest first. A collective's time is partly a wait for the slow rank, so it stands apart.
function processTable() {
  const own = (process) => process.time_ns - process.collective_ns;
  const processes = profile.processes.toSorted((a, b) => own(b) - own(a));
  const line = (process) => [
    el("span", { class: "name" }, `${process.rank == null ? "" : `rank ${process.rank}: `}${process.name}`),
    process.host,
    `${process.pid}`,
    whole(process.calls),
    [time(own(process)), meter((100 * own(process)) / (own(processes[0]) || 1))],
    time(process.collective_ns),
  ];
  const headings = ["Process", "Host", "Process id", "Launches", "Own GPU time", "In collectives"];
  const title = el("summary", {}, plural(profile.process_count, "process", "processes"), ", slowest first");
  const open = processes.length <= 8 ? "" : null;
  return el("details", { class: "more", open }, title, simpleTable(headings, processes.map(line)));
}

function showFindings() {
  const FIRST = 4;
  const section = byId("findings");
  if (!findings.length) return add(section, remark(profile.why_no_findings));
  const cards = findings.map((finding) => findingCard(finding, true));
  const list = el("div", { class: "card" }, cards.slice(0, FIRST));
  const showRest = (event) => {
    add(list, cards.slice(FIRST));
    cards[FIRST].querySelector("button")?.focus();
    event.currentTarget.remove();
  };
  add(section, list, cards.length > FIRST && button(`Show ${cards.length - FIRST} more`, showRest, { class: "more" }));
}

function findingCard(finding, linked) {
  const [row] = finding.rows;
  return el(
    "article",
    { class: "finding" },
    el(
      "div",
      { class: "saving" },
      el("span", {}, "could save up to"),
      el("b", {}, time(Math.round(finding.saving_ns))),
      el("span", {}, `${percent(finding.saving_percent)} of the time`),
    ),
    el(
      "div",
      {},
      el("h3", {}, finding.title, linked && row && button(row.name.short, () => openDetail(row), { class: "plain name" })),
      el("p", {}, finding.evidence),
      el("p", { class: "muted" }, el("b", {}, "Try: "), finding.advice),
      finding.command && el("p", { class: "muted" }, el("b", {}, "To settle it: "), el("code", {}, finding.command)),
    ),
  );
}
