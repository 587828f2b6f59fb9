// Where the samples of --instructions fell: in all kernels, and in one kernel's panel.

function spotCells(spot, share) {
  const [[main, mainShare], ...rest] = spot.stalls;
  const other = ([state, part]) => el("span", { title: stateWords(state) }, `; ${state.replaceAll("_", " ")} ${percent(part)}`);
  return [
    el("td", { class: "left", title: spot.path }, el("code", {}, spot.place)),
    withMeter(share),
    whole(spot.samples),
    el("td", { class: "wrap" }, stateWords(main), el("small", {}, `${main.replaceAll("_", " ")} ${percent(mainShare)}`, rest.map(other))),
  ];
}

const SPOT_HEADINGS = ["Share", "Samples", " What the warps were doing"];

function hotTable(spots, heading) {
  return spots.length > 0 && simpleTable([heading, ...SPOT_HEADINGS], spots.map((spot) => spotCells(spot, spot.percent)));
}

// A kernel that was built without lines has its instructions in their place.
function showHotLines() {
  const MOST = 10;
  const spotsOf = (name) => (name.hot_lines.length ? name.hot_lines : name.hot_instructions).map((spot) => ({ name, spot }));
  const spots = profile.names.flatMap(spotsOf).sort((a, b) => b.spot.samples - a.spot.samples).slice(0, MOST);
  const line = ({ name, spot }) => [
    el("td", { class: "wrap" }, link(el("span", { class: "name" }, breakable(name.short)), () => openDetail(name.rows[0]))),
    ...spotCells(spot, (100 * spot.samples) / profile.instruction_samples),
  ];
  const lacksLines = spots.some(({ name }) => !name.hot_lines.length);
  add(
    byId("hot"),
    simpleTable(["Kernel", " Line", ...SPOT_HEADINGS], spots.map(line)),
    el("p", { class: "key" }, "Shares are of all samples. Open a kernel for its instructions.", lacksLines && prose(" For lines, build with `-lineinfo`.")),
  );
}
