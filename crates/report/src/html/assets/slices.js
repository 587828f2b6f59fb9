// The timeline's slices: launches, calls, ranges and idle time, one by one or in groups.

const PACKED_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

// Five bits to a digit, the lowest first, with 32 if more follow. An odd number is a negative one.
function unpackNumbers(text) {
  const numbers = [];
  let [value, scale] = [0, 1];
  for (const letter of text) {
    const digit = PACKED_DIGITS.indexOf(letter);
    [value, scale] = [value + (digit % 32) * scale, scale * 32];
    if (digit >= 32) continue;
    numbers.push(value % 2 ? (1 - value) / 2 : value / 2);
    [value, scale] = [0, 1];
  }
  return numbers;
}

function unpackLabel({ row, text, kind, line }, index) {
  if (row != null) return { row: rows[row], text: rows[row].name.short, colour: rows[row].name.colour };
  return { text, kind, line, colour: kind ? causeColour(kind) : PALETTE[index % PALETTE.length] };
}

// A group has a `count` over 1, and its longest gap as a `hole`. `reach` is the latest end so far.
function unpackSlices(data, labels) {
  const slices = [];
  const read = (text, rest) => {
    const numbers = unpackNumbers(text);
    for (let at = 0, start = 0; at < numbers.length; ) {
      const next = () => numbers[at++];
      start += next();
      const [length, tag] = [next(), next()];
      const slice = { start, end: start + length, busy: length, count: 1, depth: 0, label: labels[tag >> 1], isEstimate: tag % 2 === 1 };
      slices.push(Object.assign(slice, rest(next, slice)));
    }
  };
  read(data.single, (next, { start }) => {
    const lane = next() - 1;
    return lane < 0 ? null : { callLane: lane, issued: start - next() };
  });
  read(data.grouped, (next, { start, end }) => {
    const [count, busy, offset, length] = [next(), next(), next(), next()];
    return { count, busy: Math.min(busy, end - start - length), hole: length > 0 ? [start + offset, start + offset + length] : null };
  });
  slices.sort((a, b) => a.start - b.start || b.end - a.end);
  slices.reduce((reach, slice) => (slice.reach = Math.max(reach, slice.end)), 0);
  return slices;
}

// The parts of a slice that hold work.
const sliceParts = ({ start, end, hole }) => (hole ? [[start, hole[0]], [hole[1], end]] : [[start, end]]);

function slicesBetween(slices, start, end) {
  const [from, to] = [partitionPoint(slices, (it) => it.reach < start), partitionPoint(slices, (it) => it.start <= end)];
  return slices.slice(from, to).filter((slice) => slice.end >= start);
}

// Puts each slice under those that hold it, and returns the number of levels.
function nest(slices, deepest) {
  const ends = [];
  for (const slice of slices) {
    const free = slice.count > 1 ? 0 : ends.findIndex((end) => end <= slice.start);
    slice.depth = Math.min(free < 0 ? ends.length : free, deepest - 1);
    if (slice.count === 1) ends[slice.depth] = slice.end;
  }
  return Math.max(1, ends.length);
}

// A time from the program's start, with as many digits as tell it from one `step` later.
function instant(onTimeline, step) {
  const ns = profile.timeline.origin_ns + onTimeline;
  /** @type {[number, string][]} */
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
  const [size, unit] = units.find(([it]) => it <= Math.max(ns, step, 1));
  return `${(ns / size).toFixed(clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, 9))} ${unit}`;
}

const BESIDE_ESTIMATES = "Beside launches that were not timed: an estimate";
const GROUP_NOUNS = { queue: "launches", calls: "calls", idle: "gaps" };

function describeSlice({ start, end, busy, count, hole, label, isEstimate, issued, call, lane }) {
  const mark = isEstimate ? MARKS.sampled : "";
  const when = `${mark}${time(end - start)} at ${instant(start, Math.max(1, (end - start) / 10))}`;
  const doubt = isEstimate && (lane.kind === "idle" ? BESIDE_ESTIMATES : count > 1 ? "Not all were timed: an estimate" : "Not timed: an estimate");
  const lines =
    count > 1
      ? [
          `${whole(count)} ${GROUP_NOUNS[lane.kind]} in ${when}, which fill ${percent((100 * busy) / (end - start || 1))} of it`,
          `The longest is ${label.text}`,
          label.line,
          hole && lane.kind === "queue" && `The longest gap is ${time(hole[1] - hole[0])}`,
        ]
      : [label.text, label.row?.shape, label.line, when, issued < start && `${mark}${time(start - issued)} after its call`, call?.label.line];
  return [...lines, doubt].filter(Boolean).join("\n");
}
