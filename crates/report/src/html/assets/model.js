// The profile, unpacked from the page's data.

const PALETTE = ["#4f8ff0", "#f2924a", "#3fb98a", "#e8657d", "#a583ee", "#d9b430", "#3db5d1", "#d478c6"];
const GREYS = ["#98a2b3", "#b0b8c6", "#8590a3", "#a4adbc"];
const QUALITIES = ["exact", "sampled", "shared", "rough", "bound", "unavailable", "inapplicable"];

const profile = JSON.parse(byId("profile").textContent);
const { rows, metrics, findings } = profile;

function unpackCell([value, quality, note, isShared, launches, deviation, margin]) {
  return { value, quality: QUALITIES[quality], note: profile.notes[note], isShared, launches, deviation, margin };
}

// The sum over all calls of a mean. It is exact only if all its parts are, and has a note if some are missing.
function total(someRows, cellOf, rowCount = someRows.length) {
  const known = someRows.filter((row) => cellOf(row).value != null);
  if (!known.length) return someRows.length ? cellOf(someRows[0]) : { quality: "unavailable" };
  const amount = (row) => cellOf(row).value * row.calls;
  const value = sum(known, amount);
  // A doubtful part or a shared one marks the sum only by its weight in it.
  const isDoubtful = (row) => ["rough", "bound"].includes(cellOf(row).quality);
  const doubt = (row) => (cellOf(row).quality === "bound" ? null : cellOf(row).margin) ?? cellOf(row).value;
  const isRough = sum(known.filter(isDoubtful), (row) => doubt(row) * row.calls) > 0.1 * value;
  const isExact = (row) => cellOf(row).quality === "exact" && !row.calls_estimated;
  const bounds = sum(known.filter((row) => cellOf(row).quality === "bound"), amount);
  const isShared = sum(known.filter((row) => cellOf(row).isShared), amount) > 0.01 * value;
  const partial = known.length < rowCount;
  const note = partial ? `known for ${known.length} of ${rowCount} rows` : null;
  const usual = isShared ? "shared" : known.every(isExact) ? "exact" : "sampled";
  return { value, quality: bounds > 0.5 * value ? "bound" : isRough ? "rough" : usual, note, isShared };
}

const shareOfTime = (ns) => (100 * ns) / (profile.total_time_ns || 1);

for (const [index, name] of profile.names.entries()) {
  Object.assign(name, { rows: [], time: 0, colour: GREYS[index % GREYS.length] });
}
for (const row of rows) {
  row.name = profile.names[row.name];
  row.cells = row.cells.map(unpackCell);
  for (const key of ["traffic", "bandwidth", "memory", "compute"]) row[key] = unpackCell(row[key]);
  row.total = total([row], (it) => it.cells[0]);
  row.total.note = row.cells[0].note;
  row.share = { ...row.total, value: row.total.value == null ? null : shareOfTime(row.total.value) };
  if (row.kind === "region") row.share = { quality: "unavailable", note: "a region holds other work, and the gaps in it" };
  row.shape = row.grid && `${dimensions(row.grid)} × ${dimensions(row.block)}`;
  row.occupancy = profile.occupancies[row.occupancy];
  row.findings = [];
  row.name.rows.push(row);
  if (row.kind !== "region") row.name.time += row.total.value ?? 0;
}
for (const finding of findings) {
  finding.rows = finding.rows.map((index) => rows[index]);
  for (const row of finding.rows) row.findings.push(finding);
}

function dimensions(sizes) {
  const used = sizes.slice(0, Math.max(1, sizes.findLastIndex((size) => size !== 1) + 1));
  return used.length > 1 ? `(${used.join(",")})` : `${used[0]}`;
}

const work = rows.filter((row) => row.kind !== "region");

// What tells a row from the others of its name.
function rowVariety(row) {
  const device = profile.devices.length > 1 && `GPU ${row.device}`;
  return [row.shape ?? row.kind, device].filter(Boolean).join(", ");
}

// A row's key in the address also finds it in the page of another run.
const rowsByKey = new Map();
for (const [key, alike] of Map.groupBy(rows, (row) => `${row.name.short} ${rowVariety(row).replace(" × ", "x")}`)) {
  for (const [index, row] of alike.entries()) rowsByKey.set((row.key = index ? `${key} (${index + 1})` : key), row);
}

const openDetail = (row) => go({ kernel: row.key });

// Instances of one template may share a short name, and then they share its colour.
const families = [...Map.groupBy(profile.names.filter((name) => name.time > 0), (name) => name.short)];
const topNames = families
  .map(([short, names]) => ({ short, names, rows: names.flatMap((name) => name.rows), time: sum(names, (name) => name.time) }))
  .sort((a, b) => b.time - a.time)
  .slice(0, PALETTE.length);
for (const [rank, family] of topNames.entries()) {
  for (const name of [family, ...family.names]) name.colour = PALETTE[rank];
}
