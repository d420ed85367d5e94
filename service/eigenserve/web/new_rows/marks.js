// The new rows on the map. The more there are, the smaller they are drawn; outliers and the chosen row go on top.
const OUTLIER_RED = "#c81e1e";
const [LEAST_MARK, MOST_MARK] = [2.5, 7.5]; // pixels from a mark's middle to its tip
const MARKED_SHARE = 0.022; // of the canvas, if no marks overlapped
const CHOSEN_RING = 13;
const FEW_MARKS = 60; // up to this many, no class's name may cover one
const DIAMOND = [[0, -1], [1, 0], [0, 1], [-1, 0]];
const TRIANGLE = [[0, -1.1], [1.05, 0.75], [-1.05, 0.75]];

class Marks {
  constructor(map, placed, onpick) {
    Object.assign(this, { map, placed, onpick, listed: [], chosen: null });
  }

  get pair() {
    return this.map.toolbar.plane.of(this.placed.points);
  }

  // An outlier's coordinates can be huge, and would squeeze everything else into a dot.
  inView(plane) {
    return [plane.of(this.placed.points).map((values) => values.filter((_, at) => !this.placed.outlier[at]))];
  }

  list(positions) {
    this.listed = positions;
    this.map.draw();
  }

  // Unless it is to `follow` the row, a view that the user chose stays as it is.
  choose(at, follow = true) {
    [this.chosen, this.map.pointed] = [at, null];
    if (at !== null && (follow || this.map.untouched)) this.map.bringIntoView(this.map.viewport.pixel(this.pair, at));
    this.map.draw();
  }

  at(place, reach) {
    const { viewport } = this.map, at = viewport.nearest(this.pair, this.listed, place, reach);
    if (at === null) return null;
    const { points, predicted, outlier } = this.placed;
    const lines = [
      outlier[at] ? "New row, an outlier" : "New row",
      predicted && !outlier[at] && `Predicted: ${labelText(predicted[at])}`,
      ...this.placed.reasons[at].map(({ text }) => text),
      points.clusters && `Cluster ${points.clusters[at]}`,
    ];
    const radius = this.sizeFor(this.listed.length) / 2;
    return { place: viewport.pixel(this.pair, at), radius, title: rowName(points.ids[at]), lines, choose: () => this.onpick(at) };
  }

  // What the classes' names must keep clear of.
  boxes(pen) {
    const box = (at, half) => {
      const [x, y] = this.map.viewport.pixel(this.pair, at);
      return { x, y, half };
    };
    const marks = this.listed.length <= FEW_MARKS ? this.listed.map((at) => box(at, MOST_MARK / 2)) : [];
    return this.chosen === null ? marks : [...marks, box(this.chosen, CHOSEN_RING), this.nameBox(pen)];
  }

  nameBox(pen) {
    const { viewport } = this.map, [x, y] = viewport.pixel(this.pair, this.chosen), gap = CHOSEN_RING + NAME_HEIGHT * 0.7;
    const text = rowName(this.placed.points.ids[this.chosen]), half = nameWidth(pen, text) / 2;
    return { text, half, x: Math.min(Math.max(x, half), viewport.width - half), y: y > gap + NAME_HEIGHT ? y - gap : y + gap };
  }

  drawCrowd(pen) {
    const size = this.sizeFor(this.listed.length);
    for (const at of this.listed) if (!this.placed.outlier[at]) this.drawMark(pen, at, size);
  }

  drawOnTop(pen) {
    const outliers = this.listed.filter((at) => this.placed.outlier[at]);
    for (const at of outliers) this.drawMark(pen, at, this.sizeFor(outliers.length));
    if (this.chosen !== null) this.drawChosen(pen, this.chosen);
  }

  sizeFor(total) {
    const { width, height, zoom } = this.map.viewport;
    return Math.min(Math.max(Math.sqrt((MARKED_SHARE * width * height * zoom) / (2 * total)), LEAST_MARK), MOST_MARK);
  }

  drawMark(pen, at, size) {
    const { viewport, toolbar: { colouring } } = this.map, outlier = this.placed.outlier[at];
    const [x, y] = viewport.pixel(this.pair, at);
    pen.beginPath();
    for (const [across, up] of outlier ? TRIANGLE : DIAMOND) pen.lineTo(x + size * across, y + size * up);
    pen.closePath();
    pen.fillStyle = outlier ? OUTLIER_RED : colouring.colour(colouring.values(this.placed.points)?.[at]);
    pen.fill();
    stroke(pen, outlier ? "#fff" : INK, Math.max(size / 4, 1));
  }

  drawChosen(pen, at) {
    const { viewport, toolbar: { plane } } = this.map, { neighbors, byEngine, engines } = this.placed;
    const here = viewport.pixel(this.pair, at);
    const link = (there, radius, ground) => {
      pen.beginPath();
      pen.moveTo(...here);
      pen.lineTo(...there);
      stroke(pen, `${INK}99`, 1);
      drawRing(pen, there, radius, ground);
    };
    for (const other of this.placed.neighboursOf(at)) link(viewport.pixel(plane.of(neighbors.points), other), 1.5, INK);
    const otherEngine = plane !== MAP_PLANE && byEngine.find(({ engine }) => engine !== engines[at]);
    if (otherEngine) link(viewport.pixel(plane.of(otherEngine), at), 5, "#fff");
    drawRing(pen, here, CHOSEN_RING, "#ffffffcc");
    this.drawMark(pen, at, MOST_MARK);
    const { text, x, y } = this.nameBox(pen);
    if (viewport.contains(here)) drawName(pen, text, x, y, "#fff", INK);
  }
}

function stroke(pen, strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth }).stroke();
}

function drawRing(pen, place, radius, ground) {
  pen.beginPath();
  pen.arc(...place, radius, 0, 2 * Math.PI);
  pen.fillStyle = ground;
  pen.fill();
  stroke(pen, INK, 2);
}
