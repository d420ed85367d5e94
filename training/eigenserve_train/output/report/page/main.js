// Lays out what report/__init__.py wrote into the page.
const GRADES = {
  good: ["✓", "Good"], slow: ["i", "Slower"], fair: ["!", "Fair"], unknown: ["?", "Cannot tell"], poor: ["✕", "Poor"],
};
const OPEN_CLUSTERS = 6;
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

function clusterGrid(groups) {
  const heading = ({ cluster, size }) => el("h3", {}, `Cluster ${cluster}`, el("span", { className: "soft" }, ` · ${counted(size, "row")}`));
  return el("div", { className: "groups" }, groups.map((group) => el("div", { className: "group" }, heading(group), groupLines(group, report.sample.label))));
}

const { rows, width, dim } = report.shape;
fill($("source"), report.source);
fill($("about"), `${report.date} · ${counted(rows, "row")} · ${counted(width, "column")} → ${counted(dim, "coordinate")}`);
showVerdict(report.verdict);
fill($("findings"), report.verdict.findings.map(tile));
fill($("withheld"), report.withheld);
$("advice").append(el("ul", {}, report.advice.map((text) => el("li", {}, withFlags(text)))));
$("advice").hidden = !report.advice.length;
const laterClusters = report.clusters.slice(OPEN_CLUSTERS);
$("clusters").append(...present([clusterGrid(report.clusters.slice(0, OPEN_CLUSTERS)),
  laterClusters.length > 0 && el("details", {}, el("summary", {}, counted(laterClusters.length, "smaller cluster")), clusterGrid(laterClusters))]));
$("clusters").hidden = !report.clusters.length;
fill($("charts"), report.charts.map(barChart));
fill($("listings"), report.listings.map(({ title, caption, head, rows }) =>
  el("section", { className: "card" }, el("h2", {}, title), el("p", { className: "soft" }, caption), el("div", { className: "listing" }, table(head, rows)))));
$("listings").hidden = !report.listings.length;
$("roles").append(table(null, report.roles));
$("making").append(table(null, report.making));
const map = new MapPanel($("map"), report.sample);
