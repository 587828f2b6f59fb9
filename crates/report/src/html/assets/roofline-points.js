// Where the rows lie on the roofline, which of them a pointer means, and where their labels fit.

const LARGEST_RADIUS = 24;
const SMALLEST_RADIUS = 2.5;
const LABEL_HEIGHT = 20;
// The powers of ten that the axes may reach: of the share of the peak, and of the work for each byte.
const LOWEST_SHARE = -5;
const WIDEST_RATIO = 4;
const LITTLE_DRAM_PERCENT = 5;

// A row's use of compute and its ratio to that of DRAM, or why it has no place. The ratio is
// infinite, and only the height is known, if DRAM is little used or less so than compute.
function rooflinePlace({ total: spent, memory, compute }) {
  if (!(spent.value > 0)) return { why: "no time" };
  if (compute.value == null) return { why: "no measured use of compute" };
  if (compute.quality === "bound") return { why: "only a bound on the use of compute" };
  if (memory.value == null) return { why: "no DRAM traffic that was measured" };
  const [share, ratio] = [compute.value / 100, compute.value / memory.value];
  if (share < 10 ** LOWEST_SHARE || ratio < 10 ** -WIDEST_RATIO) return { why: "next to no compute, like a copy" };
  // It would stretch the axis, and squeeze all that matters into a corner.
  if (share < 0.001 && shareOfTime(spent.value) < 0.1) return { why: "next to no compute or time" };
  if (memory.quality === "bound" && ratio < 1 && memory.value > LITTLE_DRAM_PERCENT) return { why: "only a loose bound on DRAM traffic" };
  return { share, ratio: memory.quality === "bound" || ratio > 10 ** WIDEST_RATIO ? Infinity : ratio };
}

// A large point owns its middle, whatever lies there. Elsewhere the nearest for its size is meant.
function pointAt(points, x, y) {
  const reach = (point) => Math.hypot(point.x - x, point.y - y) / Math.max(point.radius, 5);
  const near = points.filter((point) => reach(point) <= 1);
  const owner = near.find((point) => reach(point) <= 0.5 && point.radius > 2 * SMALLEST_RADIUS);
  const rivals = owner ? near.filter((point) => point.radius > 0.8 * owner.radius) : near;
  return rivals.reduce((best, point) => (reach(point) < reach(best) ? point : best), owner ?? near[0]);
}

// Short labels, unless that would hide what tells two apart.
function pointLabels(points, letters) {
  const isRepeated = (text, of) => points.filter((other) => of(other) === text).length > 1;
  const short = (point) => clipMiddle(point.row.name.short, letters);
  return points.map((point) => {
    const name = point.row.name.short;
    const isAmbiguous = points.some((other) => other.row.name.short !== name && short(other) === short(point));
    const variety = isRepeated(name, (other) => other.row.name.short) ? ` ${rowVariety(point.row)}` : "";
    return (isAmbiguous ? name : short(point)) + variety;
  });
}

// Names the largest points, each beside its point, where no other label or large point is.
// A box is left, top, width and height.
function placeLabels(points, [left, top, width, height], textWidth) {
  const largest = points.slice(0, 12);
  const boxes = points.filter((point) => point.radius > SMALLEST_RADIUS).map(({ x, y, radius }) => [x - radius, y - radius, 2 * radius, 2 * radius]);
  const overlap = (a, b) => a[0] < b[0] + b[2] && b[0] < a[0] + a[2] && a[1] < b[1] + b[3] && b[1] < a[1] + a[3];
  const isInside = (box) => box[0] >= left && box[0] + box[2] <= left + width && box[1] >= top && box[1] + box[3] <= top + height;
  return pointLabels(largest, width > 900 ? 40 : 28).flatMap((text, index) => {
    const point = largest[index];
    const [{ x, y }, reach, length] = [point, point.radius + 3, textWidth(text)];
    const beside = [[x + reach, y - LABEL_HEIGHT / 2], [x - reach - length, y - LABEL_HEIGHT / 2]];
    const aboveOrBelow = [4, 24, 44, 64, 84, 104].flatMap((away) => [y + reach + away, y - reach - away - LABEL_HEIGHT]).flatMap((level) => [x - length / 2, x - 8, x + 8 - length].map((from) => [from, level]));
    const fits = (box) => isInside(box) && !boxes.some((it) => overlap(box, it));
    const box = [...beside, ...aboveOrBelow].map((corner) => [...corner, length, LABEL_HEIGHT]).find(fits);
    if (box) boxes.push(box);
    return box ? [{ point, text, box }] : [];
  });
}
