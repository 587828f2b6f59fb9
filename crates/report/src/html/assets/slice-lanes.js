// The lanes that hold slices. Like every lane, one has a label and a height, draws itself, and says
// what lies at a place. `view` maps times to pixels; a lane draws from y = 0.

const SLICE_HEIGHT = 22;
const DEEPEST = { ranges: 6, regions: 6, calls: 2 };

function sliceLane(heading, data, labels) {
  const slices = unpackSlices(data, labels);
  const levels = DEEPEST[heading.kind] ? nest(slices, DEEPEST[heading.kind]) : 1;
  const isOwn = (lack) => lack.process == null || heading.process == null || lack.process === heading.process;
  const unknown = [
    ...data.untimed.map(([start, end]) => ({ start, end, text: "Launches ran here that were not timed" })),
    ...profile.timeline.lacks.filter(isOwn).map(({ start, end, why }) => ({ start, end, text: `Launches may be missing here: ${why}` })),
  ];
  const lane = {
    ...heading,
    id: data.id,
    slices,
    unknown,
    height: levels * SLICE_HEIGHT,
    draw: (pen, view, theme) => drawSlices(lane, pen, view, theme),
    at: (ns, y, slack) => thingAt(lane, ns, Math.floor(y / SLICE_HEIGHT), slack),
  };
  for (const slice of slices) slice.lane = lane;
  return lane;
}

const holdsWork = (lane) => lane.kind === "queue";
const isNested = (lane) => lane.kind === "ranges" || lane.kind === "regions";

// Slices under two pixels add up in columns: the height is how busy, the colour what ran longest.
function drawSlices(lane, pen, view, theme) {
  pen.fillStyle = theme.hatching;
  for (const { start, end } of lane.unknown) {
    const [from, to] = view.pixels(start, end);
    if (to > from) pen.fillRect(from, 0, to - from, lane.height);
  }
  const columns = new Map();
  const visible = slicesBetween(lane.slices, view.start, view.end);
  for (const slice of visible) {
    const parts = sliceParts(slice);
    const density = slice.count > 1 ? slice.busy / (sum(parts, ([start, end]) => end - start) || 1) : 1;
    for (const [start, end] of parts.filter(([start, end]) => end >= view.start && start <= view.end)) {
      const [from, to] = view.pixels(start, end);
      if (to - from >= 2) drawWideSlice(pen, slice, from, to, density, theme);
      else addToColumns(columns, slice, from, to, density);
    }
  }
  for (const { x, busy, slice } of columns.values()) drawBar(pen, slice, x, 1, busy, theme);
  if (holdsWork(lane)) drawGapLengths(lane, visible, pen, view, theme);
}

function addToColumns(columns, slice, from, to, density) {
  for (let x = Math.floor(from); x <= to; x++) {
    const busy = (Math.min(to, x + 1) - Math.max(from, x)) * density;
    const key = 8 * x + slice.depth;
    if (!columns.has(key)) columns.set(key, { x, busy: 0, most: -1, slice });
    const column = columns.get(key);
    column.busy += busy;
    if (busy > column.most) Object.assign(column, { most: busy, slice });
  }
}

function drawBar(pen, slice, x, width, busy, theme) {
  const height = clamp(busy, 0.1, 1) * (SLICE_HEIGHT - 2);
  pen.fillStyle = isNested(slice.lane) ? theme.range : slice.label.colour;
  pen.globalAlpha = slice.isEstimate ? 0.45 : 1;
  pen.fillRect(x, (slice.depth + 1) * SLICE_HEIGHT - 1 - height, width, height);
  pen.globalAlpha = 1;
}

// A group is striped, so that it is never taken for one long launch.
function drawWideSlice(pen, slice, from, to, density, theme) {
  const middle = (slice.depth + 0.5) * SLICE_HEIGHT + 1;
  const letters = Math.floor((to - from - 8) / theme.letterWidth);
  if (slice.count > 1) {
    for (let x = 3 * Math.ceil(from / 3); x < to; x += 3) drawBar(pen, slice, x, Math.min(1.5, to - x), density, theme);
    const words = `${slice.hole ? "some of " : ""}${whole(slice.count)} ${GROUP_NOUNS[slice.lane.kind]}`;
    return words.length <= letters && haloText(pen, words, from + 4, middle, theme);
  }
  drawBar(pen, slice, from, to - from - (to - from > 4 ? 1 : 0), 1, theme);
  if (letters < 4) return;
  pen.fillStyle = isNested(slice.lane) || slice.isEstimate ? theme.text : "#0b0e13";
  const { text, line } = slice.label;
  const length = slice.lane.kind === "idle" ? gapLength(slice) : "";
  // A time that is cut reads as another.
  if (length.length > letters) return;
  const words = length && length.length + 6 > letters ? length : [length, text, line].filter(Boolean).join(", ");
  pen.fillText((slice.label.kind ? clip : clipMiddle)(words, letters), from + 4, middle);
}

function haloText(pen, text, x, y, theme) {
  Object.assign(pen, { strokeStyle: theme.card, lineWidth: 4, lineJoin: "round", fillStyle: theme.text });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

// The stretch around a time in which the queue ran nothing, if it is known that nothing ran.
function gapAt({ slices, unknown }, ns) {
  const index = partitionPoint(slices, (slice) => slice.start <= ns);
  const [before, after] = [slices[index - 1], slices[index]];
  const around = slicesBetween(slices, ns, ns);
  const hole = around.length === 1 && around[0].hole?.[0] <= ns && ns <= around[0].hole[1] && around[0].hole;
  if (!hole && (around.length || !before || !after)) return null;
  const [start, end] = hole || [before.reach, after.start];
  if (unknown.some((it) => it.start < end && it.end > start)) return null;
  const isEstimate = hole ? around[0].isEstimate : before.isEstimate || after.isEstimate;
  return { start, end, isEstimate, next: !hole && after.count === 1 ? after : null };
}

const gapLength = ({ start, end, isEstimate }) => `${isEstimate ? "~" : ""}${time(end - start)}`;

function drawGapLengths(lane, visible, pen, view, theme) {
  const least = view.ns(40) - view.start;
  const inside = [view.start];
  for (const [index, { reach, hole }] of visible.entries()) {
    if (hole && hole[1] - hole[0] > least) inside.push(hole[0] + 0.5);
    if ((visible[index + 1]?.start ?? view.end) - reach > least) inside.push(reach + 0.5);
  }
  const gaps = new Map(inside.map((ns) => gapAt(lane, ns)).filter(Boolean).map((gap) => [gap.start, gap]));
  pen.fillStyle = theme.muted;
  for (const gap of gaps.values()) {
    const [[from, to], text] = [view.pixels(gap.start, gap.end), gapLength(gap)];
    const width = text.length * theme.letterWidth;
    if (to - from > width + 12) pen.fillText(text, (from + to - width) / 2, SLICE_HEIGHT / 2 + 1);
  }
}

// What the device's lane of idle time says of a gap, the main cause first.
function gapCauses(lane, { start, end }) {
  const pieces = lane.idle ? slicesBetween(lane.idle.slices, start + 1, end - 1).filter((piece) => piece.count === 1) : [];
  const within = (piece) => Math.min(end, piece.end) - Math.max(start, piece.start);
  const causes = [...Map.groupBy(pieces, (piece) => piece.label)].map(([label, some]) => ({ label, ns: sum(some, within) }));
  const line = ({ label }) => `The GPU was idle: ${[label.text, label.line].filter(Boolean).join(", ")}`;
  return causes.sort((a, b) => b.ns - a.ns).slice(0, 2).map(line);
}

function thingAt(lane, ns, depth, slack) {
  const near = slicesBetween(lane.slices, ns - slack, ns + slack).filter((slice) => slice.depth === depth);
  const within = (margin) => (slice) => sliceParts(slice).some(([start, end]) => start - margin <= ns && ns <= end + margin);
  const slice = near.findLast(within(0)) ?? near.findLast(within(slack));
  if (slice) return { text: describeSlice(slice), slice };
  const unknown = lane.unknown.find(({ start, end }) => start <= ns && ns <= end);
  if (unknown) return { text: unknown.text };
  const gap = holdsWork(lane) && gapAt(lane, ns);
  if (!gap) return null;
  const lines = [`A gap of ${gapLength(gap)}${gap.next ? ` before ${gap.next.label.text}` : ""}`, ...gapCauses(lane, gap)];
  return { text: [...lines, gap.isEstimate && BESIDE_ESTIMATES].filter(Boolean).join("\n"), gap };
}

// Gives each launch its call and each call its launches, and each queue its device's idle time.
function linkLanes(lanes) {
  const byLaneId = new Map(lanes.map((lane) => [lane.id, lane]));
  for (const lane of lanes.filter(holdsWork)) {
    lane.idle = lanes.find((other) => other.kind === "idle" && other.device === lane.device);
    for (const launch of lane.slices.filter((slice) => byLaneId.has(slice.callLane))) {
      const { slices } = byLaneId.get(launch.callLane);
      const first = partitionPoint(slices, (slice) => slice.start < launch.issued);
      const call = slices.slice(first, first + 3).find((slice) => slice.start === launch.issued && slice.label.kind === "launch" && slice.count === 1);
      if (!call) continue;
      launch.call = call;
      (call.launches ??= []).push(launch);
    }
  }
}
