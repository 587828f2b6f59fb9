// Puts the page together.

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => dispatchEvent(new Event("themechange"));
  system.onchange = announce;
  byId("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : system.matches;
    dataset.theme = dark ? "light" : "dark";
    announce();
  };
}

function showSections() {
  const sections = work.length
    ? {
        findings: showFindings,
        kernels: showTable,
        hot: profile.names.some((name) => name.hot_instructions.length) && showHotLines,
        ranges: profile.ranges && showRanges,
        code: showFlame,
        steps: profile.steps && showSteps,
        waits: profile.waits && showWaits,
        timeline: showTimeline,
        roofline: showRoofline,
      }
    : {};
  sections.summary = showSummary;
  for (const anchor of document.querySelector("nav").querySelectorAll("a")) {
    const id = anchor.getAttribute("href").slice(1);
    anchor.hidden = byId(id).hidden = !sections[id];
    if (sections[id]) sections[id]();
    anchor.onclick = (event) => {
      event.preventDefault();
      goToSection(id);
    };
  }
}

followTheme();
showSections();
if (work.length) {
  document.querySelector(`section#${CSS.escape(addressed("at") || "none")}`)?.scrollIntoView();
  showDetails();
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    go({ kernel: null });
    byId("search").focus();
  });
}
