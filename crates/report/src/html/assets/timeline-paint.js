// Paints the timeline's canvas: the ruler, the lanes, and what is chosen or measured.

const GUTTER = 176;
const RULER = 28;
const LANE_GAP = 12;
const MOST_LINKS = 200;

// A canvas cannot read style sheets, so the theme's colours are resolved on the element.
function canvasTheme(canvas, pen) {
  const resolve = (colour) => {
    canvas.style.color = colour;
    return getComputedStyle(canvas).color;
  };
  const blend = (share) => resolve(`color-mix(in srgb, var(--accent) ${share}%, var(--card))`);
  const style = getComputedStyle(canvas);
  pen.font = `11px ${style.getPropertyValue("--mono")}`;
  const named = ["text", "muted", "line", "good", "counter", "card", "accent"].map((name) => [name, resolve(`var(--${name})`)]);
  const fonts = { mono: pen.font, plain: `12px ${style.fontFamily}`, letterWidth: pen.measureText("m").width };
  const stripes = hatching(pen, resolve("color-mix(in srgb, var(--muted) 40%, var(--card))"));
  return { ...Object.fromEntries(named), ...fonts, range: blend(25), memory: blend(55), hatching: stripes };
}

function hatching(pen, colour) {
  const cell = el("canvas", { width: 6, height: 6 }).getContext("2d");
  cell.fillStyle = colour;
  for (let at = 0; at < 6; at++) cell.fillRect(at, 5 - at, 1, 1);
  return pen.createPattern(cell.canvas, "repeat");
}

function paintTimeline(canvas, lanes, view) {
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
  pen.font = theme.mono;
  for (const lane of lanes) {
    pen.translate(0, lane.top);
    lane.draw(pen, view, theme);
    pen.translate(0, -lane.top);
  }
  for (const slice of [view.chosen, view.pointed].filter(Boolean)) paintChosen(pen, slice, view, theme);
  if (view.measured) paintMeasure(pen, view, theme, height);
}

function paintLaneLabel(pen, lane, theme, width) {
  pen.fillStyle = theme.line;
  pen.fillRect(0, lane.top - LANE_GAP / 2, width, 1);
  pen.fillStyle = theme.text;
  const middle = lane.top + lane.height / 2;
  pen.fillText(clipMiddle(lane.label, 28), 12, middle - (lane.note ? 7 : 0), GUTTER - 18);
  pen.fillStyle = theme.muted;
  if (lane.note) pen.fillText(clip(lane.note, 28), 12, middle + 8, GUTTER - 18);
}

function paintRuler(pen, view, theme, height) {
  const { origin_ns: origin, detailed } = profile.timeline;
  const wanted = Math.max(1, ((view.end - view.start) * 120) / view.width);
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= wanted);
  for (let ns = Math.ceil((origin + view.start) / step) * step - origin; ns <= view.end; ns += step) {
    const [x, label] = [Math.round(view.x(ns)), instant(ns, step)];
    pen.fillStyle = theme.line;
    pen.fillRect(x, 6, 1, height);
    pen.fillStyle = theme.muted;
    if (x + 5 + pen.measureText(label).width <= view.width) pen.fillText(label, x + 5, RULER / 2);
  }
  pen.fillStyle = theme.good;
  for (const [start, end] of detailed.filter(([start, end]) => end > view.start && start < view.end)) {
    const [from, to] = view.pixels(start, end);
    pen.fillRect(from, RULER - 4, Math.max(2, to - from), 4);
  }
}

// Frames a slice, with a line from each call to its launch.
function paintChosen(pen, slice, view, theme) {
  const top = (it) => it.lane.top + it.depth * SLICE_HEIGHT;
  const x = (ns) => clamp(view.x(ns), -1e5, 1e5);
  const frame = (it) => {
    const [from, to] = [Math.max(-4, view.x(it.start)), Math.min(view.width + 4, view.x(it.end))];
    if (to >= from) pen.strokeRect(from, top(it), Math.max(2, to - from), SLICE_HEIGHT);
  };
  Object.assign(pen, { strokeStyle: theme.text, lineWidth: 2 });
  frame(slice);
  pen.lineWidth = 1;
  for (const launch of slice.launches?.slice(0, MOST_LINKS) ?? (slice.call ? [slice] : [])) {
    frame(launch === slice ? launch.call : launch);
    pen.beginPath();
    pen.moveTo(x(launch.call.start), top(launch.call) + SLICE_HEIGHT);
    pen.lineTo(x(launch.start), top(launch));
    pen.stroke();
  }
}

function paintMeasure(pen, view, theme, height) {
  const { start, end } = view.measured;
  if (end < view.start || start > view.end) return;
  const [[from, to], text] = [view.pixels(start, end), gapLength(view.measured)];
  Object.assign(pen, { fillStyle: theme.accent, globalAlpha: 0.14 });
  pen.fillRect(from, 0, to - from, height);
  pen.globalAlpha = 1;
  for (const x of [from, to - 1]) pen.fillRect(x, 0, 1, height);
  const width = text.length * theme.letterWidth + 12;
  const left = clamp((from + to - width) / 2, 0, view.width - width);
  pen.fillRect(left, 4, width, RULER - 10);
  pen.fillStyle = theme.card;
  pen.fillText(text, left + 6, RULER / 2);
}
