// Finds rows and findings by the words of a search.

// A shape may be typed as 4096x256, 4096 x 256 or 4096 × 256.
const searchable = (text) => text.toLowerCase().replace(/(?<=[\d)])\s*[×x*]\s*(?=[\d(])/g, "x").replace(/(?<=\d),\s+(?=\d)/g, ",");

function hasWords(query) {
  const words = searchable(query).split(/[\s×]+/);
  return (text) => words.every((word) => text.includes(word));
}

function rowText(row) {
  const sizes = row.grid ? [`grid ${row.grid.join("x")}`, `block ${row.block.join("x")}`] : [];
  const parts = [
    [row.name.short, row.name.full, row.name.symbol, row.kind, rowVariety(row), sizes],
    row.lines.map(([place, what]) => [place, what]),
    row.name.hot_lines.map((spot) => spot.place),
    row.findings.map((finding) => [finding.title, finding.rule]),
  ];
  return (row.text ??= parts.flat(3).filter(Boolean).map(searchable).join("\n"));
}

function matchingFindings(query) {
  const text = (it) => searchable([it.title, it.rule, it.place, it.evidence, it.advice].join("\n"));
  return query.trim() ? findings.filter((finding) => hasWords(query)(text(finding))) : [];
}

// A finding's prose has many common words, so it finds rows only when nothing else does.
function matchingRows(someRows, query) {
  const matches = hasWords(query);
  const found = someRows.filter((row) => matches(rowText(row)));
  if (found.length) return found;
  const some = matchingFindings(query);
  return someRows.filter((row) => row.findings.some((finding) => some.includes(finding)));
}
