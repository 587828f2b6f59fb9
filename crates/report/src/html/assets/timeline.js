// The timeline's section: its lanes, its buttons and its status line.

const TIMELINE_KEYS = "+ and − zoom, ← and → move, 0 shows all, n and p step through launches, Enter opens one, z zooms to what is marked";

function timelineLanes() {
  const { timeline } = profile;
  const labels = timeline.labels.map(unpackLabel);
  const sliced = timeline.lanes.map(([heading, data]) => sliceLane(heading, data, labels));
  linkLanes(sliced);
  const lanes = [...sliced, ...timeline.memory.map(memoryLane), ...timeline.tracks.map(counterLane)];
  let bottom = RULER;
  for (const lane of lanes) [lane.top, bottom] = [bottom + LANE_GAP / 2, bottom + lane.height + LANE_GAP];
  return { lanes, height: bottom };
}

function timelineStatus(view, lanes) {
  const length = view.end - view.start;
  const shown = `${time(Math.round(length))} from ${instant(view.start, length / 100)}`;
  if (view.chosen) return `${shown}. ${describeSlice(view.chosen).replaceAll("\n", ", ")}`;
  if (!view.measured) return shown;
  const { start, end } = view.measured;
  const touched = lanes.filter(holdsWork).flatMap((lane) => slicesBetween(lane.slices, start + 1, end - 1));
  const inside = touched.filter((slice) => sliceParts(slice).some(([from, to]) => from < end && to > start));
  const isCut = (slice) => slice.count > 1 && (slice.start < start || slice.end > end);
  const launches = plural(sum(inside, (slice) => slice.count), "launch", "launches");
  const isPartial = lanes.filter(holdsWork).some((lane) => lane.unknown.some((it) => it.start < end && it.end > start));
  const amount = inside.some(isCut) || inside.some((slice) => slice.isEstimate) ? "about " : "";
  return `${shown}. Measured: ${gapLength(view.measured)}, with ${amount}${launches}${isPartial ? " and others of unknown time" : ""}`;
}

function causeKey(lanes) {
  const labels = lanes.filter((lane) => lane.kind === "idle").flatMap((lane) => lane.slices.map((slice) => slice.label));
  const causes = [...Map.groupBy(labels, (label) => label.text)].map(([text, [{ colour }]]) => el("span", {}, swatch(colour), ` ${text}`));
  return causes.length > 0 && el("p", { class: "key causes" }, "Idle:", causes);
}

function showTimeline() {
  const section = byId("timeline");
  if (!profile.timeline) return add(section, remark(profile.why_no_timeline));
  const { detailed, remarks, tracks, lacks, whose } = profile.timeline;
  const { lanes, height } = timelineLanes();
  const canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": `Timeline. ${TIMELINE_KEYS}`, style: `height:${height}px` });
  const status = el("p", { class: "status muted", role: "status" });
  const toMark = button("Zoom to the mark", () => view.zoomTo(view.measured ?? view.chosen));
  const view = timelineView(() => {
    paintTimeline(canvas, lanes, view);
    status.textContent = status.title = timelineStatus(view, lanes);
    toMark.disabled = !view.measured && !view.chosen;
  });
  const hints = [
    "Drag to measure; drag the ruler, or with Shift, to move. Ctrl + wheel zooms, and so does a click on a range.",
    lanes.some((lane) => lane.kind === "calls") && "Point at a call to see its launches.",
    `Keys: ${TIMELINE_KEYS}.`,
  ];
  const caveats = [
    ...remarks,
    lanes.some((lane) => lane.kind === "idle") && "A gap with nothing in the Idle lane is filled by another queue, or was caused by measuring.",
    lacks.length > 0 && "A lane is hatched where launches may be missing.",
    tracks.length > 0 && "Counters were not sampled where their track is hatched.",
  ];
  add(
    section,
    whose && el("p", { class: "lead" }, `This is the timeline of ${whose} alone. `, prose(`\`--format perfetto\` has all ${profile.profiles} profiles.`)),
    el(
      "div",
      { class: "toolbar" },
      button("Zoom in", () => view.zoom(0.4)),
      button("Zoom out", () => view.zoom(2.5)),
      button("Show all", () => view.show(0, view.span)),
      profile.steps && button(`Show the ${profile.steps.noun}s`, () => view.zoomTo({ start: profile.steps.span[0], end: profile.steps.span[1] })),
      toMark,
      detailed.length > 0 && button("Next stretch in full detail", () => showNextStretch(view)),
    ),
    status,
    el("div", { class: "card" }, canvas),
    causeKey(lanes),
    [caveats, hints].map((sentences) => el("p", { class: "key" }, sentences.filter(Boolean).join(" "))),
  );
  followPointer(canvas, lanes, view);
  followKeys(canvas, lanes, view);
  followAddress(["view"], view.readAddress);
  new ResizeObserver(view.repaint).observe(canvas);
  addEventListener("themechange", view.repaint);
}
