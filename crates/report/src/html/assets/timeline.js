// The timeline: its canvas, and zooming by pointer and keyboard.

const GUTTER = 168;
const RULER = 28;
const LANE_GAP = 12;

function showTimeline() {
  const section = byId("timeline");
  if (!profile.timeline) return add(section, remark(profile.why_no_timeline));
  const { span_ns: span, detailed, remarks } = profile.timeline;
  const lanes = [...profile.timeline.lanes.map(sliceLane), ...profile.timeline.tracks.map(counterLane)];
  let height = RULER;
  for (const lane of lanes) [lane.top, height] = [height + LANE_GAP / 2, height + lane.height + LANE_GAP];

  const keys = "+ and − zoom, ← and → move, 0 shows all, n and p step through launches, Enter opens one";
  const canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": `Timeline. ${keys}`, style: `height:${height}px` });
  const status = el("span", { class: "muted", role: "status" });
  const view = timelineView(span, canvas, () => {
    paintTimeline(canvas, lanes, view, detailed);
    const length = view.end - view.start;
    const chosen = view.chosen ? `. ${describeSlice(view.chosen.slice).replaceAll("\n", ", ")}` : "";
    status.textContent = `${time(Math.round(length))} from ${instant(view.start, length / 100)}${clip(chosen, 120)}`;
  });
  const hatched = profile.timeline.tracks.length > 0 && "Counters were not sampled where their track is hatched. ";
  let stretch = -1;
  const nextStretch = () => view.show(...detailed[(stretch = (stretch + 1) % detailed.length)]);
  add(
    section,
    el(
      "div",
      { class: "toolbar" },
      button("Zoom in", () => view.zoom(0.4)),
      button("Zoom out", () => view.zoom(2.5)),
      button("Show all", () => view.show(0, span)),
      detailed.length > 0 && button("Next stretch in full detail", nextStretch),
      status,
    ),
    el("div", { class: "card" }, canvas),
    el("p", { class: "key" }, `Drag to move, Ctrl + wheel or double-click to zoom. Keys: ${keys}. `, hatched, remarks.join(" ")),
  );
  followPointer(canvas, lanes, view);
  followKeys(canvas, lanes, view);
  new ResizeObserver(view.repaint).observe(canvas);
  addEventListener("themechange", view.repaint);
}

function timelineView(span, canvas, repaint) {
  const SHORTEST = 200;
  const view = {
    start: 0,
    end: span,
    chosen: null,
    span,
    repaint,
    width: 1,
    x: (ns) => ((ns - view.start) / (view.end - view.start)) * view.width,
    ns: (clientX) => view.start + ((clientX - canvas.getBoundingClientRect().left - GUTTER) / view.width) * (view.end - view.start),
    show(start, end) {
      const length = Math.min(span, Math.max(end - start, SHORTEST));
      view.start = clamp(start, 0, span - length);
      view.end = view.start + length;
      repaint();
    },
    zoom(factor, around = (view.start + view.end) / 2) {
      factor = Math.max(factor, SHORTEST / (view.end - view.start));
      view.show(around - (around - view.start) * factor, around + (view.end - around) * factor);
    },
    move: (ns) => view.show(view.start + ns, view.end + ns),
  };
  return view;
}

// A canvas cannot read style sheets, so the theme's colours are resolved on the element.
function canvasTheme(canvas, pen) {
  const resolve = (colour) => {
    canvas.style.color = colour;
    return getComputedStyle(canvas).color;
  };
  const blend = (share) => resolve(`color-mix(in srgb, var(--accent) ${share}%, var(--card))`);
  const style = getComputedStyle(canvas);
  pen.font = `11px ${style.getPropertyValue("--mono")}`;
  const named = ["text", "muted", "line", "good", "counter"].map((name) => [name, resolve(`var(--${name})`)]);
  const fonts = { mono: pen.font, plain: `12px ${style.fontFamily}`, letterWidth: pen.measureText("m").width };
  return { ...Object.fromEntries(named), ...fonts, range: blend(25), hatching: hatching(pen, resolve("var(--line)")) };
}

function hatching(pen, colour) {
  const cell = el("canvas", { width: 6, height: 6 }).getContext("2d");
  cell.fillStyle = colour;
  for (let at = 0; at < 6; at++) cell.fillRect(at, 5 - at, 1, 1);
  return pen.createPattern(cell.canvas, "repeat");
}

function paintTimeline(canvas, lanes, view, detailed) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  view.width = Math.max(1, width - GUTTER - 12);
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const theme = canvasTheme(canvas, pen);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  pen.font = theme.plain;
  for (const lane of lanes) paintLaneLabel(pen, lane, theme, width);

  pen.translate(GUTTER, 0);
  pen.rect(0, 0, view.width, height);
  pen.clip();
  paintRuler(pen, view, theme, height);
  pen.fillStyle = theme.good;
  for (const [start, end] of detailed) {
    const [from, to] = [Math.max(-4, view.x(start)), Math.min(view.width + 4, view.x(end))];
    if (to > from) pen.fillRect(from, RULER - 4, Math.max(2, to - from), 4);
  }
  pen.font = theme.mono;
  for (const lane of lanes) {
    pen.translate(0, lane.top);
    lane.draw(pen, view, theme);
    pen.translate(0, -lane.top);
  }
  if (view.chosen) {
    const { lane, slice } = view.chosen;
    const [from, to] = [view.x(slice.start), view.x(slice.start + slice.duration)];
    Object.assign(pen, { strokeStyle: theme.text, lineWidth: 2 });
    pen.strokeRect(from, lane.top, to - from, SLICE_HEIGHT);
  }
}

function paintLaneLabel(pen, lane, theme, width) {
  pen.fillStyle = theme.line;
  pen.fillRect(0, lane.top - LANE_GAP / 2, width, 1);
  pen.fillStyle = theme.text;
  const middle = lane.top + lane.height / 2;
  pen.fillText(clip(lane.label, 24), 16, middle - (lane.note ? 7 : 0), GUTTER - 24);
  pen.fillStyle = theme.muted;
  if (lane.note) pen.fillText(clip(lane.note, 26), 16, middle + 8, GUTTER - 24);
}

function paintRuler(pen, view, theme, height) {
  const wanted = ((view.end - view.start) * 130) / view.width;
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= wanted);
  for (let ns = Math.ceil(view.start / step) * step; ns <= view.end; ns += step) {
    const x = Math.round(view.x(ns));
    pen.fillStyle = theme.line;
    pen.fillRect(x, 6, 1, height);
    pen.fillStyle = theme.muted;
    pen.fillText(instant(ns, step), x + 5, RULER / 2);
  }
}

function followPointer(canvas, lanes, view) {
  let drag = null;
  let opening = null;
  const under = (event) => {
    const lane = lanes.find((it) => event.offsetY >= it.top && event.offsetY < it.top + it.height);
    const slack = (2 * (view.end - view.start)) / view.width;
    return event.offsetX >= GUTTER ? lane?.at(view.ns(event.clientX), event.offsetY - lane.top, slack) : null;
  };
  canvas.onpointerdown = (event) => {
    drag = { from: event.clientX, ns: view.ns(event.clientX), moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return showTooltip(under(event)?.text, event.clientX, event.clientY);
    drag.moved ||= Math.abs(event.clientX - drag.from) > 3;
    hideTooltip();
    view.move(drag.ns - view.ns(event.clientX));
  };
  canvas.onpointerup = (event) => {
    const row = drag && !drag.moved && under(event)?.slice?.row;
    // It waits, since this may be the first half of a double-click.
    clearTimeout(opening);
    if (row) opening = setTimeout(() => openDetail(row), 250);
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = hideTooltip;
  canvas.ondblclick = (event) => {
    clearTimeout(opening);
    view.zoom(0.2, view.ns(event.clientX));
  };
  canvas.onwheel = (event) => {
    if (event.ctrlKey || event.metaKey) view.zoom(2 ** (clamp(event.deltaY, -100, 100) / 120), view.ns(event.clientX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.move(view.ns(event.deltaX) - view.ns(0));
    else return;
    event.preventDefault();
  };
}

function followKeys(canvas, lanes, view) {
  let launches = null;
  function step(by) {
    const queues = lanes.filter((lane) => lane.kind === "queue");
    launches ??= queues.flatMap((lane) => lane.slices.map((slice) => ({ lane, slice }))).sort((a, b) => a.slice.start - b.slice.start);
    const visible = ({ slice }) => slice.start <= view.end && slice.start + slice.duration >= view.start;
    const index = view.chosen && visible(view.chosen) ? launches.indexOf(view.chosen) + by : launches.findIndex(visible);
    view.chosen = launches[clamp(index, 0, launches.length - 1)];
    if (!view.chosen) return;
    const { start, duration } = view.chosen.slice;
    const length = clamp(view.end - view.start, duration, 200 * duration);
    view.show(start + (duration - length) / 2, start + (duration + length) / 2);
  }
  const actions = {
    "+": () => view.zoom(0.5),
    "=": () => view.zoom(0.5),
    "-": () => view.zoom(2),
    0: () => view.show(0, view.span),
    ArrowLeft: () => view.move((view.start - view.end) / 5),
    ArrowRight: () => view.move((view.end - view.start) / 5),
    n: () => step(1),
    p: () => step(-1),
    Enter: () => view.chosen?.slice.row && openDetail(view.chosen.slice.row),
  };
  canvas.onkeydown = (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  };
}
