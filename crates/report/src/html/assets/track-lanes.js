// The lanes that chart a level over time: sampled counters, and memory in use.

const TRACK_HEIGHT = 40;

// A column shows the mean of what it covers, and is hatched where nothing was sampled.
function counterLane(track) {
  const metric = metrics[track.metric];
  const format = (value) => formatter(metric.unit)(value) + (metric.additive ? "/s" : "");
  const points = [];
  for (let at = 0, start = 0; at < track.points.length; at += 3) {
    start += track.points[at];
    points.push({ start, end: start + track.points[at + 1], value: track.points[at + 2] });
  }
  const highest = points.reduce((most, point) => Math.max(most, point.value), 0);
  const ceiling = metric.unit === "percent" ? 100 : Math.max(track.peak ?? 0, highest);

  function draw(pen, view, theme) {
    const [sums, weights] = [new Float64Array(view.width + 1), new Float64Array(view.width + 1)];
    for (const point of points) {
      const [from, to] = view.pixels(point.start, point.end);
      for (let x = Math.floor(from); x < to; x++) {
        const weight = Math.max(0, Math.min(to, x + 1) - Math.max(from, x));
        sums[x] += weight * point.value;
        weights[x] += weight;
      }
    }
    weights.forEach((weight, x) => {
      const height = weight ? 1 + (TRACK_HEIGHT - 1) * Math.min(1, sums[x] / weight / (ceiling || 1)) : TRACK_HEIGHT;
      pen.fillStyle = weight ? theme.counter : theme.hatching;
      pen.fillRect(x, TRACK_HEIGHT - height, 1, height);
    });
  }

  function at(ns) {
    const point = points.find((it) => it.start <= ns && ns <= it.end);
    const value = point && `${format(point.value)}, sampled for the whole device over ${time(point.end - point.start)}`;
    return { text: `${inWords(metric)}\n${value ?? "Not sampled here"}` };
  }

  const label = [inWords(metric), track.note].filter(Boolean).join(", ");
  return { label, note: `0 to ${format(ceiling)}`, height: TRACK_HEIGHT, slices: [], draw, at };
}

// A level holds until the next one. A column shows the highest that it covers.
function memoryLane(track) {
  const numbers = unpackNumbers(track.points);
  const levels = Array.from({ length: numbers.length / 2 }, (_, index) => {
    const [start, value, end = Infinity] = numbers.slice(2 * index, 2 * index + 3);
    return { start, end, value };
  });
  const peak = levels.reduce((most, level) => Math.max(most, level.value), 0);

  function draw(pen, view, theme) {
    pen.fillStyle = theme.memory;
    for (const { start, end, value } of levels.filter((level) => level.end >= view.start && level.start <= view.end)) {
      const [[from, to], height] = [view.pixels(start, end), (TRACK_HEIGHT * value) / (peak || 1)];
      pen.fillRect(Math.floor(from), TRACK_HEIGHT - height, Math.ceil(to) - Math.floor(from) || 1, height);
    }
  }

  function at(ns) {
    const level = levels.findLast((it) => it.start <= ns);
    return { text: [`GPU memory in use: ${level ? bytes(level.value) : "not known yet"}`, `The peak is ${bytes(peak)}`, track.note].filter(Boolean).join("\n") };
  }

  return { label: ["Memory", track.note].filter(Boolean).join(", "), note: `peak ${bytes(peak)}`, height: TRACK_HEIGHT, slices: [], draw, at };
}
