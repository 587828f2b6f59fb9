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

// In a notebook's frame, following a link would load the notebook into the frame.
function followLinks() {
  for (const link of document.querySelector("nav").querySelectorAll("a")) {
    const section = byId(link.getAttribute("href").slice(1));
    link.hidden = section.hidden = section.id !== "summary" && !work.length;
    link.onclick = (event) => {
      event.preventDefault();
      section.tabIndex = -1;
      const quietly = { preventScroll: true, focusVisible: false };
      section.focus(quietly);
      section.scrollIntoView();
    };
  }
}

followTheme();
followLinks();
showSummary();
if (work.length) {
  showFindings();
  showTable();
  showFlame();
  showTimeline();
  showRoofline();
  const dialog = document.querySelector("dialog");
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("search").focus();
  });
}
