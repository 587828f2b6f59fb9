// The roofline. Each kernel is scaled by the peak of its own busiest unit, so that tensor, FP32 and
// integer kernels lie under one roof.

const ROOFLINE = { width: 1350, height: 420, left: 64, right: 24, top: 28, bottom: 52, x: [-2, 2], y: [-2, 0] };

function showRoofline() {
  const isKnown = (cell) => cell.value != null && cell.quality !== "bound";
  const plotted = work.filter((row) => isKnown(row.memory) && isKnown(row.compute) && row.total.value > 0);
  if (!plotted.length) {
    const reason = work.find((row) => !isKnown(row.memory))?.memory.note ?? work[0].compute.note;
    return add(byId("roofline"), remark(`A roofline needs DRAM traffic, instruction counts and the device's peaks. Here, ${reason}.`));
  }
  const { width, height, left, right, top, bottom } = ROOFLINE;
  /** @type {(value: number, range: number[]) => number} */
  const place = (value, [low, high]) => (clamp(Math.log10(value), low, high) - low) / (high - low);
  const x = (ratio) => left + place(ratio, ROOFLINE.x) * (width - left - right);
  const y = (share) => height - bottom - place(share, ROOFLINE.y) * (height - top - bottom);
  const points = plotted.slice(0, 200).map((row) => {
    const [compute, memory] = [row.compute.value, row.memory.value].map((it) => Math.max(it, 1e-6) / 100);
    const radius = 3.5 + 2.6 * Math.sqrt(shareOfTime(row.total.value));
    return { row, x: x(compute / memory), y: y(compute), radius: Math.min(radius, 20) };
  });
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Roofline" },
    rooflineAxes(x, y),
    points.map(rooflinePoint),
    rooflineLabels(points),
  );
  const key =
    "The nearer a kernel lies to the roof, the less tuning can gain; in the green band it has 60% of what the " +
    "device can give. Area is time. Points beyond the axes lie on their edge.";
  add(byId("roofline"), el("div", { class: "card" }, chart), el("p", { class: "key" }, key));
}

function rooflineAxes(x, y) {
  const path = (...corners) => corners.map(([ratio, share]) => `${x(ratio)},${y(share)}`).join(" ");
  const roof = [[0.01, 0.01], [1, 1], [100, 1]];
  const text = (content, at, anchor = "middle", extra = {}) =>
    svg("text", { x: at[0], y: at[1], "text-anchor": anchor, ...extra }, content);
  const middle = (y(1) + y(0.01)) / 2;
  const slope = (Math.atan2(y(1) - y(0.01), x(1) - x(0.01)) * 180) / Math.PI;
  const onSlope = [x(0.025), y(0.025) - 10];
  return [
    [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100].map((ratio) => [
      svg("polyline", { class: "grid", points: path([ratio, 0.01], [ratio, 1]) }),
      text(`${ratio}×`, [x(ratio), y(0.01) + 18]),
    ]),
    [0.01, 0.03, 0.1, 0.3, 1].map((share) => [
      svg("polyline", { class: "grid", points: path([0.01, share], [100, share]) }),
      text(`${Math.round(100 * share)}%`, [x(0.01) - 8, y(share) + 4], "end"),
    ]),
    svg("polygon", { class: "near", points: path(...roof, [100, 0.6], [1, 0.6], [0.01 / 0.6, 0.01]) }),
    svg("polyline", { class: "roof", points: path(...roof) }),
    text("bound by DRAM bandwidth", onSlope, "middle", { transform: `rotate(${slope} ${onSlope.join(" ")})` }),
    text("bound by compute", [x(40), y(1) - 10]),
    text("Work for each byte of DRAM traffic, against the device's balance", [x(1), y(0.01) + 40]),
    text("Use of the busiest compute unit", [16, middle], "middle", { transform: `rotate(-90 16 ${middle})` }),
  ];
}

function rooflinePoint({ row, x, y, radius }, rank) {
  const about = [
    row.name.short,
    `${percent(shareOfTime(row.total.value))} of GPU time`,
    `DRAM: ${percent(row.memory.value)} of the peak (${row.memory.quality})`,
    `Compute: ${percent(row.compute.value)} of the peak of ${row.compute_unit} (${row.compute.quality})`,
  ].join("\n");
  const tell = (event) => {
    const box = event.target.getBoundingClientRect();
    showTooltip(about, box.right, box.top + box.height / 2);
  };
  return svg("circle", {
    cx: x,
    cy: y,
    r: radius,
    fill: row.name.colour,
    role: "button",
    tabindex: rank < 10 ? 0 : -1,
    "aria-label": about,
    onpointerenter: tell,
    onfocus: tell,
    onpointerleave: hideTooltip,
    onblur: hideTooltip,
    onclick: () => openDetail(row),
    onkeydown: (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      openDetail(row);
    },
  });
}

// Names the largest points, each below its point or beside it, where no other label or large point is.
function rooflineLabels(points) {
  const largest = points.slice(0, 10);
  const taken = points.slice(0, 40).map(({ x, y, radius }) => [x - radius, y - radius, 2 * radius, 2 * radius]);
  const overlap = (a, b) => a[0] < b[0] + b[2] && b[0] < a[0] + a[2] && a[1] < b[1] + b[3] && b[1] < a[1] + a[3];
  const isFree = (box) => box[0] > ROOFLINE.left && box[0] + box[2] < ROOFLINE.width && !taken.some((it) => overlap(box, it));
  return largest.map(({ row, x, y, radius }) => {
    const label = clip(row.name.short, 32);
    const width = 6.7 * label.length;
    const corners = [[x + radius + 4, y - 7], [x - width / 2, y + radius + 2], [x - radius - 4 - width, y - 7], [x, y + radius + 2]];
    const box = corners.map((corner) => [...corner, width, 14]).find(isFree);
    if (!box) return null;
    taken.push(box);
    return svg("text", { class: "label", x: box[0], y: box[1] + 11 }, label);
  });
}
