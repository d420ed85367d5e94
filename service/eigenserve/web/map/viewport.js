// Which part of a plane is on the canvas.
const MARGIN = 22; // pixels around the rows when all are in view
const LEAST_ZOOM = 0.5;
const MOST_ZOOM = 1e5; // float32 holds nothing finer

class Viewport {
  // `pairs` are the [across, up] values of everything that must be in view.
  fit(pairs, oneUnit) {
    const extents = [0, 1].map((axis) => extent(pairs.map((pair) => pair[axis])));
    this.middle = extents.map(({ low, high }) => (low + high) / 2);
    this.spans = extents.map(({ low, high }) => high - low || 1);
    Object.assign(this, { oneUnit, zoom: 1 });
    this.resize(this.width, this.height);
  }

  resize(width, height) {
    const [across, up] = [width, height].map((side, axis) => ((side - 2 * MARGIN) / this.spans[axis]) * this.zoom);
    Object.assign(this, { width, height });
    this.scales = this.oneUnit ? [Math.min(across, up), -Math.min(across, up)] : [across, -up];
  }

  pixel([xs, ys], at) {
    return [
      this.width / 2 + (xs[at] - this.middle[0]) * this.scales[0],
      this.height / 2 + (ys[at] - this.middle[1]) * this.scales[1],
    ];
  }

  contains([x, y]) {
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  moveBy(...pixels) {
    this.middle = this.middle.map((value, axis) => value - pixels[axis] / this.scales[axis]);
  }

  // The place under the pixel (x, y) stays there.
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const [across, up] = [x - this.width / 2, y - this.height / 2];
    this.moveBy(-across, -up);
    this.zoom = Math.min(Math.max(this.zoom * factor, LEAST_ZOOM), MOST_ZOOM);
    this.resize(this.width, this.height);
    this.moveBy(across, up);
  }

  // Of the `positions` in a pair of axes, the one nearest to a pixel and within `reach` of it.
  nearest(pair, positions, [x, y], reach) {
    let found = null;
    for (const at of positions) {
      const [across, up] = this.pixel(pair, at), distance = Math.hypot(across - x, up - y);
      if (distance <= reach) [found, reach] = [at, distance];
    }
    return found;
  }
}
