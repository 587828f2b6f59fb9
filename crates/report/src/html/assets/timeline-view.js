// Which stretch the timeline shows, which the address holds, and what is chosen or measured in it.

const SHORTEST_VIEW_NS = 200;

// The address's words for a view, kept within the run; null for all of it.
function viewOf(start, end) {
  const span = profile.timeline.span_ns;
  const length = Math.round(Math.max(end - start, SHORTEST_VIEW_NS));
  const from = Math.round(clamp(start, 0, span - length));
  return length < span ? `${from}-${from + length}` : null;
}

function viewAround(start, end) {
  const margin = Math.max(0.04 * (end - start), (SHORTEST_VIEW_NS - (end - start)) / 2);
  return viewOf(start - margin, end + margin);
}

function timelineView(repaint) {
  const span = profile.timeline.span_ns;
  const view = {
    start: 0,
    end: span,
    span,
    width: 1,
    chosen: null,
    pointed: null,
    measured: null,
    repaint,
    x: (ns) => ((ns - view.start) / (view.end - view.start)) * view.width,
    pixels: (start, end) => [start, end].map((ns) => clamp(view.x(ns), 0, view.width)),
    ns: (x) => view.start + (x / view.width) * (view.end - view.start),
    show: (start, end, gesture = null) => go({ view: viewOf(start, end), at: "timeline" }, gesture),
    zoomTo: ({ start, end }) => go({ view: viewAround(start, end), at: "timeline" }),
    move: (ns) => view.show(view.start + ns, view.end + ns, "view"),
    zoom(factor, around = (view.start + view.end) / 2) {
      factor = Math.max(factor, SHORTEST_VIEW_NS / (view.end - view.start));
      view.show(around - (around - view.start) * factor, around + (view.end - around) * factor, "view");
    },
    mark(marks) {
      Object.assign(view, { chosen: null, measured: null }, marks);
      repaint();
    },
    readAddress() {
      const [start, end] = (addressed("view") ?? "").split("-").map(Number);
      const words = end > start ? viewOf(start, end) : null;
      [view.start, view.end] = words?.split("-").map(Number) ?? [0, span];
      repaint();
    },
  };
  return view;
}

// Goes on from the chosen launch if that is in view, and else from the view. The view keeps its length.
function stepThrough(launches, view, by) {
  const isVisible = (slice) => slice.start <= view.end && slice.end >= view.start;
  const from = view.chosen && isVisible(view.chosen) ? launches.indexOf(view.chosen) : -1;
  const next =
    from >= 0
      ? launches[from + by]
      : by > 0
        ? launches.find((slice) => slice.end >= view.start)
        : launches.findLast((slice) => slice.start <= view.end);
  if (!next) return;
  view.mark({ chosen: next });
  const length = view.end - view.start;
  const start = next.start - Math.max(0.1 * length, (length - (next.end - next.start)) / 2);
  if (next.start < view.start || next.end > view.end) view.move(start - view.start);
}

// The first that begins after the view does; after the last, the first again.
function showNextStretch(view) {
  const { detailed } = profile.timeline;
  const isAll = view.end - view.start === view.span;
  const [start, end] = (!isAll && detailed.find(([from]) => from > view.start + 1)) || detailed[0];
  view.show(start, end);
}
