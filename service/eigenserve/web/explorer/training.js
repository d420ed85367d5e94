// The card about training rows: one that was found or tapped, or a group that was chosen on the map or in the legend.
const LISTED_DOTS = 200;

class TrainingRows {
  // `ask(question)` puts it to the server.
  constructor(ask) {
    Object.assign(this, { ask, latest: 0 });
    $("find").onsubmit = (event) => {
      event.preventDefault();
      if ($("find-id").value.trim()) this.showRow($("find-id").value);
    };
  }

  link(id) {
    return button(String(id), () => this.showRow(id), { className: "link id" });
  }

  async showRow(id) {
    const found = await this.answer({ id: String(id) });
    if (!found) return;
    const points = decodedPoints(found.points), { label, listed_columns: names } = map.sample;
    const lines = present([points.labels && `${label.name}: ${labelText(points.labels[0])}`, points.clusters && `Cluster ${points.clusters[0]}`]);
    this.show(rowName(points.ids[0]), el("p", {}, ["A training row", ...lines].join(" · ")), found.values && valueList(names, found.values));
    map.point(points, { title: rowName(points.ids[0]), lines });
  }

  // `dots` are positions in the map's sample. A whole `cluster` has more rows than dots, where the map is of a sample.
  async showGroup(title, dots, cluster = null) {
    if (!dots.length) return this.hide();
    const { ids, rows, labels } = map.points, { label } = map.sample;
    const group = await this.answer(cluster === null ? { rows: dots.map((at) => rows[at]) } : { cluster });
    if (!group) return;
    const listed = dots.slice(0, LISTED_DOTS).map((at) => present([this.link(ids[at]), labels && labelText(labels[at])]));
    this.show(`${title}: ${counted(group.size, "row")}`, groupLines(group, label, (id) => this.link(id)),
      el("div", { className: "scroll" }, table(present(["Row", labels && label.name]), listed)),
      listed.length < group.size && el("p", { className: "soft" }, `${count(listed.length)} of them are listed.`));
  }

  // Null if it failed, or if a later question has been asked meanwhile.
  async answer(question) {
    const turn = ++this.latest;
    try {
      const reply = await this.ask(question);
      return turn === this.latest ? reply : null;
    } catch (error) {
      if (turn === this.latest) this.show("Not found", el("p", { className: "problem", role: "alert" }, error.message));
      return null;
    }
  }

  show(title, ...parts) {
    const close = button("Close", () => map.unselect(), { className: "link last" });
    fill($("training"), el("div", { className: "row" }, el("h2", {}, title), close), ...parts);
    $("training").hidden = false;
    if (matchMedia("(min-width: 1000px)").matches) $("training").scrollIntoView({ block: "nearest" });
  }

  hide() {
    this.latest++;
    $("training").hidden = true;
  }
}

// Names over values. Those that are `marked` stand out.
function valueList(names, values, marked = []) {
  const entry = (name, at) => el("div", { className: marked.includes(name) ? "outlier" : "" }, el("dt", {}, name), el("dd", {}, exactText(values[at])));
  return el("dl", { className: "scroll" }, names.map(entry));
}
