const { info, advice, atlas: drawn, degrees, spectrum } = JSON.parse($("data").textContent);
const { graph, fidelity, settings } = info;

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Bars from zero, one series or two side by side.
function chart(title, caption, names, series, format = (value) => Number(value.toPrecision(2))) {
  const [left, width, height] = [48, 264, 140], step = width / names.length;
  const top = Math.max(...series.flatMap((each) => each.values)) || 1, y = (value) => 10 + height * (1 - Math.max(value, 0) / top);
  const svg = shape("svg", { viewBox: "0 0 320 172", role: "img", "aria-label": title });
  for (const value of [0, top / 2, top]) {
    svg.append(shape("line", { x1: left, x2: left + width, y1: y(value), y2: y(value), stroke: "#dfe3ea" }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)));
  }
  names.forEach((name, at) => {
    const middle = left + step * (at + 0.5), bar = Math.min(0.8 * step, 60) / series.length;
    series.forEach(({ values }, which) => {
      const x = middle + bar * (which - series.length / 2), rect = shape("rect",
        { x, width: bar, y: y(values[at]), height: y(0) - y(values[at]), fill: PALETTE[which] });
      rect.append(shape("title", {}, `${name}: ${format(values[at])}`));
      svg.append(rect);
    });
    if (at % Math.ceil(names.length / 10) === 0) svg.append(shape("text", { x: middle, y: 166, "text-anchor": "middle" }, name));
  });
  const key = series.map(({ name }, at) => (name ? el("span", {}, el("i", { style: `background:${PALETTE[at]}` }), name) : ""));
  $("charts").append(el("section", { className: "card" }, el("h2", {}, title), svg,
    el("div", { className: "legend" }, ...key), el("p", { className: "soft" }, caption)));
}

function tile(title, figure, caption) {
  $("tiles").append(el("section", { className: "card" }, el("h2", {}, title),
    el("div", { className: "figure" }, figure), el("div", { className: "soft" }, caption)));
}

$("about").textContent = `model ${info.id}`;
tile("Rows", count(info.rows), `${info.width} values → ${info.dim} dimensions`);
if (fidelity.dnn) {
  const { nrmse, median, p99, rows } = fidelity.dnn;
  tile("Network's error", percent(nrmse), `NRMSE on ${count(rows)} withheld rows; median row ${percent(median)}, 99th percentile ${percent(p99)}`);
  tile("Answered by the network", percent(fidelity.network_share), "under auto; Nyström takes the rest");
} else tile("Network", "none", "Nyström answers every row");
if (fidelity.label_accuracy) {
  tile("Label accuracy", percent(fidelity.label_accuracy.embedding),
    `by ten neighbours in the embedding; ${percent(fidelity.label_accuracy.input)} in the raw input`);
}
if ("drift" in fidelity) tile("Drift", percent(fidelity.drift), `NRMSE from model ${settings.align_to}, once aligned`);
tile("Components", count(graph.components), `of ${graph.component_sizes.slice(0, 6).map(count).join("; ")}${graph.components > 6 ? "; …" : ""} distinct rows`);

$("advice").hidden = !advice.length;
$("advice").append(...advice.map((text) => el("p", {}, text)));
const chosen = Object.entries(settings).filter(([name, value]) => value !== null && name !== "graph");
$("settings").append(table(null, [["graph", graph.summary], ["edges", count(graph.edges)],
  ...chosen.map(([name, value]) => [name, value === true ? "yes" : value === false ? "no" : value]),
  ["solver's residual", graph.residual.toExponential(1)],
  ["Nyström on training rows", `NRMSE ${fidelity.nystrom_on_training_rows.toFixed(4)}`]]));
new EmbeddingMap($("map"), drawn);

if (spectrum.values.length) chart("Spectrum", spectrum.meaning, spectrum.values.map((_, at) => at), [spectrum]);
chart("Degrees", `Rows by their number of edges. The median is ${graph.median_degree}, and the largest ${count(graph.largest_degree)}.`,
  degrees.counts.map((_, at) => degrees.start + at * degrees.step), [{ values: degrees.counts }], (value) => count(Math.round(value)));
if (fidelity.calibration) {
  const { bins } = fidelity.calibration;
  chart("Error bars", "Withheld rows, grouped by rising expected error. These rows also set the overall level; eigenserve evaluate checks it on new ones.",
    bins.map((_, at) => at + 1), ["expected", "real"].map((name) => ({ name, values: bins.map((bin) => bin[name]) })), percent);
}
if (fidelity.label_accuracy) {
  chart("Labels", "How often ten neighbours vote for a training row's own label, with that row left out.",
    ["raw input", "embedding"], [{ values: [fidelity.label_accuracy.input, fidelity.label_accuracy.embedding] }], percent);
}
