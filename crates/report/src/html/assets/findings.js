// The findings, as a list and in a row's panel.

function showFindings() {
  const FIRST = 4;
  const section = byId("findings");
  if (!findings.length) return add(section, remark(profile.why_no_findings));
  const cards = findings.map((finding) => findingCard(finding));
  const list = el("div", { class: "card" }, cards.slice(0, FIRST));
  const showRest = (event) => {
    add(list, cards.slice(FIRST));
    cards[FIRST].querySelector("button")?.focus();
    event.currentTarget.remove();
  };
  add(section, list, cards.length > FIRST && button(`Show ${cards.length - FIRST} more`, showRest, { class: "more" }));
}

// In a row's panel, the saving is that row's own part.
function findingCard(finding, row = null) {
  const own = row && finding.savings[finding.rows.indexOf(row)];
  const isPart = own != null && finding.row_count > 1;
  const saving = isPart ? own : finding.saving_ns;
  const share = finding.saving_percent * (saving / (finding.saving_ns || 1));
  return el(
    "article",
    { class: "finding" },
    el(
      "div",
      { class: "saving" },
      el("span", {}, isPart ? "in this row, up to" : "could save up to"),
      el("b", {}, time(Math.round(saving))),
      el("span", {}, `${percent(share)} of ${finding.share_of}`),
    ),
    el(
      "div",
      {},
      el("h3", {}, finding.title, !row && findingSubject(finding), finding.place && el("span", { class: "name muted" }, finding.place)),
      row && finding.row_count > 1 && sharedWith(finding, row),
      el("p", {}, finding.evidence),
      el("p", { class: "muted" }, el("b", {}, "Try: "), prose(finding.advice)),
      finding.command && el("p", { class: "muted" }, el("b", {}, "To settle it: "), el("code", {}, finding.command)),
    ),
  );
}

const showRowsOf = (finding) => showOnlyRows({ finding: findings.indexOf(finding) + 1 });

function findingSubject(finding) {
  const [first] = finding.rows;
  if (!first) return null;
  const name = el("span", { class: "name" }, first.name.short);
  if (finding.rows.length === 1) return link(name, () => openDetail(first));
  const isOneName = finding.rows.every((row) => row.name.short === first.name.short);
  const rest = isOneName ? `, ${plural(finding.row_count, "row")}` : ` and ${plural(finding.row_count - 1, "more row")}`;
  return link([name, rest], () => showRowsOf(finding));
}

function sharedWith(finding, row) {
  const NAMED = 3;
  const named = finding.rows.filter((other) => other !== row).slice(0, NAMED);
  const label = (other) => (other.name.short === row.name.short ? rowVariety(other) : `${other.name.short} ${rowVariety(other)}`);
  const more = finding.row_count - 1 - named.length;
  const others = [
    ...named.map((other) => link(label(other), () => openDetail(other))),
    ...(more > 0 ? [link(plural(more, "more row"), () => showRowsOf(finding))] : []),
  ];
  const whose = finding.rows[0] === row ? "this row's" : `those of ${label(finding.rows[0])}`;
  return el(
    "p",
    { class: "muted" },
    "Together with ",
    others.map((other, index) => [index > 0 && "; ", other]),
    `, up to ${time(finding.saving_ns)}.`,
    finding.name && ` The figures below are ${whose}.`,
  );
}
