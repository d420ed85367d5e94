let map, atlas;

async function start() {
  const info = await askJson("info");
  atlas = await askJson("explorer/map");
  $("about").textContent = `model ${info.model} · ${info.settings.method} on a ${info.settings.graph} graph · ${info.width} → ${info.dim} dimensions`;
  $("expects").textContent = info.columns
    ? `${info.width} columns, matched by name: ${info.columns.slice(0, 4).join(", ")}${info.width > 4 ? ", …" : ""}`
    : `${info.width} numbers in each row.`;
  Object.assign($("degraded"), { hidden: !info.degraded, textContent: `Nyström alone is answering: ${info.damage}` });
  $("work").hidden = false;
  map = new EmbeddingMap($("map"), atlas);
}

function place(body, type) {
  return showingErrors($("problem"), async () => {
    $("results").replaceChildren();
    $("near").hidden = true;
    map.marks = [];
    map.draw();
    const found = await askJson("explorer/rows", { method: "POST", body, headers: { "Content-Type": type } });
    if (found.model !== atlas.model) await start();
    show(found);
  });
}

function show(found) {
  const near = found.neighbors, labelled = near.labels !== null;
  map.marks = found.ids.map((_, at) => (
    { dnn: found.dnn?.[at], nystrom: found.nystrom[at], neighbours: found.places[at], outlier: near.outlier[at] }));
  const verdict = (at) => (near.outlier[at] ? el("span", { className: "warn" }, "outlier")
    : labelled ? `${near.predicted[at] ?? "no label"} (${Math.round(100 * near.confidence[at])}%)` : "within the data");
  $("results").append(table(["Row", "Engine", "Expected error", labelled ? "Label" : "Flag"],
    found.ids.map((id, at) => [id, found.engines[at], found.dnn ? percent(found.expected_error[at]) : "–", verdict(at)])));
  const lines = [...$("results").querySelectorAll("tbody tr")];
  const choose = (chosen) => {
    lines.forEach((line, at) => { line.ariaSelected = map.marks[at].selected = at === chosen; });
    $("near").replaceChildren(el("h2", {}, `Nearest training rows to ${found.ids[chosen]}`),
      table(["Id", "Distance", ...(labelled ? ["Label"] : [])], near.ids[chosen].map((id, at) => (
        [id, near.distances[chosen][at].toPrecision(4), ...(labelled ? [near.labels[chosen][at]] : [])]))));
    map.draw();
  };
  lines.forEach((line, at) => Object.assign(line, { tabIndex: 0, onfocus: () => choose(at) }));
  $("near").hidden = $("marks").hidden = false;
  choose(0);
  map.fit();
}

$("place").onclick = () => {
  const text = $("rows").value, opening = text.trim()[0];
  if (opening === "[" || opening === "{") place(/^\s*\{\s*"inputs"/.test(text) ? text : `{"inputs":${text}}`, "application/json");
  else place(text, "text/csv");
};
$("example").onclick = () => {
  $("rows").value = `[${atlas.examples.map((row) => JSON.stringify(row)).join(",\n ")}]`;
  $("place").click();
};
$("file").onchange = ({ target: { files: [file] } }) => file && place(file, /\.npy$/i.test(file.name) ? "application/x-npy" : "text/csv");
startWithKey(start);
