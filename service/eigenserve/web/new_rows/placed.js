// The server's answer about some new rows, as web/placing.py writes it, and the columns in which it is listed.
class Placed {
  constructor(reply, source, label) {
    Object.assign(this, reply, { source, label, size: reply.points.ids.length });
    this.points = { ...decodedPoints(reply.points), values: reply.values };
    this.neighbors = { ...reply.neighbors, points: decodedPoints(reply.neighbors.points) };
    this.hasNetwork = reply.by_engine !== null;
    this.hasErrorBars = reply.expected_error.some((error) => error < 1);
    this.byEngine = Object.entries(reply.by_engine ?? {}).map(([engine, axes]) => ({ engine, coordinates: axes.map(floats) }));
    this.ownLabels = reply.own_labels;
    this.predicted = reply.points.labels;
    this.confidences = this.predicted?.map((value, at) => (value === null ? null : reply.confidence[at]));
    this.outliers = reply.outlier.filter(Boolean).length;
  }

  // Positions in `neighbors.points`. A node with few edges has few.
  neighboursOf(at) {
    return this.neighbors.positions[at].filter((_, rank) => this.neighbors.distances[at][rank] !== null);
  }

  // Each column has a `name`, `values` to sort by, and `text` for one of them, which may be `long`.
  get columns() {
    const { ids, clusters } = this.points;
    return present([
      { name: "Row", values: ids, text: String, long: true },
      this.predicted && { name: "Predicted", values: this.predicted, text: labelText, long: Boolean(this.label?.classes) },
      this.predicted && { name: "Confidence", values: this.confidences, text: (share) => percent(share, 0) },
      { name: "Outlier", values: this.outlier, text: (outlier) => (outlier ? "▲ yes" : "no") },
      this.ownLabels && { name: `${this.label?.name ?? "Label"} in ${this.source.name ? "file" : "row"}`, values: this.ownLabels, text: labelText, long: Boolean(this.label?.classes) },
      clusters && { name: "Cluster", values: clusters, text: String },
      this.filled.some(Boolean) && { name: "Gaps filled", values: this.filled, text: count },
    ]);
  }

  download() {
    const stem = this.source.name?.slice(0, -this.source.suffix.length) ?? "rows";
    const href = URL.createObjectURL(new Blob([this.csv], { type: "text/csv" }));
    el("a", { href, download: `${stem}-placed.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 1000 * PATIENCE_SECONDS);
  }
}
