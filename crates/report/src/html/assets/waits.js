// The GPU's idle time, by cause and line.

const CAUSE_COLOURS = {
  host: "#e8657d",
  synchronisation: "#f2924a",
  pageable_copy: "#d9b430",
  load: "#a583ee",
  allocate: "#d478c6",
  display: "#3db5d1",
  peer: "#3fb98a",
  launch: "#8fb4ee",
};
const causeColour = (kind) => CAUSE_COLOURS[kind === "wait" ? "synchronisation" : kind] ?? GREYS[0];

function showWaits() {
  const line = (it) => [
    el("td", {}, swatch(causeColour(it.kind)), ` ${it.cause}`),
    el("td", { class: "wrap wide", title: it.stack.join("\n") }, el("code", {}, it.place)),
    marked(estimateIf(it.is_estimate, it.time_ns), time),
    [percent(it.percent), meter(it.percent)],
    whole(it.gaps),
  ];
  const { heading, lines, other_percent: others } = profile.waits;
  const before = lines.some((it) => it.place.startsWith("before ")) && " “Before” gives the next launch, where no sample tells where the thread was.";
  add(
    byId("waits"),
    el("p", { class: "lead" }, `${heading}.`),
    simpleTable(["Cause", " Line", "Idle", "Share", "Gaps"], lines.map(line)),
    el("p", { class: "key" }, "Shares are of the elapsed time. ", others > 0 && `Other lines have ${percent(others)}. `, "Point at a line for its stack.", before),
  );
}
