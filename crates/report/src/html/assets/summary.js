// What ran, where the time went, and what could not be measured.

function showSummary() {
  const { run } = profile;
  const tiles = totals();
  document.title = `${clip(run.command, 60)} · gputally`;
  add(
    byId("summary"),
    el("h1", { title: run.command }, clip(run.command, 200) || "A profile"),
    el("p", { class: "muted" }, circumstances().join("  ·  ")),
    profile.why_empty ? el("p", { class: "notice", id: "empty" }, profile.why_empty) : [tiles, keyTo(tiles), timeSplit()],
    notMeasured(),
    profile.notices.map(notice),
    profile.slow_rank && el("p", { class: "notice", id: "slow-rank" }, prose(profile.slow_rank)),
    profile.processes.length > 1 && processTable(),
  );
}

function circumstances() {
  const { run } = profile;
  const numbers = (some) => (profile.devices.length > 1 ? `GPU ${some.map((it) => profile.devices.indexOf(it)).join(", ")}: ` : "");
  const models = Map.groupBy(profile.devices, (it) => `${it.count > 1 ? `${it.count} × ` : ""}${it.name}, ${it.driver}`);
  const devices = [...models].map(([model, some]) => numbers(some) + model);
  const started = run.start_ms && `${new Date(run.start_ms).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  const status = run.exit_status && `exit status ${run.exit_status}`;
  return [...devices, `${run.mode} mode`, profile.profiles > 1 ? `${profile.profiles} profiles merged` : run.host, started, status].filter(Boolean);
}

function totals() {
  const { run, steps, busy_percent: busy } = profile;
  const gpuTime = total(work, (row) => row.cells[0]);
  if (gpuTime.value != null) gpuTime.value = profile.total_time_ns;
  const gpus = sum(profile.devices, (device) => device.count);
  const partlyTimed = (profile.timed_share ?? 1) < 1;
  const cost = profile.added_ns && `of the launches; it cost ~${time(profile.added_ns)}`;
  const estimated = work.some((row) => row.calls_estimated);
  const launches = estimateIf(estimated, profile.launches);
  const traffic = ["dram_read_bytes", "dram_write_bytes"].map((name) => {
    const index = metrics.findIndex((metric) => metric.name === name);
    return index < 0 || !work.length ? {} : total(work, (row) => row.cells[index], profile.work_rows);
  });
  return el(
    "div",
    { class: "tiles" },
    tile(profile.is_whole ? "GPU time" : "GPU time, at least", marked(gpuTime, time), run.duration_ns ? `in a run of ${time(run.duration_ns)}` : null),
    busy != null && tile("GPU busy", marked(estimateIf(partlyTimed, busy), percent), "without start-up and shutdown"),
    tile("Launches", marked(launches, whole), profile.is_whole ? `in ${plural(profile.work_rows, "row")}` : "and more that are missing"),
    (partlyTimed || cost) && tile("Timed", percent(partlyTimed ? Math.min(99, 100 * profile.timed_share) : 100), cost ?? "of the launches"),
    steps && tile(`Median ${steps.noun}`, marked(estimateIf(steps.is_estimate, steps.median_ns), time), `99th percentile ${time(steps.p99_ns)}${steps.whose}`),
    profile.memory_peak_bytes != null && tile("GPU memory", bytes(profile.memory_peak_bytes), `at its peak${gpus > 1 ? ", on one GPU" : ""}`),
    ["DRAM read", "DRAM written"].map((label, index) => trafficTile(label, traffic[index])),
  );
}

function trafficTile(label, cell) {
  const isPart = cell.note && cell.quality !== "bound";
  return cell.value != null && tile(label, marked(cell, bytes), `${isPart ? "at least: " : ""}${cell.note ?? "in all"}`);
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
    const content = [swatch(part.colour), el("span", { class: "name" }, breakable(part.short)), share];
    if (!part.rows) return el("span", {}, content);
    const show = () => (part.rows.length > 1 ? showOnlyRows({ name: part.short }) : openDetail(part.rows[0]));
    return button(content, show, { class: "plain", title: `${part.short}: ${plural(part.rows.length, "row")}` });
  };
  return el(
    "div",
    { class: "card padded" },
    el("div", { class: "split", "aria-hidden": "true" }, parts.map(segment)),
    el("div", { class: "legend" }, parts.map(entry)),
  );
}

// A bound that shows a value to be next to nothing says all that a reader needs.
function isLooseBound(row, metric, { quality, value }) {
  if (quality !== "bound") return false;
  if (metric.name.startsWith("dram_")) return row.traffic.quality === "bound" && !(row.memory.value <= 5);
  return metric.unit !== "percent" || value > 5;
}

// Each reason for missing values, with the counters and the rows that it holds for.
function missingValues() {
  const reasons = new Map();
  for (const row of work) {
    for (const { metric, cell } of counterEntries(row)) {
      if (cell.quality !== "unavailable" && !isLooseBound(row, metric, cell)) continue;
      // Reasons that differ only in a figure are one.
      const why = cell.quality === "bound" ? "the samples give only a bound" : (cell.note ?? "no reason is known");
      const key = why.replace(/\d[\d.,]*( ?[kMGT]?B)?/g, "");
      if (!reasons.has(key)) reasons.set(key, { why, counters: new Set(), rows: new Set() });
      reasons.get(key).counters.add(inWords(metric));
      reasons.get(key).rows.add(row);
    }
  }
  const weighed = [...reasons.values()].map((it) => ({ ...it, time: sum([...it.rows], (row) => row.total.value) }));
  return weighed.sort((a, b) => b.time - a.time);
}

function notMeasured() {
  const [FIRST, MOST, NAMED] = [3, 40, 4];
  const value = ({ why, counters, rows: some, time: ns }) => {
    const more = counters.size > NAMED ? ` and ${counters.size - NAMED} more` : "";
    const share = ns ? `, with ${percent(shareOfTime(ns))} of GPU time` : "";
    const where = some.size === work.length ? "" : ` in ${plural(some.size, "row")}${share}`;
    return [el("b", {}, [...counters].slice(0, NAMED).join(", "), more), `${where}: ${why}.`];
  };
  const untimed = (profile.timed_share ?? 1) < 1 && [
    el("b", {}, "The times of some launches"),
    ": every launch was counted, and a time marked ~ is estimated from the calls that were timed.",
  ];
  const items = [...profile.losses.map((loss) => el("b", {}, loss)), untimed, ...missingValues().slice(0, MOST).map(value)].filter(Boolean);
  const list = (some) => el("ul", {}, some.map((item) => el("li", {}, item)));
  const rest = items.length > FIRST && el("details", {}, el("summary", {}, `${items.length - FIRST} more`), list(items.slice(FIRST)));
  return items.length > 0 && el("div", { class: "card padded", id: "unmeasured" }, el("h3", {}, "Not measured"), list(items.slice(0, FIRST)), rest);
}

function notice({ cause, fix }) {
  return el("div", { class: "notice" }, el("p", {}, cause), fix && el("p", {}, el("b", {}, "Fix: "), prose(fix)));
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
  const headings = ["Process", "Host", "Process id", "Launches", "Own work", "Collectives"];
  const title = el("summary", {}, plural(profile.process_count, "process", "processes"), ", by their own GPU time");
  const open = processes.length <= 8 ? "" : null;
  return el("details", { class: "more", open }, title, simpleTable(headings, processes.map(line)));
}
