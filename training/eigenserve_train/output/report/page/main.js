// Lays out what report/__init__.py wrote into the page.
const GRADES = {
  good: ["✓", "Good"], slow: ["i", "Slower"], fair: ["!", "Fair"], unknown: ["?", "Cannot tell"], poor: ["✕", "Poor"],
};
const report = JSON.parse($("data").textContent);

function showVerdict({ grade, title, summary, reasons }) {
  const reason = ([own, text]) => {
    const [mark, word] = GRADES[own];
    return el("li", {}, el("span", { className: `grade ${own}`, role: "img", ariaLabel: word }, mark), text);
  };
  $("verdict").classList.add(grade);
  fill($("verdict"), el("h2", {}, title), el("p", {}, summary), el("ul", {}, reasons.map(reason)));
}

function tile({ title, figure, grade, meaning, target }) {
  return el("section", { className: "card" }, el("h3", {}, title),
    el("div", { className: "row" }, el("span", { className: "figure" }, figure), el("span", { className: `grade ${grade}` }, GRADES[grade].join(" "))),
    el("p", { className: "soft" }, meaning), el("p", { className: "target" }, target && `Good is ${target}`));
}

const { rows, width, dim } = report.shape;
fill($("source"), report.source);
fill($("about"), `${report.date} · ${counted(rows, "row")} · ${counted(width, "column")} → ${counted(dim, "coordinate")}`);
showVerdict(report.verdict);
fill($("findings"), report.verdict.findings.map(tile));
fill($("withheld"), report.withheld);
$("advice").append(el("ul", {}, report.advice.map((text) => el("li", {}, withFlags(text)))));
$("advice").hidden = !report.advice.length;
fill($("clusters").lastChild, report.clusters.map((group) =>
  el("div", { className: "group" }, el("h3", {}, `Cluster ${group.cluster}`, el("span", { className: "soft" }, ` · ${counted(group.size, "row")}`)),
    groupLines(group, report.sample.label))));
$("clusters").hidden = !report.clusters.length;
fill($("charts"), report.charts.map(barChart));
fill($("listings"), report.listings.map(({ title, caption, head, rows }) =>
  el("section", { className: "card" }, el("h2", {}, title), el("p", { className: "soft" }, caption), el("div", { className: "listing" }, table(head, rows)))));
$("listings").hidden = !report.listings.length;
$("roles").append(table(null, report.roles));
$("making").append(table(null, report.making));
const map = new MapPanel($("map"), report.sample);
