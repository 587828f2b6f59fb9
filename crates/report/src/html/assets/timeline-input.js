// What the pointer and the keys do on the timeline.

const SNAP_PX = 4;
const DOUBLE_CLICK_MS = 250;

function followPointer(canvas, lanes, view) {
  let [drag, waiting] = [null, 0];
  const nsAt = (event) => view.ns(event.clientX - canvas.getBoundingClientRect().left - GUTTER);
  const laneAt = (event) => lanes.find((it) => event.offsetY >= it.top && event.offsetY < it.top + it.height);
  const under = (event) => {
    const lane = event.offsetX >= GUTTER ? laneAt(event) : null;
    return lane?.at(nsAt(event), event.offsetY - lane.top, view.ns(2) - view.start);
  };

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const moves = event.shiftKey || event.offsetY < RULER || event.pointerType === "touch";
    drag = { x: event.clientX, ns: nsAt(event), lane: laneAt(event), moves, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return point(under(event), event);
    if (!(drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) return;
    hideTooltip();
    if (drag.moves) return view.move(drag.ns - nsAt(event));
    const edges = [snapped(drag.ns, drag.lane, view), snapped(nsAt(event), laneAt(event), view)];
    view.mark({ measured: { start: Math.min(...edges), end: Math.max(...edges) } });
  };
  canvas.onpointerup = (event) => {
    // It waits, since this may be the first half of a double click.
    clearTimeout(waiting);
    if (drag && !drag.hasMoved) waiting = setTimeout(choose, DOUBLE_CLICK_MS, under(event), view);
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = (event) => point(null, event);
  canvas.ondblclick = (event) => {
    clearTimeout(waiting);
    view.zoom(0.2, nsAt(event));
  };
  canvas.onwheel = (event) => {
    if (event.ctrlKey || event.metaKey) view.zoom(2 ** (clamp(event.deltaY, -100, 100) / 120), nsAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.move(view.ns(event.deltaX) - view.start);
    else return;
    event.preventDefault();
  };

  function point(thing, event) {
    showTooltip(thing?.text, event.clientX, event.clientY);
    canvas.style.cursor = event.offsetY < RULER ? "grab" : thing?.slice ? "pointer" : "";
    // A link between slices that are too small to see would show nothing, and repaint much.
    const { slice } = thing ?? {};
    const linked = (slice?.call || slice?.launches) && view.x(slice.end) - view.x(slice.start) >= 0.5 ? slice : null;
    if (linked === view.pointed) return;
    view.pointed = linked;
    view.repaint();
  }
}

// The nearest edge of a slice in this lane, if one is within a few pixels.
function snapped(ns, lane, view) {
  const reach = view.ns(SNAP_PX) - view.start;
  const edges = slicesBetween(lane?.slices ?? [], ns - reach, ns + reach).flatMap(sliceParts).flat();
  const nearest = edges.reduce((best, edge) => (Math.abs(edge - ns) < Math.abs(best - ns) ? edge : best), Infinity);
  return Math.abs(nearest - ns) <= reach ? nearest : Math.round(clamp(ns, view.start, view.end));
}

// A launch opens its row, a gap is measured, a call shows its launches, and the rest is zoomed to.
function choose(thing, view) {
  const { slice, gap } = thing ?? {};
  hideTooltip();
  view.mark({ chosen: slice, measured: gap });
  if (!slice) return;
  if (slice.launches) {
    const end = slice.launches.reduce((latest, launch) => Math.max(latest, launch.end), slice.end);
    if (end > view.end) view.zoomTo({ start: slice.start, end });
  } else if (holdsWork(slice.lane) && slice.count === 1 && slice.label.row) {
    openDetail(slice.label.row);
  } else {
    view.zoomTo(slice);
  }
}

function followKeys(canvas, lanes, view) {
  let launches = null;
  function step(by) {
    launches ??= lanes.filter(holdsWork).flatMap((lane) => lane.slices).sort((a, b) => a.start - b.start);
    stepThrough(launches, view, by);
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
    z: () => (view.measured ?? view.chosen) && view.zoomTo(view.measured ?? view.chosen),
    Enter: () => view.chosen?.label.row && openDetail(view.chosen.label.row),
    Escape: () => view.mark({}),
  };
  canvas.onkeydown = (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  };
}
