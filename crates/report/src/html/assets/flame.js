// The flame graph: GPU time by stack, with callers on top. Two bars in each frame show how much of
// the DRAM bandwidth and of the tensor cores its work used.

const FLAME_ROW_PX = 28;
const NARROWEST_FRAME = 0.002;
const FLAME_USES = { dram: "DRAM", tensor: "Tensor cores" };

function flameNode(frame, parent) {
  const use = () => ({ amounts: QUALITIES.map(() => 0), time: 0, quality: 0 });
  return { frame, parent, children: new Map(), calls: 0, time: 0, spent: use(), dram: use(), tensor: use() };
}

function addUse(use, amount, quality, ns) {
  use.amounts[quality] += amount;
  use.time += ns;
  use.quality = Math.max(use.quality, quality > QUALITIES.indexOf("shared") ? 1 : quality);
}

// Rough values and bounds mark a sum only where they are much of it.
function useMark({ amounts, quality }, isPartial) {
  const share = (name) => amounts[QUALITIES.indexOf(name)] / sum(amounts, (it) => it);
  if (share("bound") > 0.5) return MARKS.bound;
  if (share("bound") + share("rough") / 2 > 0.1) return MARKS.rough;
  return MARKS[QUALITIES[Math.max(quality, isPartial ? 1 : 0)]] ?? "";
}

function addSite(node, site) {
  const [ns, quality] = site.time;
  node.calls += site.calls;
  node.time += ns;
  addUse(node.spent, ns, quality, ns);
  for (const key of Object.keys(FLAME_USES).filter((it) => site[it])) addUse(node[key], site[key][0] * ns, site[key][1], ns);
}

function flameTree(withLibraries) {
  const { frames, sites, omitted_ns } = profile.flame;
  const root = flameNode(["All GPU work", "", "library"]);
  for (const site of sites) {
    let node = root;
    addSite(root, site);
    for (const index of site.path.filter((it) => withLibraries || frames[it][2] !== "library")) {
      if (!node.children.has(index)) node.children.set(index, flameNode(frames[index], node));
      node = node.children.get(index);
      addSite(node, site);
    }
  }
  root.time += omitted_ns;
  return root;
}

// A mean by time. Where only some of the work has a value, it stands for the rest.
function flameUse(node, key) {
  const { amounts, time: known } = node[key];
  if (!known) return null;
  return { value: sum(amounts, (it) => it) / known, mark: useMark(node[key], known < 0.999 * node.time) };
}

function aboutFrame(node) {
  const [name, place] = node.frame;
  const spent = `${useMark(node.spent, false)}${time(node.time)}`;
  const uses = Object.entries(FLAME_USES).map(([key, label]) => {
    const use = flameUse(node, key);
    return `${label}: ${use ? `${use.mark}${percent(use.value)} of the peak` : "not measured"}`;
  });
  const amount = `${spent}, ${percent(shareOfTime(node.time))} of GPU time, ${plural(node.calls, "launch", "launches")}`;
  return [`${name} ${place}`.trim(), amount, ...uses].join("\n");
}

function flameFrame(node, left, width, depth, zoom) {
  const [name, place, kind] = node.frame;
  const about = aboutFrame(node);
  const bars = Object.keys(FLAME_USES).map((key) => {
    const use = flameUse(node, key);
    return use && el("i", { class: `${key} ${use.mark === MARKS.bound ? "bound" : ""}`, style: `width:${clamp(use.value, 0, 100)}%` });
  });
  const tell = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    showTooltip(about, event.clientX ?? box.left, box.bottom - 8);
  };
  const label = el("span", { class: "name" }, name, place !== name && el("small", {}, ` ${place}`));
  return button([label, bars], () => zoom(node), {
    class: `frame ${kind}`,
    style: `left:${100 * left}%;width:${100 * width}%;top:${depth * FLAME_ROW_PX}px`,
    tabindex: width < 0.02 ? -1 : null,
    "aria-label": about,
    onpointerenter: tell,
    onfocus: tell,
    onpointerleave: hideTooltip,
    onblur: hideTooltip,
  });
}

// Draws `chosen` at full width, under its callers, and returns its element.
function drawFlame(graph, chosen) {
  const zoom = (node) => drawFlame(graph, node).focus({ preventScroll: true });
  const callers = [];
  for (let node = chosen.parent; node; node = node.parent) callers.unshift(node);
  const frames = callers.map((node, depth) => flameFrame(node, 0, 1, depth, zoom));
  let rowCount = 0;
  const place = (node, left, depth) => {
    const width = node.time / (chosen.time || 1);
    if (node !== chosen && width < NARROWEST_FRAME) return;
    frames.push(flameFrame(node, left, node === chosen ? 1 : width, depth, zoom));
    rowCount = Math.max(rowCount, depth + 1);
    let next = left;
    for (const child of [...node.children.values()].sort((a, b) => b.time - a.time)) {
      place(child, next, depth + 1);
      next += child.time / (chosen.time || 1);
    }
  };
  place(chosen, 0, callers.length);
  hideTooltip();
  graph.style.height = `${rowCount * FLAME_ROW_PX}px`;
  graph.replaceChildren(...frames);
  return frames[callers.length];
}

function showFlame() {
  const { frames, sites, note } = profile.flame;
  if (!sites.length) return add(byId("code"), remark(note));
  const graph = el("div", { class: "flame", role: "group", "aria-label": "Flame graph" });
  const libraries = el("input", { type: "checkbox", onchange: () => drawFlame(graph, flameTree(libraries.checked)) });
  libraries.checked = !frames.some((frame) => frame[2] === "user");
  const measured = Object.entries(FLAME_USES).filter(([key]) => sites.some((site) => site[key]));
  const keys = measured.map(([key, label]) =>
    el("span", { class: "muted" }, swatch(`var(--${key})`), ` ${label}`),
  );
  const hasLibraries = frames.some((frame) => frame[2] === "library");
  const bars = keys.length ? " A frame's bars are its use of each unit's peak, pale where that is only a bound." : "";
  const key = `Width is GPU time.${bars} Choose a frame to zoom in, or a caller to zoom out.`;
  add(
    byId("code"),
    el("div", { class: "toolbar" }, keys, hasLibraries && el("label", { class: "end" }, libraries, " Libraries' frames")),
    el("div", { class: "card padded" }, graph),
    el("p", { class: "key" }, key, note && ` ${note}`),
  );
  drawFlame(graph, flameTree(libraries.checked));
}
