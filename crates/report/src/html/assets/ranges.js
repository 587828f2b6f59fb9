// GPU time by NVTX range or debug label.

function showRanges() {
  const { ranges, headings } = profile;
  const line = ({ name, calls, time: spent }) => {
    const cell = spent ? unpackCell(spent) : { quality: "unavailable" };
    const share = { ...cell, value: spent && shareOfTime(cell.value) };
    return [el("td", { class: "wrap wide" }, el("span", { class: "name" }, name)), whole(calls), marked(cell, time), marked(share, withMeter)];
  };
  const others = ranges.others > 0 && `${plural(ranges.others, "range has", "ranges have")} less time. `;
  add(
    byId("ranges"),
    simpleTable(["Range", "Launches", headings.total, headings.share], ranges.shown.map(line)),
    el("p", { class: "key" }, "A launch counts in the innermost range that it was issued in. ", others, prose("`--group-by range` lists all, with their counters.")),
  );
}
