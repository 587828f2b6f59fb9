// The steps or frames: how long they take, and what was different in the slowest.

function showSteps() {
  const { steps } = profile;
  entitle("steps", steps.noun === "frame" ? "Frames" : "Steps");
  const bars = steps.in_a_bar > 1 ? `Each bar is the slowest of ${steps.in_a_bar} ${steps.noun}s` : `Each bar is a ${steps.noun}`;
  add(
    byId("steps"),
    el("div", { class: "card padded" }, el("p", {}, steps.sentences.join(" ")), steps.bars.length > 1 && stepChart(steps)),
    steps.bars.length > 1 && el("p", { class: "key" }, `${bars} after warm-up, in order${steps.set_aside ? ", without those that measuring disturbed" : ""}, and the line is the median.`),
    slowestSteps(steps),
  );
}

function stepChart(steps) {
  const slowest = Math.max(...steps.bars, 1);
  // One hitch must not flatten all the rest.
  const highest = Math.min(slowest, 4 * steps.median_ns || slowest);
  const share = (ns) => `${(100 * ns) / highest}%`;
  const bar = (ns) => el("i", { class: ns > 1.5 * steps.median_ns ? "slow" : null, style: `height:${share(ns)}`, title: time(ns) });
  const label = `The time of each ${steps.noun}, up to ${time(slowest)}`;
  return el(
    "div",
    { class: "step-chart", role: "img", "aria-label": label },
    el("small", {}, highest < slowest && "≥ ", time(highest)),
    el("div", {}, steps.bars.map(bar), el("hr", { style: `bottom:${share(steps.median_ns)}` })),
  );
}

function slowestSteps(steps) {
  const FIRST = 5;
  const line = (step) => {
    const name = `${steps.noun} ${step.index}`;
    const nothing = step.is_timed ? "nothing stands out" : "nothing that is known: it was not timed";
    const show = () => goToSection("timeline", { view: viewAround(step.start_ns, step.start_ns + step.time_ns) });
    return [
      profile.timeline ? button(name, show, { class: "plain link", title: "Show it on the timeline" }) : name,
      marked(estimateIf(steps.is_estimate, step.time_ns), time),
      steps.median_ns ? `${digits(step.time_ns / steps.median_ns)}×` : "–",
      whole(step.launches),
      marked(estimateIf(!step.is_timed, step.gpu_ns), time),
      el("td", { class: "wrap wide" }, [step.why, step.cause].filter(Boolean).join(". ") || el("span", { class: "muted" }, nothing)),
    ];
  };
  const headings = ["Slowest", "Time", "Over the median", "Launches", "GPU time", " What was different"];
  const table = (most) => simpleTable(headings, steps.slowest.slice(0, most).map(line));
  const holder = el("div", { class: "more" }, table(FIRST));
  const showRest = () => {
    holder.replaceChildren(table(Infinity));
    holder.querySelectorAll("button")[FIRST]?.focus();
  };
  return add(holder, steps.slowest.length > FIRST && button(`Show ${steps.slowest.length - FIRST} more`, showRest, { class: "more" }));
}
