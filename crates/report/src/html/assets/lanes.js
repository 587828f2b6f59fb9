// The timeline's lanes. Each has a label and a height, draws itself, and says what lies at a place.
// `view` maps times to pixels; a lane draws from y = 0.

const SLICE_HEIGHT = 22;

function unpackSlices(lane) {
  const slices = [];
  const subject = (index) => (lane.kind === "ranges" ? { text: profile.timeline.scopes[index] ?? "a range" } : { row: rows[index] });
  for (let at = 0, start = 0; at < lane.single.length; at += 3) {
    const [step, duration, index] = lane.single.slice(at, at + 3);
    start += step;
    slices.push({ start, duration, busy: duration, count: 1, depth: 0, ...subject(index) });
  }
  for (const [start, duration, index, count, busy] of lane.grouped) {
    slices.push({ start, duration, busy: Math.min(busy, duration), count, depth: 0, ...subject(index) });
  }
  return slices.sort((a, b) => a.start - b.start || b.duration - a.duration);
}

// Puts each range under those that hold it, and returns the number of levels.
function nest(slices) {
  const DEEPEST = 6;
  const ends = [];
  for (const slice of slices) {
    const free = ends.findIndex((end) => end <= slice.start);
    slice.depth = Math.min(free < 0 ? ends.length : free, DEEPEST - 1);
    ends[slice.depth] = slice.start + slice.duration;
  }
  return Math.max(1, ends.length);
}

const sliceName = (slice) => slice.text ?? slice.row?.name.short ?? "work with no row on this page";

function describeSlice(slice) {
  const when = `at ${instant(slice.start, Math.max(1, slice.duration / 10))}`;
  if (slice.count > 1) {
    const busy = percent((100 * slice.busy) / (slice.duration || 1));
    return `${whole(slice.count)} launches in ${time(slice.duration)} ${when}, ${busy} busy\nThe longest is ${sliceName(slice)}`;
  }
  return [sliceName(slice), slice.row?.shape, `${time(slice.duration)} ${when}`].filter(Boolean).join("\n");
}

// A time with as many digits as tell it from one `step` later.
function instant(ns, step) {
  /** @type {[number, string][]} */
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
  const [size, unit] = units.find(([it]) => it <= Math.max(ns, step, 1));
  return `${(ns / size).toFixed(clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, 9))} ${unit}`;
}

function sliceLane(lane) {
  const slices = unpackSlices(lane);
  const levels = lane.kind === "queue" ? 1 : nest(slices);
  const colour = (slice, theme) => (lane.kind === "queue" ? (slice.row?.name.colour ?? GREYS[0]) : theme.range);

  // Slices under two pixels add up in columns: the height is how busy, the colour what ran longest.
  function draw(pen, view, theme) {
    const columns = new Map();
    for (const slice of slices) {
      if (slice.start > view.end) break;
      if (slice.start + slice.duration < view.start) continue;
      const [from, to] = [view.x(slice.start), view.x(slice.start + slice.duration)];
      if (to - from >= 2) drawWide(pen, slice, Math.max(from, 0), Math.min(to, view.width), theme);
      else addToColumns(columns, slice, from, to, view.width);
    }
    for (const { x, busy, slice } of columns.values()) drawBar(pen, slice, x, 1, busy, theme);
  }

  function addToColumns(columns, slice, from, to, width) {
    const density = slice.duration ? slice.busy / slice.duration : 1;
    for (let x = Math.floor(from); x <= to; x++) {
      const busy = (Math.min(to, x + 1) - Math.max(from, x)) * density;
      const key = slice.depth * (width + 4) + x;
      if (!columns.has(key)) columns.set(key, { x, busy: 0, most: -1, slice });
      const column = columns.get(key);
      column.busy += busy;
      if (busy > column.most) Object.assign(column, { most: busy, slice });
    }
  }

  function drawBar(pen, slice, x, width, busy, theme) {
    const height = clamp(busy, 0.1, 1) * (SLICE_HEIGHT - 2);
    pen.fillStyle = colour(slice, theme);
    pen.globalAlpha = lane.estimated ? 0.45 : 1;
    pen.fillRect(x, (slice.depth + 1) * SLICE_HEIGHT - 1 - height, width, height);
    pen.globalAlpha = 1;
  }

  function drawWide(pen, slice, from, to, theme) {
    drawBar(pen, slice, from, to - from - (to - from > 4 ? 1 : 0), slice.busy / slice.duration, theme);
    if (to - from < 40 || slice.count > 1) return;
    pen.fillStyle = lane.kind === "queue" ? "#0b0e13" : theme.text;
    const letters = Math.floor((to - from - 8) / theme.letterWidth);
    pen.fillText(clip(sliceName(slice), letters), from + 4, (slice.depth + 0.5) * SLICE_HEIGHT + 1);
  }

  function at(ns, y, slack) {
    const depth = Math.floor(y / SLICE_HEIGHT);
    const near = (margin) => (it) => it.depth === depth && it.start - margin <= ns && ns <= it.start + it.duration + margin;
    const slice = slices.findLast(near(0)) ?? slices.findLast(near(slack));
    return slice && { text: describeSlice(slice) + (lane.estimated ? "\nNot timed: an estimate" : ""), slice };
  }

  return { label: lane.label, note: lane.note, height: levels * SLICE_HEIGHT, slices, kind: lane.kind, draw, at };
}

function counterLane(track) {
  const HEIGHT = 40;
  const metric = metrics[track.metric];
  const format = (value) => formatter(metric.unit)(value) + (metric.additive ? "/s" : "");
  const points = [];
  for (let at = 0, start = 0; at < track.points.length; at += 3) {
    start += track.points[at];
    points.push({ start, end: start + track.points[at + 1], value: track.points[at + 2] });
  }
  const highest = points.reduce((most, point) => Math.max(most, point.value), 0);
  const top = metric.unit === "percent" ? 100 : Math.max(track.peak ?? 0, highest);

  // A column shows the mean of what it covers, and is hatched where nothing was sampled.
  function draw(pen, view, theme) {
    const [sums, weights] = [new Float64Array(view.width + 1), new Float64Array(view.width + 1)];
    for (const point of points) {
      const [from, to] = [Math.max(0, view.x(point.start)), Math.min(view.width, view.x(point.end))];
      for (let x = Math.floor(from); x < to; x++) {
        const weight = Math.max(0, Math.min(to, x + 1) - Math.max(from, x));
        sums[x] += weight * point.value;
        weights[x] += weight;
      }
    }
    weights.forEach((weight, x) => {
      const height = weight ? 1 + (HEIGHT - 1) * Math.min(1, sums[x] / weight / (top || 1)) : HEIGHT;
      pen.fillStyle = weight ? theme.counter : theme.hatching;
      pen.fillRect(x, HEIGHT - height, 1, height);
    });
  }

  function at(ns) {
    const point = points.find((it) => it.start <= ns && ns <= it.end);
    const value = point && `${format(point.value)}, sampled for the whole device over ${time(point.end - point.start)}`;
    return { text: `${metric.name}\n${value ?? "Not sampled here"}` };
  }

  const device = profile.devices.length > 1 ? `, device ${track.device}` : "";
  const label = TRACK_LABELS[metric.name] ?? metric.name;
  return { label, note: `0 to ${format(top)}${device}`, height: HEIGHT, slices: [], draw, at };
}

const TRACK_LABELS = {
  dram_read_bytes: "DRAM read",
  dram_write_bytes: "DRAM written",
  instructions: "Instructions",
  sm_active_percent: "SMs active",
  tensor_active_percent: "Tensor cores",
  achieved_occupancy_percent: "Occupancy",
};
