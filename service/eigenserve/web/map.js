"use strict";
// The map, and the few helpers that every page needs. Users' text only ever enters a page as text nodes.
const $ = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.map((child) => (child instanceof Node ? child : String(child ?? ""))));
  return node;
}

function table(head, rows) {
  const line = (tag, cells) => el("tr", {}, ...cells.map((cell) => el(tag, {}, cell)));
  return el("table", {}, el("thead", {}, ...(head ? [line("th", head)] : [])),
    el("tbody", {}, ...rows.map((cells) => line("td", cells))));
}

const PALETTE = ["#3b6fd4", "#ef8a2b", "#2fa36b", "#d94545", "#8c5fd0", "#96634a", "#e074b8", "#1aa6b8", "#b0ae27",
  "#44506a", "#8fb4f5", "#f2c14e"];
const OTHER = "#b9bfca";

class EmbeddingMap {
  constructor(holder, atlas) {
    this.atlas = atlas;
    this.marks = [];
    this.canvas = el("canvas", { role: "img", ariaLabel: "The training rows in the embedding" });
    this.hover = el("div", { className: "soft hover" });
    this.selects = [0, 1].map((at) => {
      const options = atlas.axes.map((_, axis) => el("option", { value: axis }, `dim_${axis}`));
      const select = el("select", { onchange: () => this.fit() }, ...options);
      select.value = Math.min(at, options.length - 1);
      return select;
    });
    const shown = atlas.ids.length < atlas.rows ? `${count(atlas.ids.length)} of ${count(atlas.rows)}` : count(atlas.rows);
    holder.replaceChildren(
      el("div", { className: "row" }, el("label", {}, "Across ", this.selects[0]), el("label", {}, "Up ", this.selects[1]),
        el("button", { onclick: () => this.fit() }, "Reset view"),
        el("span", { className: "soft" }, `${shown} rows. Scroll to zoom, drag to move.`)),
      this.canvas, this.hover, this.colour());
    this.listen();
    this.fit();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  colour() {
    const { labels, ids } = this.atlas, sizes = new Map();
    for (const label of labels ?? []) if (label !== null) sizes.set(label, (sizes.get(label) ?? 0) + 1);
    const named = [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a)).slice(0, PALETTE.length)
      .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    this.colours = ids.map((_, at) => (labels ? PALETTE[named.indexOf(labels[at])] ?? OTHER : PALETTE[0]));
    const entries = named.map((label, at) => [label, PALETTE[at]]);
    if (sizes.size > named.length) entries.push([`${sizes.size - named.length} others`, OTHER]);
    return el("div", { className: "legend" },
      ...entries.map(([label, colour]) => el("span", {}, el("i", { style: `background:${colour}` }), label)));
  }

  get axes() { return this.selects.map((select) => Number(select.value)); }

  // The view leaves out the most extreme rows, which would otherwise squeeze all the rest into a corner.
  fit() {
    this.view = this.axes.map((axis) => {
      const sorted = Float64Array.from(this.atlas.axes[axis]).sort(), trim = Math.floor(sorted.length / 2000);
      const marked = this.marks.map((mark) => mark.nystrom[axis] / this.atlas.unit);
      const low = Math.min(sorted[trim], ...marked), high = Math.max(sorted[sorted.length - 1 - trim], ...marked);
      return { middle: (low + high) / 2, span: 1.1 * (high - low) || 1 };
    });
    this.draw();
  }

  pixel(x, y) {
    const [across, up] = this.view;
    return [this.width * (0.5 + (x - across.middle) / across.span), this.height * (0.5 - (y - up.middle) / up.span)];
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      const { canvas, atlas } = this, pen = canvas.getContext("2d"), [xs, ys] = this.axes.map((axis) => atlas.axes[axis]);
      [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
      [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
      pen.scale(devicePixelRatio, devicePixelRatio);
      const size = xs.length > 5000 ? 2.2 : 4;
      pen.globalAlpha = this.marks.length ? 0.4 : 0.65;
      xs.forEach((value, at) => {
        const [x, y] = this.pixel(value, ys[at]);
        pen.fillStyle = this.colours[at];
        pen.fillRect(x - size / 2, y - size / 2, size, size);
      });
      pen.globalAlpha = 1;
      for (const mark of this.marks) this.drawMark(pen, mark);
      canvas.dataset.drawn = xs.length;
    });
  }

  drawMark(pen, { dnn, nystrom, neighbours, outlier, selected }) {
    const at = (point) => this.pixel(...this.axes.map((axis) => point[axis] / this.atlas.unit));
    const [x, y] = at(nystrom), radius = selected ? 10 : 7;
    const stroke = (colour, width, trace) => {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width }).beginPath();
      trace();
      pen.stroke();
    };
    for (const other of selected ? neighbours : []) stroke("#1c233088", 1, () => { pen.moveTo(x, y); pen.lineTo(...at(other)); });
    pen.fillStyle = outlier ? "#c41e1e" : "#111";
    stroke(pen.fillStyle, 2, () => pen.arc(x, y, radius, 0, 7));
    if (dnn) {
      stroke(pen.fillStyle, 1, () => { pen.moveTo(x, y); pen.lineTo(...at(dnn)); });
      stroke("#fff", 2, () => pen.arc(...at(dnn), radius / 2, 0, 7));
      pen.fill();
    }
  }

  listen() {
    const { canvas, atlas } = this;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const factor = Math.exp(event.deltaY / 500);
      [event.offsetX / this.width - 0.5, 0.5 - event.offsetY / this.height].forEach((offset, at) => {
        this.view[at].middle += offset * this.view[at].span * (1 - factor);
        this.view[at].span *= factor;
      });
      this.draw();
    }, { passive: false });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) {
        this.view[0].middle -= (event.movementX / this.width) * this.view[0].span;
        this.view[1].middle += (event.movementY / this.height) * this.view[1].span;
        return this.draw();
      }
      const [xs, ys] = this.axes.map((axis) => atlas.axes[axis]);
      let nearest = -1, least = 100;
      xs.forEach((value, at) => {
        const [x, y] = this.pixel(value, ys[at]), square = (x - event.offsetX) ** 2 + (y - event.offsetY) ** 2;
        if (square < least) [nearest, least] = [at, square];
      });
      this.hover.textContent = nearest < 0 ? "" : [atlas.ids[nearest], atlas.labels?.[nearest]].filter((t) => t != null).join(" · ");
    });
  }
}
