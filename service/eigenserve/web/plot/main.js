// The map in a notebook, with any new rows on it. It asks no server for anything.
const plotted = JSON.parse($("data").textContent);
const map = new MapPanel($("map"), plotted.sample);
if (plotted.placed) {
  const placed = new Placed(plotted.placed, { name: null }, plotted.sample.label);
  map.overlay = new Marks(map, placed, (at) => map.overlay.choose(at));
  map.overlay.list([...placed.points.ids.keys()]);
  map.fit();
  const some = placed.size < plotted.rows ? `A sample of ${count(placed.size)} of the ` : "";
  fill($("new-rows"), `${some}${counted(plotted.rows, "new row")}: ◇ is one of them, and ▲ an outlier.`);
}
