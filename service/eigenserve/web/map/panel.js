// The map with its toolbar and legend. The explorer lays its new rows over it as `overlay`.
class MapPanel {
  constructor(holder, sample) {
    this.sample = sample;
    this.points = decodedPoints(sample.points);
    this.everyDot = [...this.points.ids.keys()];
    this.colourings = colouringsOf(sample);
    this.overlay = null;
    this.viewport = new Viewport();
    this.tooltip = new Tooltip();
    this.toolbar = new Toolbar(this.points, this.colourings, { onplane: () => this.replot(), oncolour: () => this.recolour() });
    this.canvas = el("canvas", { tabIndex: 0, role: "application" });
    this.canvas.ariaLabel = "Map of the training rows. Arrow keys move, plus and minus zoom, Enter names the middle dot.";
    this.axisNames = ["across", "up"].map((side) => el("span", { className: `axis ${side}` }));
    this.legendHolder = el("div");

    fill(holder, this.toolbar.node,
      el("div", { className: "stage" }, this.canvas, this.axisNames, this.zoomButtons(), this.tooltip.node),
      this.legendHolder, this.caption());
    for (const listen of [listenToPointer, listenToFingers, listenToKeys]) listen(this.canvas, this);
    this.recolour();
    this.replot();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  zoomButtons() {
    return el("div", { className: "zoom" },
      button("+", () => this.zoom(ZOOM_STEP), { ariaLabel: "Zoom in" }),
      button("−", () => this.zoom(1 / ZOOM_STEP), { ariaLabel: "Zoom out" }),
      button("Fit", () => this.fit(), { ariaLabel: "Fit everything in view" }));
  }

  caption() {
    const drawn = this.everyDot.length, { rows } = this.sample;
    return el("p", { className: "soft" },
      drawn < rows ? `A sample of ${count(drawn)} of the ${count(rows)} training rows. ` : `All ${count(rows)} training rows. `,
      el("span", { className: "for-mouse" }, "Drag to move, and hold Ctrl or ⌘ while scrolling to zoom."),
      el("span", { className: "for-touch" }, "Tap a dot to name it. Two fingers move and zoom."));
  }

  get pair() {
    return this.toolbar.plane.of(this.points);
  }

  recolour() {
    const { colouring } = this.toolbar;
    this.values = colouring.values(this.points);
    this.colours = this.everyDot.map((at) => colouring.colour(this.values?.[at]));
    this.legend = new Legend(colouring, () => this.select());
    fill(this.legendHolder, this.legend.node);
    this.select();
  }

  replot() {
    this.axisNames.forEach((node, axis) => fill(node, this.toolbar.plane.names?.[axis]));
    this.lonely = lonelyDots(this.pair);
    this.select();
    this.fit();
  }

  // Works out which dots the legend shows, and where their classes' names go.
  select() {
    this.shown = this.everyDot.filter((at) => this.legend.shows(this.values?.[at]));
    this.anchors = this.toolbar.colouring.classes ? anchorsOf(this.values, this.pair, this.shown) : [];
    this.draw();
  }

  fit() {
    const { plane } = this.toolbar;
    this.viewport.fit([this.pair, ...(this.overlay?.inView(plane) ?? [])], plane === MAP_PLANE);
    this.draw();
  }

  move(across, up) {
    this.viewport.moveBy(across, up);
    this.draw();
  }

  zoom(factor, x, y) {
    this.viewport.zoomBy(factor, x, y);
    this.draw();
  }

  // Names the dot at a pixel. A new row comes before the training row beneath it.
  pointAt(place, reach) {
    const found = this.overlay?.at(place, reach) ?? this.dotAt(place, reach);
    if (found) this.tooltip.show(found.place, found, this.viewport);
    else this.tooltip.hide();
  }

  pick(place, reach) {
    this.overlay?.at(place, reach)?.choose();
    this.pointAt(place, reach);
  }

  dotAt(place, reach) {
    const at = this.viewport.nearest(this.pair, this.shown, place, reach), { ids, labels, clusters } = this.points;
    if (at === null) return null;
    const lines = [labels && `${this.sample.label.name}: ${labelText(labels[at])}`, clusters && `Cluster ${clusters[at]}`];
    return { place: this.viewport.pixel(this.pair, at), title: rowName(ids[at]), lines };
  }

  draw() {
    this.tooltip.hide();
    this.canvas.ariaBusy = true;
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.canvas.clientWidth && this.paint());
  }

  paint() {
    const { canvas, viewport, pair, lonely } = this, pen = canvas.getContext("2d");
    viewport.resize(canvas.clientWidth, canvas.clientHeight);
    [canvas.width, canvas.height] = [viewport.width * devicePixelRatio, viewport.height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = getComputedStyle(canvas).font;
    if (this.shown.length < this.everyDot.length) drawDots(pen, viewport, pair, this.everyDot, lonely, () => SET_ASIDE);
    pen.globalAlpha = this.overlay ? 0.5 : 0.75;
    drawDots(pen, viewport, pair, this.shown, lonely, (at) => this.colours[at]);
    pen.globalAlpha = 1;
    this.overlay?.drawCrowd(pen);
    const names = this.anchors.map(({ text, at }) => ({ text, place: viewport.pixel(pair, at) }));
    drawNames(pen, viewport, names, this.overlay?.boxes(pen) ?? []);
    this.overlay?.drawOnTop(pen);
    canvas.ariaBusy = false;
  }
}
