// Everything about the chosen new row.
const ENGINE_NAMES = { dnn: "the network", nystrom: "its neighbours (Nyström)" };

function showDetails(placed, at) {
  $("details").hidden = at === null;
  if (at === null) return;
  const { ids, map: places, coordinates } = placed.points;
  const onMap = places ? [["map_x", places[0][at]], ["map_y", places[1][at]]] : [];
  const values = [...onMap, ...coordinates.map((axis, which) => [`dim_${which}`, axis[at]])];
  const names = map.sample.listed_columns, reasons = placed.reasons[at];
  fill($("details"), el("h2", {}, rowName(ids[at])), prediction(placed, at), el("p", {}, judgement(placed, at)),
    reasons.length > 0 && el("ul", { className: "traits" }, reasons.map(({ text }) => el("li", {}, text))),
    placed.outlier[at] && !reasons.length && el("p", {}, "No single column stands out. Compare it with its nearest rows."),
    placed.values && [el("h3", {}, "Its values"), valueList(names, placed.values[at], reasons.map(({ column }) => column))],
    el("h3", {}, "Nearest training rows"), el("div", { className: "wide" }, nearestRows(placed, at)),
    el("h3", {}, "Coordinates"), el("p", { className: "soft" }, provenance(placed, at)),
    el("div", { id: "coordinates" }, valueList(values.map(([name]) => name), values.map(([, value]) => number(value)))));
}

function prediction({ predicted, confidences, low, high, label }, at) {
  if (!predicted || predicted[at] === null) return null;
  const sure = low ? `Nine times in ten, it lies between ${number(low[at])} and ${number(high[at])}.` : `Confidence ${percent(confidences[at], 0)}.`;
  return el("p", { className: "prediction" }, el("span", { className: "soft" }, `Predicted ${label.name}: `), el("b", {}, labelText(predicted[at])), " ", sure);
}

function judgement({ outlier, p_value: pValue }, at) {
  const opening = outlier[at] ? el("span", { className: "outlier" }, "An outlier.") : "Not an outlier.";
  if (!pValue) return opening;
  const share = pValue[at] < 0.001 ? "Under 0.1%" : `About ${percent(pValue[at], pValue[at] < 0.1 ? 1 : 0)}`;
  return [opening, ` ${share} of ordinary rows are at least as unusual.`];
}

function provenance({ engines, hasNetwork, hasErrorBars, expected_error: expected }, at) {
  const error = hasErrorBars ? ` These coordinates may be off by about ${percent(expected[at], expected[at] < 0.1 ? 1 : 0)} of the training rows' spread.` : "";
  const drawn = hasNetwork ? " When the map shows coordinates, a small ring marks the other engine's answer." : "";
  return `Placed by ${ENGINE_NAMES[engines[at]]}.${error}${drawn}`;
}

function nearestRows(placed, at) {
  const { neighbors: { distances, points }, label } = placed;
  const head = present(["Row", points.labels && label.name, points.clusters && "Cluster", "Distance"]);
  return table(head, placed.neighboursOf(at).map((other, rank) => present([
    trainingRows.link(points.ids[other]), points.labels && labelText(points.labels[other]), points.clusters?.[other], number(distances[at][rank]),
  ])));
}
