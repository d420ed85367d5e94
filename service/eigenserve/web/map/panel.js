// The map with its toolbar and legend. The explorer lays its new rows over it as `overlay`.
// With a `server`, it can ask for a column's values, and say which dots were chosen.
class MapPanel {
  constructor(holder, sample, server = null) {
    Object.assign(this, { sample, server, enclosed: null, pointed: null, untouched: true });
    this.points = decodedPoints(sample.points);
    this.everyDot = [...this.points.ids.keys()];
    this.colourings = colouringsOf(sample);
    this.overlay = null;
    this.viewport = new Viewport();
    this.tooltip = new Tooltip();
    this.toolbar = new Toolbar(this.points, this.colourings, sample.colour_columns ?? [],
      { onplane: () => this.replot(), oncolour: () => this.changeColours() });
    this.canvas = el("canvas", { tabIndex: 0, role: "application" });
    this.canvas.ariaLabel = "Map of the training rows. Arrow keys move, plus and minus zoom, Enter names the middle dot.";
    this.lasso = server && new Lasso(this.canvas, (outline) => this.enclose(outline));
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
    return el("div", { className: "zoom" }, this.lasso?.button,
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

  // The colours stay as they are until a column's values have arrived.
  async changeColours() {
    const { select } = this.toolbar.colour, { value } = select, column = Number(value.split(" ")[1]);
    let colouring = this.colourings[value];
    if (!colouring) {
      const name = select.selectedOptions[0].text, key = await this.server.column(column);
      if (!key || select.value !== value) return;
      colouring = keyedColouring({ ...key, name }, (points) => (points === this.points ? key.values : points.values?.map((row) => row[column])));
    }
    this.toolbar.colouring = colouring;
    this.recolour();
  }

  recolour() {
    const { colouring } = this.toolbar;
    this.values = colouring.values(this.points);
    this.colours = this.everyDot.map((at) => colouring.colour(this.values?.[at]));
    this.legend = new Legend(colouring, () => this.chooseClasses());
    fill(this.legendHolder, this.legend.node);
    this.select();
  }

  replot() {
    this.axisNames.forEach((node, axis) => fill(node, this.toolbar.plane.names?.[axis]));
    this.lonely = lonelyDots(this.pair);
    this.select();
    this.fit();
  }

  chooseClasses() {
    const chosen = [...this.legend.chosen], { name, ofClusters } = this.toolbar.colouring;
    this.enclosed = this.pointed = null;
    this.select();
    this.server?.group(`${name} ${chosen.join(", ")}`, chosen.length ? this.shown : [], ofClusters && chosen.length === 1 ? chosen[0] : null);
  }

  enclose(outline) {
    const inside = this.everyDot.filter((at) => this.legend.shows(this.values?.[at]) && encloses(outline, this.viewport.pixel(this.pair, at)));
    [this.enclosed, this.pointed] = [inside.length ? inside : null, null];
    this.select();
    this.server.group("Selected", inside);
  }

  unselect() {
    if (this.legend.buttons) this.legend.choose([]);
    else this.chooseClasses();
  }

  // Rings and names one training row, which need not be among the dots, and brings it into view.
  point(points, words) {
    this.pointed = { points, words };
    this.bringIntoView(this.viewport.pixel(this.toolbar.plane.of(points), 0));
    this.canvas.scrollIntoView({ block: "nearest" });
  }

  bringIntoView(place) {
    const { viewport } = this;
    if (viewport.width && place.every(Number.isFinite) && !viewport.contains(place)) viewport.moveBy(viewport.width / 2 - place[0], viewport.height / 2 - place[1]);
    this.draw();
  }

  // Works out which dots are shown, and where their classes' names go.
  select() {
    this.shown = this.enclosed ?? this.everyDot.filter((at) => this.legend.shows(this.values?.[at]));
    this.anchors = this.toolbar.colouring.classes ? anchorsOf(this.values, this.pair, this.shown) : [];
    this.draw();
  }

  fit() {
    const { plane } = this.toolbar;
    this.untouched = true;
    this.viewport.fit([this.pair, ...(this.overlay?.inView(plane) ?? [])], plane === MAP_PLANE);
    this.draw();
  }

  move(across, up) {
    this.untouched = false;
    this.viewport.moveBy(across, up);
    this.draw();
  }

  zoom(factor, x, y) {
    this.untouched = false;
    this.viewport.zoomBy(factor, x, y);
    this.draw();
  }

  // The nearest row to a pixel. A new row's mark is drawn over the dots, so within that mark it comes first.
  rowAt(place, reach) {
    const mark = this.overlay?.at(place, reach), dot = this.dotAt(place, reach);
    const away = (found) => Math.hypot(found.place[0] - place[0], found.place[1] - place[1]);
    return mark && !(dot && away(mark) > Math.max(away(dot), mark.radius)) ? mark : dot;
  }

  pointAt(place, reach) {
    const found = this.rowAt(place, reach);
    if (found) this.tooltip.show(found.place, found, this.viewport);
    else this.tooltip.hide();
  }

  pick(place, reach) {
    this.rowAt(place, reach)?.choose?.();
    this.pointAt(place, reach);
  }

  dotAt(place, reach) {
    const at = this.viewport.nearest(this.pair, this.shown, place, reach), { ids, labels, clusters } = this.points;
    if (at === null) return null;
    const lines = [labels && `${this.sample.label.name}: ${labelText(labels[at])}`, clusters && `Cluster ${clusters[at]}`];
    return { place: this.viewport.pixel(this.pair, at), title: rowName(ids[at]), lines, choose: () => this.server?.row(ids[at]) };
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
    this.lasso?.draw(pen);
    const pointed = this.pointed && viewport.pixel(this.toolbar.plane.of(this.pointed.points), 0);
    if (pointed && viewport.contains(pointed)) this.tooltip.show(pointed, this.pointed.words, viewport);
    canvas.ariaBusy = false;
  }
}
