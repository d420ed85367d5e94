// Everything about the chosen new row.
const ENGINE_NAMES = { dnn: "the network", nystrom: "its neighbours (Nyström)" };

function showDetails(placed, at) {
  $("details").hidden = at === null;
  if (at === null) return;
  const { ids, map, coordinates } = placed.points;
  const onMap = map ? [["map_x", map[0][at]], ["map_y", map[1][at]]] : [];
  const values = [...onMap, ...coordinates.map((axis, which) => [`dim_${which}`, axis[at]])];
  fill($("details"), el("h2", {}, rowName(ids[at])), el("p", {}, judgement(placed, at), interval(placed, at)),
    el("h3", {}, "Nearest training rows"), nearestRows(placed, at),
    el("h3", {}, "Coordinates"), el("p", { className: "soft" }, provenance(placed, at)),
    el("dl", { className: "scroll" }, values.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, number(value))))));
}

function judgement({ outlier, p_value: pValue }, at) {
  const opening = outlier[at] ? el("span", { className: "outlier" }, "An outlier.") : "Not an outlier.";
  if (!pValue) return opening;
  const share = pValue[at] < 0.001 ? "Under 0.1%" : `About ${percent(pValue[at], pValue[at] < 0.1 ? 1 : 0)}`;
  return [opening, ` ${share} of ordinary rows are at least as unusual.`];
}

function interval({ low, high, outlier, label }, at) {
  return low && !outlier[at] ? ` Nine times in ten, ${label.name} lies between ${number(low[at])} and ${number(high[at])}.` : "";
}

function provenance({ engines, hasNetwork, hasErrorBars, expected_error: expected }, at) {
  const error = hasErrorBars ? ` Its expected error is ${percent(expected[at])} of the training rows' spread.` : "";
  const drawn = hasNetwork ? " When the map shows coordinates, a small ring marks the other engine's answer." : "";
  return `Placed by ${ENGINE_NAMES[engines[at]]}.${error}${drawn}`;
}

function nearestRows({ neighbors: { positions, distances, points }, label }, at) {
  const head = present(["Row", points.labels && label.name, points.clusters && "Cluster", "Distance"]);
  return table(head, positions[at].filter((_, rank) => distances[at][rank] !== null).map((other, rank) => present([
    points.ids[other], points.labels && labelText(points.labels[other]), points.clusters?.[other], number(distances[at][rank]),
  ])));
}
