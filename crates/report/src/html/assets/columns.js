// The table's columns. Their headings come with the data, and are the terminal's.

const withMeter = (value) => [percent(value), meter(value)];
const inWords = (metric) => metric.words ?? metric.name;

const NAME_COLUMN = { key: "name", heading: profile.headings.name, about: "Its name, then its grid × block", text: (row) => row.name.short };

function ownColumns() {
  const column = (key, about, format, cell = (row) => row[key]) => ({ key, heading: profile.headings[key], about, cell, format });
  const hasPeak = rows.some((row) => row.memory.value != null);
  return [
    { key: "line", heading: profile.headings.line, about: "The line that launched most of its time, and how many others launch it", text: (row) => row.line?.replace(" +", "\u00a0+") },
    column("calls", "How often it ran", whole, (row) => estimateIf(row.calls_estimated, row.calls)),
    column("total", "The time of all its calls", time),
    column("share", "Its share of all GPU time", withMeter),
    column("time", "The mean time of one call", time, (row) => row.cells[0]),
    stallColumn(),
    column("traffic", "Bytes read plus bytes written, for one call", bytes),
    hasPeak ? column("memory", "That traffic over the time, as a share of the device's peak", withMeter) : column("bandwidth", "That traffic over the time", bandwidth),
  ];
}

// Only a reason that no uncounted one can exceed stands here.
function stallColumn() {
  const main = (row) => (mainStallOf(row)?.isMain ? mainStallOf(row) : null);
  const text = (row) => main(row)?.state.replaceAll("_", " ");
  const unknown = (row) => marked({ quality: "unavailable", note: mainStallOf(row) && "a reason that was not counted may be the largest" });
  const show = (row) => (main(row) ? el("span", { title: stateWords(main(row).state) }, text(row), " ", marked(main(row).cell, percent)) : unknown(row));
  return { key: "stall", heading: "Main stall", about: "What its warps most often waited for", text, show };
}

// Such as `~18/25% reg`: achieved, the most that is possible, and what limits that.
function occupancyColumn() {
  const index = metrics.findIndex((metric) => metric.name === "achieved_occupancy_percent");
  const isMeasured = rows.some((row) => row.cells[index]?.value != null);
  const most = ({ occupancy }) => ({ value: occupancy?.percent, quality: occupancy ? "exact" : "unavailable", note: occupancy?.text });
  const show = (row) => [
    isMeasured && (row.occupancy || row.cells[index].value != null) && [marked(row.cells[index], (value) => fixed(value, 0)), "/"],
    marked(most(row), (value) => `${fixed(value, 0)}%`),
    el("small", { class: "limiter" }, row.occupancy?.limiter),
  ];
  return {
    key: "occupancy",
    heading: profile.headings[isMeasured ? "occupancies" : "occupancy"],
    about: `${isMeasured ? "Achieved, then the" : "The"} most that its resources allow, and what limits that`,
    cell: isMeasured ? (row) => row.cells[index] : most,
    show,
  };
}

function counterColumn(metric) {
  const index = metrics.indexOf(metric);
  return {
    key: metric.name,
    heading: metric.heading,
    about: [metric.words, `${metric.name}, for one call`, metric.description].filter(Boolean).join("\n"),
    cell: (row) => row.cells[index],
    format: metric.unit === "percent" ? withMeter : formatter(metric.unit),
  };
}

// Those that any row has a value for. Of two names for one counter, the one that was asked for stays.
function tableColumns(everyCounter) {
  const occupancy = rows.some((row) => row.occupancy) ? [occupancyColumn()] : [];
  const isInOccupancy = (metric) => occupancy.length > 0 && metric.name === "achieved_occupancy_percent";
  const hasValues = (column) => rows.some((row) => (column.text ? column.text(row) : column.cell(row).value) != null);
  const hasTraffic = rows.some((row) => row.traffic.value != null);
  const isWanted = (metric) => everyCounter || metric.has_column || (!hasTraffic && /^dram_(read|write)_bytes$/.test(metric.name));
  const wanted = metrics.slice(1).filter((metric) => isWanted(metric) && !isInOccupancy(metric) && hasValues(counterColumn(metric)));
  const once = [...Map.groupBy(wanted, inWords).values()].flatMap((twins) => {
    const named = twins.filter((metric) => metric.is_named);
    return named.length ? named : [twins[0]];
  });
  const [stalls, others] = [true, false].map((isStall) => once.filter((metric) => Boolean(metric.warp_state) === isStall).map(counterColumn));
  const weight = (column) => sum(work, (row) => column.cell(row).value * row.total.value);
  return [NAME_COLUMN, ...[...ownColumns(), ...others, ...occupancy, ...stalls.sort((a, b) => weight(b) - weight(a))].filter(hasValues)];
}

// Rows without a value come last either way, and so do regions, which hold other rows.
function sortedBy(someRows, column, descending) {
  const value = column.text ?? ((row) => column.cell(row).value);
  const compare = column.text ? new Intl.Collator("en", { numeric: true }).compare : (x, y) => x - y;
  return someRows.toSorted((a, b) => {
    const [x, y] = [value(a), value(b)];
    const last = Number(a.kind === "region") - Number(b.kind === "region") || Number(x == null) - Number(y == null);
    return last || (x == null ? 0 : (descending ? -1 : 1) * compare(x, y));
  });
}
