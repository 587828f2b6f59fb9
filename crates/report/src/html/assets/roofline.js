// The roofline. Each kernel is scaled by the peak of its own busiest unit, so that tensor, FP32 and
// integer kernels lie under one roof. It is drawn at the size at which it is shown.

const ROOFLINE = { height: 480, left: 72, right: 22, top: 36, bottom: 52, strip: 76 };

function showRoofline() {
  const places = work.map((row) => ({ row, ...rooflinePlace(row) }));
  const plotted = places.filter((place) => !place.why);
  if (!plotted.length) {
    const reason = work[0].memory.value == null ? work[0].memory.note : `the busiest row has ${places[0].why}`;
    return add(byId("roofline"), remark(`A roofline needs DRAM traffic, instruction counts and the device's peaks. Here, ${reason}.`));
  }
  const card = el("div", { class: "card" });
  const key =
    "The nearer a kernel lies to the roof, the less tuning can gain; in the green band it has 60% of what the device can " +
    "give. Area is GPU time, and a ring has too little to be drawn to scale. The arrow keys go from point to point.";
  const strip = plotted.some((it) => it.ratio === Infinity) && " In the strip at the right, DRAM traffic is nil or only a bound.";
  add(byId("roofline"), card, el("p", { class: "key" }, key, strip), leftOffRoofline(places));
  let width = 0;
  const draw = () => width !== card.clientWidth && card.replaceChildren(rooflineChart(plotted, (width = card.clientWidth)));
  draw();
  new ResizeObserver(draw).observe(card);
}

function leftOffRoofline(places) {
  const out = places.filter((place) => place.why);
  const reasons = [...Map.groupBy(out, (place) => place.why)].map(([why, some]) => `${whole(some.length)} with ${why}`);
  const beyond = profile.work_rows - work.length;
  if (beyond) reasons.push(`${whole(beyond)} that this page has no room for`);
  const ns = profile.total_time_ns - sum(places, (place) => (place.why ? 0 : place.row.total.value));
  const words = `Not drawn: ${whole(out.length + beyond)} of ${plural(profile.work_rows, "row")}, with ${percent(shareOfTime(Math.max(0, ns)))} of GPU time`;
  return reasons.length > 0 && el("p", { class: "key", id: "undrawn" }, `${words}: ${reasons.join("; ")}.`);
}

// The axes reach as far as the points do.
function rooflineScales(plotted, width) {
  const { height, left, right, top, bottom, strip } = ROOFLINE;
  const powers = (values) => values.filter(Number.isFinite).map(Math.log10);
  const ratios = powers(plotted.map((it) => it.ratio));
  const lowest = Math.floor(Math.min(-2, ...powers(plotted.map((it) => it.share))));
  const [from, to] = [Math.floor(Math.min(-1, ...ratios)), Math.ceil(Math.max(1, ...ratios))];
  const hasStrip = plotted.some((it) => it.ratio === Infinity);
  const end = width - right - (hasStrip ? strip : 0);
  return {
    lowest,
    from,
    to,
    hasStrip,
    width,
    x: (ratio) => (ratio === Infinity ? end + strip / 2 + 4 : left + ((Math.log10(ratio) - from) / (to - from)) * (end - left)),
    y: (share) => top + (Math.log10(share) / lowest) * (height - top - bottom),
  };
}

function rooflineChart(plotted, width) {
  const { height, left, right, top, bottom } = ROOFLINE;
  const scales = rooflineScales(plotted, width);
  const longest = Math.max(...plotted.map(({ row }) => row.total.value));
  const points = plotted.map(({ row, share, ratio }) => {
    const toScale = LARGEST_RADIUS * Math.sqrt(row.total.value / longest);
    const point = { row, x: scales.x(ratio), y: scales.y(share), radius: Math.max(toScale, SMALLEST_RADIUS) };
    return { ...point, node: rooflineCircle(point, toScale < SMALLEST_RADIUS) };
  });
  const pen = el("canvas").getContext("2d");
  pen.font = `12px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;
  const labels = placeLabels(points, [left, top, width - left - right, height - top - bottom], (text) => pen.measureText(text).width + 8);
  const circles = points.map((point) => point.node).reverse();
  const chart = svg("svg", { width, height, role: "group", "aria-label": "Roofline" }, rooflineAxes(scales), circles, labels.map(rooflineLabel));
  followRooflinePointer(chart, points, labels);
  followRooflineKeys(points);
  return chart;
}

function rooflineAxes({ x, y, lowest, from, to, hasStrip, width }) {
  const path = (...corners) => corners.map(([ratio, share]) => `${x(ratio)},${y(share)}`).join(" ");
  const text = (content, [across, down], anchor = "middle", extra = {}) => svg("text", { x: across, y: down, "text-anchor": anchor, ...extra }, content);
  const decades = (low, high) => Array.from({ length: high - low + 1 }, (_, index) => Number(`1e${low + index}`));
  const [least, most, floor] = [10 ** from, 10 ** to, 10 ** lowest];
  // Where a roof of this height enters the chart, turns, and ends.
  const roof = (share) => {
    const first = Math.max(least, floor / share);
    return [[first, first * share], [1, share], [most, share]];
  };
  const [middle, base] = [(y(1) + y(floor)) / 2, y(floor)];
  const strip = { x: x(Infinity) - 30, width: 60, y: y(1), height: base - y(1) };
  return [
    decades(from, to).map((ratio) => [svg("polyline", { class: "grid", points: path([ratio, floor], [ratio, 1]) }), text(`${ratio}×`, [x(ratio), base + 18])]),
    decades(lowest, 0).map((share) => [
      svg("polyline", { class: "grid", points: path([least, share], [most, share]) }),
      text(`${Number((100 * share).toPrecision(1))}%`, [x(least) - 6, y(share) + 4], "end"),
    ]),
    svg("polygon", { class: "near", points: path(...roof(1), ...roof(0.6).reverse()) }),
    svg("polyline", { class: "roof", points: path(...roof(1)) }),
    hasStrip && [
      svg("rect", { class: "strip", ...strip }),
      svg("rect", { class: "near", ...strip, height: y(0.6) - y(1) }),
      svg("line", { class: "roof", x1: strip.x, x2: strip.x + strip.width, y1: y(1), y2: y(1) }),
      text("height", [x(Infinity), base + 18]),
      text("only", [x(Infinity), base + 32]),
    ],
    text("← bound by DRAM", [x(1) - 8, y(1) - 18], "end"),
    text("bound by compute →", [x(1) + 8, y(1) - 18], "start"),
    text(`Work for each byte of DRAM traffic${width > 640 ? ", against the device's balance" : ""}`, [(x(least) + x(most)) / 2, base + 42]),
    text("Use of the busiest compute unit", [14, middle], "middle", { transform: `rotate(-90 14 ${middle})` }),
  ];
}

// A line leads to a label that does not stand right beside its point.
function rooflineLabel({ point: { x, y, radius }, text, box: [left, top, , height] }) {
  const isBeside = top < y && y < top + height;
  const [from, to] = top > y ? [y + radius, top + 1] : [y - radius, top + height - 1];
  return [!isBeside && svg("line", { class: "leader", x1: x, x2: x, y1: from, y2: to }), svg("text", { class: "label", x: left + 4, y: top + 14 }, text)];
}

function aboutPoint(row) {
  const ofPeak = (cell) => `${markOf(cell)}${afterMark(cell, percent(cell.value))} of the peak`;
  return [
    `${row.name.short} ${rowVariety(row)}`,
    `${percent(shareOfTime(row.total.value))} of GPU time`,
    `DRAM: ${ofPeak(row.memory)} (${row.memory.quality})`,
    `Compute: ${ofPeak(row.compute)} of ${row.compute_unit} (${row.compute.quality})`,
  ].join("\n");
}

function rooflineCircle({ row, x, y, radius }, isRing) {
  const tell = (event) => {
    const box = event.target.getBoundingClientRect();
    showTooltip(aboutPoint(row), box.right, box.top + box.height / 2);
  };
  const look = { class: isRing ? "ring" : null, style: `--colour:${row.name.colour}` };
  return svg("circle", { cx: x, cy: y, r: radius, ...look, role: "button", tabindex: -1, "aria-label": aboutPoint(row), onfocus: tell, onblur: hideTooltip });
}

function followRooflinePointer(chart, points, labels) {
  let lit = null;
  const meant = (event) => {
    const corner = chart.getBoundingClientRect();
    const [x, y] = [event.clientX - corner.left, event.clientY - corner.top];
    const label = labels.find(({ box }) => x >= box[0] && x <= box[0] + box[2] && y >= box[1] && y <= box[1] + box[3]);
    return label?.point ?? pointAt(points, x, y);
  };
  const light = (point, event) => {
    lit?.node.classList.remove("lit");
    (lit = point)?.node.classList.add("lit");
    chart.style.cursor = point ? "pointer" : "";
    showTooltip(point && aboutPoint(point.row), event.clientX, event.clientY);
  };
  chart.onpointermove = (event) => light(meant(event), event);
  chart.onpointerleave = (event) => light(null, event);
  chart.onclick = (event) => meant(event) && openDetail(meant(event).row);
}

// The chart is one stop for Tab, and the arrows go through its points by falling time.
function followRooflineKeys(points) {
  points[0].node.tabIndex = 0;
  for (const [index, { node, row }] of points.entries()) {
    node.onkeydown = (event) => {
      const next = { ArrowRight: index + 1, ArrowDown: index + 1, ArrowLeft: index - 1, ArrowUp: index - 1, Home: 0, End: points.length - 1 }[event.key];
      if (next == null && event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      if (next == null) return openDetail(row);
      const other = points[clamp(next, 0, points.length - 1)].node;
      [node.tabIndex, other.tabIndex] = [-1, 0];
      other.focus();
    };
  }
}
